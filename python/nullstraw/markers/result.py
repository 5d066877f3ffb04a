"""The result of a marker test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.options import check_count, check_number
from .._engine.result import Result
from .._engine.types import Floats, Ints
from .._engine.wording import listed
from .plots import plot_markers
from .ranking import best_markers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MarkerResult(Result):
    """How each column differs between each group and the rows that it is compared with.

    The arrays of numbers are groups × columns. Where a group has no rows to be compared with,
    `effect` and `auc` are NaN, and the p-value is 1.

    Attributes
    ----------
    groups : pandas.Index
        The distinct groups. Each is named after its first cluster.
    clusters : list of list
        The clusters that make up each group.
    left_out : list
        The clusters of a few outlying rows, which take no part in any comparison.
    sizes : ndarray
        The number of rows in each group.
    rivals : ndarray or None
        With `against="nearest"`, the position in `groups` of the one that each is compared with.
    columns : pandas.Index
        The tested columns. A level of a text column is named "column=level".
    effect : ndarray
        The group's mean minus that of the other rows, in the column's own units. With `strata`,
        it is a weighted mean of the differences within them.
    auc : ndarray
        The chance that a row of the group has a larger value than another row, with ties counted
        as half. With `strata`, the two rows are from the same stratum.
    statistic : ndarray
        The z-score of the rank sum that is tested. It is positive if the group's values are high.
    pvalue : ndarray
        Two-sided p-values.
    qvalue : ndarray
        Their Benjamini–Hochberg adjustment, over all groups and columns together.
    mean, other_mean : ndarray
        The mean in the group, and in the rows that it is compared with, over all strata.
    nonzero, other_nonzero : ndarray
        The share of values that are not zero, in the same two sets of rows.
    settings : dict
        The options that repeat the test, given the same `X`, `clusters` and `features`.
    seed : int
        The `rng` that repeats it.
    """

    groups: "pd.Index[Any]"
    clusters: list[list[Any]]
    left_out: list[Any]
    sizes: Ints
    rivals: Ints | None
    columns: "pd.Index[Any]"
    effect: Floats
    auc: Floats
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    mean: Floats
    other_mean: Floats
    nonzero: Floats
    other_nonzero: Floats

    def to_frame(self) -> pd.DataFrame:
        """A line for each group and column, in the order of `groups` and `columns`.

        Returns
        -------
        pandas.DataFrame
            `group`, `column`, `effect`, `auc`, `pvalue` and `qvalue`.
        """
        return self._lines(*np.indices(self.pvalue.shape).reshape(2, -1))

    def top(self, n: int = 5, *, fdr: float = 0.05, only_higher: bool = False) -> pd.DataFrame:
        """The best markers of each group: those with an AUC furthest from 1/2.

        Parameters
        ----------
        n : int, default 5
            The most markers for one group.
        fdr : float, default 0.05
            A marker has a q-value below this.
        only_higher : bool, default False
            Whether to leave out the columns in which the group is lower than the other rows.

        Returns
        -------
        pandas.DataFrame
            Lines of `to_frame()`, group by group, with the best marker first.
        """
        fdr = check_number("fdr", fdr, low=0, high=1)
        n = check_count("n", n)
        return self._lines(*best_markers(self.auc, self.qvalue < fdr, n, only_higher))

    def summary(self) -> str:
        """The finding, in a few plain sentences.

        Returns
        -------
        str
            How many markers there are, and which clusters were joined or left out.
        """
        sentences = [self.verdict()]
        if len(self.groups) > 1:
            if joined := [" + ".join(map(str, own)) for own in self.clusters if len(own) > 1]:
                sentences.append(f"Joined, since they are not distinct: {listed(joined)}.")
            if alone := self.groups[np.flatnonzero(np.isnan(self.auc).all(axis=1))].tolist():
                sentences.append(
                    "Not tested, since no stratum or column has both their rows and rows to "
                    f"compare them with: {listed(alone)}."
                )
        if self.left_out:
            sentences.append(f"Left out as a few outlying rows: {listed(self.left_out)}.")
        return " ".join(sentences)

    def plot(self) -> "Figure":
        """Each group's AUC in the best markers of all groups. Needs the `plot` extra.

        Returns
        -------
        matplotlib.figure.Figure
            A grid of groups by columns, in which a dot marks q < 0.05.
        """
        auc = pd.DataFrame(self.auc, self.groups, self.columns)
        return plot_markers(auc, self.qvalue, self._others(), self.verdict())

    def _others(self) -> str:
        return "the rest" if self.rivals is None else "its nearest group"

    def verdict(self) -> str:
        """Say how many markers there are.

        Returns
        -------
        str
            The first sentence of the summary.
        """
        if len(self.groups) < 2:
            return "The rows form no two distinct groups, so there are no markers."
        found = self.qvalue < 0.05
        low, high = found.sum(axis=1).min(), found.sum(axis=1).max()
        finding = (
            f"{found.any(axis=0).sum():,} of {len(self.columns):,} columns set one of the "
            f"{len(self.groups)} distinct groups apart from {self._others()} (q < 0.05)"
        )
        return finding + (f", from {low:,} to {high:,} for a group." if low < high else ".")

    def _lines(self, groups: Ints, columns: Ints) -> pd.DataFrame:
        names = ("effect", "auc", "pvalue", "qvalue")
        numbers = {name: getattr(self, name)[groups, columns] for name in names}
        return pd.DataFrame(
            {"group": self.groups[groups], "column": self.columns[columns], **numbers}
        )
