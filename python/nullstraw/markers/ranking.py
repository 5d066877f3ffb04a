"""The order of a group's markers."""

import numpy as np

from .._engine.types import Bools, Floats, Ints


def best_markers(auc: Floats, is_marker: Bools, n: int, only_higher: bool) -> tuple[Ints, Ints]:
    """The group and the column of each group's `n` markers with an AUC furthest from 1/2."""
    strength = auc - 0.5 if only_higher else np.abs(auc - 0.5)
    strength = np.where(is_marker & (strength > 0), strength, 0)
    best = np.argsort(-strength, axis=1, kind="stable")[:, :n]
    groups, places = np.nonzero(np.take_along_axis(strength, best, axis=1))
    return groups, best[groups, places]
