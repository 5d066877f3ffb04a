"""First fits and cluster means, from the Rust core."""

import numpy as np

from .. import _core
from .._engine.memory import require_memory
from .._engine.types import Floats, Ints
from .._engine.workers import Workers


def fit_kmeans(
    values: Floats, k: int, seed: int, workers: Workers, *, n_init: int = 10
) -> tuple[Ints, Floats, float]:
    """Labels, centres and inertia of the best of `n_init` runs from k-means++.

    With fewer than `k` distinct rows, some clusters are empty.
    """
    return fit_clusters(values, _core.Algorithm.Lloyd, k, n_init, seed, workers)[:3]


def fit_clusters(
    values: Floats, algorithm: _core.Algorithm, k: int, n_starts: int, seed: int, workers: Workers
) -> tuple[Ints, Floats, float, list[int]]:
    """Labels, centres, cost and (for PAM) medoids."""
    require_memory(2 * values.size + 64 * len(values), "clustering X", "reduce it by PCA first")
    labels, centres, cost, medoids = _core.fit_clusters(
        np.ascontiguousarray(values), algorithm, k, n_starts, seed, workers
    )
    return labels.astype(np.int64), centres.reshape(k, -1), cost, medoids


def cluster_means(
    values: Floats,
    labels: Ints,
    k: int,
    workers: Workers,
    replaced: tuple[Ints, Floats] | None = None,
) -> Floats:
    """The mean of each of `k` clusters. Rows labelled −1 are left out.

    `replaced` has ascending row numbers, and the rows that stand in for them.
    """
    means = _core.cluster_means(values, labels.astype(np.uint32), k, replaced, workers)
    return means.reshape(k, -1)
