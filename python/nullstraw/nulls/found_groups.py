"""The groups of a table, and each row's posterior between its own and its nearest rival."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups, members_of
from .._engine.inputs import unnamed_table
from .._engine.types import Bools, Floats, Ints
from .._engine.workers import Workers
from ..groups.partition import Partition, reduced
from ..groups.search import find_groups, first_slice_count, sliced
from .common_scale import common_scales
from .sampler import Assignment
from .tilted_mixture import Fit, Terms, converged

# A row whose pair line gives the rival less chance than this stays in its group. That keeps a
# border near its valley, which the mixture cannot see if it lies in one column.
_SETTLED = 1e-4
# A border that fewer rows than this are expected to cross keeps the chances of its line.
_FEWEST_CROSSINGS = 0.5
# This bounds the cost of allowing for correlations inside the groups.
_MOST_LINKED = 64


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

    @property
    def assignment(self) -> Assignment:
        if not self.doubt.any():
            return Assignment.certain(self.own)
        return Assignment(np.array([self.own, self.rival]), np.array([1 - self.doubt, self.doubt]))


Search = Callable[[Floats, Groups | None, Workers], Partition]


def full_search(values: Floats, batches: Groups | None, workers: Workers) -> Partition:
    """The groups on the scale that shows the most."""
    return find_groups(map(unnamed_table, common_scales(values)), batches, workers)


def quick_search(values: Floats, batches: Groups | None, workers: Workers) -> Partition:
    """The groups of one cut on one scale: enough to start a mixture, and to see the outliers."""
    view = next(common_scales(values))
    slices = sliced(reduced(view, workers)[0], first_slice_count(len(view)), workers)
    return Partition.of(unnamed_table(view), slices, batches, workers)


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


def posterior(values: Floats, sides: Sides, outcome: Ints | None) -> Assignment:
    """Refits each border that rows may cross, as a mixture of its two groups. No row is an outlier.

    The lines' own chances would cut skewed groups into slices with dependent columns.
    """
    own, rival, doubt = sides.own, sides.rival, sides.doubt.copy()
    k = max(own.max(), rival.max()) + 1
    members = members_of(own, k)
    borders, of_row = np.unique(
        np.minimum(own, rival) * k + np.maximum(own, rival), return_inverse=True
    )
    crossings = np.bincount(of_row, np.minimum(doubt, 1 - doubt))
    for border in np.flatnonzero(crossings >= _FEWEST_CROSSINGS):
        a, b = divmod(borders[border], k)
        rows = np.concatenate([members[a], members[b]])
        facing, is_a = of_row[rows] == border, own[rows] == a
        varying = np.ptp(values[rows], axis=0) > 0
        if min(len(members[a]), len(members[b])) < _core.FOLDS or varying.sum() < 2:
            continue
        terms, start = Terms.of(values[rows].T[varying]), facing * doubt[rows]
        chances = np.where([is_a, ~is_a], 1 - start, start)
        classes = None if outcome is None else outcome[rows]
        fit = replace(Fit.starting_at(chances, terms), linked=_most_telling(terms, is_a))
        chances = converged(terms, fit, classes).chances
        doubt[rows[facing]] = np.where(is_a, chances[1], chances[0])[facing]
    return Sides(own, rival, doubt).assignment


def _most_telling(terms: Terms, is_a: Bools) -> tuple[int, ...]:
    """The columns in which two groups differ most."""
    gaps = terms.by_row[:, 0] @ (is_a - is_a.mean())
    return tuple(np.argsort(-np.abs(gaps), kind="stable")[:_MOST_LINKED].tolist())
