"""The jackstraw for principal components, as a careful scikit-learn user would write it."""

import numpy as np
from sklearn.decomposition import PCA


def feature_null(
    data: np.ndarray, n_components: int, n_synthetic: int, n_resamples: int, seed: int
) -> np.ndarray:
    """Null F statistics, from a randomized PCA of each hybrid matrix."""
    rng = np.random.default_rng(seed)
    centred = data - data.mean(axis=0)
    hybrid, null = centred.copy(), []
    for _ in range(n_resamples):
        picked = rng.choice(data.shape[1], n_synthetic, replace=False)
        hybrid[:, picked] = synthetic = rng.permuted(centred[:, picked], axis=0)
        scores = PCA(n_components, svd_solver="randomized", random_state=seed).fit_transform(hybrid)
        explained = (((scores / np.linalg.norm(scores, axis=0)).T @ synthetic) ** 2).sum(axis=0)
        residual = (synthetic**2).sum(axis=0) - explained
        null.append(explained / residual * (len(data) - n_components - 1) / n_components)
        hybrid[:, picked] = centred[:, picked]
    return np.concatenate(null)
