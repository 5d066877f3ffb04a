"""The null model "given the cluster, columns are independent"."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from .._engine.grouping import members_of
from .._engine.inputs import Table, as_groups
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from ..clustering.distinct import check_cluster_count
from .base import NullModel
from .latent_classes import class_chances
from .sampler import Sampler, on_columns
from .shuffle import ShuffleSampler


@dataclass(frozen=True, repr=False, eq=False)
class WithinClusters(NullModel):
    """Shuffles each column inside each cluster: given the cluster, columns are independent.

    `clusters` is one of:

    - None: the clusters are fitted, as many (1 to `max_k`) as the data give evidence for.
    - a number: that many are fitted. Too many absorb real correlations, and too few leave
      correlations that clusters explain.
    - a label for each row, for groups known beforehand. Rows labelled −1 or missing stay as
      they are. Never pass labels that were fitted to the same data: they cut overlapping clusters
      into slices, inside which columns are dependent.

    Fitted clusters come from a mixture that assumes no shape for a column's distribution, and each
    sample draws every row's cluster afresh from its posterior.
    `strata` (a batch or donor for each row) keeps values inside their stratum as well, and fits
    clusters to each stratum on its own.

    If a statistic compares the rows with labels from outside the data, pass those as `outcome`;
    `classification_test` does so itself. Samples then keep the outcome's tie to fitted clusters.

    >>> import nullstraw as ns
    >>> glass = ns.datasets.glass(with_type=True)
    >>> null = ns.WithinClusters(glass.pop("Type"))
    >>> null.sample(glass, 5, rng=0).shape
    (5, 214, 9)
    """

    clusters: Any = None
    strata: Any = None
    _: KW_ONLY
    max_k: int = 25
    outcome: Any = None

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

    @property
    def most_clusters(self) -> int | None:
        return self.max_k if self.clusters is None else None

    def with_outcome(self, outcome: Ints) -> NullModel:
        return self if self.outcome is not None else replace(self, outcome=outcome)

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        strata = np.zeros(table.shape[0], dtype=np.int64)
        if self.strata is not None:
            strata = as_groups(self.strata, table, name="strata", noise=False).codes
            if strata.max() == len(strata) - 1:
                raise ValueError("strata has a value of its own for every row; pass group labels")
        if self._fits:
            chances = self._fit(table, strata, run.child(0))
            groups = strata * chances.shape[1]
        else:
            chances, groups = None, self._given_groups(table, strata)
        shuffle = partial(ShuffleSampler, run=run, groups=groups, chances=chances)
        return on_columns(table.values, columns, shuffle)

    def _given_groups(self, table: Table[Floats], strata: Ints) -> Ints:
        labels = as_groups(self.clusters, table, name="clusters").codes
        alone = -1 - np.arange(len(labels))
        keys = np.where(labels < 0, alone, labels * (strata.max() + 1) + strata)
        distinct, groups = np.unique(keys, return_inverse=True)
        if len(distinct) == len(groups):
            raise ValueError(
                "clusters puts no two rows in one group, so nothing can be shuffled; "
                "pass group labels, not row names or measurements"
            )
        return groups

    def _fit(self, table: Table[Floats], strata: Ints, run: Run) -> Floats:
        """Each row's chance of being in each cluster of its stratum."""
        values = table.values
        if self.clusters is not None:
            check_cluster_count("clusters", self.clusters, values)
        outcome = None
        if self.outcome is not None:
            outcome = as_groups(self.outcome, table, name="outcome", noise=False).codes
        members = members_of(strata)
        fits = [
            class_chances(
                values if len(members) == 1 else values[rows],
                self.clusters,
                self.max_k,
                run.child(stratum),
                None if outcome is None else outcome[rows],
            )
            for stratum, rows in enumerate(members)
        ]
        chances = np.zeros((len(values), max(fit.shape[1] for fit in fits)))
        for rows, fit in zip(members, fits, strict=True):
            chances[rows, : fit.shape[1]] = fit
        return chances
