"""The commands that ask about columns: correlations, features and randomize."""

from collections.abc import Callable

import pandas as pd

import nullstraw as ns

from .._engine.files import contents, staged
from ..io.source import Source
from ..io.writing import as_csv
from .analysis import Analysis
from .options import BadInput, Job

_SEPARATE_SCALES = {"within-clusters", "margins", "mixture", "permutation"}


class _Columns(Analysis):
    def __init__(self, source: Source, job: Job, *, writes_table: bool = True) -> None:
        super().__init__(source, job, writes_table=writes_table)
        self.tell_columns()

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
            "margins-published": lambda: ns.Margins(exact=False),
            "mixture": lambda: ns.Mixture(k),
            "preserve-components": lambda: ns.PreserveComponents(self.n_components(components)),
            "permutation": lambda: ns.Permutation(),
        }
        return makers[name]()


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
    analysis = _Columns(source, job)
    model = analysis.null_model(null, k, components)
    result = ns.correlation_test(analysis.X, model, method=method, fdr=fdr, **analysis.resampling)
    analysis.finish(result, result.to_frame())


def features(source: Source, job: Job, components: int | None) -> None:
    analysis = _Columns(source, job)
    analysis.standardize()
    count = analysis.n_components(components)
    result = ns.feature_test(analysis.X, count, **analysis.resampling)
    table = result.to_frame().rename_axis("column").reset_index()
    analysis.finish(result, table)


def randomize(
    source: Source, job: Job, null: str, n: int, k: int | None, components: int | None
) -> None:
    folder = job.out
    assert folder is not None  # the option is required
    if folder.is_dir() and contents(folder):
        raise BadInput(f"--out {folder} is not empty; name a new or empty directory")
    analysis = _Columns(source, job, writes_table=False)
    model = analysis.null_model(null, k, components)
    X, data = analysis.X, analysis.data
    page = analysis.page(ns.diagnose(X, model, **analysis.run)) if job.report else None
    with staged(folder) as draft:
        draft.mkdir()
        for index, sample in enumerate(model.stream(X, n, **analysis.run), 1):
            frame = pd.DataFrame(sample * analysis.scale + analysis.centre, X.index, X.columns)
            for column in (data.labels, data.batches):
                if column is not None:
                    frame[column.name] = column.array
            frame = frame.reset_index(drop=not data.has_row_names, allow_duplicates=True)
            (draft / f"sample-{index:0{len(str(n))}}.csv").write_bytes(as_csv(frame))
    analysis.write_page(page)
    analysis.say(f"Wrote {n:,} data set(s) to {folder}.")
