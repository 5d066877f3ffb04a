"""The three questions about a clustering, on one set of groups and lines."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._engine.inputs import Table, as_pandas, as_table, inferred, names_of
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike, Rng
from .._engine.workers import Workers
from .._linalg.pca import plane
from .._linalg.subspace import on_axes
from ..clustering.finding import are_labels, as_clustered, find_labels, is_pipeline
from ..groups.partition import Partition, Versions, as_strata, compact
from ..groups.search import find_groups
from ..groups.split import split_result
from ..markers.comparing import markers_of
from ..membership.jackstraw import membership_result
from .gaps import Filling
from .result import AuditResult

_ROWS_FOR_MAP = 5000


@single_threaded_libraries()
def audit(
    X: MatrixLike,
    clusters: Any = None,
    *,
    features: MatrixLike | None = None,
    feature_names: Any = None,
    strata: Any = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> AuditResult:
    """Find which clusters are distinct, which rows belong, and which columns mark each group.

    This runs `split_test`, `membership_test` and `marker_test`, and shares the work between them.
    It does not standardize: scale the columns first if their units differ.

    Parameters
    ----------
    X : array-like or frame of shape (n_rows, n_columns)
        The matrix that was clustered. A frame's text and categorical columns only describe the
        groups. A row with gaps (NaN) is placed from the values that it has.
    clusters : array-like, int or clusterer, optional
        Labels of any type and from any source (−1 or missing for noise), a number of clusters to
        find by k-means, or a scikit-learn clusterer or pipeline. By default the groups are found
        by cutting the data finely and merging, and there may be only one.
    features : array-like, frame or sparse matrix, optional
        The columns to test as markers, such as the genes of which `X` holds the components. The
        default is `X`, with its text columns.
    feature_names : array-like, optional
        A name for each column of `features`, for a matrix that has none.
    strata : array-like of shape (n_rows,), optional
        A batch or donor for each row. A shift between batches then makes no group and no marker.
    rng : int or numpy.random.Generator, optional
        The seed.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    progress : bool, optional
        Whether to show a progress bar. The default shows one on a terminal, once a run proves long.

    Returns
    -------
    AuditResult
        A group for each row, and the results of the three tests.

    References
    ----------
    N. C. Chung, "Statistical significance of cluster membership for unsupervised evaluation of
    cell identities", Bioinformatics 36(10), 2020.

    Examples
    --------
    Two populations, cut into five clusters:

    >>> import numpy as np
    >>> import nullstraw as ns
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 0] += 8
    >>> result = ns.audit(X, 5, rng=0)
    >>> result.split.n_groups
    2
    >>> result.to_frame().columns[:5].tolist()
    ['cluster', 'group', 'pip', 'confidence', 'runner_up']
    """
    run = Run.start(rng, n_jobs, progress)
    versions: Versions = tuple
    numbers = compact(X, run.workers) if clusters is None or are_labels(clusters) else X
    if is_pipeline(clusters):
        table, clusters, _ = as_clustered(X, clusters, None, run)
    elif np.isnan((table := _measurements(numbers, run.workers)).values.min()):
        versions = Filling.fit(table.values, run.workers).versions
        table = replace(table, values=next(iter(versions())))
    batches = as_strata(strata, table)
    if clusters is None:
        partition = find_groups([table], batches, run.workers, versions)
    else:
        labels = find_labels(table, clusters, None, run.child(0))
        partition = Partition.of(table, labels, batches, run.workers, versions)

    shared = {"strata": strata}
    markers = markers_of(
        partition,
        run,
        features=X if features is None else features,
        feature_names=feature_names,
        settings=shared,
    )
    values = partition.values
    sample = values[:: max(1, len(values) // _ROWS_FOR_MAP)]
    return AuditResult(
        split=split_result(partition, shared, run),
        membership=membership_result(partition, shared, run),
        markers=markers,
        found=clusters is None,
        coordinates=on_axes(values, plane(sample), run.workers),
        settings={"feature_names": feature_names, **shared},
        seed=run.seed,
    )


def _measurements(X: MatrixLike, workers: Workers) -> Table[Floats]:
    """The columns of numbers, gaps and all. One that has no value at all says nothing."""
    rows, columns = names_of(X)
    if columns is not None:
        X = inferred(as_pandas(X))
        is_number = [dtype.kind in "biufc" for dtype in X.dtypes]
        X = X if all(is_number) else X.loc[:, is_number]
        if X.shape[1] == 0:
            raise ValueError(f"X has no column of numbers among {columns[:20].tolist()}")
    table = as_table(X, gaps=True, workers=workers)
    table = replace(table, named=(rows is not None, columns is not None))
    known = ~np.isnan(table.values[0])
    if not known.all():
        known = ~np.isnan(table.values).all(axis=0)
    if not known.any():
        raise ValueError("X has no value: every cell is NaN")
    if known.all():
        return table
    return replace(table, values=table.values.compress(known, axis=1), columns=table.columns[known])
