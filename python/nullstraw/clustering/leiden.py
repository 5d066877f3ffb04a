"""Leiden communities (Traag, Waltman and van Eck 2019) of a nearest-neighbour graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._engine.options import check_count, check_number
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import Clusterer, Refitter

_QUERY_ROWS = 1024


@dataclass(frozen=True)
class Leiden(Clusterer):
    """Leiden clustering, for the `algorithm` of a test. `algorithm="leiden"` is `Leiden()`.

    Each row is linked to its nearest neighbours, and modularity is maximized at `resolution`.
    As in scanpy, `n_neighbors` counts the row itself. `metric` is one of scikit-learn's.

    >>> Leiden(resolution=0.5)
    Leiden(n_neighbors=15, resolution=0.5, metric='euclidean')
    """

    n_neighbors: int = 15
    resolution: float = 1.0
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.n_neighbors, low=2)
        check_number("resolution", self.resolution, low=0, closed=False)

    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        neighbours = _Index(values, self.metric).others(values, self.n_neighbors - 1)[1]
        return self._communities(neighbours, seed)

    def refitter(self, values: Floats, k: int, run: Run) -> Refitter:
        index = _Index(values, self.metric)
        # Spare neighbours stand in for those that a resample replaces.
        count = min(2 * self.n_neighbors + 5, len(values) - 1)
        found = run.map(
            lambda rows, workers: index.others_in(values, rows, count, workers),
            len(values),
            label="neighbours",
            batch_size=_QUERY_ROWS,
        )
        distances, neighbours = (np.concatenate(parts) for parts in zip(*found, strict=True))
        return _Graph(self, index, distances, neighbours).refit

    def _communities(self, neighbours: Ints, seed: int) -> Ints:
        from graspologic_native import leiden_csr

        n, count = neighbours.shape
        links = sparse.csr_array(
            (np.ones(neighbours.size), neighbours.ravel(), np.arange(n + 1) * count), shape=(n, n)
        )
        # Rows that choose each other are linked twice as strongly.
        graph = sparse.csr_array(links + links.T)
        graph.sum_duplicates()
        _, found = leiden_csr(
            graph.indptr.astype(np.int64),
            graph.indices.astype(np.int32),
            graph.data,
            n,
            resolution=float(self.resolution),
            iterations=2,
            seed=seed,
        )
        labels = np.empty(n, dtype=np.int64)
        labels[list(found)] = list(found.values())
        by_size = np.argsort(-np.bincount(labels), kind="stable")
        ranks: Ints = np.argsort(by_size)[labels]
        return ranks


class _Index:
    """Finds the nearest of a fixed set of rows."""

    def __init__(self, values: Floats, metric: str) -> None:
        from sklearn.neighbors import NearestNeighbors

        # scikit-learn expands squared distances, which loses digits far from zero.
        self.origin = values.mean(axis=0) * (metric in ("euclidean", "l2", "minkowski"))
        self.metric, self.size = metric, len(values)
        self.search: Any = NearestNeighbors(metric=metric).fit(values - self.origin)

    def nearest(self, rows: Floats, count: int) -> tuple[Floats, Ints]:
        distances, found = self.search.kneighbors(rows - self.origin, min(count, self.size))
        return distances, found

    def others(self, rows: Floats, count: int, first: int = 0) -> tuple[Floats, Ints]:
        """The neighbours of this index's own rows, numbered from `first`, without themselves."""
        distances, found = self.nearest(rows, count + 1)
        is_self = found == first + np.arange(len(rows))[:, None]
        is_self[:, -1] |= ~is_self.any(axis=1)  # copies of a row can crowd it out
        shape = (len(rows), found.shape[1] - 1)
        return distances[~is_self].reshape(shape), found[~is_self].reshape(shape)

    def others_in(
        self, values: Floats, rows: range, count: int, workers: Workers
    ) -> tuple[Floats, Ints]:
        found = self.others(values[rows.start : rows.stop], count, rows.start)
        workers.advance(len(rows))
        return found


@dataclass(frozen=True)
class _Graph:
    """The data's neighbour lists. A refit searches only from its synthetic rows."""

    leiden: Leiden
    index: _Index
    distances: Floats
    neighbours: Ints

    def refit(self, picked: Ints, synthetic: Floats, seed: int) -> Ints:
        return self.leiden._communities(self.hybrid_neighbours(picked, synthetic), seed)

    def hybrid_neighbours(self, picked: Ints, synthetic: Floats) -> Ints:
        n, listed = self.neighbours.shape
        count = min(self.leiden.n_neighbors - 1, listed)
        replaced = np.zeros(n, dtype=bool)
        replaced[picked] = True
        to_real, real = self.index.nearest(synthetic, 2 * listed)
        to_real[replaced[real]] = np.inf
        to_new, new = _Index(synthetic, self.index.metric).others(synthetic, count)

        # A real row may choose the synthetic rows that found it.
        chooser, chosen = real.ravel(), np.repeat(picked, real.shape[1])
        order = np.lexsort((to_real.ravel(), chooser))
        chooser, chosen, lengths = chooser[order], chosen[order], to_real.ravel()[order]
        rank = np.arange(len(chooser)) - np.searchsorted(chooser, chooser)
        near = rank < count
        offers = np.full((n, count), np.inf), np.zeros((n, count), dtype=np.int64)
        for offer, column in zip(offers, (lengths, chosen), strict=True):
            offer[chooser[near], rank[near]] = column[near]

        kept = np.where(replaced[self.neighbours], np.inf, self.distances)
        neighbours = _nearest_of((kept, self.neighbours), offers, count)
        neighbours[picked] = _nearest_of((to_real, real), (to_new, picked[new]), count)
        return neighbours


def _nearest_of(first: tuple[Any, Any], second: tuple[Any, Any], count: int) -> Ints:
    """Merge two sets of (distances, rows) for each row, and keep the `count` nearest."""
    distances, rows = (np.hstack(pair) for pair in zip(first, second, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(rows, order, axis=1)
