"""The figure of a split test."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.figures import ACCENT, NULL, OBSERVED, literal, new_figure
from .._engine.types import Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


#: Bins along the line between two centres, which lie at 0 and 1.
PROFILE_EDGES = np.linspace(-1, 2, 37)
_MOST_PANELS = 12
_PER_ROW = 4


def plot_split(pairs: pd.DataFrame, profiles: Ints) -> "Figure":
    """The rows of each pair along the line between their centres.

    Of many pairs, it shows the weakest of those that are apart and the strongest of the others.
    """
    order = np.lexsort((pairs["statistic"], -pairs["pvalue"]))
    first_apart = int((pairs["qvalue"] >= 0.05).sum())
    start = max(0, min(first_apart - _MOST_PANELS // 2, order.size - _MOST_PANELS))
    shown = order[start : start + _MOST_PANELS]
    columns = min(_PER_ROW, shown.size)
    rows = -(-shown.size // columns)
    figure, axes = new_figure(rows, columns, figsize=(max(4.5, 3.1 * columns), 2.3 * rows + 0.7))
    for axis, index in zip(axes.flat, shown, strict=False):
        _draw_pair(axis, pairs.iloc[[index]], profiles[index])
    for axis in axes.flat[shown.size :]:
        axis.remove()
    figure.supxlabel("position on the line between the two centres", fontsize="medium")
    figure.supylabel("rows", fontsize="medium")
    if shown.size < order.size:
        figure.suptitle(f"The {shown.size} of {order.size} pairs that are nearest to q = 0.05")
    return figure


def _draw_pair(axis: "Axes", pair: pd.DataFrame, profile: Ints) -> None:
    first, second = profile
    axis.stairs(first, PROFILE_EDGES, fill=True, color=ACCENT)
    axis.stairs(first + second, PROFILE_EDGES, baseline=first, fill=True, color=OBSERVED)
    axis.axvline(0.5, color=NULL, linewidth=0.8, linestyle="--")
    axis.set_xticks([0, 1], [literal(pair[side].item())[:18] for side in "ab"])
    qvalue = pair["qvalue"].item()
    verdict = "apart" if qvalue < 0.05 else "not shown apart"
    axis.set_title(f"{verdict}: q = {qvalue:.2g}", fontsize="medium")
