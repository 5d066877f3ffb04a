"""Commands and their options. This module imports only click, so that --help answers at once."""

import importlib
import secrets
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from .._core import __version__
from .._engine.extras import MissingExtraError
from ..io.source import Source
from .options import BadInput, Job
from .wording import about_test

NULLS = [
    "within-clusters",
    "pcarand",
    "pcarand-published",
    "margins",
    "margins-published",
    "mixture",
    "preserve-components",
    "permutation",
]

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_COUNT = click.IntRange(min=1)
_OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)


def _all_of(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _column(name: str, text: str, **settings: Any) -> Decorator:
    return click.option(name, metavar="COLUMN", help=text, **settings)


def _count(name: str, text: str, **settings: Any) -> Decorator:
    return click.option(name, type=_COUNT, metavar="N", help=text, **settings)


def _choice(name: str, choices: list[str], text: str, **settings: Any) -> Decorator:
    return click.option(name, type=click.Choice(choices), show_default=True, help=text, **settings)


_clusters = _all_of(
    _count("--k", "Cut the rows into N clusters. Chosen from the data if not given."),
    _column("--labels", "A column that holds each row's cluster, from any source."),
    _column("--batch", "A column that holds each row's batch or donor."),
)
_components = _count("--components", "Principal components to use. Chosen if not given.")
_resamples = _count("--resamples", "The number of resamples.")
_FORMATS = "A .csv, .tsv, .csv.gz, .xlsx or .parquet file"
_out = click.option("--out", type=_OUTPUT, help=f"{_FORMATS}.")
_out_or_cells = click.option(
    "--out", type=_OUTPUT, help=f"{_FORMATS}; for cells, also an annotated .h5ad file."
)
_common = _all_of(
    click.argument("file", type=click.Path(exists=True, path_type=Path)),
    click.option("--report", type=_OUTPUT, metavar="FILE.html", help="Also write a report."),
    click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Repeat a run exactly."),
    click.option("--jobs", type=int, metavar="N", help="Threads to use. Default: every core."),
    click.option("--quiet", is_flag=True, help="No notes, summary or progress bar."),
    click.option(
        "--standardize/--no-standardize",
        default=None,
        help="Give columns mean 0 and standard deviation 1. Default: where the method needs it.",
    ),
    _column("--drop", "Leave this column out. May be repeated.", multiple=True),
    click.option("--drop-missing", is_flag=True, help="Leave out rows with gaps."),
    click.option("--na", metavar="MARK", multiple=True, help="Marks a gap. May be repeated."),
    click.option("--transpose", is_flag=True, help="The file's columns are the rows to test."),
    _column("--row-names", "The column that names the rows."),
    click.option("--no-row-names", is_flag=True, help="Take no column for row names."),
    click.option(
        "--header/--no-header", default=None, help="Whether the first row holds column names."
    ),
    click.option(
        "--skip-lines",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Ignore the first N lines.",
    ),
    click.option("--sep", metavar="CHAR", help="The separator: a character, tab or whitespace."),
    _choice("--decimal", [".", ","], "The decimal mark."),
    _choice("--thousands", [",", ".", " ", "'"], "The mark between thousands.", metavar="CHAR"),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Such as cp1252 or utf-16."),
    click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook."),
    click.option("--use-rep", metavar="KEY", help="In an .h5ad file: X, or a key of obsm."),
    click.option("--neighbors-key", metavar="KEY", help="In an .h5ad file: the labels' graph."),
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="nullstraw")
def main() -> None:
    """Honest p-values for clustered data.

    Commands read a table (CSV, TSV, blank-separated text, Parquet, Excel or .npy) or cells (.h5ad,
    or a 10x folder or .h5), write CSV to standard output, and say on standard error what they chose
    and found.

    \b
    Example:
      nullstraw audit penguins.csv --drop year --report out.html
    """


@main.command()
def demo() -> None:
    """Watch an audit and the two published methods at work on real data.

    \b
    Example:
      nullstraw demo
    """
    from .demo import tell

    for paragraph in tell():
        click.echo(paragraph + "\n")


@main.command()
@_clusters
@_out_or_cells
@_common
def audit(**options: Any) -> None:
    """Find the distinct groups, the doubtful rows and the markers. Start here.

    It checks the clusters that --labels or --k gives. With neither, it finds the groups itself,
    and there may be only one. Rows may have gaps, and text columns describe the groups.

    Writes a line for each row: its cluster and group, pip (the chance that it belongs to its
    group), confidence (the chance that its label is right), runner_up (the next best cluster),
    outlier, keep, pvalue and qvalue.

    \b
    Example:
      nullstraw audit penguins.csv --drop year --report out.html
      nullstraw audit cells.h5ad --labels leiden --out audited.h5ad
    """
    _run("clusters", options)


@main.command()
@_clusters
@_out_or_cells
@_common
def split(**options: Any) -> None:
    """Find which clusters are distinct, and which are one group.

    Writes a line for each pair of clusters that was compared: a, b, statistic (the depth of the
    valley between them), pvalue, qvalue and distinct.

    \b
    Example:
      nullstraw split penguins.csv --drop-missing --drop year --k 6
    """
    _run("clusters", options)


@main.command()
@_clusters
@_choice("--against", ["rest", "nearest"], "What a group is compared with.", default="rest")
@_out_or_cells
@_common
def markers(**options: Any) -> None:
    """Find the columns or genes that set each group apart.

    Clusters that are not distinct count as one group, so the p-values hold after clustering.

    Writes group, column, effect (the difference in means, in the file's units), auc (the chance
    that a row of the group has a larger value than another row), pvalue and qvalue.

    \b
    Example:
      nullstraw markers penguins.csv --drop-missing --drop year --labels species
    """
    _run("clusters", options)


@main.command()
@_clusters
@_choice(
    "--algorithm",
    ["kmeans", "pam", "minibatch", "leiden"],
    "How to cluster (default: kmeans). With --labels it is what made them, which only the "
    "baselines flat and either need.",
)
@_choice(
    "--baseline",
    ["average", "flat", "either"],
    "A non-member lies on the border between two groups (average), has values in no pattern "
    "(flat), or is either.",
    default="average",
)
@_resamples
@_out_or_cells
@_common
def membership(**options: Any) -> None:
    """Test whether each row belongs to its cluster.

    Writes row, cluster, statistic, pvalue, qvalue, pip (the chance of being a member), confidence
    (the chance that its label is right), runner_up (the next best cluster), outlier and keep.

    \b
    Example:
      nullstraw membership penguins.csv --drop-missing --drop year --k 3 --report out.html
    """
    _run("clusters", options)


@main.command()
@_choice("--null", NULLS, "What the random data keep.", default=NULLS[0], metavar="NAME")
@_clusters
@_components
@_choice("--method", ["pearson", "spearman"], "The correlation.", default="pearson")
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="The false discovery rate for the verdicts.",
)
@_resamples
@_out
@_common
def correlations(**options: Any) -> None:
    """Find correlations that clusters do not explain.

    Writes a line for each pair of columns, with its p-value and verdict. The null models are
    within-clusters, pcarand, pcarand-published, margins, margins-published, mixture,
    preserve-components and permutation.

    \b
    Example:
      nullstraw correlations glass.csv --labels Type --out pairs.csv
    """
    _run("columns", options)


