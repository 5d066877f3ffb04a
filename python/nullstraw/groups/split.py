"""Which clusters are distinct?"""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core, fdr
from .._engine.run import Run
from .._engine.types import MatrixLike, Rng
from .batches import batch_counts
from .merging import as_pairs
from .partition import Partition, partition_of
from .result import SplitResult


def split_test(
    X: MatrixLike,
    clusters: Any,
    *,
    strata: Any = None,
    algorithm: Any = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> SplitResult:
    """Find which clusters are distinct, and which are slices of one group.

    A clustering algorithm cuts any cloud into pieces. Two clusters are distinct if the density has
    a valley on the line between them. Neighbours with no valley are joined and measured again,
    until all that are left are distinct.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_columns)
        The matrix that was clustered.
    clusters : array-like, int or clusterer
        Labels of any type and from any algorithm (−1 or missing for noise), a number of clusters
        to find, or a scikit-learn clusterer or pipeline. There may be up to 1,000 clusters.
    strata : array-like of shape (n_rows,), optional
        A batch or donor for each row. A shift between batches is then no split.
    algorithm : str, clusterer or callable, optional
        How to find the clusters if `clusters` is a number or None, as for `membership_test`. The
        default is k-means.
    rng : int or numpy.random.Generator, optional
        The seed for finding the clusters. Given labels, the result does not depend on it.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    progress : bool, optional
        Accepted as by the other tests. This one does not resample, and shows no bar.

    Returns
    -------
    SplitResult
        A p-value for each pair that was compared, the merges, and the labels after them.

    References
    ----------
    O. Ledoit and M. Wolf, "A well-conditioned estimator for large-dimensional covariance
    matrices", Journal of Multivariate Analysis 88(2), 2004.

    Examples
    --------
    >>> import numpy as np
    >>> import nullstraw as ns
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 0] += 8
    >>> labels = np.where(X[:, 0] > 4, "far", np.where(X[:, 1] > 0, "upper", "lower"))
    >>> ns.split_test(X, labels).merges()
    [['lower', 'upper']]
    """
    run = Run.start(rng, n_jobs, progress)
    partition = partition_of(X, clusters, algorithm, strata, run)
    return split_result(partition, {"strata": strata, "algorithm": algorithm}, run)


def split_result(partition: Partition, settings: dict[str, Any], run: Run) -> SplitResult:
    pairs, comparisons = as_pairs(partition.merging)
    pvalue = np.array([comparison.pvalue for comparison in comparisons])
    qvalue, n_joins = pvalue.copy(), len(partition.merging.joins)
    if len(pvalue) > n_joins:
        qvalue[n_joins:] = fdr.bh(pvalue[n_joins:])
    profiles = np.array([comparison.profile for comparison in comparisons], dtype=np.int64)
    clusters, strata, counts = partition.clusters, partition.strata, None
    if strata is not None:
        counts = pd.DataFrame(batch_counts(clusters, strata), clusters.names, strata.names)
    return SplitResult(
        groups=clusters,
        pairs=pairs,
        statistic=np.array([comparison.depth for comparison in comparisons]),
        pvalue=pvalue,
        qvalue=qvalue,
        profiles=profiles.reshape(-1, 2, _core.PROFILE_BINS),
        stratum_counts=counts,
        settings=settings,
        seed=run.seed,
    )
