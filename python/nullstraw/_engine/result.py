"""What all results have in common."""

import html
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """The outcome of a test.

    To repeat it, call the same function on the same data with `**settings` and `rng=seed`. The data
    are `X` and, where the function takes them, `clusters`, `y`, `estimator` and `statistic`.
    """

    settings: dict[str, Any]
    seed: int

    @abstractmethod
    def summary(self) -> str:
        """The finding, in a few plain sentences."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a table."""

    @abstractmethod
    def plot(self) -> "Figure":
        """The result as a matplotlib figure. Needs the `plot` extra."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=12, max_cols=20, float_format="{:.4g}".format)
        return f"<p><b>{type(self).__name__}</b>: {html.escape(self.summary())}</p>{table}"
