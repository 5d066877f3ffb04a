"""A baseline in the form that the Rust core takes."""

from dataclasses import dataclass

import numpy as np

from .._engine.types import Codes, Floats


@dataclass(frozen=True)
class Frame:
    """F is computed on (row − origin) × weights, with the `nuisance` directions in both models."""

    origin: Floats
    weights: Floats
    #: Orthonormal rows.
    nuisance: Floats
    degrees_of_freedom: float
    #: The weight, in degrees of freedom, of the knowledge that the residual variance is one.
    prior_freedom: float

    @classmethod
    def of(
        cls, origin: Floats, weights: Floats, terms: Floats, prior_freedom: float = 0
    ) -> "Frame":
        """`terms` has a column for the intercept and for each covariate, in the data's units."""
        nuisance = orthonormal_rows(terms * weights[:, None])
        freedom = max(1, int(np.count_nonzero(weights)) - len(nuisance) - 1)
        return cls(origin, weights, nuisance, float(freedom), prior_freedom)

    def residuals(self, rows: Floats) -> Floats:
        scaled = (rows - self.origin) * self.weights
        residuals: Floats = scaled - scaled @ self.nuisance.T @ self.nuisance
        return residuals


@dataclass(frozen=True)
class Donors:
    """Rows from which synthetic rows draw their values."""

    #: Columns × donors, with the pools side by side.
    columns: Floats
    #: Pool i is bounds[i]:bounds[i + 1].
    bounds: Codes
    #: The pool of each row of the data.
    pools: Codes
    #: For each pool, whether one donor gives a synthetic row all of its values.
    whole: list[bool]


@dataclass(frozen=True)
class Plan:
    """The recipe for all resamples. Without donors, a synthetic row draws from its own values."""

    values: Floats
    strata: Codes
    frames: list[Frame]
    donors: Donors | None
    n_synthetic: int
    seed: int


def orthonormal_rows(columns: Floats) -> Floats:
    """A basis of what the columns span, however their sizes differ."""
    sizes = np.abs(columns).max(axis=0)
    units = columns[:, sizes > 0] / sizes[sizes > 0]
    if units.shape[1] < 2:
        return np.ascontiguousarray((units / np.linalg.norm(units, axis=0)).T)
    vectors, strengths, _ = np.linalg.svd(units, full_matrices=False)
    return np.ascontiguousarray(vectors[:, strengths > 1e-10 * strengths[0]].T)
