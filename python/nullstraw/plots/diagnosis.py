"""Figures for a diagnosis, and for the data beside a sample."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine.types import Floats
from ..nulls.components import principal_components
from .figure import NULL, OBSERVED, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..patterns.diagnosis import Diagnosis

_MOST_NAMES = 24
_MOST_MATRIX_ROWS = 300


def plot_diagnosis(result: "Diagnosis") -> "Figure":
    """What is kept above, and the data beside a sample below."""
    figure, ((spectrum, kmeans, errors), (data, sample, chain)) = new_figure(2, 3)
    components = np.arange(1, len(result.spectrum) + 1)
    _curve(spectrum, components, result.spectrum, result.null_spectrum)
    spectrum.set(title="Spectrum", xlabel="component", ylabel="singular value")
    spectrum.legend(frameon=False)
    _curve(kmeans, result.k, result.kmeans_error, result.null_kmeans_error)
    kmeans.set(title="K-means error", xlabel="clusters", ylabel="sum of squares")

    shares = [100 * result.row_error.mean(), 100 * result.column_error.mean()]
    errors.bar_label(errors.bar(["rows", "columns"], shares, width=0.5, color=NULL), fmt="%.1f%%")
    errors.set(title="Histogram error", ylabel="% of the data's range")
    errors.set_ylim(0, 1.15 * max(*shares, 1))
    _points(data, sample, result)
    _mixing(chain, result)
    figure.suptitle(_title(result))
    return figure


def plot_sample(result: "Diagnosis") -> "Figure":
    """Both on the data's first two components, and both as matrices with the same rows."""
    figure, (points, matrices) = new_figure(2, 2, figsize=(9, 7.5))
    position = _points(points[0], points[1], result)
    order = np.argsort(position, kind="stable")[:: -(-len(position) // _MOST_MATRIX_ROWS)]
    mean, spread = result.data.mean(axis=0), result.data.std(axis=0)
    spread[np.ptp(result.data, axis=0) == 0] = spread.max() or 1.0
    for axis, values in zip(matrices, (result.data, result.sample), strict=True):
        image = axis.imshow(
            (values[order] - mean) / spread,
            aspect="auto",
            interpolation="nearest",
            cmap="RdBu_r",
            vmin=-3,
            vmax=3,
        )
        axis.set(yticks=[], xlabel="column")
        if len(result.columns) <= _MOST_NAMES:
            names = [literal(str(name)[:16]) for name in result.columns]
            axis.set_xticks(range(len(names)), names, rotation=90)
    matrices[0].set_ylabel("rows, by the data's first component")
    figure.colorbar(image, ax=matrices, label="the data's standard deviations from its mean")
    figure.suptitle(_title(result))
    return figure


def _title(result: "Diagnosis") -> str:
    return literal(f"{result.settings['null']!r:.90}")


def _curve(axis: Any, x: Any, data: Floats, null: Floats) -> None:
    axis.fill_between(x, null.min(axis=0), null.max(axis=0), color=NULL, alpha=0.3, linewidth=0)
    axis.plot(x, null.mean(axis=0), color=NULL, linewidth=2, label="samples: mean and range")
    axis.plot(x, data, "o", color=OBSERVED, markersize=4 if len(x) <= 30 else 2, label="data")
    axis.set_ylim(bottom=0)
    axis.xaxis.get_major_locator().set_params(integer=True)


def _points(left: Any, right: Any, result: "Diagnosis") -> Floats:
    """Draws both on the data's first two components, and returns the data's first."""
    pca = principal_components(result.data)
    leading = pca.loadings[:2]
    axes = np.zeros((2, result.data.shape[1]))
    axes[: len(leading)] = leading / np.linalg.norm(leading, axis=1, keepdims=True)
    data, sample = (axes @ (values - pca.mean).T for values in (result.data, result.sample))
    size = float(np.clip(3000 / len(result.data), 2, 20))
    right.sharex(left)
    right.sharey(left)
    for axis, points, colour, title in [
        (left, data, OBSERVED, "Data"),
        (right, sample, NULL, "One sample"),
    ]:
        axis.scatter(*points, s=size, color=colour, alpha=0.6, linewidths=0, rasterized=True)
        axis.set(title=title, xlabel="the data's component 1", ylabel="the data's component 2")
    first: Floats = data[0]
    return first


def _mixing(axis: Any, result: "Diagnosis") -> None:
    lines = [("distance from the data", f"{result.distance.mean():.3g}")]
    if (mixing := result.mixing) is not None:
        lines += [
            ("steps accepted", f"{mixing.acceptance_rate:.0%}"),
            ("cells that left their bin", f"{mixing.moved:.0%}"),
            ("variance due to the hub", f"{max(mixing.hub_share, 0):.0%}"),
        ]
    titles = {
        None: "No chain to mix",
        True: "The chain has mixed",
        False: "The chain has NOT mixed",
    }
    axis.set_title(titles[result.mixed], color=OBSERVED if result.mixed is False else "black")
    axis.set_axis_off()
    for line, (name, value) in enumerate(lines):
        axis.text(0.05, 0.85 - 0.15 * line, name, transform=axis.transAxes)
        axis.text(0.95, 0.85 - 0.15 * line, value, transform=axis.transAxes, ha="right")
