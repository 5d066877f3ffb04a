"""The sampler behind the null models that only move values around."""

from collections.abc import Iterator

import numpy as np

from .. import _core
from .._engine.run import Run
from .._engine.types import Floats
from .._engine.workers import Workers
from .sampler import Assignment, Sampler, Shuffle

# Each call of a kernel starts a thread, which this many cells repay.
_CELLS_PER_CALL = 2**18


def samples_per_call(n_cells: int) -> int:
    return min(256, max(1, _CELLS_PER_CALL // n_cells))


class ShuffleSampler(Sampler):
    """Shuffles along `axis`. With an `assignment`, each sample draws a cluster for every row."""

    shuffle: Shuffle

    def __init__(
        self,
        values: Floats,
        run: Run,
        *,
        axis: int | None = 0,
        assignment: Assignment | None = None,
        n_clusters: int | None = None,
    ) -> None:
        self.assignment, self.n_clusters = assignment, n_clusters
        assignment = assignment or Assignment.certain(np.zeros(len(values), dtype=np.int64))
        clusters = assignment.clusters.astype(np.uint32, order="C")
        below = assignment.chances.cumsum(axis=0)[:-1]
        self.batch_size = samples_per_call(values.size)
        self.shuffle = Shuffle(
            np.ascontiguousarray(values.T),
            axis,
            clusters[0],
            clusters[1:],
            np.minimum(np.rint(below * 2**32), 2**32 - 1).astype(np.uint32, order="C"),
            run.kernel_seed(),
        )

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for start in indices[:: self.batch_size]:
            count = min(self.batch_size, indices.stop - start)
            shuffled = np.empty((count, *self.shuffle.columns.shape[::-1]))
            self.fill(range(start, start + count), shuffled, workers)
            # A view would keep the whole batch alive.
            yield from shuffled if count == 1 else map(np.copy, shuffled)

    def fill(self, indices: range, out: Floats, workers: Workers) -> None:
        _core.shuffle_into(self.shuffle, indices.start, out, workers)
