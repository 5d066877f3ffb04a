"""The algorithms whose fits and refits run in Rust."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import Clusterer, Clustering
from .kmeans import fit_clusters

MAX_MEDOIDS = 500


@dataclass(frozen=True)
class KMeans(Clusterer):
    """Lloyd's algorithm. Its subclasses also give each row to the nearest of k centres."""

    name: ClassVar[str] = "kmeans"
    n_starts: ClassVar[int] = 10
    #: The share of rows that may lie nearer to another centre, in labels said to come from here.
    #: Fits that stop early leave a few. Mini-batch centres, and those of PAM on subsamples, are not
    #: given exactly by their labels.
    most_misplaced: ClassVar[float] = 0.05

    @property
    def kernel(self) -> _core.Algorithm:
        return _core.Algorithm.Lloyd

    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        return self._fit(values, k, seed, workers).groups.codes

    def fit(self, values: Floats, k: int, run: Run) -> Clustering:
        clustering = self._fit(values, k, run.kernel_seed(), run.workers)
        if (found := np.count_nonzero(np.bincount(clustering.groups.codes))) < k:
            raise ValueError(
                f"clusters is {k}, but {self.name} found only {found}; "
                "ask for no more clusters than X has distinct rows"
            )
        return clustering

    def find(self, values: Floats, run: Run) -> Groups:
        raise ValueError("clusters is None; give a number of clusters, or labels")

    def adopt(self, values: Floats, groups: Groups, fitted: Any, run: Run) -> Clustering:
        """Refuses labels that this algorithm clearly did not make."""
        clustering = self._with_centres(values, groups, fitted, run)
        labelled = groups.codes >= 0
        nearest = _core.nearest_centres(values, clustering.centres, run.workers)
        misplaced = np.count_nonzero(labelled & (nearest != groups.codes))
        if misplaced > max(1, self.most_misplaced * np.count_nonzero(labelled)):
            raise ValueError(
                f"the labels are not a {self.name} solution for X: {misplaced:,} rows lie "
                "nearer to another cluster's centre than to their own. Pass the X that was "
                "clustered, and `algorithm` to say how: 'leiden', 'pam', 'minibatch', a "
                "scikit-learn clusterer, or a function from an array to labels"
            )
        return clustering

    def _with_centres(self, values: Floats, groups: Groups, fitted: Any, run: Run) -> Clustering:
        return super().adopt(values, groups, fitted, run)

    def _fit(self, values: Floats, k: int, seed: int, workers: Workers) -> Clustering:
        labels, centres, _, medoids = fit_clusters(
            values, self.kernel, k, self.n_starts, seed, workers
        )
        groups = Groups(labels, pd.RangeIndex(k))
        return Clustering(groups, self, centres, np.array(medoids) if medoids else None)


class MiniBatch(KMeans):
    name, n_starts, most_misplaced = "minibatch", 3, 0.2

    @property
    def kernel(self) -> _core.Algorithm:
        return _core.Algorithm.MiniBatch

    def _with_centres(self, values: Floats, groups: Groups, fitted: Any, run: Run) -> Clustering:
        if not hasattr(fitted, "cluster_centers_"):
            return super()._with_centres(values, groups, fitted, run)
        centres = np.asarray(fitted.cluster_centers_, dtype=np.float64)
        return Clustering(groups, self, centres[groups.names.to_numpy()])


class Pam(KMeans):
    name, n_starts, most_misplaced = "pam", 3, 0.2

    @property
    def kernel(self) -> _core.Algorithm:
        return _core.Algorithm.Medoids

    def _with_centres(self, values: Floats, groups: Groups, fitted: Any, run: Run) -> Clustering:
        k, labels = len(groups.names), groups.codes.astype(np.uint32)
        _check_medoid_count(k)
        medoids = np.array(_core.central_rows(values, labels, k, run.kernel_seed(), run.workers))
        return Clustering(groups, self, values[medoids], medoids)

    def _fit(self, values: Floats, k: int, seed: int, workers: Workers) -> Clustering:
        _check_medoid_count(k)
        return super()._fit(values, k, seed, workers)


def _check_medoid_count(k: int) -> None:
    if k > MAX_MEDOIDS:
        raise ValueError(f"pam takes at most {MAX_MEDOIDS} clusters, got {k}; use 'kmeans'")
