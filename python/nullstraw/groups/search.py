"""Finds the groups of data that nobody has clustered: cut it too finely, then merge."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups
from .._engine.inputs import Table
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from ..clustering.kmeans import fit_kmeans
from .partition import MAX_CLUSTERS, Partition, Versions, View

# These bound the cost of a cut. More slices are made if the groups are many.
_FIRST_SLICES = 48
_FITTED_ROWS = 9600
_FEWEST_ROWS_PER_SLICE = 20


@single_threaded_libraries()
def find_groups(
    scales: Iterable[Table[Floats]],
    strata: Groups | None,
    workers: Workers,
    versions: Versions = tuple,
) -> Partition:
    """The groups of a table, on that of its `scales` which shows the most.

    Its clusters are the groups that were found, numbered from the largest down. The cut has a seed
    of its own, so the groups are the same in every run.
    """
    views = [View.of(table, strata, workers, versions) for table in scales]
    cuts = [(view, first_cut(view)) for view in views]
    if any(_finer_count(slices) for _, slices in cuts):
        cuts = [max(cuts, key=lambda cut: _n_groups(cut[1]))]
    return max((_settled(*cut) for cut in cuts), key=_n_groups)


def first_cut(view: View) -> Partition:
    return _cut(view, first_slice_count(len(view.values)))


def _cut(view: View, k: int) -> Partition:
    return view.merged(sliced(view.values, k, view.workers))


def _n_groups(partition: Partition) -> int:
    return int(np.count_nonzero(partition.distinct))


def _finer_count(slices: Partition) -> int:
    """With under two slices to a group, a slice may hold two groups. Zero if the cut will do."""
    k, most = len(slices.clusters.names), min(MAX_CLUSTERS, len(slices.values) // _core.FOLDS)
    return min(most, 4 * _n_groups(slices)) if k < min(most, 2 * _n_groups(slices)) else 0


def _settled(view: View, slices: Partition) -> Partition:
    asked = 0
    # Few distinct rows make fewer slices than were asked for.
    while (finer := _finer_count(slices)) > asked:
        slices, asked = _cut(view, finer), finer
    # A union of slices has a ragged edge, which the lines straighten.
    codes = slices.placed
    # Nobody proposed these groups, so the bar is higher than for given clusters.
    while (found := view.merged(_by_size(codes), strict=True)).merging.joins:
        codes = found.groups.codes
    return found


def first_slice_count(n_rows: int) -> int:
    return max(1, min(_FIRST_SLICES, n_rows // _core.FOLDS, int(np.sqrt(n_rows / 2))))


def sliced(values: Floats, k: int, workers: Workers) -> Groups:
    """A k-means cut, fitted to a sample of the rows."""
    count = min(len(values), max(_FITTED_ROWS, k * _FEWEST_ROWS_PER_SLICE))
    rows = np.sort(np.random.default_rng(0).choice(len(values), count, replace=False))
    centres = fit_kmeans(values[rows], k, 0, workers, n_init=1)[1]
    return _by_size(_core.nearest_centres(values, centres, workers).astype(np.int64))


def _by_size(codes: Ints) -> Groups:
    sizes = np.bincount(codes)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return Groups(ranks[codes], pd.RangeIndex(int(np.count_nonzero(sizes))))
