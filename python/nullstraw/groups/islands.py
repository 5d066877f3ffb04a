"""Sets of clusters that clear valleys divide from all their neighbours.

The line to a union of many clusters runs past some of them, and they fill its valley. Left at that,
a union would take in one distinct cluster after another, and grow less able to show a valley.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter

from scipy.cluster.hierarchy import DisjointSet

from .._engine.types import Floats
from .borders import nearest_first
from .valleys import LEVEL, Comparison

_PVALUE = attrgetter("dip_pvalue")
# A cluster also touches some near ones that are no neighbours, most of all on a lattice of counts.
_NEAREST = 4

Measure = Callable[[list[tuple[int, int]]], list[Comparison]]


class Islands:
    def __init__(self, centres: Floats, neighbours: list[Comparison], measure: Measure) -> None:
        """`neighbours` compare every adjacent pair of the clusters, and `measure` any others."""
        # One cloud falls apart if any of the k − 1 links that span it shows a dip by chance.
        self._chances, self._sets = len(centres) - 1, DisjointSet(range(len(centres)))
        self._link(neighbours)
        if self._sets.n_subsets < len(centres):  # or else nothing will be joined
            near = nearest_first(centres)[:, :_NEAREST].tolist()
            pairs = {(min(a, b), max(a, b)) for a, others in enumerate(near) for b in others}
            pairs -= {(*link.left, *link.right) for link in neighbours}
            further = measure(sorted(pair for pair in pairs if not self._sets.connected(*pair)))
            self._link(further)
            neighbours = neighbours + further
        #: The least clear dip around each island.
        self._shores: dict[int, Comparison] = {}
        for link in sorted(neighbours, key=_PVALUE):
            a, b = self._islands_of(link)
            if a != b:
                self._shores[a] = self._shores[b] = link

    def mended(self, comparison: Comparison) -> Comparison:
        """If it shows no valley between two islands, their clearer shore stands in for it."""
        a, b = self._islands_of(comparison)
        if a == b or comparison.pvalue < LEVEL:
            return comparison
        shore = min(self._shores[a], self._shores[b], key=_PVALUE)
        pvalue = shore.dip_pvalue * self._chances
        return replace(shore, left=comparison.left, right=comparison.right, pvalue=pvalue)

    def join(self, comparison: Comparison) -> None:
        """Batches, or a higher bar, can join two islands."""
        a, b = self._islands_of(comparison)
        if self._sets.merge(a, b):
            self._shores[self._sets[a]] = max(self._shores[a], self._shores[b], key=_PVALUE)

    def _link(self, comparisons: list[Comparison]) -> None:
        for link in comparisons:
            if link.dip_pvalue * self._chances >= LEVEL:
                self._sets.merge(*link.left, *link.right)

    def _islands_of(self, comparison: Comparison) -> tuple[int, int]:
        return self._sets[comparison.left[0]], self._sets[comparison.right[0]]
