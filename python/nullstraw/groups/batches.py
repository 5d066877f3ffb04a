"""Merging where rows come in batches, each of which may be shifted as a whole."""

from functools import partial

import numpy as np

from .. import _core
from .._engine.grouping import Groups
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from ..clustering.kmeans import cluster_means
from .merging import Merging, merge

#: Two groups share no batch if their shares by batch overlap by less than this. It is also the
#: ridge on the groups' effects, so that such strays do not decide a batch's shift.
STRAYS = 0.05
_MOST_PASSES = 5


def batch_counts(clusters: Groups, strata: Groups) -> Ints:
    """Clusters × strata. A stratum must be large enough for its shift to be told from its noise."""
    k, n_strata = len(clusters.names), len(strata.names)
    cells = (clusters.codes * n_strata + strata.codes)[clusters.codes >= 0]
    sizes = np.bincount(cells % n_strata, minlength=n_strata)
    if (small := (sizes > 0) & (sizes < _core.FOLDS)).any():
        raise ValueError(
            f"stratum {strata.names[small].tolist()[0]!r} has {sizes[small][0]} clustered rows, "
            f"and each needs {_core.FOLDS}; merge it with another"
        )
    return np.bincount(cells, minlength=k * n_strata).reshape(k, n_strata)


def merge_across_batches(
    values: Floats, codes: Ints, strata: Ints, counts: Ints, workers: Workers
) -> tuple[Floats, Merging]:
    """Each batch's shift, and the merging of the values less those shifts.

    Shifts are fitted given the groups, and groups given the shifts, until the groups stay.
    """
    origin = cluster_means(values, np.minimum(codes, 0), 1, workers)
    values, owners = values - origin, np.arange(len(counts))
    shifts = np.zeros((counts.shape[1], values.shape[1]))
    for attempt in range(_MOST_PASSES):
        step = _shifts(values, codes, strata, counts, owners, workers)
        shifts += step
        values -= step[strata]
        merging = merge(values, codes, len(counts), workers, partial(_check, counts, shifts))
        if attempt > 0 and np.array_equal(merging.owners, owners):
            break
        owners = merging.owners
    return shifts + origin, merging


def _shifts(
    values: Floats, codes: Ints, strata: Ints, counts: Ints, owners: Ints, workers: Workers
) -> Floats:
    """The batch effects in the least-squares fit of row = group effect + batch effect.

    Where no group links two batches, the ridge gives their whole difference to the batches.
    """
    cells = np.zeros((owners.max() + 1, counts.shape[1]))
    np.add.at(cells, owners, counts)
    sizes, groups = cells.sum(axis=0), np.append(owners, -1)[codes]
    group_means = cluster_means(values, groups, len(cells), workers)
    batch_means = cluster_means(values, np.where(codes < 0, -1, strata), len(sizes), workers)
    linked = cells.T @ (cells / cells.sum(axis=1, keepdims=True)) / (1 + STRAYS)
    unexplained = sizes[:, None] * batch_means - cells.T @ group_means / (1 + STRAYS)
    return np.linalg.solve(np.diag(np.maximum(sizes, 1)) - linked, unexplained).astype(np.float64)


def _check(
    counts: Ints, shifts: Floats, left: tuple[int, ...], right: tuple[int, ...], gap: Floats
) -> tuple[float, bool]:
    """Groups that share no batch are one kind if they differ by less than their batches do."""
    a, b = (
        rows / rows.sum() for rows in (counts[list(side)].sum(axis=0) for side in (left, right))
    )
    shift = (a - b) @ shifts
    confounded = np.minimum(a, b).sum() < STRAYS and gap @ gap < shift @ shift
    return float(np.linalg.norm(gap + shift)), bool(confounded)
