"""What each command does: read the file, call the library, write the result."""

from collections.abc import Callable, Iterable
from typing import Any

import click
import numpy as np
import pandas as pd

import nullstraw as ns

from .._engine.files import contents, staged
from .._engine.result import Result
from ..io.anndata import algorithm_for
from ..io.cells import listed
from ..io.reading import read
from ..io.source import Source
from ..io.writing import as_csv, check_destinations, check_formats, write_table
from ..reports import Section, render
from .options import Job

_SEPARATE_SCALES = {"within-clusters", "mixture", "permutation"}


class _Analysis:
    """One run of a command. It tells the user of each choice, and keeps it for the report."""

    def __init__(
        self, source: Source, job: Job, *, wants_embedding: bool = False, writes_table: bool = True
    ) -> None:
        check_destinations(source.file, out=job.out, report=job.report)
        check_formats(job.out if writes_table else None, job.report)
        try:
            self.data = read(source, wants_embedding=wants_embedding)
        except ValueError as error:
            raise ValueError(f"{source.file}: {error}") from error
        self.source, self.job = source, job
        self.notes = list(self.data.notes)
        self.X = self.data.values
        # By position, since row names may repeat.
        self.labels, self.strata = (
            None if column is None else column.to_numpy()
            for column in (self.data.labels, self.data.batches)
        )
        self.centre: Any = 0.0
        self.scale: Any = 1.0
        self.run: dict[str, Any] = {
            "rng": job.seed,
            "n_jobs": job.jobs,
            "progress": False if job.quiet else None,
        }
        self.resampling = self.run | _given(n_resamples=job.resamples)
        rows, columns = self.X.shape
        self.notes.append(f"Using {rows:,} rows and {columns:,} columns: {listed(self.X, 12)}.")

    def standardize(self, *, is_needed: bool = True) -> None:
        by_default = is_needed and self.data.adata is None  # cells come prepared
        if not (by_default if self.job.standardize is None else self.job.standardize):
            return
        values = self.X.to_numpy()
        # Dividing by the largest value first keeps the squares finite.
        largest = np.abs(values).max(axis=0)
        largest[largest == 0] = 1
        values = np.divide(values, largest, order="C")
        centre = values.mean(axis=0)
        values -= centre
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / max(1, len(values) - 1))
        values /= np.where(spread == 0, 1, spread)
        self.centre, self.scale = centre * largest, spread * largest
        self.X = pd.DataFrame(values, self.X.index, self.X.columns, copy=False)
        self.notes.append("Standardized the columns; --no-standardize keeps their units.")

    def drop_constant_columns(self) -> None:
        constant = self.X.min() == self.X.max()
        if constant.any() and not constant.all():
            self.notes.append(f"Left out constant columns: {listed(self.X.columns[constant])}.")
            self.X = self.X.loc[:, ~constant]

    def n_components(self, given: int | None) -> int:
        if given is not None:
            return given
        count = ns.choose_components(self.X, **self.run).n_components
        if count == 0:
            raise ValueError("no principal component stands out from noise; pass --components")
        self.notes.append(f"Chose {count} principal component(s); --components sets the number.")
        return count

    def null_model(self, name: str, k: int | None, components: int | None) -> ns.NullModel:
        for option, value, users in [
            ("--labels", self.labels, ["within-clusters"]),
            ("--batch", self.strata, ["within-clusters"]),
            ("--k", k, ["within-clusters", "mixture"]),
            ("--components", components, ["preserve-components"]),
        ]:
            if value is not None and name not in users:
                raise ValueError(f"{option} applies to --null {' or '.join(users)}, not {name}")
        self.standardize(is_needed=name not in _SEPARATE_SCALES)
        clusters = k if self.labels is None else self.labels
        if name in ("within-clusters", "mixture") and clusters is None:
            self.notes.append("The null model chose its number of clusters; --k sets it.")
        makers: dict[str, Callable[[], ns.NullModel]] = {
            "within-clusters": lambda: ns.WithinClusters(clusters, self.strata),
            "pcarand": lambda: ns.PCARand(),
            "pcarand-published": lambda: ns.PCARand(exact=False),
            "margins": lambda: ns.Margins(),
            "mixture": lambda: ns.Mixture(k),
            "preserve-components": lambda: ns.PreserveComponents(self.n_components(components)),
            "permutation": lambda: ns.Permutation(),
        }
        return makers[name]()

    def report(self, title: str, result: Result, sections: Iterable[Section]) -> None:
        if self.job.report:
            title = f"{title} in {self.source.file.name}"
            page = render(title, result, list(sections), notes=self.notes, command=self.job.command)
            with staged(self.job.report) as draft:
                draft.write_bytes(page)

    def finish(
        self, title: str, result: Result, table: pd.DataFrame, *sections: Callable[[], Section]
    ) -> None:
        """Write the table, and the report with these further sections."""
        if self.job.out:
            write_table(table, self.job.out)
        makers: list[Callable[[], Section]] = [
            lambda: Section("The evidence", figures=[result.plot()]),
            *sections,
            lambda: Section("Results", table=table),
        ]
        self.report(title, result, (make() for make in makers))
        self.say(result.summary())
        if not self.job.out:
            click.echo(as_csv(table), nl=False)

    def say(self, finding: str) -> None:
        # All at the end, so that a run that fails prints its one message and nothing else.
        if not self.job.quiet:
            click.echo("\n".join([*self.notes, f"Seed: {self.job.seed}.", finding]), err=True)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def membership(
    source: Source, job: Job, k: int | None, algorithm: str | None, baseline: str | None
) -> None:
    if algorithm == "leiden" and k is not None:
        raise ValueError("--algorithm leiden finds the number of clusters itself; leave out --k")
    analysis = _Analysis(source, job, wants_embedding=True)
    if job.standardize is not False:
        analysis.drop_constant_columns()
    analysis.standardize()
    X, data = analysis.X, analysis.data
    if k is None and data.labels is None and algorithm != "leiden":
        k = ns.choose_k(X, **analysis.run).k
        analysis.notes.append(f"Chose {k} clusters by their silhouette; --k sets the number.")
    method = algorithm
    if data.adata is not None:
        method = algorithm_for(
            data.adata, data.labels, X, algorithm, baseline, graph=source.neighbors_key
        )
    clusters = k if analysis.labels is None else analysis.labels
    strata = _given(strata=analysis.strata)
    options = _given(algorithm=method, baseline=baseline) | strata | analysis.resampling
    result = ns.membership_test(X, clusters, **options)

    def splits() -> Section:
        heading = "Are neighbouring clusters distinct?"
        try:
            test = ns.split_test(X, result.labels, **strata, **analysis.run)
        except ValueError as error:
            return Section(heading, f"This could not be tested: {error}.")
        return Section(heading, test.summary(), table=test.to_frame())

    table = result.to_frame()[["cluster", "statistic", "pvalue", "qvalue", "pip"]]
    analysis.finish(
        "Cluster membership",
        result,
        table.rename_axis("row").reset_index(),
        lambda: Section(
            "The clusters",
            figures=[result.plot_rows(X), result.plot_heatmap(X)],
            table=result.cluster_table().reset_index(),
        ),
        splits,
    )


