"""Monte Carlo p-values, and the rule for ties."""

from typing import Any

import numpy as np

from .types import Floats
from .workers import Workers

# Statistics closer than this, relative to their size, differ by rounding alone.
TIE_TOLERANCE = 1e-10
_STATISTICS_AT_ONCE = 2**15
_MOST_PIECES = 8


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
    workers, size = Workers(n_threads), _STATISTICS_AT_ONCE
    # Each piece of the null values costs a search for every statistic, so only a few pay.
    n_pieces = max(1, min(n_threads, _MOST_PIECES, null.size // max(observed.size, size)))
    pieces = list(workers.map(lambda piece, _: np.sort(piece), np.array_split(null, n_pieces)))
    pvalue = np.empty(observed.size)

    def rank(start: int, _: Workers) -> None:
        # Searches in ascending order stay in the cache.
        order = start + np.argsort(observed[start : start + size])
        floors = tie_floor(observed[order])
        below = sum(np.searchsorted(piece, floors) for piece in pieces)
        pvalue[order] = monte_carlo_pvalue(null.size - below, null.size)

    list(workers.map(rank, range(0, observed.size, size)))
    return pvalue
