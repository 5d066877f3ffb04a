"""What the tests need from a clustering algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .. import _core
from .._engine.grouping import Groups
from .._engine.inputs import as_groups, unnamed_table
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .kmeans import cluster_means

#: (rows to replace, their new values, seed, workers) -> a label for every row
Refitter = Callable[[Ints, Floats, int, Workers], Ints]


class Clusterer(ABC):
    """A clustering algorithm. It pickles, and threads may share it."""

    @property
    def kernel(self) -> _core.Algorithm | None:
        """The Rust kernel that can run whole series of refits, if there is one."""
        return None

    @property
    def cuts_like_kmeans(self) -> bool:
        """Whether k-means is known to stand in for it on a Gaussian cloud."""
        return True

    @abstractmethod
    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        """Labels from 0 up, and −1 for noise. Algorithms that choose their own `k` ignore it."""

    def fit(self, values: Floats, k: int, run: Run) -> "Clustering":
        """Cut the user's data into `k` clusters."""
        raise ValueError(
            f"clusters is {k}, but this algorithm decides on the number of clusters itself; "
            "pass its labels as clusters, or None to run it here"
        )

    def find(self, values: Floats, run: Run) -> Groups:
        """Cluster the user's data, into as many clusters as the algorithm sees fit."""
        labels = self.cluster(values, 0, run.library_seed(), run.workers)
        return as_groups(labels, unnamed_table(values), name="the result of algorithm")

    def discover(self, values: Floats, run: Run) -> "Clustering":
        """As `find`, for clusters that will be refitted."""
        return self.adopt(values, not_empty(self.find(values, run)), None, run)

    def adopt(self, values: Floats, groups: Groups, fitted: Any, run: Run) -> "Clustering":
        """Take over labels that were made elsewhere, by the estimator `fitted` if that is known."""
        centres = cluster_means(values, groups.codes, len(groups.names), run.workers)
        return Clustering(groups, self, centres)

    def refitter(self, values: Floats, k: int, run: Run) -> Refitter:
        """A function that clusters `values` with some rows replaced."""
        return partial(self._refit, values, k)

    def _refit(
        self, values: Floats, k: int, picked: Ints, synthetic: Floats, seed: int, workers: Workers
    ) -> Ints:
        hybrid = values.copy()
        hybrid[picked] = synthetic
        return self.cluster(hybrid, k, seed, workers)


@dataclass(frozen=True)
class Clustering:
    """The user's clusters, and the algorithm that makes such clusters."""

    groups: Groups
    clusterer: Clusterer
    centres: Floats
    #: For PAM, the row that is each cluster's centre.
    medoids: Ints | None = None
    #: The algorithm's `refitter` for this data, if the fit has made it already.
    refitter: Refitter | None = None

    @property
    def k(self) -> int:
        return len(self.centres)


def not_empty(groups: Groups) -> Groups:
    if len(groups.names) == 0:
        raise ValueError("clusters puts no row in a cluster: every label is −1 or missing")
    return groups
