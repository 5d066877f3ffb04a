"""The panels of a diagnosis. Each draws on the axes that it is given."""

from typing import Any

import numpy as np
import pandas as pd

from .._engine.figures import NULL, OBSERVED, literal
from .._engine.types import Floats
from .._linalg.pca import plane

_MOST_NAMES = 24
_MOST_MATRIX_ROWS = 300


def draw_curve(axis: Any, x: Any, data: Floats, null: Floats) -> None:
    axis.fill_between(x, null.min(axis=0), null.max(axis=0), color=NULL, alpha=0.3, linewidth=0)
    axis.plot(x, null.mean(axis=0), color=NULL, linewidth=2, label="samples: mean and range")
    axis.plot(x, data, "o", color=OBSERVED, markersize=4 if len(x) <= 30 else 2, label="data")
    axis.set_ylim(bottom=0)
    axis.xaxis.get_major_locator().set_params(integer=True)


def draw_histogram_errors(axis: Any, of_rows: Floats, of_columns: Floats) -> None:
    shares = [100 * of_rows.mean(), 100 * of_columns.mean()]
    axis.bar_label(axis.bar(["rows", "columns"], shares, width=0.5, color=NULL), fmt="%.1f%%")
    axis.set(title="Histogram error", ylabel="% of the data's range")
    axis.set_ylim(0, 1.15 * max(*shares, 1))


def draw_points(left: Any, right: Any, data: Floats, sample: Floats) -> Floats:
    """Draws both on the data's first two components, and returns the data's first."""
    axes, mean = plane(data), data.mean(axis=0)
    of_data, of_sample = (axes @ (values - mean).T for values in (data, sample))
    size = float(np.clip(3000 / len(data), 2, 20))
    right.sharex(left)
    right.sharey(left)
    for axis, points, colour, title in [
        (left, of_data, OBSERVED, "Data"),
        (right, of_sample, NULL, "One sample"),
    ]:
        axis.scatter(*points, s=size, color=colour, alpha=0.6, linewidths=0, rasterized=True)
        axis.set(title=title, xlabel="the data's component 1", ylabel="the data's component 2")
    first: Floats = of_data[0]
    return first


def draw_matrices(
    axes: Any, data: Floats, sample: Floats, position: Floats, columns: "pd.Index[Any]"
) -> None:
    """Both with the same rows, in the order of `position`."""
    order = np.argsort(position, kind="stable")[:: -(-len(position) // _MOST_MATRIX_ROWS)]
    mean, spread = data.mean(axis=0), data.std(axis=0)
    spread[np.ptp(data, axis=0) == 0] = spread.max() or 1.0
    for axis, values in zip(axes, (data, sample), strict=True):
        cells = (values[order] - mean) / spread
        image = axis.imshow(
            cells, aspect="auto", interpolation="nearest", cmap="RdBu_r", vmin=-3, vmax=3
        )
        axis.set(yticks=[], xlabel="column")
        if len(columns) <= _MOST_NAMES:
            names = [literal(str(name)[:16]) for name in columns]
            axis.set_xticks(range(len(names)), names, rotation=90)
    axes[0].set_ylabel("rows, by the data's first component")
    image.figure.colorbar(image, ax=axes, label="the data's standard deviations from its mean")


def draw_mixing(axis: Any, mixed: bool | None, facts: dict[str, str]) -> None:
    titles = {
        None: "No chain to mix",
        True: "The chain has mixed",
        False: "The chain has NOT mixed",
    }
    axis.set_title(titles[mixed], color=OBSERVED if mixed is False else "black")
    axis.set_axis_off()
    for line, (name, value) in enumerate(facts.items()):
        axis.text(0.05, 0.85 - 0.15 * line, name, transform=axis.transAxes)
        axis.text(0.95, 0.85 - 0.15 * line, value, transform=axis.transAxes, ha="right")
