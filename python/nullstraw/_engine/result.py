"""What all results have in common."""

import html
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import saving

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """The outcome of a test.

    To repeat it, call the same function on the same data with `**settings` and `rng=seed`. The data
    are `X` and, where the function takes them, `clusters`, `features`, `y`, `estimator` and
    `statistic`.
    """

    settings: dict[str, Any]
    seed: int

    @abstractmethod
    def summary(self) -> str:
        """The finding, in a few plain sentences.

        Returns
        -------
        str
            The text, which `print(result)` shows too.
        """

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each thing that was tested or measured.
        """

    @abstractmethod
    def plot(self) -> "Figure":
        """The result as a figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Drawing it needs the `plot` extra.
        """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a file that `ns.load` opens, in this and every later release.

        The file appears whole or not at all. A setting that is code, such as your own function or
        a scikit-learn estimator, is stored by name.

        Parameters
        ----------
        path : str or path-like
            The file, which is replaced if it exists. The usual ending is ".nullstraw".
        """
        saving.save(self, Path(path))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary()}>"

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(max_rows=12, max_cols=20, float_format="{:.4g}".format)
        return f"<p><b>{type(self).__name__}</b>: {html.escape(self.summary())}</p>{table}"
