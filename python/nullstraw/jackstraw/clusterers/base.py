"""What the tests need from a clustering algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ..._engine.inputs import Groups
from ..._engine.run import Run, Workers
from ..._engine.types import Floats, Ints

#: (rows to replace, their new values, seed) -> a label for every row
Refitter = Callable[[Ints, Floats, int], Ints]


class Clusterer(ABC):
    """A clustering algorithm. It pickles, and threads may share it."""

    @abstractmethod
    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        """Labels from 0 up, and −1 for noise. Algorithms that choose their own `k` ignore it."""

    def refitter(self, values: Floats, k: int, run: Run) -> Refitter:
        """A function that clusters `values` with some rows replaced."""
        return partial(self._refit, values, k)

    def _refit(self, values: Floats, k: int, picked: Ints, synthetic: Floats, seed: int) -> Ints:
        hybrid = values.copy()
        hybrid[picked] = synthetic
        return self.cluster(hybrid, k, seed, Workers())


@dataclass(frozen=True)
class Clustering:
    """The user's clusters, and the algorithm that makes such clusters."""

    groups: Groups
    clusterer: Clusterer
    centres: Floats
    #: For PAM, the row that is each cluster's centre.
    medoids: Ints | None = None

    @property
    def k(self) -> int:
        return len(self.centres)
