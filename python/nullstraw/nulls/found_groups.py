"""The groups of a table, and each row's chances between its own and its nearest rival."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups, members_of
from .._engine.inputs import unnamed_table
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from ..groups.partition import Partition, View
from ..groups.search import find_groups, first_cut
from .common_scale import common_scales

# A row whose pair line gives the rival less chance than this stays in its group. That keeps a
# border near its valley, which the mixture cannot see if it lies in one column.
_SETTLED = 1e-4


@dataclass(frozen=True)
class Sides:
    """Each row's group (−1 for an outlier), its rival, and the rival's chance by their line."""

    own: Ints
    rival: Ints
    doubt: Floats

    def __getitem__(self, rows: Ints) -> "Sides":
        return Sides(self.own[rows], self.rival[rows], self.doubt[rows])

    @property
    def n_groups(self) -> int:
        return int(np.count_nonzero(np.bincount(self.own + 1)[1:] >= _core.FOLDS))


Search = Callable[[Floats, Groups | None, Workers], Partition]


def full_search(values: Floats, batches: Groups | None, workers: Workers) -> Partition:
    """The groups on the scale that shows the most."""
    return find_groups(map(unnamed_table, common_scales(values)), batches, workers)


def quick_search(values: Floats, batches: Groups | None, workers: Workers) -> Partition:
    """The groups of one cut on one scale: enough to start a mixture, and to see the outliers."""
    table = unnamed_table(next(common_scales(values)))
    return first_cut(View.of(table, batches, workers, tuple))


def sides_by_stratum(values: Floats, strata: Ints, search: Search, workers: Workers) -> list[Sides]:
    """A stratum takes the groups of all strata together, unless it shows more on its own.

    Together they have the rows to show a valley; apart, one cannot fill another's.
    """
    if not strata.any():
        return [_sides(values, None, search, workers)]
    together = _sides(values, _batches(strata), search, workers)
    return [
        max(
            together[rows],
            _sides(values[rows], None, search, workers),
            key=lambda sides: sides.n_groups,
        )
        for rows in members_of(strata)
    ]


def _batches(strata: Ints) -> Groups | None:
    """Strata too small for a shift of their own go with the largest."""
    sizes = np.bincount(strata)
    joined = np.where(sizes[strata] < _core.FOLDS, sizes.argmax(), strata)
    names, codes = np.unique(joined, return_inverse=True)
    return Groups(codes, pd.Index(names)) if len(names) > 1 else None


def _sides(values: Floats, batches: Groups | None, search: Search, workers: Workers) -> Sides:
    if len(values) < 2 * _core.FOLDS or (values == values[0]).all():
        zeros = np.zeros(len(values), dtype=np.int64)
        return Sides(zeros, zeros, np.zeros(len(values)))
    partition = search(values, batches, workers)
    own, borders = np.where(partition.outlier, -1, partition.groups.codes), partition.borders
    is_open = (own >= 0) & (borders.confidence < 1 - _SETTLED)
    doubt = np.minimum(1 - borders.confidence, 1 - _SETTLED)
    return Sides(own, np.where(is_open, borders.rival, own), np.where(is_open, doubt, 0))
