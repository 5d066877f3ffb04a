"""The steps between rounded values are no valleys."""

import zlib

import numpy as np
import pandas as pd

from .._engine.types import Floats

_INSPECTED_ROWS = 2000


def unrounded(values: Floats, *, binary: bool = False) -> Floats:
    """Spreads the values of each rounded column evenly over the steps that they were rounded to.

    A column counts as rounded if most of its values are repeats, as in counts and ratings. A gap
    over twice as wide as the next one is real, and is not filled. That of a column with two
    values is filled only if `binary`.
    """
    inspected = np.sort(values[:: max(1, len(values) // _INSPECTED_ROWS)], axis=0)
    n_distinct = 1 + np.count_nonzero(np.diff(inspected, axis=0), axis=0)
    rounded = np.flatnonzero(
        (n_distinct > (1 if binary else 2)) & (2 * n_distinct < len(inspected))
    )
    if len(rounded) == 0:
        return values
    values = values.copy()
    for column in rounded:
        ties, found = pd.factorize(values[:, column])
        order = np.argsort(found)
        gaps, ranks = np.diff(found[order]), np.argsort(order)
        below, above = np.append(min(gaps[:2]), gaps), np.append(gaps, min(gaps[-2:]))
        below, above = np.minimum(below, 2 * above)[ranks], np.minimum(above, 2 * below)[ranks]
        # The numbers depend on the column's ties alone, and turn round with its sign.
        numbers = np.random.default_rng(zlib.crc32(ties.astype("<i8").tobytes())).random(len(ties))
        numbers = numbers if found[0] < found[1] else 1 - numbers
        values[:, column] += (numbers * (below + above)[ties] - below[ties]) / 2
    return values
