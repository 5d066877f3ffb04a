"""The user's clusters and the groups that they make, from which every test starts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._engine.grouping import Groups
from .._engine.inputs import Table, as_groups, as_sparse_table, is_sparse
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Bools, Floats, Ints, MatrixLike
from .._engine.workers import Workers
from .._linalg.subspace import leading_span, on_axes
from ..clustering.finding import are_labels, as_clustered, find_labels, is_pipeline
from .batches import merge_across_batches
from .borders import Borders, nearest_first
from .guests import REMOTE, with_guests
from .merging import Merging, merge
from .rounding import unrounded

MAX_CLUSTERS = 1000
# Wider data is reduced to this many principal components. It bounds the cost of a line.
_MOST_COLUMNS = 64

#: For data with gaps: copies of the table's values, each with the gaps filled in another way.
Versions = Callable[[], Iterable[Floats]]


@dataclass(frozen=True, eq=False)
class View:
    """A table as the lines see it, ready for any number of clusterings."""

    table: Table[Floats]
    strata: Groups | None
    #: The rows on `axes`, if there are any, and the same without the steps of rounded columns.
    values: Floats
    axes: Floats | None
    smooth: Floats
    versions: Versions
    workers: Workers

    @classmethod
    def of(
        cls, table: Table[Floats], strata: Groups | None, workers: Workers, versions: Versions
    ) -> "View":
        values, axes = reduced(table.values, workers)
        return cls(table, strata, values, axes, unrounded(values), versions, workers)

    def merged(self, clusters: Groups, *, strict: bool = False) -> "Partition":
        values, strata, workers = self.values, self.strata, self.workers
        hosts = with_guests(values, clusters, strata, workers)
        if strata is None:
            shifts, merging = None, merge(self.smooth, hosts, workers, strict=strict)
        else:
            shifts, merging = merge_across_batches(
                self.smooth, hosts, strata, workers, strict=strict
            )
            values = values - shifts[strata.codes]
        return Partition(
            self.table,
            clusters,
            hosts,
            strata,
            values,
            self.axes,
            shifts,
            self.versions,
            merging,
            workers,
        )


@dataclass(frozen=True, eq=False)
class Partition:
    table: Table[Floats]
    clusters: Groups
    #: The clusters with their guests, to which all lines and spreads are fitted.
    hosts: Groups
    strata: Groups | None
    #: The rows as the lines see them: on `axes` if there are any, and less their batch's shift.
    values: Floats
    axes: Floats | None
    shifts: Floats | None
    versions: Versions
    merging: Merging
    workers: Workers

    @classmethod
    @single_threaded_libraries()
    def of(
        cls,
        table: Table[Floats],
        clusters: Groups,
        strata: Groups | None,
        workers: Workers,
        versions: Versions = tuple,
    ) -> "Partition":
        if (k := len(clusters.names)) > MAX_CLUSTERS:
            raise ValueError(f"clusters has {k:,} different labels; the most is {MAX_CLUSTERS:,}")
        return View.of(table, strata, workers, versions).merged(clusters)

    def other_values(self) -> Iterator[Floats]:
        """The `versions`, as the lines see them."""
        for version in self.versions():
            values = version if self.axes is None else on_axes(version, self.axes, self.workers)
            if self.shifts is not None and self.strata is not None:
                values = values - self.shifts[self.strata.codes]
            yield values

    @cached_property
    def groups(self) -> Groups:
        """The clusters after merging. A group is named after its first cluster."""
        return self._merged(self.clusters)

    @cached_property
    def host_groups(self) -> Groups:
        return self.groups if self.hosts is self.clusters else self._merged(self.hosts)

    def _merged(self, clusters: Groups) -> Groups:
        owners = self.merging.owners
        first = np.unique(owners, return_index=True)[1]
        return Groups(np.append(owners, -1)[clusters.codes], clusters.names[first])

    @cached_property
    def distinct(self) -> Bools:
        """For each group, whether it is more than a few rows that stand alone."""
        return self.groups.sizes >= _core.FOLDS

    @property
    def nearest(self) -> Ints:
        """For each distinct group, the nearest other one; otherwise −1."""
        nearest, distinct = np.full(len(self.distinct), -1), np.flatnonzero(self.distinct)
        if len(distinct) > 1:
            nearest[distinct] = distinct[nearest_first(self.merging.centres[distinct])[:, 0]]
        return nearest

    @cached_property
    def borders(self) -> Borders:
        """Between the distinct groups."""
        return Borders.of_groups(
            self.values, self.host_groups, self.merging.centres, self.workers, self.other_values()
        )

    @cached_property
    def cluster_borders(self) -> Borders:
        """Between the clusters as they were given."""
        centres = self.merging.cluster_centres
        return Borders.of_clusters(
            self.values, self.hosts, centres, self.workers, self.other_values()
        )

    @property
    def placed(self) -> Ints:
        """Each row's group, by lines that were fitted without the row."""
        return np.where(self.borders.crossed, self.borders.rival, self.groups.codes)

    @cached_property
    def outlier(self) -> Bools:
        """The rows that lie far from their group or host, or are among a few that stand alone."""
        labels = self.host_groups.codes.astype(np.uint32)
        scores = np.minimum.reduce(
            [
                _core.remoteness(values, labels, labels, len(self.distinct), self.workers)
                for values in chain([self.values], self.other_values())
            ]
        )
        alone = np.append(~self.distinct & self.distinct.any(), False)
        outlier: Bools = (scores > REMOTE) | alone[self.groups.codes]
        return outlier


def partition_of(X: MatrixLike, clusters: Any, algorithm: Any, strata: Any, run: Run) -> Partition:
    """From the arguments of a public call. Labels may come from any algorithm."""
    if are_labels(clusters) and not is_pipeline(algorithm):
        X = compact(X, run.workers)
    table, clusters, last_step = as_clustered(X, clusters, algorithm, run)
    batches = as_strata(strata, table)
    labels = find_labels(table, clusters, last_step, run.child(0))
    return Partition.of(table, labels, batches, run.workers)


def as_strata(strata: Any, table: Table[Any]) -> Groups | None:
    return None if strata is None else as_groups(strata, table, name="strata", noise=False)


@single_threaded_libraries()
def compact(X: MatrixLike, workers: Workers) -> MatrixLike:
    """A wide sparse matrix is reduced at once, so that it is never made dense."""
    if not (is_sparse(X) and X.ndim == 2 and X.shape[1] > _MOST_COLUMNS):
        return X
    return reduced(as_sparse_table(X, workers=workers).values, workers)[0]


def reduced(values: Any, workers: Workers) -> tuple[Floats, Floats | None]:
    """Wide data on its leading principal components, and their axes."""
    if values.shape[1] <= _MOST_COLUMNS:
        return values, None
    axes = leading_span(values, _MOST_COLUMNS, workers)
    if len(axes) == 0:
        axes = np.eye(1, values.shape[1])
    return on_axes(values, axes, workers), axes
