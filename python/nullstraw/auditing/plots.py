"""The map of an audit."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.figures import NULL, literal, new_figure
from .._engine.panels import group_colours
from .._engine.types import Bools, Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_POINTS = 30_000
_NAMED = 40


def plot_map(points: Floats, rows: pd.DataFrame, axis_names: tuple[str, str]) -> "Figure":
    """`rows` has the `group`, `pip`, `keep` and `outlier` of each of the `points`."""
    figure, ((axis,),) = new_figure(figsize=(7.6, 6))
    step = -(-len(rows) // _SHOWN_POINTS)
    codes, names = pd.factorize(rows["group"].where(rows["pip"].notna()), sort=True)
    points, rows, codes = points[::step], rows.iloc[::step], codes[::step]
    clustered, kept = rows["pip"].notna().to_numpy(), rows["keep"].to_numpy(bool)
    outlier = rows["outlier"].to_numpy(bool)
    colours, size = group_colours(len(names))[codes], np.clip(24_000 / len(rows), 3, 28)
    style: dict[str, Any] = {"s": size, "rasterized": True}
    axis.scatter(*points[kept].T, color=colours[kept], linewidths=0, alpha=0.75, **style)
    marks: dict[str, tuple[Bools, dict[str, Any]]] = {
        "in no cluster": (~clustered, {"color": NULL, "marker": "s", "linewidths": 0}),
        "doubtful": (clustered & ~kept & ~outlier, {"facecolor": "none", "edgecolor": "black"}),
        "outlier": (outlier, {"color": "black", "marker": "x"}),
    }
    for name, (chosen, mark) in marks.items():
        if chosen.any():
            axis.scatter(
                *points[chosen].T, label=name, **{"linewidths": np.sqrt(size) / 8} | style | mark
            )
    named = np.unique(codes[kept])
    for code in named if 1 < len(named) <= _NAMED else []:
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6", "alpha": 0.85}
        x, y = np.median(points[codes == code], axis=0)
        name = rows["group"].iloc[np.argmax(codes == code)]
        # A little above the centre, or the name would hide a small group.
        place: dict[str, Any] = {"xytext": (0, 9), "textcoords": "offset points", "ha": "center"}
        axis.annotate(literal(name)[:28], (x, y), bbox=box, fontsize="small", **place)
    if not kept.all():
        figure.legend(
            loc="outside lower center", ncols=3, frameon=False, markerscale=np.sqrt(40 / size)
        )
    axis.set(xlabel=axis_names[0], ylabel=axis_names[1], title="The rows, coloured by group")
    return figure
