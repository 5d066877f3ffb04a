"""Monte Carlo p-values, and the rule for ties."""

from typing import Any

import numpy as np

from .types import Floats, Ints
from .workers import Workers

# Statistics closer than this, relative to their size, differ by rounding alone.
TIE_TOLERANCE = 1e-10
_SMALLEST_PIECE = 2**16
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
    # Searches in ascending order stay in the cache.
    order = np.argsort(observed)
    floors = tie_floor(observed[order])

    def count_below(piece: Floats, _: Workers) -> Ints:
        return np.searchsorted(np.sort(piece), floors)

    # Each piece costs a pass over the statistics, so more than a few do not pay.
    n_pieces = max(1, min(n_threads, _MOST_PIECES, null.size // _SMALLEST_PIECE))
    below = np.empty(observed.size, dtype=np.int64)
    below[order] = sum(Workers(n_pieces).map(count_below, np.array_split(null, n_pieces)))
    return monte_carlo_pvalue(null.size - below, null.size)
