"""The split test: join the clusters into a tree, and test it from the root down."""

from numbers import Number
from typing import Any

import numpy as np
from scipy.special import ndtr

from .. import fdr
from .._engine.grouping import Groups
from .._engine.inputs import Table, as_groups
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from ..clustering.base import Clusterer
from ..clustering.finding import as_clustered, find_clustering
from ..clustering.foreign import is_estimator
from .cloud import Cloud, Space
from .plots import PROFILE_EDGES
from .result import SplitResult
from .valleys import Axes

MAX_CLUSTERS = 1000
_DEFAULT_RESAMPLES = 199
# Another algorithm, or a cloud that is not quite Gaussian, leaves slightly deeper valleys than the
# simulations do. So a valley is compared with them as if its ends were lower by this factor.
_ALLOWANCE = 0.8
# Simulating many clusters is slow, and a gap settles the matter without it: between slices of one
# cloud, the density never falls to this share of that at their centres.
_MANY_CLUSTERS = 10
_GAP_DEPTH = 0.25
_CLEAR_GAP = 4


@single_threaded_libraries()
def split_test(
    X: MatrixLike,
    clusters: Any,
    *,
    algorithm: Any = None,
    n_resamples: int | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> SplitResult:
    """Test whether neighbouring clusters are apart, or could be slices of one Gaussian cloud.

    A clustering algorithm cuts any cloud into pieces. This test measures the valley in density
    between two clusters, and compares it with the valleys left when Gaussian clouds of the same
    covariance are cut up. `merges()` on the result lists the clusters that it cannot tell apart.

    Parameters
    ----------
    clusters
        Labels from any algorithm, a scikit-learn clusterer, or a number of clusters to find.
    algorithm
        What made the labels, as for `membership_test`. The clouds are always cut by k-means, and
        also by the algorithm if it is your own function or estimator.
    n_resamples
        The most clouds for one comparison, by default 199. A clear case takes fewer.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 0] += 8
    >>> labels = np.where(X[:, 0] > 4, "far", np.where(X[:, 1] > 0, "upper", "lower"))
    >>> split_test(X, labels, rng=0).merges()
    [['lower', 'upper']]
    """
    run = Run.start(rng, n_jobs, progress)
    table, clusters, last_step = as_clustered(X, clusters, algorithm, run, min_rows=3)
    n_resamples = check_count(
        "n_resamples", _DEFAULT_RESAMPLES if n_resamples is None else n_resamples
    )
    groups, own = _clusters(table, clusters, last_step, run.child(0))
    k = len(groups.names)
    if not 2 <= k <= MAX_CLUSTERS:
        raise ValueError(f"the split test compares 2 to {MAX_CLUSTERS} clusters, got {k}")

    space = Space.of(table.values, k, run.child(1))
    axes = Axes.of(space.coordinates, groups.members)
    most_rows = int(np.clip(4000 // k, 100, 1000))
    valleys = axes.valleys(most_rows, run.workers)
    joins = list(valleys.joins())
    discounted, gaps = valleys.scores(_ALLOWANCE), valleys.scores(_GAP_DEPTH)

    # A join is no better established than the joins above it, so p-values are passed down.
    pvalues = np.zeros((k, k))
    for index, join in reversed(list(enumerate(joins))):
        inside = join.left + join.right
        pvalue = pvalues[join.pair]
        if pvalue > 0.5 or join.score <= 0:
            pvalue = 1.0
        elif len(inside) > _MANY_CLUSTERS and gaps[join.pair] > _CLEAR_GAP:
            pvalue = max(pvalue, ndtr(-gaps[join.pair]))
        else:
            rows = np.concatenate([axes.members[cluster] for cluster in inside])
            # An algorithm that is set to find k clusters may fail on a handful of rows.
            again = own if len(rows) >= min(len(table.values), 10 * k + 20) else None
            cloud = Cloud.of(space, rows, len(inside), most_rows, again, run.child(2, index))
            simulated = cloud.pvalue(discounted[join.pair], n_resamples)
            pvalue = max(pvalue, ndtr(-join.score), simulated)
        pvalues[np.ix_(inside, inside)] = max(pvalue, np.finfo(float).tiny)

    near = [(a, b) for a in range(k) for b in axes.neighbours(a)] + [join.pair for join in joins]
    pairs = np.unique(np.sort(near, axis=1), axis=0)
    a, b = pairs.T
    return SplitResult(
        groups=groups,
        pairs=pairs,
        statistic=valleys.scores()[a, b],
        pvalue=pvalues[a, b],
        qvalue=fdr.bh(pvalues[a, b]),
        profiles=_profiles(axes, pairs),
        settings={"algorithm": algorithm, "n_resamples": n_resamples},
        seed=run.seed,
    )


def _clusters(
    table: Table[Floats], clusters: Any, algorithm: Any, run: Run
) -> tuple[Groups, Clusterer | None]:
    """The labels, and the user's own algorithm, for which k-means may be no stand-in."""
    are_labels = not (clusters is None or isinstance(clusters, Number) or is_estimator(clusters))
    if are_labels and algorithm is None:
        return as_groups(clusters, table, name="clusters"), None
    found = find_clustering(table, clusters, algorithm, run)
    return found.groups, None if found.clusterer.cuts_like_kmeans else found.clusterer


def _profiles(axes: Axes, pairs: Ints) -> Ints:
    counts = np.empty((len(pairs), 2, PROFILE_EDGES.size - 1), dtype=np.int64)
    for profile, pair in zip(counts, pairs, strict=True):
        two = axes.among(pair)
        profile[0] = np.histogram(two.positions(0, two.members[0])[1], PROFILE_EDGES)[0]
        profile[1] = np.histogram(1 - two.positions(1, two.members[1])[0], PROFILE_EDGES)[0]
    return counts
