"""Counts how often the samples' correlations fall below and above the data's."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from .. import _core
from .._engine.pvalues import TIE_TOLERANCE
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from ..nulls.sampler import Sampler, Shuffle
from ..nulls.shuffle import samples_per_call
from .randomization import batch_size


@dataclass(frozen=True)
class Pairs:
    """Pairs of column positions, one a line, with their absolute correlations in the data."""

    columns: Ints
    observed: Floats
    by_rank: bool
    tolerance: float = TIE_TOLERANCE


def tally(sampler: Sampler, standard: Floats, pairs: Pairs, indices: range, run: Run) -> Ints:
    """For each pair: samples at most as correlated, at least as correlated, and the scaled sum.

    `standard` has the data's standardized columns, one a line.
    """
    if sampler.shuffle is not None:
        shuffle, size = sampler.shuffle, None
        if shuffle.axis == 0:
            # Values that stay in their column need ranking and standardizing only once.
            shuffle = replace(shuffle, columns=standard)
        task = partial(_tally_shuffles, shuffle, pairs, indices)
    else:
        task = partial(_tally_samples, sampler, standard.size, pairs, indices)
        size = batch_size(sampler, len(indices), run, most=len(indices))
    total = np.zeros((len(pairs.observed), 3), dtype=np.int64)
    for counts in run.map(task, len(indices), label="resampling", batch_size=size):
        total += counts
    return total


def _tally_shuffles(
    shuffle: Shuffle, pairs: Pairs, indices: range, batch: range, workers: Workers
) -> Ints:
    chosen = indices[batch.start : batch.stop]
    return _core.tally_shuffles(shuffle, chosen.start, chosen.stop, pairs, workers)


def _tally_samples(
    sampler: Sampler, n_cells: int, pairs: Pairs, indices: range, batch: range, workers: Workers
) -> Ints:
    samples = sampler.samples(indices[batch.start : batch.stop], workers)
    total = np.zeros((len(pairs.observed), 3), dtype=np.int64)
    while some := list(islice(samples, samples_per_call(n_cells))):
        stack = np.stack(some) if len(some) > 1 else some[0][None]
        total += _core.tally_samples(stack, pairs, workers)
    return total
