"""Joins neighbouring clusters until a valley divides every pair that is left."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri

from .. import _core
from .._engine.grouping import Groups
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


def merge(
    values: Floats,
    clusters: Groups,
    workers: Workers,
    check: BatchCheck | None = None,
    *,
    strict: bool = False,
) -> Merging:
    """The nearest neighbours are compared first, and a union's valleys are measured afresh.

    So thin slices gather their rows before they meet another kind, and a bridge joins one side.
    If `strict`, the valleys must hold with Bonferroni's allowance for all the groups.
    """
    members = [rows.astype(np.uint32) for rows in clusters.members]
    cluster_centres = _core.robust_centres(values, members, workers).reshape(len(members), -1)
    state = _Unions(members, cluster_centres.copy(), workers)
    while True:
        adjacent = state.adjacent
        if len(unseen := adjacent[~state.apart[adjacent[:, 0], adjacent[:, 1]]]):
            _compare_nearest(state, values, unseen, workers, check)
            continue
        gaps, alive = [state.gaps[a, b] for a, b in adjacent.tolist()], state.alive
        pvalues = np.array([gap.pvalue for gap in gaps])
        if not (strict and (is_weak := pvalues * (len(alive) - 1) >= LEVEL).any()):
            owners = np.searchsorted(alive, state.owners)
            return Merging(owners, cluster_centres, state.centres[alive], state.joins, gaps)
        for a, b in _first_for_both(adjacent[is_weak], -pvalues[is_weak]):
            state.join(state.gaps[a, b])


class _Unions:
    """The groups so far. Each has the number of its first cluster."""

    def __init__(self, members: list[Codes], centres: Floats, workers: Workers) -> None:
        self.members, self.centres, self.owners = members, centres, np.arange(len(members))
        self.clusters: list[tuple[int, ...]] = [(cluster,) for cluster in range(len(members))]
        self.joins: list[Comparison] = []
        #: The valley that each pair last showed, and whether neither group has grown since.
        self.gaps: dict[tuple[int, int], Comparison] = {}
        self.apart = np.zeros((len(members),) * 2, dtype=bool)
        self._graph, self._workers = _core.Adjacency(), workers

    @cached_property
    def adjacent(self) -> Ints:
        return self._graph.pairs(self.centres, self._workers).reshape(-1, 2).astype(np.int64)

    @property
    def alive(self) -> Ints:
        return np.flatnonzero(self.owners == np.arange(len(self.owners)))

    def join(self, comparison: Comparison) -> None:
        a, b, members = comparison.left[0], comparison.right[0], self.members
        self.joins.append(comparison)
        self.clusters[a] += self.clusters[b]
        members[a] = np.sort(np.concatenate([members[a], members[b]]), kind="stable")
        self.centres[a] += (self.centres[b] - self.centres[a]) * len(members[b]) / len(members[a])
        members[b], self.centres[b] = members[b][:0].copy(), np.nan
        self.owners[self.owners == b] = a
        self.apart[a] = self.apart[:, a] = False
        vars(self).pop("adjacent", None)


def _compare_nearest(
    state: _Unions, values: Floats, unseen: Ints, workers: Workers, check: BatchCheck | None
) -> None:
    offsets = state.centres[unseen[:, 0]] - state.centres[unseen[:, 1]]
    distances, confounded = np.sqrt(np.vecdot(offsets, offsets)), set()
    if check is not None:
        for i, (a, b) in enumerate(unseen.tolist()):
            before, is_confounded = check(state.clusters[a], state.clusters[b], offsets[i])
            distances[i] += before
            if is_confounded:
                confounded.add((a, b))
    pairs = _first_for_both(unseen, distances)
    alive, members = state.alive, state.members
    depths, profiles = _core.valleys(
        values,
        [(members[a], members[b]) for a, b in pairs],
        state.centres[alive],
        np.searchsorted(alive, pairs).tolist(),
        workers,
    )
    for (a, b), depth, profile in zip(
        pairs, depths.tolist(), profiles.reshape(len(pairs), 2, -1), strict=True
    ):
        score, pvalue = _significance(depth, len(members[a]), len(members[b]))
        pvalue = 1.0 if (a, b) in confounded else pvalue
        comparison = Comparison(state.clusters[a], state.clusters[b], score, pvalue, profile)
        if pvalue < LEVEL:
            state.gaps[a, b], state.apart[a, b] = comparison, True
        else:
            state.join(comparison)


def _first_for_both(pairs: Ints, keys: Floats) -> list[list[int]]:
    """The pairs with the least key for both of their groups. They can all be judged at once."""
    ranked, places = pairs[np.argsort(keys, kind="stable")], np.arange(len(pairs))
    first = np.full(pairs.max() + 1, len(pairs))
    np.minimum.at(first, ranked.ravel(), places.repeat(2))
    chosen: list[list[int]] = ranked[first[ranked].min(axis=1) == places].tolist()
    return chosen


def _significance(depth: float, *sizes: int) -> tuple[float, float]:
    """A z-score and a p-value that allows for the search.

    The clustering could have cut the smaller side off at any of n / (2 · its size) places. For
    rows too few for a line, `depth` is the log of their distance over the cloud's median one.
    """
    places, tiny = sum(sizes) / (2 * min(sizes)), sys.float_info.min
    if min(sizes) >= _core.FOLDS:
        return depth, min(1.0, max(tiny, places * _core.VALLEY_LOOKS * float(ndtr(-depth))))
    pvalue = min(1.0, max(tiny, places * math.exp(-_core.CLOUD_TAIL * depth)))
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
