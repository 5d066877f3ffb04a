"""The figures for choosing the number of components and of clusters."""

from typing import TYPE_CHECKING

import numpy as np

from .figure import ACCENT, NULL, OBSERVED, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..jackstraw.choose_components import ComponentsResult
    from ..jackstraw.choose_k import KResult


def plot_components(result: "ComponentsResult") -> "Figure":
    """The scree plot, over the band in which the shares of permuted data lie."""
    figure, axes = new_figure(figsize=(5.5, 3.6))
    axis = axes[0, 0]
    kept = result.n_components
    share = 100 * result.share[: max(20, kept + 10)]
    null = 100 * result.null_distribution[:, : share.size]
    numbers = np.arange(1, share.size + 1)
    alpha = min(0.5, result.settings["alpha"])
    low, high = np.quantile(null, [alpha, 1 - alpha], axis=0)
    band = f"permuted data, {alpha:.0%} to {1 - alpha:.0%}"
    axis.fill_between(numbers, low, high, color=NULL, alpha=0.45, label=band)
    axis.plot(numbers, share, "o-", color=OBSERVED, markerfacecolor="white", label="not kept")
    axis.plot(numbers[:kept], share[:kept], "o", color=OBSERVED, label="kept")
    axis.set(xlabel="number of the component", ylabel="share of the variance (%)", ylim=(0, None))
    axis.set_title(f"{kept} component{'s' * (kept != 1)} above the noise")
    axis.legend(frameon=False)
    _whole_ticks(axis)
    return figure


def plot_k(result: "KResult") -> "Figure":
    """The score of each number of clusters, with the chosen one marked."""
    figure, axes = new_figure(figsize=(5.5, 3.6))
    axis, method = axes[0, 0], result.settings["method"]
    axis.errorbar(result.scores.index, result.scores, result.standard_error, fmt="o-", color=ACCENT)
    axis.plot(result.k, result.scores[result.k], "o", color=OBSERVED, markersize=11, zorder=3)
    axis.set(xlabel="number of clusters", ylabel=f"{method} statistic", title=f"k = {result.k}")
    _whole_ticks(axis)
    return figure


def _whole_ticks(axis: "Axes") -> None:
    axis.locator_params(axis="x", integer=True)
