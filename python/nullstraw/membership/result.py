"""The result of a membership test."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.figures import new_figure
from .._engine.grouping import Groups
from .._engine.inputs import Table, as_table
from .._engine.options import check_number
from .._engine.panels import observed_against_null, pip_histogram, pvalue_histogram
from .._engine.result import Result
from .._engine.types import Bools, Floats, Ints, MatrixLike
from .._engine.wording import counted, listed
from ..groups.result import count_groups, verdict
from ..groups.valleys import LEVEL
from .inclusion import null_share
from .plots import distance_against_null, plot_heatmap, plot_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_PIP = 0.8


@dataclass(frozen=True, eq=False)
class Baseline:
    """The rows' statistics and p-values against one baseline.

    Rows are ranked by `signed_statistic` among the values of `null_distribution`. For "average" it
    is the distance inside the nearest border. For "flat" it is F, which has the sign of the slope
    if `alternative="greater"`.
    """

    statistic: Floats
    signed_statistic: Floats
    null_distribution: Floats
    pvalue: Floats


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MembershipResult(Result):
    """The outcome of `membership_test`. A row in no cluster has NaN for each number.

    Attributes
    ----------
    rows : pandas.Index
        The names of the rows.
    groups : Groups
        The clusters as given: `names`, and in `codes` the position of each row's name.
    owners : ndarray of shape (n_clusters,) or None
        The number of each cluster's group. None for the flat baseline, which does not merge.
    rival_codes : ndarray of shape (n_rows,)
        The position of each row's `runner_up` among the clusters' names, or −1.
    statistic : ndarray of shape (n_rows,)
        The distance inside the nearest border, in SDs of the noise; for the flat baseline, F.
    pvalue, qvalue : ndarray of shape (n_rows,)
        The chance that a non-member has so large a statistic, and the least false discovery rate
        at which the row counts as a member.
    pip : ndarray of shape (n_rows,)
        The posterior inclusion probability: the chance that the row is a member of its group.
    confidence : ndarray of shape (n_rows,)
        The chance that the row's label is the right one among the clusters as given, distinct or
        not.
    outlier : ndarray of shape (n_rows,)
        Whether the row lies far from its group. The flat baseline marks none.
    pi0 : float or Series
        The share of non-members behind the q-values; with `pool=False`, by cluster.
    baselines : dict
        For each baseline: `statistic`, `signed_statistic`, `null_distribution` and `pvalue`.
    testable : ndarray of shape (n_clusters,)
        False if there is only one group or, for the flat baseline, if the cluster is itself flat.
    smallest_pvalue : ndarray of shape (n_clusters,)
        The smallest p-value that each cluster's null values allow.
    settings : dict
        The options that repeat the test.
    seed : int
        The seed that repeats it.
    """

    rows: "pd.Index[Any]"
    groups: Groups
    owners: Ints | None
    rival_codes: Ints
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    pip: Floats
    confidence: Floats
    outlier: Bools
    pi0: "float | pd.Series[float]"
    baselines: dict[str, Baseline]
    testable: Bools
    smallest_pvalue: Floats

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster. A row in none has −1 among whole numbers, and otherwise None."""
        return self.groups.named(self.groups.codes)

    @property
    def runner_up(self) -> np.ndarray:
        """The likeliest cluster for each row, other than its own."""
        return self.groups.named(self.rival_codes)

    @property
    def n_groups(self) -> int | None:
        """The number of distinct groups. None for the flat baseline."""
        if self.owners is None:
            return None
        return count_groups(np.bincount(self.owners, self.groups.sizes))

    def keep(
        self, *, pip: float | None = None, fdr: float | None = None, untestable: bool = True
    ) -> Bools:
        """Mark the rows to keep. Outliers and rows in no cluster are never kept.

        Parameters
        ----------
        pip : float, default 0.8
            Keep the rows with this inclusion probability or more.
        fdr : float, optional
            Keep the rows with this q-value or less instead. That bounds the share of non-members
            among the kept rows, so where they are rare it keeps them too.
        untestable : bool, default True
            Whether to keep the rows of a cluster that is not testable.

        Returns
        -------
        ndarray of shape (n_rows,)
            True for each row to keep.
        """
        if fdr is None:
            passed = self.pip >= check_number(
                "pip", DEFAULT_PIP if pip is None else pip, low=0, high=1
            )
        elif pip is None:
            passed = self.qvalue <= check_number("fdr", fdr, low=0, high=1)
        else:
            raise ValueError("give either pip or fdr, not both")
        exempt = np.append(~self.testable & untestable, False)
        kept: Bools = (passed | exempt[self.groups.codes]) & ~self.outlier
        return kept

    def cluster_table(self, *, pip: float | None = None, fdr: float | None = None) -> pd.DataFrame:
        """Sum the rows up by cluster.

        Parameters
        ----------
        pip, fdr : float, optional
            As for `keep`.

        Returns
        -------
        DataFrame
            Each cluster's size, pi0, share of rows kept, whether it is testable, and the smallest
            p-value that its null values allow.
        """
        kept, members = self.keep(pip=pip, fdr=fdr), self.groups.members
        if isinstance(self.pi0, pd.Series):
            shares = self.pi0.tolist()
        else:
            cautious = self.settings["baseline"] != "flat"
            shares = [float(null_share(self.pvalue[rows], cautious)) for rows in members]
        columns = {
            "size": self.groups.sizes,
            "pi0": shares,
            "share_kept": [kept[rows].mean() for rows in members],
            "testable": self.testable,
            "smallest_pvalue": self.smallest_pvalue,
        }
        return pd.DataFrame(columns, index=self.groups.names.rename("cluster"))

    def to_frame(self) -> pd.DataFrame:
        """A line for each row.

        Returns
        -------
        pandas.DataFrame
            `cluster`, `runner_up`, `statistic`, `pvalue`, `qvalue`, `pip`, `confidence`, `outlier`
            and `keep`.
        """
        numbers = ("statistic", "pvalue", "qvalue", "pip", "confidence", "outlier")
        columns = {
            "cluster": self.labels,
            "runner_up": self.runner_up,
            **{name: getattr(self, name) for name in numbers},
            "keep": self.keep(),
        }
        return pd.DataFrame(columns, index=self.rows)

    def summary(self) -> str:
        """The finding, in a few plain sentences.

        Returns
        -------
        str
            How many distinct groups there are, and how many rows belong.
        """
        n, k, n_groups = int(self.groups.sizes.sum()), len(self.groups.names), self.n_groups
        if n_groups is not None:
            sentences = [verdict(k, n_groups), self.rows_verdict()]
        else:
            passed = np.count_nonzero(self.pvalue < LEVEL)
            sentences = [
                f"{passed:,} of {n:,} rows ({passed / n:.0%}) in {counted(k, 'cluster')} follow "
                f"their centre more closely than a non-member would (p < {LEVEL}).",
                "That does not show that the clusters are distinct.",
            ]
            if not self.testable.all():
                sentences.append(
                    f"{self._listed(~self.testable)} cannot be told from the baseline, "
                    "so no row is dropped there."
                )
        if n_groups != 1 and (coarse := self.smallest_pvalue > 0.01).any():
            sentences.append(f"{self._listed(coarse)} got too few null values to reach p = 0.01.")
        return " ".join(sentences)

    def rows_verdict(self) -> str:
        """Say how many rows are kept, and why the others are not.

        Returns
        -------
        str
            One sentence.
        """
        n, kept = int(self.groups.sizes.sum()), int(np.count_nonzero(self.keep()))
        n_outliers = int(np.count_nonzero(self.outlier))
        outliers = f"{n_outliers:,} {'is an outlier' if n_outliers == 1 else 'are outliers'}"
        if self.n_groups == 1:
            rest = f"; of {n:,} rows, {outliers} and the rest are kept" if n_outliers else ""
            return f"With no border, no row can be tested and every p-value is 1{rest}."
        if kept == n:
            return f"All {n:,} rows belong to their group."
        doubtful = n - kept - n_outliers
        others = [f"{doubtful:,} {'is' if doubtful == 1 else 'are'} doubtful"] if doubtful else []
        others += [outliers] if n_outliers else []
        return f"{kept:,} of {n:,} rows belong to their group; {listed(others)}."

    def plot(self) -> "Figure":
        """Draw the p-values and PIPs by cluster, and the statistics beside their null values.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        tested = {name: b for name, b in self.baselines.items() if b.null_distribution.size}
        figure, (axes,) = new_figure(1, 2 + len(tested))
        pvalue_histogram(axes[0], self.pvalue, self.groups)
        pip_histogram(axes[1], self.pip, self.groups)
        for axis, (name, baseline) in zip(axes[2:], tested.items(), strict=True):
            if name == "average" and self.owners is not None:
                distance_against_null(axis, baseline.signed_statistic, baseline.null_distribution)
            else:
                observed_against_null(axis, baseline.statistic, baseline.null_distribution)
                axis.set_title(f"F against the {name} baseline")
        return figure

    def plot_rows(self, X: MatrixLike) -> "Figure":
        """Draw the rows on their first two principal components, shaded by PIP.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The matrix that was tested.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return plot_rows(self.groups, self.pip, self._tested_table(X))

    def plot_heatmap(
        self, X: MatrixLike, *, pip: float | None = None, fdr: float | None = None
    ) -> "Figure":
        """Draw the clusters before and after `keep`.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The matrix that was tested.
        pip, fdr : float, optional
            As for `keep`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        return plot_heatmap(
            self.groups, self.pip, self._tested_table(X), self.keep(pip=pip, fdr=fdr)
        )

    def _tested_table(self, X: MatrixLike) -> Table[Floats]:
        table = as_table(X)
        if table.shape[0] != len(self.rows):
            raise ValueError(f"X has shape {table.shape}, and the test had {len(self.rows)} rows")
        return table

    def _listed(self, chosen: Bools) -> str:
        names = self.groups.names[chosen]
        return f"Cluster{'s' * (len(names) > 1)} {listed(names)}"
