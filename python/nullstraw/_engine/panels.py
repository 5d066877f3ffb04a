"""Panels that the jackstraw tests share. Each draws on the axis that it is given."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .figures import NULL, OBSERVED, literal
from .grouping import Groups
from .types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT_EDGES = np.linspace(0, 1, 21)
_MOST_IN_LEGEND = 12


def group_colours(n: int) -> Any:
    """An RGBA colour for each of `n` groups, as an array."""
    from matplotlib import colormaps

    if n <= 20:
        return colormaps["tab10" if n <= 10 else "tab20"](np.arange(n))
    return colormaps["turbo"](np.linspace(0.03, 0.97, n))


def pvalue_histogram(axis: "Axes", pvalue: Floats, groups: Groups | None = None) -> None:
    """P-values, stacked by group, with the level that nulls alone would give."""
    total = _stack(axis, pvalue, _UNIT_EDGES, groups)
    axis.axhline(total / (_UNIT_EDGES.size - 1), color="black", linewidth=0.8, linestyle="--")
    axis.set(title="P-values (dashed: if all were null)", xlabel="p-value", ylabel="count")
    if groups is not None and len(groups.names) <= _MOST_IN_LEGEND:
        # Handles are passed with their labels, or a name that starts with "_" would be left out.
        names = [literal(name) for name in groups.names]
        axis.legend(axis.patches, names, frameon=False, fontsize="small", ncols=1 + len(names) // 7)


def pip_histogram(axis: "Axes", pip: Floats, groups: Groups | None = None) -> None:
    """Posterior inclusion probabilities, stacked by group."""
    _stack(axis, pip, _UNIT_EDGES, groups)
    axis.set(title="Posterior inclusion probabilities", xlabel="PIP", ylabel="count")


def observed_against_null(
    axis: "Axes", observed: Floats, null: Floats, groups: Groups | None = None
) -> None:
    """The shares of observed and of null F statistics, on a logarithmic scale.

    Signs are dropped. Zeros, infinities and the far tails are counted in the outermost bins.
    """
    observed, null = np.abs(observed), np.abs(null).reshape(-1)
    edges = _log_edges(observed, null)
    n_observed = max(1, int((~np.isnan(observed)).sum()))
    _stack(axis, observed, edges, groups, weight=1 / n_observed)
    counts = _count(null, edges)
    outline = axis.stairs(counts / max(1, counts.sum()), edges, color="black", linewidth=1.2)
    shade = axis.stairs(counts / max(1, counts.sum()), edges, color=NULL, fill=True, alpha=0.3)
    axis.set(title="Observed and null F", xlabel="F", ylabel="share", xscale="log")
    if groups is None:
        axis.legend([axis.patches[0], (shade, outline)], ["observed", "null"], frameon=False)
    else:
        axis.legend([(shade, outline)], ["null"], frameon=False)


def _log_edges(*samples: Floats) -> Floats:
    usable = [values[np.isfinite(values) & (values > 0)] for values in samples]
    ranges = [np.quantile(values, [0.02, 0.999]) for values in usable if values.size]
    return np.geomspace(np.min(ranges or 1) / 2, np.max(ranges or 1) * 2, 41)


def _count(values: Floats, edges: Floats) -> Any:
    return np.histogram(values[~np.isnan(values)].clip(edges[0], edges[-1]), edges)[0]


def _stack(
    axis: "Axes", values: Floats, edges: Floats, groups: Groups | None, weight: float = 1
) -> float:
    if groups is None:
        parts, colours = [values], [OBSERVED]
    else:
        parts = [values[rows] for rows in groups.members]
        colours = group_colours(len(parts))
    base = np.zeros(edges.size - 1)
    for part, colour in zip(parts, colours, strict=True):
        top = base + weight * _count(part, edges)
        axis.stairs(top, edges, baseline=base, fill=True, color=colour)
        base = top
    return float(base.sum())
