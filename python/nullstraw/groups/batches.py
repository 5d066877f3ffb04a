"""Merging where rows come in batches, each of which may be shifted as a whole."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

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
    values: Floats, clusters: Groups, strata: Groups, workers: Workers, *, strict: bool
) -> tuple[Floats, Merging]:
    """Each batch's shift, and the merging of the values less those shifts.

    Shifts are fitted given the groups, and groups given the shifts, until the groups stay.
    """
    codes, counts = clusters.codes, batch_counts(clusters, strata)
    origin = cluster_means(values, np.minimum(codes, 0), 1, workers)
    values, shifts = values - origin, np.zeros((counts.shape[1], values.shape[1]))
    merging = merge(values, clusters, workers, strict=strict)
    for _ in range(_MOST_PASSES):
        owners = merging.owners
        step = _shifts(values, np.append(owners, -1)[codes], strata.codes, len(shifts), workers)
        shifts += step
        values -= step[strata.codes]
        merging = merge(values, clusters, workers, partial(_check, counts, shifts), strict=strict)
        if np.array_equal(merging.owners, owners):
            break
    return shifts + origin, merging


def _shifts(values: Floats, groups: Ints, strata: Ints, n_strata: int, workers: Workers) -> Floats:
    """The batch effects in the least-squares fit of mean = group effect + batch effect.

    Each group's mean in each batch counts about equally, so the batches' make-up does not matter.
    Where no group links two batches, the ridge gives their whole difference to the batches.
    """
    codes, cells = pd.factorize(np.where(groups < 0, np.nan, groups * n_strata + strata))
    means, sizes = cluster_means(values, codes, len(cells), workers), np.bincount(codes + 1)[1:]
    weights, positions = sizes / (sizes + _core.FOLDS), np.arange(len(cells))
    group, batch = np.divmod(cells.astype(np.int64), n_strata)
    by_group = sparse.csr_array((weights, (group, positions)))
    by_batch = sparse.csr_array((weights, (batch, positions)), shape=(n_strata, len(cells)))
    both = sparse.csr_array(
        (weights, (batch, group)), shape=(n_strata, by_group.shape[0])
    ).toarray()
    links = both / ((1 + STRAYS) * both.sum(axis=0))
    totals = both.sum(axis=1)
    normal = np.diag(totals + (totals == 0)) - links @ both.T
    shifts: Floats = np.linalg.solve(normal, by_batch @ means - links @ (by_group @ means))
    return shifts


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
