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
from .baselines.power import LEVEL
from .inclusion import null_share
from .plots import plot_heatmap, plot_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_PIP = 0.8
_NON_MEMBER = {
    "flat": "a row with no pattern across the columns",
    "average": "noise around the clusters' midpoint",
}


@dataclass(frozen=True, eq=False)
class Baseline:
    """The rows' F and p-values against one baseline.

    Rows are ranked by `signed_statistic` among the values of `null_distribution`. With
    `alternative="greater"`, both are F with the sign of the slope.
    """

    statistic: Floats
    signed_statistic: Floats
    null_distribution: Floats
    pvalue: Floats


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MembershipResult(Result):
    """One `statistic`, `pvalue`, `qvalue` and `pip` for each row; NaN for a row in no cluster.

    `baselines` holds those that decided the p-values. `pi0` is the share of non-members: a number,
    or with `pool=False` a Series by cluster. `testable` and `smallest_pvalue` have one entry for
    each cluster, in the order of `cluster_table()`.
    """

    rows: "pd.Index[Any]"
    groups: Groups
    rival_codes: Ints
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    pip: Floats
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
        """The cluster with the nearest centre, other than the row's own."""
        return self.groups.named(self.rival_codes)

    def keep(
        self, *, pip: float | None = None, fdr: float | None = None, untestable: bool = True
    ) -> Bools:
        """A mask of the rows with a PIP of `pip` or more (default 0.8), or with q ≤ `fdr`.

        All rows of a cluster that is not testable are kept, unless `untestable` is False. Rows in
        no cluster are never kept.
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
        kept: Bools = passed | exempt[self.groups.codes]
        return kept

    def cluster_table(self, *, pip: float | None = None, fdr: float | None = None) -> pd.DataFrame:
        """For each cluster: its size, pi0, the share of rows that `keep` keeps, whether it is
        testable, and the smallest p-value that its null values allow."""
        kept, members = self.keep(pip=pip, fdr=fdr), self.groups.members
        if isinstance(self.pi0, pd.Series):
            shares = self.pi0.tolist()
        else:
            cautious = self.settings["baseline"] != "flat"
            shares = [float(null_share(self.pvalue[rows], cautious)) for rows in members]
        columns = {
            "size": [len(rows) for rows in members],
            "pi0": shares,
            "share_kept": [kept[rows].mean() for rows in members],
            "testable": self.testable,
            "smallest_pvalue": self.smallest_pvalue,
        }
        return pd.DataFrame(columns, index=self.groups.names.rename("cluster"))

    def to_frame(self) -> pd.DataFrame:
        columns = {
            "cluster": self.labels,
            "runner_up": self.runner_up,
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "qvalue": self.qvalue,
            "pip": self.pip,
        }
        return pd.DataFrame(columns, index=self.rows)

    def summary(self) -> str:
        n, k = np.count_nonzero(self.groups.codes >= 0), len(self.groups.names)
        passed = np.count_nonzero(self.pvalue < LEVEL)
        non_member = " or ".join(_NON_MEMBER[name] for name in self.baselines)
        sentences = [
            f"{passed:,} of {n:,} rows ({passed / n:.0%}) in {k} cluster{'s' * (k > 1)} follow "
            f"their centre more closely than {non_member} would (p < {LEVEL}).",
            "That does not show that the clusters are distinct: split_test asks that.",
        ]
        if not self.testable.all():
            sentences.append(
                f"{self._listed(~self.testable)} cannot be told from the baseline, "
                "so keep() drops no row there."
            )
        if (coarse := self.smallest_pvalue > 0.01).any():
            sentences.append(f"{self._listed(coarse)} got too few null values to reach p = 0.01.")
        return " ".join(sentences)

    def plot(self) -> "Figure":
        """Histograms of p-values and PIPs by cluster, and observed against null F."""
        figure, (axes,) = new_figure(1, 2 + len(self.baselines))
        pvalue_histogram(axes[0], self.pvalue, self.groups)
        pip_histogram(axes[1], self.pip, self.groups)
        for axis, (name, baseline) in zip(axes[2:], self.baselines.items(), strict=True):
            observed_against_null(axis, baseline.statistic, np.abs(baseline.null_distribution))
            axis.set_title(f"F against the {name} baseline")
        return figure

    def plot_rows(self, X: MatrixLike) -> "Figure":
        """The rows of the tested `X` on its first two principal components, shaded by PIP."""
        return plot_rows(self.groups, self.pip, self._tested_table(X))

    def plot_heatmap(
        self, X: MatrixLike, *, pip: float | None = None, fdr: float | None = None
    ) -> "Figure":
        """The clusters of the tested `X`, before and after `keep`."""
        return plot_heatmap(
            self.groups, self.pip, self._tested_table(X), self.keep(pip=pip, fdr=fdr)
        )

    def _tested_table(self, X: MatrixLike) -> Table[Floats]:
        table = as_table(X, min_columns=2)
        if table.shape[0] != len(self.rows):
            raise ValueError(f"X has shape {table.shape}, and the test had {len(self.rows)} rows")
        return table

    def _listed(self, chosen: Bools) -> str:
        names = self.groups.names[chosen].tolist()
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return f"Cluster{'s' * (len(names) > 1)} {', '.join(map(str, names[:5]))}{more}"
