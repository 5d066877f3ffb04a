"""The steps between rounded values are no valleys."""

import zlib

import numpy as np
import pandas as pd

from .._engine.types import Floats, Ints

_INSPECTED_ROWS = 2000


def unrounded(values: Floats) -> Floats:
    """Spreads the values of each rounded column evenly over the steps that they were rounded to.

    A column counts as rounded if most of its values are repeats, as in counts and ratings. A gap
    over twice as wide as the next one is real, and is not filled; nor is that of a binary column.
    """
    inspected = np.sort(values[:: max(1, len(values) // _INSPECTED_ROWS)], axis=0)
    n_distinct = 1 + np.count_nonzero(np.diff(inspected, axis=0), axis=0)
    rounded = np.flatnonzero((n_distinct > 2) & (2 * n_distinct < len(inspected)))
    if len(rounded) == 0:
        return values
    values = values.copy()
    for column in rounded:
        levels, codes = np.unique(values[:, column], return_inverse=True)
        gaps = np.diff(levels)
        below, above = np.append(min(gaps[:2]), gaps), np.append(gaps, min(gaps[-2:]))
        below, above = np.minimum(below, 2 * above), np.minimum(above, 2 * below)
        values[:, column] += (_uniform(codes) * (below + above)[codes] - below[codes]) / 2
    return values


def _uniform(codes: Ints) -> Floats:
    """Numbers that depend on the column's ties alone, and that turn round with its sign."""
    ties, order = pd.factorize(codes)
    numbers = np.random.default_rng(zlib.crc32(ties.astype("<i8").tobytes())).random(len(codes))
    return numbers if order[0] < order[1] else 1 - numbers
