"""Figures for the randomization, classification and correlation tests."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.figures import ACCENT, NULL, OBSERVED, literal, new_figure
from .._engine.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MOST_NAMES = 40
_MOST_POINTS = 2000


def plot_randomization(
    statistic: Any, null: Floats, pvalue: Any, *, name: str = "statistic"
) -> "Figure":
    """A histogram of null values for a scalar statistic, and a band for an array of them."""
    figure, ((axis,),) = new_figure(figsize=(5.6, 3.6))
    if np.size(statistic) == 1:
        observed, finite = np.asarray(statistic).item(), null[np.isfinite(null)]
        _histogram(axis, finite)
        axis.axvline(observed, color=OBSERVED, linewidth=2, label=f"data: {observed:.4g}")
        axis.set(xlabel=name, ylabel="samples", title=f"p = {np.asarray(pvalue).item():.3g}")
    else:
        _band(axis, np.ravel(statistic), null.reshape(len(null), -1))
        axis.set(xlabel="entry", ylabel=name)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _histogram(axis: Any, values: Floats) -> None:
    distinct = np.unique(values)
    span = float(np.ptp(distinct)) if distinct.size else 0.0
    if span <= 1e-9 * np.abs(distinct).max(initial=0):
        axis.vlines(distinct[:1], 0, len(values), color=NULL, linewidth=8, label="null samples")
        return
    # Bins of whole steps, so that counts and accuracies show no false gaps.
    step = np.diff(distinct).min()
    step = step if step > span / 1000 else span / 1000
    width = step * np.ceil(span / step / 40)
    edges = distinct[0] - step / 2 + width * np.arange(int((span + step / 2) / width) + 2)
    axis.hist(values, bins=edges, color=NULL, label="null samples")


def _band(axis: Any, observed: Floats, null: Floats) -> None:
    entries = np.arange(0, len(observed), -(-len(observed) // _MOST_POINTS))
    low, high = np.quantile(null[:, entries], [0.025, 0.975], axis=0, method="nearest")
    width = float(np.clip(200 / len(entries), 0.5, 8))
    axis.vlines(entries, low, high, color=NULL, linewidth=width, label="95% of null samples")
    axis.plot(entries, observed[entries], "o", color=OBSERVED, ms=max(2, width / 2), label="data")
    axis.xaxis.get_major_locator().set_params(integer=True)


def plot_correlations(
    pairs: pd.DataFrame, columns: "pd.Index[Any]", method: str, title: str
) -> "Figure":
    """The matrix of correlations with their verdicts, and each against its null mean."""
    figure, ((grid, scatter),) = new_figure(1, 2, figsize=(10, 4.6), width_ratios=[1.2, 1])
    n = len(columns)
    a, b = np.triu_indices(n, 1)
    matrix = np.full((n, n), np.nan)
    matrix[b, a] = pairs["correlation"]
    extent = (-0.5, n - 1.5, n - 0.5, 0.5)
    image = grid.imshow(matrix[1:, :-1], cmap="RdBu_r", vmin=-1, vmax=1, extent=extent)
    figure.colorbar(image, label=f"{method.title()} correlation", shrink=0.8)
    if n <= _MOST_NAMES:
        names = [literal(str(name)[:24]) for name in columns]
        size = min(10, 220 / n)
        grid.set_xticks(range(n - 1), names[:-1], rotation=90, fontsize=size)
        grid.set_yticks(range(1, n), names[1:], fontsize=size)

    scatter.axline((0, 0), slope=1, color=NULL, linewidth=0.8)
    area = float(np.clip((90 / n) ** 2, 2, 70))
    for verdict, marker, colour, label in [
        ("not significant", "o", NULL, "not significant"),
        ("high", "^", OBSERVED, "stronger than explained"),
        ("low", "v", ACCENT, "weaker than explained"),
    ]:
        chosen = ((pairs["verdict"] == verdict) & pairs["pvalue"].notna()).to_numpy()
        style = {"marker": marker, "linewidths": 0, "rasterized": n > _MOST_NAMES}
        x, y = pairs["null_mean"][chosen], np.abs(pairs["correlation"][chosen])
        label += f" ({len(x):,})"
        scatter.scatter(x, y, s=np.clip(area, 8, 30), color=colour, label=label, **style)
        if verdict != "not significant":
            style["linewidths"] = area / 100
            grid.scatter(a[chosen], b[chosen], s=area, color="k", edgecolors="w", **style)
    scatter.set(xlabel="mean |correlation| in null samples", ylabel="|correlation| in the data")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(literal(title))
    return figure
