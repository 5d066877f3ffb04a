"""Monte Carlo p-values, and the rule for ties."""

from typing import Any

import numpy as np

from .types import Floats

# Statistics closer than this, relative to their size, differ by rounding alone.
TIE_TOLERANCE = 1e-10


def tie_floor(observed: Any) -> Floats:
    """The smallest null value that counts as at least `observed`."""
    floor: Floats = observed * (1 - TIE_TOLERANCE * np.sign(observed))
    return floor


def monte_carlo_pvalue(n_extreme: Any, n_null: Any) -> Floats:
    """The observed value counts as one of the null values, so p is never 0."""
    pvalue: Floats = (1.0 + n_extreme) / (1.0 + n_null)
    return pvalue


def pooled_pvalues(observed: Floats, sorted_null: Floats) -> Floats:
    """Upper-tail p-values of many statistics against one ascending set of null values."""
    below = np.searchsorted(sorted_null, tie_floor(observed), side="left")
    return monte_carlo_pvalue(sorted_null.size - below, sorted_null.size)
