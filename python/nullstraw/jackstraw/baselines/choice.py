"""Which baselines the data leave standing, for `baseline="either"`."""

import numpy as np

from ..._engine.types import Codes, Floats, Ints
from .average import group_means
from .plan import Frame

_CENTRED = 0.01
_CLOSE_FIT = 0.9


def flat_is_moot(values: Floats, sample: Ints, flat_statistic: Floats, frame: Frame) -> bool:
    """Whether flat rows cannot be meant, or there is none.

    In centred columns, such as principal components, zero has no meaning of its own. And where
    every row follows its centre closely, the flat baseline would only cost power: in few columns,
    resampling a row often gives its shape back.
    """
    if flat_statistic.min() > frame.degrees_of_freedom * _CLOSE_FIT / (1 - _CLOSE_FIT):
        return True
    return bool((np.abs(values.mean(axis=0)) <= _CENTRED * values[sample].std(axis=0)).all())


def non_members_are_flat(rows: Floats, codes: Codes, average_pvalue: Floats, frame: Frame) -> bool:
    """Whether the data show flat rows where the average baseline expects rows at the midpoint.

    All of this must hold: the columns have one spread, rows differ in how much of the shared
    profile they have, and a cluster (or the rows that favour none) has next to none of it.
    """
    n, profiles = len(rows), frame.residuals(rows)
    labels = np.unique(codes, return_inverse=True)[1]
    centres = group_means(profiles, labels)
    shared, sizes = centres.mean(axis=0), np.bincount(labels)
    variances = ((profiles - centres[labels]) ** 2).mean(axis=0)
    noise = variances.sum() / (frame.degrees_of_freedom + 1)
    # Without a shared profile the two baselines are in one place, and there is nothing to gain.
    overall = profiles.mean(axis=0)
    if noise == 0 or not shared.any() or overall @ overall < 0.3 * noise + 2 * variances.sum() / n:
        return False
    if variances.var() / variances.mean() ** 2 > 0.15**2 + 2 * 2 / n:
        return False
    amounts = profiles @ shared / np.linalg.norm(shared)
    if amounts.var() / noise < 1.15 + 4 * np.sqrt(2 / n):
        return False
    unattached = average_pvalue > 0.5
    if unattached.any():
        centres = np.vstack([centres, profiles[unattached].mean(axis=0)])
        sizes = np.append(sizes, unattached.sum())
    # A mean of few rows has some length by chance alone.
    lengths = (centres**2).sum(axis=1) - variances.sum() / sizes
    return bool(((sizes >= 20) & (lengths < 0.3 * shared @ shared)).any())
