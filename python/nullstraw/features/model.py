"""The regression of columns on principal components, and its F statistic."""

from dataclasses import dataclass

import numpy as np

from .._engine.types import Floats, Ints

# A smaller share of a column's variance is rounding error.
RESOLUTION = 1e-12


@dataclass(frozen=True)
class Model:
    """The full model has the covariates and all the components; the null model only `adjusted`."""

    n_components: int
    adjusted: Ints
    residual_freedom: int

    @property
    def n_tested(self) -> int:
        return self.n_components - self.adjusted.size

    def f_statistics(
        self, products: Floats, overlaps: Floats, fits: Floats, unfitted: Floats
    ) -> Floats:
        """F for each column, from inner products alone.

        `products` (columns × components) are those of the columns with the orthonormal scores.
        `overlaps` (components × covariates, once or for each column) and `fits` (columns ×
        covariates) are those of the scores and of the columns with the orthonormal covariates,
        which leave `unfitted` of each column's sum of squares.
        """
        tested = np.delete(np.arange(self.n_components), self.adjusted)
        if fits.shape[1]:
            order = np.concatenate([self.adjusted, tested])
            inner = np.eye(self.n_components) - overlaps @ overlaps.mT
            # A swap can turn a score into a covariate. The ridge keeps that case finite.
            inner += np.eye(self.n_components) * _ridge(inner)
            # Gram–Schmidt in this order makes each score orthogonal to all that it is adjusted for.
            whiten = np.linalg.inv(np.linalg.cholesky(inner[..., order[:, None], order]))
            free = products - (overlaps @ fits[:, :, None])[:, :, 0]
            products = (whiten @ free[:, order, None])[:, np.argsort(order), 0]
        squares = products**2
        residual = np.maximum(unfitted - squares.sum(axis=1), RESOLUTION * unfitted + 1e-300)
        statistic: Floats = np.minimum(squares[:, tested].sum(axis=1), unfitted) / residual
        return statistic * (self.residual_freedom / self.n_tested)


def _ridge(inner: Floats) -> Floats:
    """What lifts the least eigenvalue of each matrix to the resolution."""
    return np.maximum(0, RESOLUTION - np.linalg.eigvalsh(inner)[..., :1, None])
