"""Places a row with gaps from the values that it has."""

import numpy as np
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf

from .._engine.types import Bools, Floats
from .._engine.workers import Workers
from ..clustering.kmeans import cluster_means
from ..groups.partition import reduced
from ..groups.search import first_slice_count, sliced

_ROUNDS = 3
# These bound the cost: columns in different blocks count as independent within a slice.
_BLOCK_COLUMNS = 128
_CELLS_AT_ONCE = 2**21


def filled(values: Floats, workers: Workers) -> Floats:
    """Each NaN becomes its expected value, given the row's other values.

    The model is a Gaussian mixture of many k-means slices that share one covariance. It knows no
    labels, so it cannot make a valley for them, and a row that could be of either of two groups
    lands between them.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    values = np.where(gaps, np.nanmedian(values, axis=0), values)
    incomplete = np.flatnonzero(gaps.any(axis=1))
    blocks = [slice(at, at + _BLOCK_COLUMNS) for at in range(0, values.shape[1], _BLOCK_COLUMNS)]
    for _ in range(_ROUNDS):
        slices = sliced(reduced(values, workers)[0], first_slice_count(len(values)), workers)
        centres = cluster_means(values, slices.codes, len(slices.names), workers)
        noise = values - centres[slices.codes]
        precisions = [_precision(noise[:, block]) for block in blocks]
        n_pieces = -(-len(incomplete) * centres.size // _CELLS_AT_ONCE)
        for rows in np.array_split(incomplete, min(n_pieces, len(incomplete))):
            workers.advance(0)
            residuals = values[rows, None] - centres
            scores = np.log(slices.sizes) - 0.5 * sum(
                _condition(residuals[:, :, block], gaps[rows, block], precision)
                for block, precision in zip(blocks, precisions, strict=True)
            )
            expected = np.einsum("ik,ikj->ij", softmax(scores, axis=1), residuals + centres)
            values[rows] = np.where(gaps[rows], expected, values[rows])
    return values


def _precision(noise: Floats) -> Floats:
    """The inverse of a covariance whose correlations are shrunk, so that units do not matter."""
    scales = noise.std(axis=0)
    scales[scales == 0] = scales.max() or 1
    correlations = ledoit_wolf(noise / scales, assume_centered=True)[0]
    correlations[np.diag_indices(len(scales))] = 1 + 1 / len(noise)
    precision: Floats = np.linalg.inv(correlations) / np.outer(scales, scales)
    return precision


def _condition(residuals: Floats, gaps: Bools, precision: Floats) -> Floats:
    """Sets the gaps of `residuals` (rows × slices × columns) to their conditional means.

    It returns the squared Mahalanobis lengths, which are then those of the known values alone.
    """
    pulls, counts = residuals @ precision, gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)[:, None]
        columns = np.nonzero(gaps[rows[:, 0]])[1].reshape(-1, count)
        among_gaps = precision[columns[:, :, None], columns[:, None]]
        residuals[rows, :, columns] -= np.linalg.solve(among_gaps, pulls[rows, :, columns])
    lengths: Floats = np.einsum("ikj,ikj->ik", residuals @ precision, residuals)
    return lengths
