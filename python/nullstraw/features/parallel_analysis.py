"""Parallel analysis as published: each eigenvalue against its like in permuted data."""

from dataclasses import dataclass, replace

import numpy as np

from .._engine.memory import available_bytes, require_memory
from .._engine.pvalues import monte_carlo_pvalue, tie_floor
from .._engine.run import Run
from .._engine.types import Floats
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.eigen import LARGEST_GRAM, Gram

_SHOWN_BEYOND = 10


def parallel_analysis(
    columns: Columns, most: int, alpha: float, n_resamples: int, run: Run
) -> tuple[Floats, Floats, Floats]:
    """The leading eigenvalues, their p-values, and their null values as resamples × components."""
    run = _within_memory(run, columns)
    gram = Gram.of(columns, run.workers)
    count = _worth_testing(
        gram, Gram.of(_permuted(columns, 0, run, run.workers), run.workers), most
    )
    while True:
        observed = gram.eigenvalues(count)[:most]
        task = _Permutations(columns, observed.size, run)
        null = np.vstack(list(run.map(task, n_resamples, label="choosing components")))
        n_extreme = np.count_nonzero(null >= tie_floor(observed), axis=0)
        pvalue = np.maximum.accumulate(monte_carlo_pvalue(n_extreme, n_resamples))
        if pvalue[-1] > alpha or observed.size == most:
            return observed, pvalue, null
        count = min(most, 2 * observed.size)


def _within_memory(run: Run, columns: Columns) -> Run:
    """Each thread holds a permuted copy of the data and its Gram matrix, so fewer may fit."""
    per_entry = 8 if isinstance(columns.body, np.ndarray) else 36
    each = per_entry * columns.body.size + 24 * min(columns.gram_size, LARGEST_GRAM) ** 2
    require_memory(each, "a permuted copy of X", "pass fewer rows or columns")
    return replace(run, n_jobs=max(1, min(run.n_jobs, available_bytes() // (2 * each))))


def _worth_testing(gram: Gram, permuted: Gram, most: int) -> int:
    """A few more components than beat one permutation. Large matrices are solved for no more."""
    count = min(most, 3 * _SHOWN_BEYOND)
    while True:
        observed, null = (each.eigenvalues(count, rough=True)[:most] for each in (gram, permuted))
        behind = np.flatnonzero(observed <= null)
        if behind.size or observed.size == most:
            return min(most, int(behind.min(initial=most)) + _SHOWN_BEYOND)
        count = min(most, 3 * count)


@dataclass(frozen=True)
class _Permutations:
    """A task for `Run.map`: the `count` largest eigenvalues in each resample."""

    columns: Columns
    count: int
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        values = np.empty((len(batch), self.count))
        for row, index in enumerate(batch):
            permuted = _permuted(self.columns, index, self.run, workers)
            values[row] = Gram.of(permuted, workers).eigenvalues(self.count)[: self.count]
            del permuted  # or two copies of the data would be alive at once
            workers.advance(1)
        return values


def _permuted(columns: Columns, index: int, run: Run, workers: Workers) -> Columns:
    return columns.permuted(np.arange(columns.n_columns), run.kernel_seed(index), workers)
