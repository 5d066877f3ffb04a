"""The result of a split test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .. import _core
from .._engine.grouping import Groups
from .._engine.options import check_number
from .._engine.result import Result
from .._engine.types import Floats, Ints
from .._engine.wording import counted, listed
from .batches import STRAYS
from .plots import plot_tree, plot_valleys
from .tree import Branch, branches
from .valleys import LEVEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MERGES_IN_SUMMARY = 5


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SplitResult(Result):
    """The outcome of `split_test`: a valley for each pair that was compared.

    Each side of a pair is a cluster together with all that had joined it by then, and is named
    after the cluster that faces the other side. The joins come first, in their order.

    Attributes
    ----------
    groups : Groups
        The clusters as given: `names`, and in `codes` the position of each row's name.
    pairs : ndarray of shape (n_pairs, 2)
        The two clusters of each pair, as positions in `groups.names`.
    statistic : ndarray of shape (n_pairs,)
        A z-score for the depth of the valley.
    pvalue, qvalue : ndarray of shape (n_pairs,)
        The chance of so deep a valley in one cloud, and its Benjamini–Hochberg adjustment among the
        pairs that were left apart.
    profiles : ndarray of shape (n_pairs, 2, n_bins)
        The rows of each side, counted along the line between them.
    stratum_counts : DataFrame or None
        The rows of each cluster in each stratum, if strata were given.
    settings : dict
        The options that repeat the test.
    seed : int
        The seed that repeats it.
    """

    groups: Groups
    pairs: Ints
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    profiles: Ints
    stratum_counts: pd.DataFrame | None = None

    @property
    def n_groups(self) -> int:
        """The number of distinct groups. A few outlying rows that stand alone are not one."""
        return count_groups(self._sizes())

    def merges(self, fdr: float = LEVEL) -> list[list[Any]]:
        """List the clusters that the test could not tell apart.

        Parameters
        ----------
        fdr : float, default 0.05
            Pairs with a q-value of this or more are joined.

        Returns
        -------
        list of list
            The names in each set of two or more clusters.
        """
        leaders = self._leaders(fdr)
        shared = np.flatnonzero(np.bincount(leaders) > 1)
        return [self.groups.names[leaders == leader].tolist() for leader in shared]

    def merged_labels(self, fdr: float = LEVEL) -> Any:
        """Label each row by its group, which is named after its first cluster.

        Parameters
        ----------
        fdr : float, default 0.05
            Pairs with a q-value of this or more are joined.

        Returns
        -------
        ndarray of shape (n_rows,)
            A row in no cluster gets −1 if the labels are integers, and None otherwise.
        """
        return self.groups.named(np.append(self._leaders(fdr), -1)[self.groups.codes])

    def tree(self) -> pd.DataFrame:
        """List the joins that lead from the clusters to one set, the least distinct first.

        Returns
        -------
        DataFrame
            The clusters on the `left` and `right` of each join, the rows in both (`size`), the
            `statistic`, `pvalue` and `qvalue` of the shallowest valley between them, and whether
            they are `distinct`.
        """
        joins, names, sizes = self._branches(), self.groups.names, self.groups.sizes
        frame = self.to_frame().iloc[[join.pair for join in joins], 2:].reset_index(drop=True)
        sides = {
            "left": pd.Series([names[sorted(join.left)].tolist() for join in joins], dtype=object),
            "right": pd.Series(
                [names[sorted(join.right)].tolist() for join in joins], dtype=object
            ),
            "size": [sizes[join.left + join.right].sum() for join in joins],
        }
        return pd.DataFrame(sides).join(frame).assign(distinct=frame["qvalue"] < LEVEL)

    def in_one_stratum(self) -> dict[Any, Any]:
        """Name the groups that were seen in one batch only.

        Such a group may be a real kind, or a fault of that batch. The data cannot tell.

        Returns
        -------
        dict
            The stratum of each such group, by the group's name.
        """
        if self.stratum_counts is None:
            return {}
        counts = self.stratum_counts.groupby(self._leaders(LEVEL)).sum()
        cells = counts.to_numpy()
        sizes, top = cells.sum(axis=1), cells.argmax(axis=1)
        expected_elsewhere = sizes * (1 - cells.sum(axis=0)[top] / cells.sum())
        lone = sizes - cells.max(axis=1) < STRAYS * expected_elsewhere
        lone &= expected_elsewhere >= _core.FOLDS
        names = self.groups.names[counts.index[lone]]
        return dict(zip(names.tolist(), counts.columns[top[lone]].tolist(), strict=True))

    def summary(self) -> str:
        """The finding, in a few plain sentences.

        Returns
        -------
        str
            The verdict and its details.
        """
        return " ".join([self.verdict(), *self.details()])

    def verdict(self) -> str:
        """Say how many distinct groups the clusters hold.

        Returns
        -------
        str
            One sentence.
        """
        return verdict(len(self.groups.names), self.n_groups)

    def details(self) -> list[str]:
        """Say which clusters are one, which are outliers, and which were seen in one batch only.

        Returns
        -------
        list of str
            A sentence for each of these that applies.
        """
        sentences, sizes = [], self._sizes()
        if self.n_groups > 1 and (merges := self.merges()):
            shown = "; ".join(f"{listed(names)} are one" for names in merges[:_MERGES_IN_SUMMARY])
            hidden = len(merges) - _MERGES_IN_SUMMARY
            more = f"; and so are {counted(hidden, 'more set')}" if hidden > 0 else ""
            sentences.append(f"Clusters {shown}{more}.")
        alone = self.groups.names[(sizes > 0) & (sizes < _core.FOLDS)]
        if len(alone) and sizes.max() >= _core.FOLDS:
            sentences.append(f"A few outlying rows stand alone as {listed(alone)}.")
        lone = self.in_one_stratum()
        for stratum in dict.fromkeys(lone.values()):
            names = [name for name, own in lone.items() if own == stratum]
            sentences.append(f"Seen only in batch {stratum}: group {listed(names)}.")
        return sentences

    def to_frame(self) -> pd.DataFrame:
        """A line for each pair that was compared.

        Returns
        -------
        pandas.DataFrame
            `a`, `b`, `statistic`, `pvalue` and `qvalue`.
        """
        a, b = (self.groups.names[side] for side in self.pairs.T)
        fields = {name: getattr(self, name) for name in ("statistic", "pvalue", "qvalue")}
        return pd.DataFrame({"a": a, "b": b, **fields})

    def plot(self) -> "Figure":
        """Draw the tree of merges, with a colour for each group.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return plot_tree(self.groups, self._branches(), self.pvalue, self._leaders(LEVEL))

    def plot_valleys(self) -> "Figure":
        """Draw the rows of each pair along the line between them.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each pair; of many pairs, for the twelve nearest to q = 0.05.
        """
        return plot_valleys(self.to_frame(), self.profiles)

    def _branches(self) -> list[Branch]:
        return branches(self.pairs, self.pvalue, len(self.groups.names))

    def _sizes(self) -> Floats:
        """The rows of each group, at the position of its first cluster."""
        k = len(self.groups.names)
        return np.bincount(self._leaders(LEVEL), self.groups.sizes, k).astype(np.float64)

    def _leaders(self, fdr: float) -> Ints:
        """For each cluster, the first of those that it would be merged with."""
        together = self.pairs[self.qvalue >= check_number("fdr", fdr, low=0, high=1, closed=False)]
        k = len(self.groups.names)
        graph = sparse.coo_array((np.ones(len(together)), tuple(together.T)), shape=(k, k))
        sets = connected_components(graph, directed=False)[1]
        leaders: Ints = np.unique(sets, return_index=True)[1][sets]
        return leaders


def count_groups(sizes: Floats | Ints) -> int:
    return max(1, int(np.count_nonzero(sizes >= _core.FOLDS)))


def verdict(n_clusters: int, n_groups: int) -> str:
    """The sentence that every summary of a clustering opens with."""
    if n_clusters == 1:
        return "There is only one cluster, so there is only one group."
    if n_groups == 1:
        return f"The {n_clusters:,} clusters are only one group: no valley divides them."
    if n_groups == n_clusters:
        return f"The {n_clusters:,} clusters are {n_groups:,} distinct groups."
    return f"The {n_clusters:,} clusters hold {n_groups:,} distinct groups."
