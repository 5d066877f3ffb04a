"""How much of a group's difference in a column is made by the placing of its rows.

A column that differs between two groups by chance tilts their line, which moves the doubtful rows
to the side that makes the difference larger. For a mixture that is fitted to the same data, the
share of a difference that comes about so is the fraction of missing information (Dempster, Laird
and Rubin, 1977). It is the same for every column. It sums c (1 − c) over rows of confidence c; the
expected number of misplaced rows bounds that sum, and leaves room for the error of the line itself.
"""

import numpy as np

from .._engine.types import Floats, Ints


def missing_information(
    own: Ints, other: Ints, confidence: Floats, sizes: Ints, rivals: Ints | None
) -> Floats:
    """An upper bound for each group, against its rival or else against the rest.

    A row is of its `own` group with this `confidence`, and otherwise of the `other`. −1 is none.
    """
    if len(sizes) < 2:
        return np.zeros(len(sizes))
    misplaced = np.where((own >= 0) & (other >= 0), np.minimum(confidence, 1 - confidence), 0)
    doubt = sum(np.bincount(side + 1, misplaced, len(sizes) + 1)[1:] for side in (own, other))
    in_group = doubt / sizes
    in_others = doubt / (sizes.sum() - sizes) if rivals is None else in_group[rivals]
    share: Floats = np.minimum(in_group + in_others, 1)
    return share
