"""The result of an audit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.result import Result
from .._engine.types import Bools, Floats
from ..groups.result import SplitResult
from ..markers.result import MarkerResult
from ..membership.result import MembershipResult
from .plots import plot_map

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AuditResult(Result):
    """The outcome of `audit`.

    Attributes
    ----------
    split : SplitResult
        Which clusters are distinct.
    membership : MembershipResult
        Which rows belong to their group.
    markers : MarkerResult
        Which columns set each group apart.
    found : bool
        Whether the audit found the clusters itself. They are then the groups, numbered by size.
    coordinates : ndarray of shape (n_rows, 2)
        The rows on their first two principal components, less any shift between batches.
    settings : dict
        The options that repeat the audit, given the same `X`, `clusters` and `features`.
    seed : int
        The seed that repeats it.
    """

    split: SplitResult
    membership: MembershipResult
    markers: MarkerResult
    found: bool
    coordinates: Floats

    @property
    def labels(self) -> np.ndarray:
        """Each row's group, which is named after its first cluster."""
        labels: np.ndarray = self.split.merged_labels()
        return labels

    def keep(self) -> Bools:
        """Mark the rows that belong to their group: those with a PIP of 0.8 or more.

        Returns
        -------
        ndarray of shape (n_rows,)
            True for each row to keep. `membership.keep` takes other thresholds.
        """
        return self.membership.keep()

    def to_frame(self) -> pd.DataFrame:
        """A line for each row.

        Returns
        -------
        pandas.DataFrame
            `cluster`, `group`, `pip`, `confidence`, `runner_up`, `outlier`, `keep`, `pvalue` and
            `qvalue`.
        """
        frame = self.membership.to_frame().assign(group=self.labels)
        order = ["cluster", "group", "pip", "confidence", "runner_up", "outlier", "keep"]
        return frame[[*order, "pvalue", "qvalue"]]

    def summary(self) -> str:
        """The verdict on the groups, the rows and the markers.

        Returns
        -------
        str
            A few plain sentences.
        """
        n_groups, opening = self.split.n_groups, [self.split.verdict()]
        if self.found and n_groups == 1:
            opening = ["The rows form only one group: no valley divides them."]
        elif self.found:
            opening = [f"The rows form {n_groups:,} distinct groups."]
        sentences = [*opening, *self.split.details(), self.membership.rows_verdict()]
        return " ".join([*sentences, self.markers.verdict()] if n_groups > 1 else sentences)

    def plot(self) -> "Figure":
        """Draw a map of the rows, with a colour for each group and a mark on the doubtful rows.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. `split.plot()` and `markers.plot()` show the other two answers.
        """
        return plot_map(self.coordinates, self.to_frame(), ("component 1", "component 2"))
