"""Finds the groups of data that nobody has clustered: cut it too finely, then merge."""

import numpy as np
import pandas as pd

from .. import _core
from .._engine.grouping import Groups
from .._engine.inputs import Table
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from ..clustering.kmeans import fit_kmeans
from .merging import LEVEL, first_for_both
from .partition import MAX_CLUSTERS, Partition, Versions, reduced

# These bound the cost of a cut. More slices are made if the groups are many.
_FIRST_SLICES = 48
_ROWS_PER_SLICE = 200


@single_threaded_libraries()
def find_groups(
    table: Table[Floats], strata: Groups | None, workers: Workers, versions: Versions = tuple
) -> Partition:
    """Its clusters are the groups that were found, numbered from the largest down.

    The cut has a seed of its own, so the groups are the same in every run.
    """
    values, n_rows = reduced(table.values, workers)[0], table.shape[0]
    most = max(1, min(MAX_CLUSTERS, n_rows // _core.FOLDS))
    k = first_slice_count(n_rows)
    while True:
        slices = Partition.of(table, sliced(values, k, workers), strata, workers, versions)
        # With under two slices to a group, some slices may hold two groups.
        if k == most or 2 * np.count_nonzero(slices.distinct) <= k:
            break
        k = min(most, 2 * k)
    # A union of slices has a ragged edge, which the lines straighten.
    codes = slices.placed
    while True:
        found = Partition.of(table, _by_size(codes), strata, workers, versions)
        codes, gaps = found.groups.codes, found.merging.gaps
        if found.merging.joins:
            continue
        # Nobody proposed these groups, so they must hold with Bonferroni's allowance for them all.
        owners = np.arange(k := len(found.groups.names))
        weak = [gap for gap in gaps if gap.pvalue * (k - 1) >= LEVEL]
        if not weak:
            return found
        weak.sort(key=lambda gap: -gap.pvalue)
        for a, b in first_for_both([(gap.left[0], gap.right[0]) for gap in weak]):
            owners[b] = a
        codes = owners[codes]


def first_slice_count(n_rows: int) -> int:
    return max(1, min(_FIRST_SLICES, n_rows // _core.FOLDS, int(np.sqrt(n_rows / 2))))


def sliced(values: Floats, k: int, workers: Workers) -> Groups:
    """A k-means cut, fitted to a sample of the rows."""
    count = min(len(values), k * _ROWS_PER_SLICE)
    rows = np.sort(np.random.default_rng(0).choice(len(values), count, replace=False))
    centres = fit_kmeans(values[rows], k, 0, workers, n_init=1)[1]
    return _by_size(_core.nearest_centres(values, centres, workers).astype(np.int64))


def _by_size(codes: Ints) -> Groups:
    sizes = np.bincount(codes)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return Groups(ranks[codes], pd.RangeIndex(int(np.count_nonzero(sizes))))
