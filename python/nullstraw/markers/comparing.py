"""The marker test: rank sums between the distinct groups of a clustering."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import fdr
from .._engine.inputs import is_sparse
from .._engine.options import check_choice
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from ..clustering.finding import are_labels
from ..groups.partition import Partition, partition_of
from .columns import as_columns
from .feedback import missing_information
from .rank_sums import Design, rank_sums
from .result import MarkerResult
from .tails import pvalues, z_scores

AGAINST = ("rest", "nearest")


@single_threaded_libraries()
def marker_test(
    X: MatrixLike,
    clusters: Any,
    *,
    features: MatrixLike | None = None,
    feature_names: Any = None,
    against: str = "rest",
    strata: Any = None,
    algorithm: Any = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> MarkerResult:
    """Find the columns that set each group apart, with p-values that hold after clustering.

    The usual tests find markers between any two slices of one population, since the same data made
    the slices. This one first joins the clusters that are not distinct, as `split_test` does, and
    then compares the groups that remain by rank sums. The rows are the unit: it is no test between
    donors or conditions.

    Parameters
    ----------
    X : array-like, frame or sparse matrix of shape (rows, columns)
        The matrix that was clustered.
    clusters : array-like, int or scikit-learn clusterer
        A label for each row from any source, a number of clusters to find, or a clusterer or
        pipeline to fit. Rows whose label is −1 or missing are left out.
    features : array-like, frame or sparse matrix, optional
        The columns to test, such as the genes of which `X` holds the components. The default is
        `X`. A frame is matched to `X` by its index, and its text and categorical columns are tested
        level by level. A gap (NaN) leaves its row out of that column's tests.
    feature_names : array-like, optional
        A name for each column of `features`, for a matrix that has none.
    against : {"rest", "nearest"}, default "rest"
        Whether a group is compared with all other groups together, or with the nearest one.
    strata : array-like, optional
        A batch or donor for each row. Rows are then only compared within their stratum.
    algorithm : str, callable or scikit-learn clusterer, optional
        What finds the clusters if `clusters` is a number, as for `split_test`.
    rng : int, numpy.random.Generator or None, optional
        The seed for finding the clusters. Given labels, the result does not depend on it.
    n_jobs : int, optional
        The number of threads, by default all cores. It does not change the result.
    progress : bool, optional
        Whether to show a progress bar. By default a long run in a terminal or notebook does.

    Returns
    -------
    MarkerResult
        An effect, an AUC, a p-value and a q-value for each group and column.

    References
    ----------
    H. B. Mann and D. R. Whitney, "On a test of whether one of two random variables is
    stochastically larger than the other", Annals of Mathematical Statistics 18, 1947.

    P. H. van Elteren, "On the combination of independent two-sample tests of Wilcoxon",
    Bulletin of the International Statistical Institute 37, 1960.

    Examples
    --------
    Two populations that differ in column 0 are cut into four clusters:

    >>> import numpy as np
    >>> import nullstraw as ns
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 0] += 8
    >>> result = ns.marker_test(X, 4, rng=0)
    >>> len(result.groups), result.top()["column"].tolist()
    (2, [0, 0])
    """
    run = Run.start(rng, n_jobs, progress)
    check_choice("against", against, AGAINST)
    return markers_of(
        partition_of(X, clusters, algorithm, strata, run),
        run,
        features=X if features is None and is_sparse(X) and are_labels(clusters) else features,
        feature_names=feature_names,
        against=against,
        settings={"strata": strata, "algorithm": algorithm},
    )


def markers_of(
    partition: Partition,
    run: Run,
    *,
    features: MatrixLike | None = None,
    feature_names: Any = None,
    against: str = "rest",
    settings: dict[str, Any],
) -> MarkerResult:
    """The markers of groups that are found already. `settings` are the options that found them."""
    columns = as_columns(features, feature_names, partition.table, run.workers)
    kept = np.flatnonzero(partition.distinct)
    # The last place is for −1, which stands for no group.
    position = np.full(len(partition.distinct) + 1, -1)
    position[kept] = np.arange(len(kept))
    described, placed = position[partition.groups.codes], position[partition.placed]
    rivals = position[partition.nearest[kept]] if against == "nearest" and len(kept) > 1 else None
    strata = None if partition.strata is None else partition.strata.codes
    tested = np.where(placed < 0, described, placed)
    design = Design.of(described, tested, strata, len(kept), rivals)
    with run.bar(len(columns.names), "markers") as advance:
        sums = rank_sums(columns, design, replace(run.workers, advance=advance))

    sizes, borders = partition.groups.sizes[kept], partition.borders
    made = missing_information(
        described, position[borders.rival], borders.confidence, sizes, rivals
    )
    sums = replace(sums, score=sums.score * (1 - made[:, None]))
    pvalue, other_count = pvalues(sums), _of_others(sums.count, rivals)

    group_of = np.full(len(partition.clusters.names) + 1, -1)
    group_of[partition.clusters.codes] = described
    clusters = [partition.clusters.names[group_of[:-1] == g].tolist() for g in range(-1, len(kept))]
    return MarkerResult(
        groups=partition.groups.names[kept],
        clusters=clusters[1:],
        left_out=clusters[0],
        sizes=sizes,
        rivals=rivals,
        columns=columns.names,
        effect=_ratio(sums.weighted_difference, sums.weight),
        auc=np.clip(0.5 + _ratio(sums.weighted_excess_auc, sums.weight), 0, 1),
        statistic=z_scores(sums),
        pvalue=pvalue,
        qvalue=fdr.bh(pvalue),
        mean=_ratio(sums.total, sums.count),
        other_mean=_ratio(_of_others(sums.total, rivals), other_count),
        nonzero=_ratio(sums.nonzero, sums.count),
        other_nonzero=_ratio(_of_others(sums.nonzero, rivals), other_count),
        settings={"feature_names": feature_names, "against": against, **settings},
        seed=run.seed,
    )


def _of_others(totals: Floats, rivals: Ints | None) -> Floats:
    others: Floats = totals.sum(axis=0) - totals if rivals is None else totals[rivals]
    return others


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.full(above.shape, np.nan), where=below > 0)
    return ratio
