"""Joins neighbouring clusters until a valley divides every pair that is left."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from .. import _core
from .._engine.grouping import Groups
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .islands import Islands
from .valleys import LEVEL, Comparison, significance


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
    state = _Unions(values, clusters, workers, check)
    cluster_centres = state.centres.copy()
    while True:
        adjacent = state.adjacent
        if len(undecided := adjacent[~state.apart[*adjacent.T]]):
            pairs = _first_for_both(undecided, state.distances(undecided))
            state.compare([(a, b) for a, b in pairs if not state.is_current[a, b]])
            for a, b in pairs:
                if not state.apart[a, b]:
                    state.join(a, b)
            continue
        gaps, alive = [state.seen[a, b] for a, b in adjacent.tolist()], state.alive
        pvalues = np.array([gap.pvalue for gap in gaps])
        if not (strict and (is_weak := pvalues * (len(alive) - 1) >= LEVEL).any()):
            owners = np.searchsorted(alive, state.owners)
            return Merging(owners, cluster_centres, state.centres[alive], state.joins, gaps)
        for a, b in _first_for_both(adjacent[is_weak], -pvalues[is_weak]):
            state.join(a, b)


class _Unions:
    """The groups so far. Each has the number of its first cluster."""

    def __init__(
        self, values: Floats, clusters: Groups, workers: Workers, check: BatchCheck | None
    ) -> None:
        self.values, self.workers, self.check = values, workers, check
        self.members = [rows.astype(np.uint32) for rows in clusters.members]
        k = len(self.members)
        self.centres = _core.robust_centres(values, self.members, workers).reshape(k, -1)
        self.owners = np.arange(k)
        self.clusters: list[tuple[int, ...]] = [(cluster,) for cluster in range(k)]
        self.joins: list[Comparison] = []
        #: Each pair's last comparison, whether neither has grown since, and a valley as well.
        self.seen: dict[tuple[int, int], Comparison] = {}
        self.is_current, self.apart = np.zeros((2, k, k), dtype=bool)
        self._graph = _core.Adjacency()
        neighbours = self._measured(self.adjacent.tolist())
        self.islands = Islands(self.centres, neighbours, self._measured)
        for comparison in neighbours:
            self._record(comparison)

    @cached_property
    def adjacent(self) -> Ints:
        return self._graph.pairs(self.centres, self.workers).reshape(-1, 2).astype(np.int64)

    @property
    def alive(self) -> Ints:
        return np.flatnonzero(self.owners == np.arange(len(self.owners)))

    def distances(self, pairs: Ints) -> Floats:
        offsets = self.centres[pairs[:, 0]] - self.centres[pairs[:, 1]]
        distances: Floats = np.sqrt(np.vecdot(offsets, offsets))
        if self.check is not None:
            distances += [self._checked(a, b)[0] for a, b in pairs.tolist()]
        return distances

    def compare(self, pairs: list[tuple[int, int]]) -> None:
        for comparison in self._measured(pairs):
            is_confounded = self._checked(comparison.left[0], comparison.right[0])[1]
            self._record(comparison if is_confounded else self.islands.mended(comparison))

    def join(self, a: int, b: int) -> None:
        members = self.members
        self.joins.append(self.seen[a, b])
        self.islands.join(self.seen[a, b])
        self.clusters[a] += self.clusters[b]
        members[a] = np.sort(np.concatenate([members[a], members[b]]), kind="stable")
        self.centres[a] += (self.centres[b] - self.centres[a]) * len(members[b]) / len(members[a])
        members[b], self.centres[b] = members[b][:0].copy(), np.nan
        self.owners[self.owners == b] = a
        for known in self.is_current, self.apart:
            known[a] = known[:, a] = False
        vars(self).pop("adjacent", None)

    def _measured(self, pairs: list[tuple[int, int]]) -> list[Comparison]:
        if not pairs:
            return []
        alive, members, comparisons = self.alive, self.members, []
        sides, places = [(members[a], members[b]) for a, b in pairs], np.searchsorted(alive, pairs)
        depths, profiles = _core.valleys(
            self.values, sides, self.centres[alive], places.tolist(), self.workers
        )
        found = depths.reshape(-1, 2).tolist(), profiles.reshape(len(pairs), 2, -1)
        for (a, b), both, profile in zip(pairs, *found, strict=True):
            sizes = len(members[a]), len(members[b])
            (score, pvalue), (_, dip_pvalue) = (significance(depth, *sizes) for depth in both)
            if self._checked(a, b)[1]:
                pvalue = dip_pvalue = 1.0
            sets = self.clusters[a], self.clusters[b]
            comparisons.append(Comparison(*sets, score, pvalue, profile, dip_pvalue))
        return comparisons

    def _record(self, comparison: Comparison) -> None:
        pair = comparison.left[0], comparison.right[0]
        self.seen[pair], self.is_current[pair] = comparison, True
        self.apart[pair] = comparison.pvalue < LEVEL

    def _checked(self, a: int, b: int) -> tuple[float, bool]:
        if self.check is None:
            return 0.0, False
        return self.check(self.clusters[a], self.clusters[b], self.centres[a] - self.centres[b])


def _first_for_both(pairs: Ints, keys: Floats) -> list[tuple[int, int]]:
    """The pairs with the least key for both of their groups. They can all be judged at once."""
    ranked, places = pairs[np.argsort(keys, kind="stable")], np.arange(len(pairs))
    first = np.full(pairs.max() + 1, len(pairs))
    np.minimum.at(first, ranked.ravel(), places.repeat(2))
    return [(a, b) for a, b in ranked[first[ranked].min(axis=1) == places].tolist()]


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
