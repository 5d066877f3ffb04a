"""The null model "given the cluster, columns are independent"."""

from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np

from .._engine.inputs import Table, as_groups
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .base import NullModel, Sampler
from .latent_classes import class_chances
from .shuffle import ShuffleSampler


@dataclass(frozen=True, repr=False, eq=False)
class WithinClusters(NullModel):
    """Shuffles each column inside each cluster: given the cluster, columns are independent.

    `clusters` is one of:

    - None: the clusters are fitted, and their number (1 to `max_k`) is chosen by BIC.
    - a number: that many are fitted. Too many absorb real correlations, and too few leave
      correlations that clusters explain.
    - a label for each row, for groups known beforehand. Rows labelled −1 or missing stay as
      they are. Never pass labels that were fitted to the same data: they cut overlapping clusters
      into slices, inside which columns are dependent.

    With fitted clusters, each sample draws every row's cluster afresh from its posterior.
    `strata` (a batch or donor for each row) keeps values inside their stratum as well, and fits
    clusters to each stratum on its own.

    >>> import nullstraw as ns
    >>> glass = ns.datasets.glass(with_type=True)
    >>> null = ns.WithinClusters(glass.pop("Type"))
    >>> null.sample(glass, 5, rng=0).shape
    (5, 214, 9)
    """

    clusters: Any = None
    strata: Any = None
    max_k: int = 10

    def __post_init__(self) -> None:
        check_count("max_k", self.max_k)
        if isinstance(self.clusters, Number):
            check_count("clusters", self.clusters)
        elif isinstance(self.clusters, str) or hasattr(self.clusters, "fit"):
            raise TypeError(
                "clusters must be a label for each row, a number of clusters to fit, or None; "
                f"got {self.clusters!r}"
            )

    def __repr__(self) -> str:
        shown = [] if self.clusters is None else [str(self.clusters) if self._fits else "labels"]
        shown += [] if self.strata is None else ["strata"]
        return f"WithinClusters({', '.join(shown)})"

    @property
    def _fits(self) -> bool:
        return self.clusters is None or isinstance(self.clusters, Number)

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        strata = np.zeros(table.shape[0], dtype=np.int64)
        if self.strata is not None:
            strata = as_groups(self.strata, table.shape, name="strata", noise=False).codes
        if self._fits:
            chances = self._fit(table.values, strata, run.child(0))
            groups = strata * chances.shape[1]
            return ShuffleSampler(table.values, columns, run, groups=groups, chances=chances)
        labels = as_groups(self.clusters, table.shape, name="clusters").codes
        alone = -1 - np.arange(len(labels))
        keys = np.where(labels < 0, alone, labels * (strata.max() + 1) + strata)
        groups = np.unique(keys, return_inverse=True)[1]
        if groups.max() == len(groups) - 1:
            raise ValueError(
                "clusters puts no two rows in one group, so nothing can be shuffled; "
                "pass group labels, not row names or measurements"
            )
        return ShuffleSampler(table.values, columns, run, groups=groups)

    def _fit(self, values: Floats, strata: Ints, run: Run) -> Floats:
        """Each row's chance of being in each cluster of its stratum."""
        members = np.split(np.argsort(strata, kind="stable"), np.bincount(strata).cumsum()[:-1])
        fits = [
            class_chances(
                values if len(members) == 1 else values[rows],
                self.clusters,
                self.max_k,
                run.child(stratum),
            )
            for stratum, rows in enumerate(members)
        ]
        chances = np.zeros((len(values), max(fit.shape[1] for fit in fits)))
        for rows, fit in zip(members, fits, strict=True):
            chances[rows, : fit.shape[1]] = fit
        return chances
