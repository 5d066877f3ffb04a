"""Two-sided p-values of rank sums, from the cumulants of their permutation distributions."""

import numpy as np
from scipy.special import gammaincc, ndtr

from .._engine.types import Floats
from .rank_sums import RankSums

# Below this skewness, the gamma's tail is the normal's to four digits, and far slower to compute.
_LEAST_SKEW = 1e-6


def z_scores(sums: RankSums) -> Floats:
    """0 where the rank sum cannot vary."""
    return _standard(sums.score, sums, 1)


def pvalues(sums: RankSums) -> Floats:
    """Twice the tail beyond each rank sum: Pearson's type III on a long side, normal on a short."""
    # In a column that is mostly zero, the sum moves in steps of about half of all the ranks.
    distance = _standard(np.abs(sums.score) - sums.step / 2, sums, 1)
    skew = np.sign(sums.score) * _standard(sums.third_cumulant, sums, 3)
    # Rare values on both sides of a common one make both tails long, and their skews cancel. They
    # show as kurtosis beyond a Poisson count's, which is the square of its skewness.
    hidden = _standard(sums.fourth_cumulant, sums, 4) - skew**2
    skew = np.maximum(skew, 0) + np.sqrt(np.maximum(hidden, 0))

    tail = ndtr(-distance)
    # Near the centre a gamma's tail is the lighter one, so the normal stands there.
    long = (skew > _LEAST_SKEW) & (distance > 1)
    shape = 4 / skew[long] ** 2
    tail[long] = np.maximum(tail[long], gammaincc(shape, shape + distance[long] * np.sqrt(shape)))
    found: Floats = np.clip(2 * tail, np.finfo(float).tiny, 1)
    return found


def _standard(values: Floats, sums: RankSums, power: int) -> Floats:
    spread = np.sqrt(sums.variance) ** power
    standard: Floats = np.divide(values, spread, out=np.zeros(values.shape), where=spread > 0)
    return standard
