"""The null model "given the cluster, columns are independent"."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from .._engine.grouping import members_of
from .._engine.inputs import Table, as_groups
from .._engine.memory import require_memory
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from ..clustering.distinct import check_cluster_count
from .base import NullModel
from .found_groups import full_search, quick_search, sides_by_stratum
from .latent_classes import found_classes, given_classes
from .sampler import Assignment, Sampler, on_columns
from .shuffle import ShuffleSampler


@dataclass(frozen=True, repr=False, eq=False)
class WithinClusters(NullModel):
    """Shuffles each column inside each cluster: given the cluster, columns are independent.

    Unless labels are given, each sample draws every row's cluster afresh from its posterior, and
    outliers stay as they are. Nothing depends on the columns' units.

    Parameters
    ----------
    clusters : array-like or int, optional
        By default, the clusters are those that the data show, however many there are: groups that
        valleys in the density divide, and inside them, overlapping classes that explain the rows
        better than a continuous factor does. With a number, a mixture of that many is fitted, and
        the null hypothesis is that so many clusters explain all dependence.

        For groups known beforehand, give a label for each row. Rows labelled −1 or missing stay as
        they are, but −1 and +1 alone are two groups. Labels that were fitted to the same data
        cut overlapping clusters into slices, and the test then finds the dependence inside those.
    strata : array-like, optional
        A batch or donor for each row. Values then stay inside their stratum as well, and each
        stratum may have clusters of its own.
    outcome : array-like, optional
        Labels from outside the data that a statistic compares the rows with. Samples then keep
        their tie to the fitted clusters. `classification_test` passes its own.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61, poses the question that this null model answers.

    Examples
    --------
    >>> import nullstraw as ns
    >>> glass = ns.datasets.glass(with_type=True)
    >>> null = ns.WithinClusters(glass.pop("Type"))
    >>> null.sample(glass, 5, rng=0).shape
    (5, 214, 9)
    """

    clusters: Any = None
    strata: Any = None
    _: KW_ONLY
    outcome: Any = None

    def __post_init__(self) -> None:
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

    def with_outcome(self, outcome: Ints) -> NullModel:
        return self if self.outcome is not None else replace(self, outcome=outcome)

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        strata = np.zeros(table.shape[0], dtype=np.int64)
        if self.strata is not None:
            strata = as_groups(self.strata, table, name="strata", noise=False).codes
            if strata.max() == len(strata) - 1:
                raise ValueError("strata has a value of its own for every row; pass group labels")
        if self._fits:
            assignment, n_clusters = self._fit(table, strata, run.child(0))
        else:
            assignment, n_clusters = Assignment.certain(self._given_groups(table, strata)), None
        shuffle = partial(ShuffleSampler, run=run, assignment=assignment, n_clusters=n_clusters)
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

    def _fit(self, table: Table[Floats], strata: Ints, run: Run) -> tuple[Assignment, int]:
        """The rows' clusters, and the most that any stratum has."""
        if self.clusters is not None:
            check_cluster_count("clusters", self.clusters, table.values)
        outcome = None
        if self.outcome is not None:
            outcome = as_groups(self.outcome, table, name="outcome", noise=False).codes
        require_memory(
            8 * table.values.nbytes, "finding the groups", "pass labels or fewer columns"
        )
        search = full_search if self.clusters is None else quick_search
        found = sides_by_stratum(table.values, strata, search, run.workers)
        fits = []
        for stratum, (rows, sides) in enumerate(zip(members_of(strata), found, strict=True)):
            if not len(kept := np.flatnonzero(sides.own >= 0)):
                continue
            values, classes = (
                table.values[rows[kept]],
                None if outcome is None else outcome[rows[kept]],
            )
            if self.clusters is None:
                fit = found_classes(values, sides[kept], classes, run.workers)
            else:
                seed = run.kernel_seed(stratum)
                fit = given_classes(values, self.clusters, sides[kept], classes, seed, run.workers)
            fits.append((rows[kept], fit))
        return _joined(fits, len(strata)), max(len(np.unique(fit.clusters)) for _, fit in fits)


def _joined(fits: list[tuple[Ints, Assignment]], n_rows: int) -> Assignment:
    """One assignment from those of separate rows. Any other row gets a cluster to itself."""
    clusters = np.full((max(len(fit.chances) for _, fit in fits), n_rows), -1)
    chances, n_clusters = np.zeros(clusters.shape), 0
    for rows, fit in fits:
        clusters[:, rows] = n_clusters + fit.clusters[-1]
        clusters[: len(fit.chances), rows] = n_clusters + fit.clusters
        chances[: len(fit.chances), rows] = fit.chances
        n_clusters += fit.clusters.max() + 1
    alone = np.flatnonzero(clusters[0] < 0)
    clusters[:, alone], chances[0, alone] = n_clusters + np.arange(len(alone)), 1
    return Assignment(clusters, chances)
