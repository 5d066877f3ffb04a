"""The figure of a marker test."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.figures import ACCENT, NULL, OBSERVED, literal, new_figure
from .._engine.types import Floats
from .ranking import best_markers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS_IN_PLOT = 30
_MOST_GROUPS = 40
_MOST_COLUMNS = 60
_LONGEST_NAME = 28
_INCHES_PER_CELL = 0.28


def plot_markers(auc: pd.DataFrame, qvalue: Floats, others: str, finding: str) -> "Figure":
    """A grid of groups by columns, or the `finding` in words if there is nothing to draw."""
    is_marker = qvalue < 0.05
    if auc.shape[1] > _COLUMNS_IN_PLOT:
        values, each = auc.to_numpy(), max(1, _COLUMNS_IN_PLOT // max(1, len(auc)))
        best = best_markers(values, is_marker, each, only_higher=True)[1]
        if not best.size:
            best = best_markers(values, is_marker, each, only_higher=False)[1]
        auc, is_marker = auc.iloc[:, pd.unique(best)], is_marker[:, pd.unique(best)]
    if auc.isna().all(axis=None):
        figure, axes = new_figure(figsize=(5, 1.2))
        axes[0, 0].text(0.5, 0.5, textwrap.fill(finding, 50), ha="center", va="center")
        axes[0, 0].set_axis_off()
        return figure

    shown = auc.iloc[:_MOST_GROUPS, :_MOST_COLUMNS]
    groups, columns = _labels(shown.index), _labels(shown.columns)
    width = 2 + _INCHES_PER_CELL * len(columns) + 0.08 * max(map(len, groups))
    height = 1 + _INCHES_PER_CELL * len(groups) + 0.08 * max(map(len, columns))
    figure, axes = new_figure(figsize=(max(width, 5.5), max(height, 3)))
    from matplotlib.colors import LinearSegmentedColormap

    axis = axes[0, 0]
    colours = LinearSegmentedColormap.from_list("auc", [ACCENT, "white", OBSERVED])
    image = axis.imshow(shown, cmap=colours.with_extremes(bad=NULL), vmin=0, vmax=1, aspect="auto")
    rows, places = np.nonzero(is_marker[: len(groups), : len(columns)])
    axis.scatter(places, rows, s=9, color="black", linewidths=0)
    axis.set_xticks(range(len(columns)), columns, rotation=90)
    axis.set_yticks(range(len(groups)), groups)
    axis.set_ylabel("group")
    axis.spines[:].set_visible(False)
    part = f" ({len(groups)} of {len(auc)} groups)" if len(groups) < len(auc) else ""
    axis.set_title(f"Each group against {others}{part}; • is q < 0.05", fontsize="medium")
    scale = figure.colorbar(image, label="AUC", pad=0.02, aspect=12)
    scale.set_ticks([0, 0.5, 1], labels=["0 lower", "0.5", "1 higher"])
    return figure


def _labels(names: "pd.Index[Any]") -> list[str]:
    texts = map(str, names)
    return [literal(t if len(t) <= _LONGEST_NAME else t[: _LONGEST_NAME - 1] + "…") for t in texts]
