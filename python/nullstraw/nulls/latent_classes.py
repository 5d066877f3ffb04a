"""Fits clusters inside which the columns are independent."""

import numpy as np

from .._engine.run import Run
from .._engine.types import Floats


def class_chances(values: Floats, k: int | None, max_k: int, run: Run) -> Floats:
    """Each row's posterior chance of being in each of `k` clusters; None chooses k by BIC."""
    from sklearn.mixture import GaussianMixture

    centred = values - values[0]
    scores = centred / np.where(centred.any(axis=0), centred.std(axis=0), 1)
    n_distinct = len(np.unique(scores, axis=0))
    if k is not None and k > n_distinct:
        raise ValueError(f"clusters is {k}, but there are only {n_distinct} distinct rows")
    fits = [
        GaussianMixture(size, covariance_type="diag", random_state=run.library_seed(size)).fit(
            scores
        )
        for size in ([k] if k else range(1, min(max_k, n_distinct) + 1))
    ]
    chances: Floats = min(fits, key=lambda fit: fit.bic(scores)).predict_proba(scores)
    return chances
