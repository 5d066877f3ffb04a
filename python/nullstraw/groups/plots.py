"""The figures of a split test."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .. import _core
from .._engine.figures import ACCENT, NULL, OBSERVED, literal, new_figure
from .._engine.grouping import Groups
from .._engine.panels import group_colours
from .._engine.types import Floats, Ints
from .tree import Branch
from .valleys import LEVEL

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


#: Bins along the line between two centres, which lie at 0 and 1.
PROFILE_EDGES = np.linspace(-1, 2, _core.PROFILE_BINS + 1)
_MOST_PANELS = 12
_PER_ROW = 4
_MOST_NAMES = 80
# The tree's axis ends at this p-value.
_SMALLEST_SHOWN = 1e-12


def plot_tree(clusters: Groups, joins: list[Branch], pvalue: Floats, leaders: Ints) -> "Figure":
    k, sizes = len(clusters.names), clusters.sizes
    figure, ((axis,),) = new_figure(figsize=(6.4, 1.5 + 0.22 * min(k, _MOST_NAMES)))
    # Release 0.1.0 compared only neighbours, so its joins may leave several trees.
    trees = [join.left + join.right for join in reversed(joins)] + [list(range(k))]
    order = list(dict.fromkeys(cluster for tree in trees for cluster in tree))
    groups = np.unique(leaders)
    colours = dict(zip(groups, group_colours(len(groups)), strict=True))
    # Each set's tip: where its branch ends, and at what height. Leaves start left of p = 1.
    tips = {cluster: (-0.6, float(place)) for place, cluster in enumerate(order)}
    for cluster, (x, y) in tips.items():
        axis.plot(x, y, "o", color=colours[leaders[cluster]], markersize=min(5, 400 / k), zorder=3)
    for join in joins:
        a, b = join.left[0], join.right[0]
        x = -np.log10(max(pvalue[join.pair], _SMALLEST_SHOWN))
        (xa, ya), (xb, yb) = tips[a], tips[b]
        colour = colours[leaders[a]] if leaders[a] == leaders[b] else NULL
        axis.plot([xa, x, x, xb], [ya, ya, yb, yb], color=colour, linewidth=1.4)
        tips[a] = (x, (ya + yb) / 2)
    axis.axvline(-np.log10(LEVEL), color="black", linewidth=0.8, linestyle="--")
    axis.set_xticks(
        [0, -np.log10(LEVEL), 3, 6, 9, 12], ["1", "0.05", "0.001", "1e-6", "1e-9", "≤ 1e-12"]
    )
    names = [f"{literal(clusters.names[cluster])[:28]} ({sizes[cluster]:,})" for cluster in order]
    axis.set_yticks(*((range(k), names) if k <= _MOST_NAMES else ([],)))
    axis.set(xlim=(-1, 12.5), ylim=(k - 0.4, -0.6), ylabel="cluster (rows)")
    axis.set_xlabel("p-value of the valley; right of the dashed line, clusters are distinct")
    axis.set_title("Tree of merges: each colour is one group")
    return figure


def plot_valleys(pairs: pd.DataFrame, profiles: Ints) -> "Figure":
    """The rows of each pair along the line between their centres.

    Of many pairs, it shows the weakest of those that are apart and the strongest of the others.
    """
    if len(pairs) == 0:
        raise ValueError("there is only one cluster, so there is no valley to draw")
    order = np.lexsort((pairs["statistic"], -pairs["pvalue"]))
    first_apart = int((pairs["qvalue"] >= LEVEL).sum())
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
    axis.set_xticks(
        [0, 1], [textwrap.fill(literal(str(pair[side].item())[:24]), 9) for side in "ab"]
    )
    qvalue = pair["qvalue"].item()
    verdict = "apart" if qvalue < LEVEL else "not shown apart"
    axis.set_title(f"{verdict}: q = {qvalue:.2g}", fontsize="medium")
