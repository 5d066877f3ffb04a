"""Figures for the membership test."""

from typing import TYPE_CHECKING

import numpy as np

from .._engine.figures import NULL, OBSERVED, literal, new_figure
from .._engine.grouping import Groups
from .._engine.inputs import Table
from .._engine.types import Bools, Floats, Ints
from .._linalg.pca import plane

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_SHOWN_POINTS = 20_000
_SHOWN_LINES = 1500
_NAMED = 30


def distance_against_null(axis: "Axes", observed: Floats, null: Floats) -> None:
    edges = np.linspace(-4, 8, 49)
    for values, colour, name in ((null, NULL, "non-members"), (observed, OBSERVED, "rows")):
        counts = np.histogram(values[~np.isnan(values)].clip(edges[0], edges[-1]), edges)[0]
        axis.stairs(counts / counts.sum(), edges, fill=True, color=colour, alpha=0.6, label=name)
    axis.set(title="Distance inside the nearest border", xlabel="SDs of noise", ylabel="share")
    axis.legend(frameon=False)


def plot_rows(groups: Groups, pip: Floats, table: Table[Floats]) -> "Figure":
    figure, ((axis,),) = new_figure(figsize=(6, 4.6))
    shown = _thinned(np.arange(table.shape[0]), _SHOWN_POINTS)
    rows = table.values[shown] - table.values[shown].mean(axis=0)
    points, pip, codes = rows @ plane(rows).T, pip[shown], groups.codes[shown]
    size = np.clip(12_000 / len(shown), 3, 40)
    axis.scatter(*points[codes < 0].T, s=size, color="0.8", linewidths=0, rasterized=True)
    order = np.argsort(-pip)[: np.count_nonzero(codes >= 0)]  # doubtful rows on top
    dots = axis.scatter(
        *points[order].T,
        s=size,
        c=pip[order],
        cmap="viridis_r",
        vmin=0,
        vmax=1,
        linewidths=0,
        rasterized=True,
    )
    for code in np.unique(codes[codes >= 0])[:_NAMED]:
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": OBSERVED, "alpha": 0.85}
        x, y = np.median(points[codes == code], axis=0)
        axis.text(x, y, literal(groups.names[code]), ha="center", va="center", bbox=box)
    axis.set(xlabel="component 1", ylabel="component 2", title="Rows, shaded by PIP")
    figure.colorbar(dots, label="posterior inclusion probability")
    return figure


def plot_heatmap(groups: Groups, pip: Floats, table: Table[Floats], kept: Bools) -> "Figure":
    figure, (axes,) = new_figure(1, 2, figsize=(9, 4.6))
    codes = groups.codes
    order = np.lexsort((-pip, codes))[np.count_nonzero(codes < 0) :]
    sample = table.values[_thinned(order, _SHOWN_POINTS)]
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    spread[spread == 0] = 1
    for axis, rows, title in zip(axes, (order, order[kept[order]]), ("All", "Kept"), strict=True):
        shown = _thinned(rows, _SHOWN_LINES)
        axis.set_title(f"{title}: {len(rows):,} rows")
        if len(shown):
            cells = (table.values[shown] - centre) / spread
            image = axis.imshow(
                cells, aspect="auto", cmap="RdBu_r", vmin=-3, vmax=3, interpolation="nearest"
            )
            _mark_clusters(axis, groups, codes[shown])
        if table.shape[1] <= _NAMED:
            axis.set_xticks(range(table.shape[1]), map(literal, table.columns), rotation=90)
    axes[0].set_ylabel("cluster; rows by falling PIP")
    figure.colorbar(image, ax=axes, label="column z-score")
    return figure


def _mark_clusters(axis: "Axes", groups: Groups, codes: Ints) -> None:
    present, starts, sizes = np.unique(codes, return_index=True, return_counts=True)
    for start in starts[1:]:
        axis.axhline(start - 0.5, color="black", linewidth=0.8)
    roomy = sizes >= len(codes) / (2 * _NAMED)
    names = [literal(name) for name in groups.names[present[roomy]]]
    axis.set_yticks((starts + sizes / 2 - 0.5)[roomy], names)


def _thinned(rows: Ints, limit: int) -> Ints:
    return rows[:: max(1, -(-len(rows) // limit))]
