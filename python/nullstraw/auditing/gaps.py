"""Plausible values for the gaps in a row, given the values that it has."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from .._engine.types import Bools, Floats, Ints
from .._engine.workers import Workers
from ..clustering.kmeans import cluster_means
from ..groups.partition import reduced
from ..groups.search import first_slice_count, sliced

# Each round takes out some of the blur of the first. With four, close groups are often joined.
_ROUNDS = 6
# These bound the cost. Columns in different blocks count as independent within a slice.
_DRAWS = 20
_BLOCK_COLUMNS = 128
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Filling:
    """A Gaussian mixture of many k-means slices that share one covariance.

    It knows no labels, so it cannot make a valley for them. Gaps get draws and not expected values,
    which would pile up between the groups.
    """

    values: Floats
    gaps: Bools
    incomplete: Ints
    centres: Floats
    log_sizes: Floats
    precisions: list[tuple[slice, Floats]]
    workers: Workers

    @classmethod
    def fit(cls, values: Floats, workers: Workers) -> "Filling":
        """By stochastic EM, from the columns' medians."""
        gaps = np.isnan(values)
        incomplete = np.flatnonzero(gaps.any(axis=1))
        values = np.where(gaps, np.nanmedian(values, axis=0), values)
        starts = range(0, values.shape[1], _BLOCK_COLUMNS)
        blocks = [slice(start, start + _BLOCK_COLUMNS) for start in starts]
        # The first round has one slice: among many, rows at the medians would get their own.
        for k in [1] + [first_slice_count(len(values))] * (_ROUNDS - 1):
            slices = sliced(reduced(values, workers)[0], k, workers)
            centres = cluster_means(values, slices.codes, len(slices.names), workers)
            noise = values - centres[slices.codes]
            precisions = [(block, _precision(noise[:, block])) for block in blocks]
            model = cls(
                values, gaps, incomplete, centres, np.log(slices.sizes), precisions, workers
            )
            values = next(model.versions())
        return model

    def versions(self) -> Iterator[Floats]:
        """Copies of the data with the gaps filled, each by another draw. Always the same ones."""
        n_pieces = -(-len(self.incomplete) * self.centres.size // _CELLS_AT_ONCE)
        pieces = np.array_split(self.incomplete, min(n_pieces, len(self.incomplete)))
        below = [self._chances(rows).cumsum(axis=1)[:, :-1].astype(np.float32) for rows in pieces]
        generator = np.random.default_rng(0)
        for _ in range(_DRAWS):
            values = self.values.copy()
            for rows, limits in zip(pieces, below, strict=True):
                self.workers.advance(0)
                centres = self.centres[(generator.random((len(rows), 1)) > limits).sum(axis=1)]
                residuals = (values[rows] - centres)[:, None]
                for block, precision in self.precisions:
                    _condition(residuals[:, :, block], self.gaps[rows, block], precision, generator)
                values[rows] = np.where(self.gaps[rows], centres + residuals[:, 0], values[rows])
            yield values

    def _chances(self, rows: Ints) -> Floats:
        """Of each row being in each slice, by its known values."""
        self.workers.advance(0)
        residuals, scores = self.values[rows, None] - self.centres, self.log_sizes
        for block, precision in self.precisions:
            part = residuals[:, :, block]
            # With the gaps at their conditional means, the length is that of the known values.
            _condition(part, self.gaps[rows, block], precision)
            scores = scores - 0.5 * np.einsum("ikj,ikj->ik", part @ precision, part)
        return softmax(scores, axis=1)


def _precision(noise: Floats) -> Floats:
    """The inverse of a covariance whose correlations are shrunk, so that units do not matter."""
    from sklearn.covariance import ledoit_wolf

    scales = noise.std(axis=0)
    correlations = ledoit_wolf(noise / np.where(scales > 0, scales, 1), assume_centered=True)[0]
    correlations[np.diag_indices(len(scales))] = 1 + 1 / len(noise)
    # A constant column gets next to no noise.
    scales = np.maximum(scales, 1e-9 * scales.max() or 1e-100)
    precision: Floats = np.linalg.inv(correlations) / np.outer(scales, scales)
    return precision


def _condition(
    residuals: Floats, gaps: Bools, precision: Floats, generator: np.random.Generator | None = None
) -> None:
    """Sets the gaps of `residuals` (rows × slices × columns) to their conditional means or, with a
    `generator`, to draws from their conditional distributions."""
    pulls, counts = residuals @ precision, gaps.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)[:, None]
        columns = np.nonzero(gaps[rows[:, 0]])[1].reshape(-1, count)
        among_gaps, pull = precision[columns[:, :, None], columns[:, None]], pulls[rows, :, columns]
        if generator is not None:
            pull += np.linalg.cholesky(among_gaps) @ generator.standard_normal(pull.shape)
        residuals[rows, :, columns] -= np.linalg.solve(among_gaps, pull)
