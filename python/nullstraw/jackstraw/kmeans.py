"""K-means and cluster means, from the Rust core."""

import numpy as np

from .. import _core
from .._engine.run import Workers
from .._engine.types import Floats, Ints


def fit_kmeans(
    values: Floats, k: int, seed: int, workers: Workers, *, n_init: int = 10
) -> tuple[Ints, Floats, float]:
    """Labels, centres and inertia of the best of `n_init` runs from k-means++.

    With fewer than `k` distinct rows, some clusters are empty.
    """
    values = np.ascontiguousarray(values)
    labels, centres, inertia, _ = _core.fit_clusters(values, "kmeans", k, n_init, seed, workers)
    return labels.astype(np.int64), centres.reshape(k, -1), inertia


def cluster_means(values: Floats, labels: Ints, k: int, workers: Workers) -> Floats:
    """The mean of each of `k` clusters. Rows labelled −1 are left out."""
    return _core.cluster_means(values, labels.astype(np.uint32), k, workers).reshape(k, -1)