@main.command()
@_components
@_resamples
@_out
@_common
def features(**options: Any) -> None:
    """Find the columns that drive the principal components.

    Writes column, statistic, pvalue, qvalue and pip.

    \b
    Example:
      nullstraw features expression.parquet --components 3
    """
    _run("columns", options)


@main.command()
@_choice("--null", NULLS, "What the random data keep.", required=True)
@_count("--n", "How many data sets to write.", required=True)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty directory.",
)
@_clusters
@_components
@_common
def randomize(**options: Any) -> None:
    """Write random data sets that keep the structure of yours.

    Each is a CSV file in the units of the input. The report shows what the null model kept.

    \b
    Example:
      nullstraw randomize glass.csv --drop Type --null pcarand --n 100 --out samples
    """
    _run("columns", options)


def _run(module: str, options: dict[str, Any]) -> None:
    """Call the function in `module` that has the command's name."""
    name = str(click.get_current_context().command.name)
    if options.get("k") and options.get("labels"):
        raise BadInput("pass either --k or --labels, not both")
    if options["seed"] is None:
        options["seed"] = secrets.randbits(32)
    options["command"] = _command_line(name, options)
    source, job = (
        {f.name: options.pop(f.name) for f in fields(kind) if f.name in options}
        for kind in (Source, Job)
    )
    with _plain_errors():
        command = getattr(importlib.import_module(f".{module}", __package__), name)
        command(Source(**source), Job(**job), **options)


def _command_line(name: str, options: dict[str, Any]) -> str:
    """The command that repeats this run."""
    context = click.get_current_context()
    file = str(options["file"])
    words = ["nullstraw", name, f"./{file}" if file.startswith("-") else file]
    for parameter in context.command.params:
        key = str(parameter.name)
        is_given = context.get_parameter_source(key) is click.core.ParameterSource.COMMANDLINE
        if not isinstance(parameter, click.Option) or not (is_given or key == "seed"):
            continue
        if parameter.is_flag:
            words += parameter.opts if options[key] else parameter.secondary_opts
        else:
            for value in options[key] if parameter.multiple else [options[key]]:
                words += [parameter.opts[0], str(value)]
    return shlex.join(words)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly when the reader, such as head, has had enough
    except (MissingExtraError, OSError) as error:
        raise BadInput(str(error)) from error
    except (ValueError, TypeError) as error:
        raise BadInput(about_test(str(error))) from error
    except MemoryError as error:
        raise BadInput("there is not enough memory; use fewer rows or columns") from error
