"""Correlations inside clusters, and the pairs whose sign the clusters reverse."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from .._engine.threads import single_threaded_libraries
from .._engine.types import Bools, Floats
from ..nulls.sampler import Assignment

# A column of length 1 that keeps less than this inside the clusters keeps only rounding error.
_ROUNDING = 1e-13


@single_threaded_libraries()
def within_correlations(standard: Floats, assignment: Assignment) -> Floats:
    """The matrix of correlations of the columns (one a line) less their clusters' means.

    A row counts in each cluster by its chance of being there.
    """
    clusters, chances = assignment.clusters, assignment.chances
    weights = csr_array((chances.ravel(), (clusters.ravel(), np.indices(chances.shape)[1].ravel())))
    means = (weights @ standard.T).T / np.maximum(weights.sum(axis=1), np.finfo(float).tiny)
    products = np.zeros((len(standard), len(standard)))
    for cluster, chance in zip(clusters, chances, strict=True):
        residuals = standard - means[:, cluster]
        residuals *= np.sqrt(chance)
        products += residuals @ residuals.T
    lengths = np.sqrt(products.diagonal())
    lengths[lengths < _ROUNDING] = np.nan
    correlations: Floats = (products / np.outer(lengths, lengths)).clip(-1, 1)
    return correlations


def are_opposite(overall: Floats, within: Floats, n_rows: int, level: float) -> Bools:
    """Whether the signs differ, and the overall correlation has one, by its t-test at `level`."""
    with np.errstate(divide="ignore"):
        t = np.abs(overall) * np.sqrt((n_rows - 2) / (1 - overall**2))
    opposite: Bools = (overall * within < 0) & (2 * stdtr(n_rows - 2, -t) <= level)
    return opposite
