"""Monte Carlo p-values, and the rule for ties."""

from typing import Any

import numpy as np

from .types import Floats
from .workers import Workers, in_strips

# Statistics closer than this, relative to their size, differ by rounding alone.
TIE_TOLERANCE = 1e-10
_STATISTICS_AT_ONCE = 2**15


def tie_floor(observed: Any) -> Floats:
    """The smallest null value that counts as at least `observed`."""
    floor: Floats = observed * (1 - TIE_TOLERANCE * np.sign(observed))
    return floor


def monte_carlo_pvalue(n_extreme: Any, n_null: Any) -> Floats:
    """The observed value counts as one of the null values, so p is never 0."""
    pvalue: Floats = (1.0 + n_extreme) / (1.0 + n_null)
    return pvalue


def pooled_pvalues(observed: Floats, null: Floats, n_threads: int = 1) -> Floats:
    """Upper-tail p-values of many statistics against one pool of null values."""
    workers, pvalue = Workers(n_threads), np.empty(observed.size)
    ascending = _sorted(null, workers)

    def rank(strip: slice) -> None:
        # Searches in ascending order stay in the cache.
        order = strip.start + np.argsort(observed[strip])
        below = np.searchsorted(ascending, tie_floor(observed[order]))
        pvalue[order] = monte_carlo_pvalue(null.size - below, null.size)

    list(in_strips(rank, observed.size, _STATISTICS_AT_ONCE, workers))
    return pvalue


def _sorted(values: Floats, workers: Workers) -> Floats:
    """Quicksort's first cuts give each thread a part of its own."""

    def halves(part: Floats, _: Workers) -> list[Floats]:
        part.partition(len(part) // 2)
        return np.split(part, [len(part) // 2])

    parts = [whole := values.copy()]
    while len(parts) < workers.n_threads and len(parts[0]) > 4 * _STATISTICS_AT_ONCE:
        parts = [half for both in workers.map(halves, parts) for half in both]
    list(workers.map(lambda part, _: part.sort(), parts))
    return whole
