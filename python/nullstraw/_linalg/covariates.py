"""What the intercept and the covariates span."""

import numpy as np

from .._engine.types import Floats


def covariate_basis(covariates: Floats) -> Floats:
    """Orthonormal rows: the constant vector, and one for each independent covariate."""
    n_rows = len(covariates)
    centred = covariates - covariates[0]
    centred = centred[:, centred.any(axis=0)]
    centred /= np.abs(centred).max(axis=0, initial=0)
    centred -= centred.mean(axis=0)
    _, strengths, directions = np.linalg.svd(centred.T, full_matrices=False)
    independent = directions[strengths > 1e-7 * strengths.max(initial=0)]
    return np.vstack([np.full(n_rows, n_rows**-0.5), independent])
