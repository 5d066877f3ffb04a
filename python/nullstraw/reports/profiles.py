"""What sets each group apart, in words and in the data's own units."""

import numpy as np
import pandas as pd

import nullstraw as ns

from .._engine.types import Bools, Ints
from .page import Section

_LEVEL = 0.05
# With no more columns than this, each group's averages are shown in all of them.
_MOST_IN_PROFILE = 60
_MOST_LINES = 5000


def traits(markers: ns.MarkerResult, n: int) -> pd.DataFrame:
    """For each group, its `n` best markers of each kind, as text."""
    strength = np.where(markers.qvalue < _LEVEL, markers.auc - 0.5, 0)
    is_level = _is_level(markers)
    kinds = {
        "more often": strength * is_level,
        "higher in": strength * ~is_level,
        "lower in": -strength * ~is_level,
    }

    def name(group: int, column: int) -> str:
        share = f" ({markers.mean[group, column]:.0%})" if is_level[column] else ""
        return f"{markers.columns[column]}{share}"

    return pd.DataFrame(
        {
            kind: [
                ", ".join(name(group, column) for column in _best(own, n))
                for group, own in enumerate(scores)
            ]
            for kind, scores in kinds.items()
            if (scores > 0).any()
        },
        index=markers.groups,
    )


def marker_section(markers: ns.MarkerResult) -> Section:
    others = "the other rows" if markers.rivals is None else "the nearest group"
    is_small = len(markers.columns) <= _MOST_IN_PROFILE
    groups = pd.DataFrame({"group": markers.groups, "rows": markers.sizes})
    if any(len(own) > 1 for own in markers.clusters):
        groups.insert(1, "clusters", [", ".join(map(str, own)) for own in markers.clusters])
    if markers.rivals is not None:
        groups["nearest group"] = markers.groups[markers.rivals]
    groups = groups.join(traits(markers, 3 if is_small else 6).reset_index(drop=True))
    text = (
        f"A marker is a column in which a group differs from {others} by more than chance "
        "explains, even allowing for the fact that the same data made the clusters. These are the "
        "clearest markers of each group, with the best first."
    )
    if "more often" in groups:
        text += " A percentage is the share of the group's rows that have that value."
    about_grid = (
        f"Orange means that the group is higher than {others}, and blue that it is lower. The "
        "shade is the AUC: the chance that a row of the group has a larger value than one of "
        "those. A dot marks a difference that chance does not explain."
    )
    parts = [Section("The groups side by side", about_grid, markers.plot())]
    parts += [_averages(markers)] if is_small else []
    return Section("What sets each group apart?", text, table=groups, parts=[*parts, _top(markers)])


def _averages(markers: ns.MarkerResult) -> Section:
    is_level = _is_level(markers)
    means = np.where(is_level, np.round(100 * markers.mean), markers.mean)
    names = [
        f"{name}{' (%)' * level}"
        for name, level in zip(markers.columns, is_level.tolist(), strict=True)
    ]
    table = pd.DataFrame(
        means.T, pd.Index(names, name="column"), markers.groups.map("group {}".format)
    )
    return Section("Each group's averages", table=table.reset_index())


def _top(markers: ns.MarkerResult) -> Section:
    n = max(1, min(100, _MOST_LINES // len(markers.groups)))
    names = {
        "effect": "difference in means",
        "auc": "AUC",
        "pvalue": "p-value",
        "qvalue": "q-value",
    }
    text = (
        f"These are up to {n} markers of each group. Each has a q-value below 0.05, so at most 5% "
        "of them are expected to be chance. Every row counts as one observation: this is no test "
        "between donors or conditions."
    )
    table = markers.top(n, fdr=_LEVEL).rename(columns=names)
    return Section("The markers in numbers", text, table=table, is_folded=True)


def _is_level(markers: ns.MarkerResult) -> Bools:
    """The columns that stand for one value of a text column, whose mean is a share."""
    is_share = np.isclose(markers.mean, markers.nonzero, equal_nan=True).all(axis=0)
    is_level: Bools = is_share & np.array(["=" in str(name) for name in markers.columns])
    return is_level


def _best(scores: np.ndarray, n: int) -> Ints:
    best: Ints = np.argsort(-scores, kind="stable")[:n]
    return best[scores[best] > 0]
