"""The figure of a split test."""

from typing import TYPE_CHECKING

import numpy as np

from ..jackstraw.split.result import PROFILE_EDGES
from .figure import ACCENT, NULL, OBSERVED, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..jackstraw.split.result import SplitResult

_MOST_PANELS = 12
_PER_ROW = 4


def plot_split(result: "SplitResult") -> "Figure":
    """The rows of each pair along the line between their centres.

    Of many pairs, it shows the weakest of those that are apart and the strongest of the others.
    """
    order = np.lexsort((result.statistic, -result.pvalue))
    first_apart = int((result.qvalue >= 0.05).sum())
    start = max(0, min(first_apart - _MOST_PANELS // 2, order.size - _MOST_PANELS))
    shown = order[start : start + _MOST_PANELS]
    columns = min(_PER_ROW, shown.size)
    rows = -(-shown.size // columns)
    figure, axes = new_figure(rows, columns, figsize=(max(4.5, 3.1 * columns), 2.3 * rows + 0.7))
    for axis, index in zip(axes.flat, shown, strict=False):
        _draw_pair(axis, result, int(index))
    for axis in axes.flat[shown.size :]:
        axis.remove()
    figure.supxlabel("position on the line between the two centres", fontsize="medium")
    figure.supylabel("rows", fontsize="medium")
    if shown.size < order.size:
        figure.suptitle(f"The {shown.size} of {order.size} pairs that are nearest to q = 0.05")
    return figure


def _draw_pair(axis: "Axes", result: "SplitResult", index: int) -> None:
    first, second = result.profiles[index]
    axis.stairs(first, PROFILE_EDGES, fill=True, color=ACCENT)
    axis.stairs(first + second, PROFILE_EDGES, baseline=first, fill=True, color=OBSERVED)
    axis.axvline(0.5, color=NULL, linewidth=0.8, linestyle="--")
    axis.set_xticks(
        [0, 1], [literal(name)[:18] for name in result.groups.names[result.pairs[index]]]
    )
    qvalue = result.qvalue[index]
    verdict = "apart" if qvalue < 0.05 else "not shown apart"
    axis.set_title(f"{verdict}: q = {qvalue:.2g}", fontsize="medium")
