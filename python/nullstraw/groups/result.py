"""The result of a split test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._engine.grouping import Groups
from .._engine.options import check_number
from .._engine.result import Result
from .._engine.types import Floats, Ints
from .plots import plot_split

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MERGES_IN_SUMMARY = 5


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SplitResult(Result):
    """One `statistic`, `pvalue` and `qvalue` for each pair of neighbouring clusters.

    `pairs` holds positions in `groups.names`. `statistic` is a z-score for the valley between the
    two. `profiles` (pairs × 2 × bins) counts the rows of each along the line between their centres.
    """

    groups: Groups
    pairs: Ints
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    profiles: Ints

    def merges(self, fdr: float = 0.05) -> list[list[Any]]:
        """The sets of two or more clusters that the test could not tell apart."""
        leaders = self._leaders(fdr)
        shared = np.flatnonzero(np.bincount(leaders) > 1)
        return [self.groups.names[leaders == leader].tolist() for leader in shared]

    def merged_labels(self, fdr: float = 0.05) -> Any:
        """An array with a label for each row, each set in `merges` under its first name.

        A row in no cluster gets −1 if the labels are integers, and None otherwise.
        """
        return self.groups.named(np.append(self._leaders(fdr), -1)[self.groups.codes])

    def summary(self) -> str:
        merges = self.merges()
        found = (
            f"{np.count_nonzero(self.qvalue < 0.05)} of {len(self.pairs)} pairs of neighbouring "
            "clusters are further apart than slices of one Gaussian cloud would be (q < 0.05)."
        )
        if not merges:
            return f"{found} No merge is suggested."
        shown = "; ".join(" + ".join(map(str, names)) for names in merges[:_MERGES_IN_SUMMARY])
        more = "; …" if len(merges) > _MERGES_IN_SUMMARY else "."
        return f"{found} Not shown to be apart: {shown}{more}"

    def to_frame(self) -> pd.DataFrame:
        a, b = (self.groups.names[side] for side in self.pairs.T)
        fields = {name: getattr(self, name) for name in ("statistic", "pvalue", "qvalue")}
        return pd.DataFrame({"a": a, "b": b, **fields})

    def plot(self) -> "Figure":
        return plot_split(self.to_frame(), self.profiles)

    def _leaders(self, fdr: float) -> Ints:
        """For each cluster, the first of those that it would be merged with."""
        together = self.pairs[self.qvalue >= check_number("fdr", fdr, low=0, high=1, closed=False)]
        k = len(self.groups.names)
        graph = sparse.coo_array((np.ones(len(together)), tuple(together.T)), shape=(k, k))
        sets = connected_components(graph, directed=False)[1]
        leaders: Ints = np.unique(sets, return_index=True)[1][sets]
        return leaders
