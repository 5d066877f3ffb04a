"""Leiden communities of a nearest-neighbour graph, with scanpy's edge weights."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .. import _core
from .._engine.inputs import as_groups, unnamed_table
from .._engine.options import check_count, check_number
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import Clusterer, Clustering, Refitter
from .neighbours import Neighbours

# As scanpy advises for its igraph flavour.
_ITERATIONS = 2


@dataclass(frozen=True)
class Leiden(Clusterer):
    """Leiden clustering, for the `algorithm` of a test. `algorithm="leiden"` is `Leiden()`.

    Each row is linked to its nearest neighbours, which are found exactly. The links have the
    weights that `scanpy.pp.neighbors` gives them, and two iterations of the Leiden algorithm
    maximize the graph's modularity. Clusters are numbered from the largest down.

    Parameters
    ----------
    n_neighbors : int, default 15
        The size of each row's neighbourhood. As in scanpy, it counts the row itself.
    resolution : float, default 1.0
        Higher values give more and smaller clusters.
    metric : str, default "euclidean"
        Any metric of `sklearn.neighbors.NearestNeighbors`. "euclidean", "sqeuclidean" and
        "cosine" are much quicker than the others.

    References
    ----------
    V. A. Traag, L. Waltman and N. J. van Eck, "From Louvain to Leiden: guaranteeing
    well-connected communities", Scientific Reports 9, 5233, 2019.

    L. McInnes, J. Healy and J. Melville, "UMAP: Uniform Manifold Approximation and Projection for
    Dimension Reduction", arXiv:1802.03426, 2018, for the weights.

    Examples
    --------
    >>> import nullstraw as ns
    >>> rng = np.random.default_rng(0)
    >>> X = np.repeat(10 * np.eye(3, 8), 50, axis=0) + rng.normal(size=(150, 8))
    >>> leiden = ns.Leiden(resolution=0.5)
    >>> result = ns.membership_test(X, None, algorithm=leiden, baseline="flat", rng=0)
    >>> np.bincount(result.labels)
    array([50, 50, 50])
    """

    n_neighbors: int = 15
    resolution: float = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors, low=2)
        check_number("resolution", self.resolution, low=0, closed=False)

    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        if len(values) == 1:
            return np.zeros(1, dtype=np.int64)
        found = Neighbours.of(values, self._n_others(values), self.metric, workers)
        return self._communities(found, seed, workers)

    def discover(self, values: Floats, run: Run) -> Clustering:
        """The fit and the refits share one search for neighbours."""
        if len(values) == 1:
            return super().discover(values, run)
        listed = self._listed(values, run)
        found = listed.nearest(self._n_others(values))
        labels = self._communities(found, run.library_seed(), run.workers)
        groups = as_groups(labels, unnamed_table(values), name="the communities")
        clustering = self.adopt(values, groups, None, run)
        return replace(clustering, refitter=partial(self._update, values, listed))

    def refitter(self, values: Floats, k: int, run: Run) -> Refitter:
        return partial(self._update, values, self._listed(values, run))

    def _listed(self, values: Floats, run: Run) -> Neighbours:
        # Spare neighbours stand in for those that a resample replaces.
        count = min(self.n_neighbors * 5 // 4 + 3, len(values) - 1)
        return Neighbours.of(values, count, self.metric, run.workers)

    def _update(
        self,
        values: Floats,
        listed: Neighbours,
        picked: Ints,
        synthetic: Floats,
        seed: int,
        workers: Workers,
    ) -> Ints:
        # Communities are found anew. Starting from those of the data would be quicker, but favours
        # the real rows: 8% of pure noise then had p < 0.05.
        hybrid = values.copy()
        hybrid[picked] = synthetic
        found = listed.after_replacing(picked, hybrid, self._n_others(values), workers)
        return self._communities(found, seed, workers)

    def _n_others(self, values: Floats) -> int:
        return min(self.n_neighbors, len(values)) - 1

    def _communities(self, found: Neighbours, seed: int, workers: Workers) -> Ints:
        labels = _core.leiden_communities(
            found.distances, found.rows, self.resolution, _ITERATIONS, seed, workers
        )
        by_size = np.argsort(-np.bincount(labels), kind="stable")
        ranks: Ints = np.argsort(by_size)[labels]
        return ranks
