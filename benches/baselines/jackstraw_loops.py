"""The jackstraw with mini-batch k-means, PAM and Leiden, as plain loops."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans

from testbed.scoreboard.cases import leiden

from .jackstraw_sklearn import f_statistic


def _null(
    data: np.ndarray, centres_of_rows: Callable[[np.ndarray], np.ndarray], n_resamples: int
) -> np.ndarray:
    rng, null = np.random.default_rng(0), []
    for _ in range(n_resamples):
        picked = rng.choice(len(data), len(data) // 10, replace=False)
        draws = rng.integers(data.shape[1], size=(len(picked), data.shape[1]))
        hybrid = data.copy()
        hybrid[picked] = np.take_along_axis(data[picked], draws, axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):  # a medoid fits itself exactly
            null.append(f_statistic(hybrid[picked], centres_of_rows(hybrid)[picked]))
    return np.sort(np.concatenate(null))


def minibatch_null(data: np.ndarray, centres: np.ndarray, n_resamples: int) -> np.ndarray:
    def refit(hybrid: np.ndarray) -> np.ndarray:
        fit = MiniBatchKMeans(len(centres), init=centres, n_init=1, random_state=0).fit(hybrid)
        return fit.cluster_centers_[fit.labels_]

    return _null(data, refit, n_resamples)


def swap_medoids(distances: np.ndarray, medoids: np.ndarray) -> np.ndarray:
    """Take the best swap until none helps. All medoids are weighed in one pass (FastPAM)."""
    medoids = medoids.copy()
    while True:
        to_medoids = distances[:, medoids]
        near, second = np.sort(to_medoids, axis=1)[:, :2].T
        kept = np.minimum(distances, near)
        owners = np.eye(len(medoids))[to_medoids.argmin(axis=1)]
        costs = kept.sum(axis=1)[:, None] + (np.minimum(distances, second) - kept) @ owners
        row, label = np.unravel_index(costs.argmin(), costs.shape)
        if costs[row, label] >= near.sum() * (1 - 1e-9):
            return medoids
        medoids[label] = row


def pam_null(data: np.ndarray, labels: np.ndarray, n_resamples: int) -> np.ndarray:
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    start = np.array([rows[cdist(data[rows], data[rows]).sum(axis=1).argmin()] for rows in members])

    def refit(hybrid: np.ndarray) -> np.ndarray:
        distances = cdist(hybrid, hybrid)
        medoids = swap_medoids(distances, start)
        return hybrid[medoids[distances[:, medoids].argmin(axis=1)]]

    return _null(data, refit, n_resamples)


def leiden_null(data: np.ndarray, n_resamples: int) -> np.ndarray:
    """With scikit-learn's neighbours and graspologic's communities."""

    def refit(hybrid: np.ndarray) -> np.ndarray:
        return pd.DataFrame(hybrid).groupby(leiden(hybrid, 1.0, 0)).transform("mean").to_numpy()

    return _null(data, refit, n_resamples)
