"""The algorithms whose fits and refits run in Rust."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ... import _core
from ..._engine.inputs import Groups
from ..._engine.run import Run, Workers
from ..._engine.types import Floats, Ints
from ..kmeans import cluster_means, fit_clusters
from .base import Clusterer, Clustering

N_STARTS = {"kmeans": 10, "pam": 3, "minibatch": 3}
MAX_MEDOIDS = 500
# The share of rows that may lie nearer to another centre, in labels said to come from here. Fits
# that stop early leave a few. Mini-batch centres, and those of PAM on subsamples, are not given
# exactly by their labels.
_MISPLACED = {"kmeans": 0.05, "pam": 0.2, "minibatch": 0.2}
_MEDOID_CANDIDATES = 1000


@dataclass(frozen=True)
class BuiltInRefit:
    """Where the Rust refits start."""

    algorithm: str
    centres: Floats
    medoids: list[int]


@dataclass(frozen=True)
class BuiltIn(Clusterer):
    algorithm: str

    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        return self._fit(values, k, seed, workers)[0]

    def fit(self, values: Floats, k: int, run: Run) -> Clustering:
        """Cluster the user's data."""
        labels, centres, medoids = self._fit(values, k, run.kernel_seed(), run.workers)
        if (found := np.count_nonzero(np.bincount(labels))) < k:
            raise ValueError(
                f"clusters is {k}, but {self.algorithm} found only {found}; "
                "ask for no more clusters than X has distinct rows"
            )
        return Clustering(Groups(labels, pd.RangeIndex(k)), self, centres, medoids)

    def adopt(self, values: Floats, groups: Groups, centres: Floats | None, run: Run) -> Clustering:
        """Take over labels made elsewhere, unless this algorithm clearly did not make them."""
        k, medoids = len(groups.names), None
        self._check_count(k)
        if centres is None:
            centres = cluster_means(values, groups.codes, k, run.workers)
        if self.algorithm == "pam":
            members = (np.flatnonzero(groups.codes == label) for label in range(k))
            medoids = np.array([_medoid(values, rows, run) for rows in members])
            centres = values[medoids]
        labelled = groups.codes >= 0
        nearest = _core.nearest_centres(values, centres, run.workers)
        misplaced = np.count_nonzero(labelled & (nearest != groups.codes))
        if misplaced > max(1, _MISPLACED[self.algorithm] * np.count_nonzero(labelled)):
            raise ValueError(
                f"the labels are not a {self.algorithm} solution for X: {misplaced:,} rows lie "
                "nearer to another cluster's centre than to their own. Pass the X that was "
                "clustered, and `algorithm` to say how: 'leiden', 'pam', 'minibatch', a "
                "scikit-learn clusterer, or a function from an array to labels"
            )
        return Clustering(groups, self, centres, medoids)

    def _check_count(self, k: int) -> None:
        if self.algorithm == "pam" and k > MAX_MEDOIDS:
            raise ValueError(f"pam takes at most {MAX_MEDOIDS} clusters, got {k}; use 'kmeans'")

    def _fit(
        self, values: Floats, k: int, seed: int, workers: Workers
    ) -> tuple[Ints, Floats, Ints | None]:
        self._check_count(k)
        n_starts = N_STARTS[self.algorithm]
        labels, centres, _, medoids = fit_clusters(
            values, self.algorithm, k, n_starts, seed, workers
        )
        return labels, centres, np.array(medoids) if medoids else None


def _medoid(values: Floats, members: Ints, run: Run) -> int:
    """The member with the least distance to the others. In a large cluster it is sought among
    the rows nearest to the mean, against a sample of the others."""
    from scipy.spatial.distance import cdist

    rows = values[members]
    offsets = rows - rows.mean(axis=0)
    by_distance = np.argsort(np.einsum("ij,ij->i", offsets, offsets), kind="stable")
    candidates = np.sort(by_distance[:_MEDOID_CANDIDATES])
    others = run.generator().permutation(len(rows))[: 4 * _MEDOID_CANDIDATES]
    costs = cdist(rows[candidates], rows[np.sort(others)]).sum(axis=1)
    return int(members[candidates[costs.argmin()]])
