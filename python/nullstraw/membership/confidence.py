"""For each tested row: the chance that its label is right, and the likeliest other cluster."""

import numpy as np
from scipy.special import expit

from .. import _core
from .._engine.types import Floats, Ints
from ..clustering.kmeans import cluster_means
from ..groups.partition import Partition
from .study import Study


def on_lines(study: Study, partition: Partition) -> tuple[Floats, Ints]:
    """A cluster too small for a line has the nearest centre as its rival. The chance is even,
    unless the cluster stands alone.
    """
    clusters, values, workers = study.clusters, partition.values, study.run.workers
    borders = partition.cluster_borders
    has_line = (clusters.sizes >= _core.FOLDS)[study.labels]
    rivals, k = study.of_tested(borders.rival), len(clusters.names)
    if k > 1 and (lacking := np.flatnonzero(rivals < 0)).size:
        centres = cluster_means(values, clusters.codes, k, workers)
        rows = values[study.tested[lacking]]
        rivals[lacking] = _core.rival_centres(rows, study.labels[lacking], centres, workers)
    owners = partition.merging.owners
    without_line = np.where(np.bincount(owners)[owners] == 1, 1.0, 0.5)[study.labels]
    return np.where(has_line, study.of_tested(borders.confidence), without_line), rivals


def between_centres(study: Study, centres: Floats) -> tuple[Floats, Ints]:
    """Against the next nearest centre, with the same Gaussian noise in every direction.

    That suits the flat baseline, whose columns are exchangeable, and costs far less than lines.
    """
    values, labels, workers = study.values, study.labels, study.run.workers
    if len(centres) == 1:
        return np.ones(len(values)), np.full(len(values), -1)
    rivals = _core.rival_centres(values, labels, centres, workers)
    own, other = (_core.squared_distances(values, to, centres, workers) for to in (labels, rivals))
    variance = max(own.mean(), 1e-12 * other.mean(), np.finfo(float).tiny) / values.shape[1]
    return expit((other - own) / (2 * variance)), rivals.astype(np.int64)
