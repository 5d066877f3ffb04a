"""P-values from null values that are pooled over columns of unequal influence.

A column pulls the components towards itself: the more, the larger its variance and its fit on the
covariates, and the more they would be weakened without it. Pooled as they are, null values would
make the most influential noise columns look significant. So each column's null values, and its
statistic, are first divided by their typical size.
"""

import math

import numpy as np
from scipy.optimize import isotonic_regression

from .._engine.pvalues import pooled_pvalues
from .._engine.types import Floats, Ints
from .._linalg.columns import Columns


def scaled_pvalues(
    statistic: Floats, null: Floats, sources: Ints, columns: Columns, n_tested: int, n_jobs: int
) -> tuple[Floats, Floats]:
    """Each column's p-value and scale. `sources` has the column behind each null value."""
    # Roots have no heavy tail. These have a mean of 1 for a column without influence.
    mean_root = math.exp(math.lgamma((n_tested + 1) / 2) - math.lgamma(n_tested / 2))
    roots = np.sqrt(null * n_tested / 2) / mean_root

    def refined(scale: Floats, size: Floats) -> Floats:
        """What `scale` leaves of the null values is fitted as a rising function of `size`."""
        # Rounding makes one level of columns that were standardized.
        levels = np.log(size / (size.max() + 1e-300) + 1e-12).round(3)
        seen, level_of, counts = np.unique(levels[sources], return_inverse=True, return_counts=True)
        means = np.bincount(level_of, roots / np.sqrt(scale[sources])) / counts
        rising = isotonic_regression(means, weights=counts).x
        fitted: Floats = np.maximum(1, scale * np.interp(levels, seen, rising) ** 2)
        return fitted

    scale = refined(np.ones(columns.n_columns), (columns.fits**2).sum(axis=1))
    scale = refined(scale, columns.unfitted)
    strength = statistic / scale
    scale = refined(scale, strength)
    pvalue = pooled_pvalues(statistic / scale, null / scale[sources], n_jobs)
    # Noise in that last fit must not rank a stronger column behind a weaker one.
    order = np.argsort(strength, kind="stable")
    pvalue[order] = np.minimum.accumulate(pvalue[order])
    return pvalue, scale
