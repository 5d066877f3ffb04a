"""Clusterers that users bring: scikit-learn estimators and plain functions."""

from dataclasses import dataclass
from typing import Any

from .._engine.estimators import seeded_clone
from .._engine.grouping import Groups
from .._engine.inputs import as_groups, unnamed_table
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import Clusterer


def is_estimator(thing: object) -> bool:
    return hasattr(thing, "fit_predict") and not isinstance(thing, type)


@dataclass(frozen=True)
class Foreign(Clusterer):
    """A function from an array to labels, or an estimator with `fit_predict`."""

    algorithm: Any

    @property
    def cuts_like_kmeans(self) -> bool:
        return False

    def find(self, values: Floats, run: Run) -> Groups:
        return self._groups(values, run.library_seed())

    def _groups(self, values: Floats, seed: int) -> Groups:
        fit = (
            seeded_clone(self.algorithm, seed % 2**32).fit_predict
            if is_estimator(self.algorithm)
            else self.algorithm
        )
        # The user's data is read-only here, and the algorithm may write to its argument.
        labels = fit(values if values.flags.writeable else values.copy())
        return as_groups(labels, unnamed_table(values), name="the result of algorithm")

    def cluster(self, values: Floats, k: int, seed: int, workers: Workers) -> Ints:
        return self._groups(values, seed).codes
