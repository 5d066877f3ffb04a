"""Joins neighbouring clusters until a valley divides every pair that is left."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from .. import _core
from .._engine.types import Codes, Floats, Ints
from .._engine.workers import Workers

LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    """Two sets of clusters, and the valley between them."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    depth: float
    pvalue: float
    profile: Ints


@dataclass(frozen=True)
class Merging:
    #: For each cluster, its group. Groups are numbered in the order of their first clusters.
    owners: Ints
    #: The centres of the clusters, and of the groups.
    cluster_centres: Floats
    centres: Floats
    #: The pairs that were joined, in order, and the neighbours that were not.
    joins: list[Comparison]
    gaps: list[Comparison]


#: (the clusters of two groups, the first centre less the second) -> how far apart they lay before
#: batch effects were taken out, and whether those effects may be all that divides them
BatchCheck = Callable[[tuple[int, ...], tuple[int, ...], Floats], tuple[float, bool]]


def _no_batches(left: tuple[int, ...], right: tuple[int, ...], gap: Floats) -> tuple[float, bool]:
    return 0.0, False


def merge(
    values: Floats, codes: Ints, k: int, workers: Workers, check: BatchCheck = _no_batches
) -> Merging:
    """The nearest neighbours are compared first, and a union's valleys are measured afresh.

    So thin slices gather their rows before they meet another kind, and a bridge joins one side.
    """
    labels = codes.astype(np.uint32)
    cluster_centres = _core.robust_centres(values, labels, k, workers).reshape(k, -1)
    groups: list[tuple[int, ...]] = [(cluster,) for cluster in range(k)]
    centres, sizes = cluster_centres.copy(), np.bincount(codes + 1, minlength=k + 1)[1:]
    owners = np.arange(k)
    joins: list[Comparison] = []
    gaps: dict[tuple[tuple[int, ...], tuple[int, ...]], Comparison] = {}
    while True:
        adjacent = _core.adjacent_pairs(centres, workers)
        open_pairs = [(a, b) for a, b in adjacent if (groups[a], groups[b]) not in gaps]
        if not open_pairs:
            left_apart = [gaps[groups[a], groups[b]] for a, b in adjacent]
            return Merging(owners, cluster_centres, centres, joins, left_apart)
        distances, confounded = {}, {}
        for a, b in open_pairs:
            gap = centres[a] - centres[b]
            before, confounded[a, b] = check(groups[a], groups[b], gap)
            distances[a, b] = before + float(np.sqrt(gap @ gap))
        pairs = first_for_both(sorted(open_pairs, key=distances.__getitem__))
        depths, profiles = _core.valleys(
            values, _relabelled(codes, owners), centres, pairs, workers
        )
        alive = np.ones(len(groups), dtype=bool)
        for (a, b), depth, profile in zip(
            pairs, depths.tolist(), profiles.reshape(len(pairs), 2, -1), strict=True
        ):
            score, pvalue = _significance(depth, sizes[a], sizes[b])
            pvalue = 1.0 if confounded[a, b] else pvalue
            comparison = Comparison(groups[a], groups[b], score, pvalue, profile)
            if pvalue < LEVEL:
                gaps[groups[a], groups[b]] = comparison
                continue
            joins.append(comparison)
            groups[a] += groups[b]
            sizes[a] += sizes[b]
            centres[a] += (centres[b] - centres[a]) * sizes[b] / sizes[a]
            owners[owners == b], alive[b] = a, False
        groups = [group for group, kept in zip(groups, alive, strict=True) if kept]
        centres, sizes, owners = centres[alive], sizes[alive], (np.cumsum(alive) - 1)[owners]


def _relabelled(codes: Ints, owners: Ints) -> Codes:
    """Each row's group, as the kernels take it. A row in no cluster gets a number past them all."""
    labels: Codes = np.append(owners, -1).astype(np.uint32)[codes]
    return labels


def first_for_both(ranked: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The pairs that come first for both of their groups. They can all be judged at once."""
    seen: set[int] = set()
    chosen = []
    for pair in ranked:
        if seen.isdisjoint(pair):
            chosen.append(pair)
        seen.update(pair)
    return chosen


def _significance(depth: float, *sizes: int) -> tuple[float, float]:
    """A z-score and a p-value that allows for the search.

    The clustering could have cut the smaller side off at any of n / (2 · its size) places. For
    rows too few for a line, `depth` is the log of their distance over the cloud's median one.
    """
    places, tiny = sum(sizes) / (2 * min(sizes)), np.finfo(float).tiny
    if min(sizes) >= _core.FOLDS:
        return depth, float(np.clip(places * _core.VALLEY_LOOKS * ndtr(-depth), tiny, 1))
    pvalue = float(np.clip(places * np.exp(-_core.CLOUD_TAIL * depth), tiny, 1))
    return max(0.0, -float(ndtri(pvalue))), pvalue


def as_pairs(merging: Merging) -> tuple[Ints, list[Comparison]]:
    """Every comparison, joins first, and for each the two clusters that face each other in it.

    A join is no better established as a split than a later join that contains it, so it takes the
    larger of their p-values.
    """
    floors = np.zeros(len(merging.owners))
    joins = []
    for join in reversed(merging.joins):
        joins.append(replace(join, pvalue=max(join.pvalue, floors[join.left[0]])))
        floors[list(join.left + join.right)] = joins[-1].pvalue
    comparisons = joins[::-1] + sorted(merging.gaps, key=lambda gap: gap.depth)
    pairs, centres = np.empty((len(comparisons), 2), dtype=np.int64), merging.cluster_centres
    for pair, sets in zip(pairs, comparisons, strict=True):
        distances = cdist(centres[list(sets.left)], centres[list(sets.right)])
        a, b = divmod(int(distances.argmin()), len(sets.right))
        pair[:] = sets.left[a], sets.right[b]
    return pairs, comparisons