def correlations(
    source: Source,
    job: Job,
    null: str,
    k: int | None,
    components: int | None,
    method: str,
    fdr: float,
) -> None:
    if (null, method) == ("pcarand", "pearson"):
        raise ValueError(
            "--null pcarand keeps every Pearson correlation as it is; use --null within-clusters, "
            "--method spearman or --null pcarand-published"
        )
    analysis = _Analysis(source, job)
    model = analysis.null_model(null, k, components)
    result = ns.correlation_test(analysis.X, model, method=method, fdr=fdr, **analysis.resampling)
    analysis.finish("Correlations", result, result.to_frame())


def features(source: Source, job: Job, components: int | None) -> None:
    analysis = _Analysis(source, job)
    analysis.standardize()
    count = analysis.n_components(components)
    result = ns.feature_test(analysis.X, count, **analysis.resampling)
    table = result.to_frame().rename_axis("column").reset_index()
    analysis.finish("Columns that drive the principal components", result, table)


def randomize(
    source: Source, job: Job, null: str, n: int, k: int | None, components: int | None
) -> None:
    folder = job.out
    assert folder is not None  # the option is required
    if folder.is_dir() and contents(folder):
        raise ValueError(f"--out {folder} is not empty; name a new or empty directory")
    analysis = _Analysis(source, job, writes_table=False)
    model = analysis.null_model(null, k, components)
    X, data = analysis.X, analysis.data
    diagnosis = ns.diagnose(X, model, **analysis.run) if job.report else None
    with staged(folder) as draft:
        draft.mkdir()
        for index, sample in enumerate(model.stream(X, n, **analysis.run), 1):
            frame = pd.DataFrame(sample * analysis.scale + analysis.centre, X.index, X.columns)
            for column in (data.labels, data.batches):
                if column is not None:
                    frame[column.name] = column.array
            frame = frame.reset_index(drop=not data.has_row_names, allow_duplicates=True)
            (draft / f"sample-{index:0{len(str(n))}}.csv").write_bytes(as_csv(frame))
    if diagnosis is not None:
        table = diagnosis.to_frame().reset_index()
        section = Section("What it kept", figures=[diagnosis.plot()], table=table)
        analysis.report(f"The null model {null}", diagnosis, [section])
    analysis.say(f"Wrote {n:,} data set(s) to {folder}.")
