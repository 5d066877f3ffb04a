"""Exact nearest neighbours, and how they change when some rows are replaced."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._engine.memory import require_memory
from .._engine.threads import single_threaded_libraries
from .._engine.types import Bools, Codes, Floats, Ints
from .._engine.workers import Workers

# The metrics that the Rust kernel serves, each with its distance from a squared Euclidean one.
_FROM_SQUARED: dict[str, Callable[[Floats], Floats]] = {
    "euclidean": np.sqrt,
    "l2": np.sqrt,
    "minkowski": np.sqrt,
    "sqeuclidean": lambda squared: squared,
    "cosine": lambda squared: squared / 2,
}
# Of differences between cells. They take scikit-learn about a twentieth of a second.
_WORK_BETWEEN_CHECKS = 2**25


@dataclass(frozen=True)
class Neighbours:
    """For each row, the nearest other `rows`. `gaps` ascend, and rise with the distances."""

    metric: str
    gaps: Floats
    rows: Codes

    @classmethod
    def of(cls, values: Floats, count: int, metric: str, workers: Workers) -> Self:
        needed = 2 * values.nbytes + 48 * len(values) * count
        require_memory(needed, "the neighbour graph", "lower n_neighbors, or reduce X by PCA first")
        found = cls._empty(len(values), count, metric)
        found._complete(values, np.ones(len(values), dtype=bool), workers)
        return found

    @property
    def distances(self) -> Floats:
        return _FROM_SQUARED[self.metric](self.gaps) if self.metric in _FROM_SQUARED else self.gaps

    def nearest(self, count: int) -> Self:
        return type(self)(self.metric, self.gaps[:, :count].copy(), self.rows[:, :count].copy())

    def after_replacing(self, picked: Ints, hybrid: Floats, count: int, workers: Workers) -> Self:
        """The `count` nearest rows in `hybrid`, which differs from our data in the `picked` rows.

        A row that still has `count` of its listed neighbours need only look among the new rows.
        """
        is_kept = np.ones(len(hybrid), dtype=bool)
        is_kept[picked] = False
        usable = is_kept[self.rows] & is_kept[:, None]
        rank = usable.cumsum(axis=1, dtype=np.int32)
        has_enough = rank[:, -1] >= count
        usable &= (rank <= count) & has_enough[:, None]
        found = self._empty(len(hybrid), count, self.metric)
        found.gaps[has_enough] = self.gaps[usable].reshape(-1, count)
        found.rows[has_enough] = self.rows[usable].reshape(-1, count)
        found._complete(hybrid, ~is_kept, workers)
        return found

    @classmethod
    def _empty(cls, n_rows: int, count: int, metric: str) -> Self:
        return cls(metric, np.full((n_rows, count), np.inf), np.zeros((n_rows, count), np.uint32))

    def _complete(self, values: Floats, is_new: Bools, workers: Workers) -> None:
        """Fill the empty lists from all rows, and bring the new rows into the others."""
        if self.metric in _FROM_SQUARED:
            seen = _directions(values) if self.metric == "cosine" else np.ascontiguousarray(values)
            _core.complete_neighbours(seen, is_new, self.gaps, self.rows, workers)
            return
        is_empty, every = np.isinf(self.gaps[:, -1]), np.arange(len(values))
        self._extend_by_scikit_learn(values, every[~is_empty], every[is_new], workers)
        self._extend_by_scikit_learn(values, every[is_empty], every, workers)

    def _extend_by_scikit_learn(
        self, values: Floats, seekers: Ints, candidates: Ints, workers: Workers
    ) -> None:
        """Bring the nearest of `candidates` into the lists of `seekers`."""
        from sklearn.neighbors import NearestNeighbors

        count = self.rows.shape[1]
        index = NearestNeighbors(metric=self.metric).fit(values[candidates])

        def extend(piece: Ints, _: Workers) -> None:
            with single_threaded_libraries():
                gaps, places = index.kneighbors(values[piece], min(count + 1, len(candidates)))
            if np.isnan(gaps).any():
                raise ValueError(
                    f"metric {self.metric!r} gives no distance between some rows, such as "
                    "constant ones; leave those out, or choose another metric"
                )
            gaps[candidates[places] == piece[:, None]] = np.inf
            gaps = np.hstack([self.gaps[piece], gaps])
            rows = np.hstack([self.rows[piece], candidates[places]])
            nearest = np.argsort(gaps, axis=1, kind="stable")[:, :count]
            self.gaps[piece] = np.take_along_axis(gaps, nearest, axis=1)
            self.rows[piece] = np.take_along_axis(rows, nearest, axis=1)

        size = max(1, _WORK_BETWEEN_CHECKS // (len(candidates) * values.shape[1]))
        pieces = [seekers[start : start + size] for start in range(0, len(seekers), size)]
        list(workers.map(extend, pieces))


def _directions(values: Floats) -> Floats:
    """Rows of unit length. A further column sets rows of zeros at right angles to the others."""
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return np.ascontiguousarray(np.hstack([values / (lengths + (lengths == 0)), lengths == 0]))
