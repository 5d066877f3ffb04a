"""Puts columns on one scale, on which groups can be sought whatever the units were."""

from collections.abc import Iterator

import numpy as np

from .._engine.types import Floats
from ..groups.rounding import unrounded

# A column's tails reach from its median to these quantiles.
_TAILS = (0.05, 0.95)
# Tails that differ by less than this factor are not worth a second search.
_LEAST_SKEW = 1.5
# The most that one tail is taken to be longer than the other. A spike of zeros has no tail at all.
_MOST_SKEW = 10.0
# Values beyond this many median deviations, such as a code of −999, do not widen the scale.
_REACH = 8.0


def common_scales(values: Floats) -> Iterator[Floats]:
    """The columns that vary, standardized: as they are, and then with the skewed ones symmetric.

    Clusters that differ by a factor may have a valley only on the second scale. A small, far
    cluster looks like skew, and may have one only on the first.
    """
    # A logarithm would widen the step from a count of 0 to 1 into a valley, so steps go first.
    # A binary column that made groups by itself could show no correlation.
    columns = np.array(unrounded(values[:, np.ptp(values, axis=0) > 0], binary=True).T, order="C")
    for column in columns:
        column[:] = _standardized(column - np.median(column))
    yield np.array(columns.T, order="C")
    tails = np.abs(np.quantile(columns, _TAILS, axis=1))
    if len(skewed := np.flatnonzero(tails.max(axis=0) > _LEAST_SKEW * tails.min(axis=0))):
        for position in skewed:
            columns[position] = _standardized(_symmetric(columns[position], *tails[:, position]))
        yield np.array(columns.T, order="C")


def _standardized(centred: Floats) -> Floats:
    ratios = centred / float(np.median(np.abs(centred[centred != 0])))
    return ratios / float(ratios.clip(-_REACH, _REACH).std())


def _symmetric(centred: Floats, below: float, above: float) -> Floats:
    """The shifted logarithm that makes tails of these lengths equally long."""
    if below > above:
        return -_symmetric(-centred, above, below)
    below = max(below, above / _MOST_SKEW)
    rate = 1 / below - 1 / above
    # Beyond the short tail the logarithm would soon end, so its tangent goes on.
    inside = np.maximum(centred, -below)
    bent: Floats = np.log1p(rate * inside) / rate + (centred - inside) * above / below
    return bent
