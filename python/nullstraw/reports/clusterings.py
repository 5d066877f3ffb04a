"""The report on a clustering: the map, the merges, the markers, the doubtful rows, diagnostics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import nullstraw as ns

from .._engine.inputs import Table, as_table, matched
from .._engine.result import Result
from .._engine.types import Floats, Ints, MatrixLike
from .._engine.wording import counted
from ..auditing.plots import plot_map
from ..membership.result import DEFAULT_PIP
from .page import Section
from .profiles import marker_section

# A table lists no more rows than this, which keeps the page small enough to send.
_MOST_ROWS = 5000
_PIP, _CONFIDENCE = "belongs (%)", "label is right (%)"


@dataclass(frozen=True)
class Map:
    """Two coordinates for each row."""

    points: Floats
    axis_names: tuple[str, str]
    #: It completes the sentence "Each dot is a row, placed …".
    placed: str
    shows_cells: bool = False

    @classmethod
    def of_components(cls, points: Floats) -> "Map":
        placed = "along the two directions in which the data vary most"
        return cls(points, ("component 1", "component 2"), placed)

    @classmethod
    def named(cls, points: Floats, name: str) -> "Map":
        return cls(points, (f"{name} 1", f"{name} 2"), f"on the {name} that came with the data")

    @classmethod
    def given(cls, coordinates: MatrixLike, result: Result) -> "Map":
        result = result.membership if isinstance(result, ns.AuditResult) else result
        if not isinstance(result, ns.MembershipResult | ns.SplitResult):
            raise ValueError("coordinates are only for an audit, a split test or a membership test")
        shape = (len(result.groups.codes), 2)
        if np.shape(coordinates) != shape:
            raise ValueError(f"coordinates must have shape {shape}, got {np.shape(coordinates)}")
        if isinstance(coordinates, pd.DataFrame) and isinstance(result, ns.MembershipResult):
            is_named = not isinstance(result.rows, pd.RangeIndex)
            rows = Table(np.empty(shape), result.rows, pd.RangeIndex(2), (is_named, False))
            coordinates = matched(coordinates, rows, name="coordinates")
        return cls.named(as_table(coordinates, name="coordinates").values, "map")


def clustering_sections(
    where: Map | None,
    split: ns.SplitResult | None = None,
    membership: ns.MembershipResult | None = None,
    markers: ns.MarkerResult | None = None,
) -> list[Section]:
    """A section for each answer that there is."""
    sections, diagnostics = [], []
    rows = _rows(split, membership)
    if where is not None and rows is not None:
        sections.append(_map(where, rows))
    if split is not None and len(split.pairs):
        sections.append(_tree(split))
        diagnostics.append(_valleys(split))
    if markers is not None and len(markers.groups) > 1:
        sections.append(marker_section(markers))
    if membership is not None and rows is not None:
        sections.append(_doubtful_rows(membership, rows))
        if membership.n_groups != 1:
            diagnostics.append(_evidence(membership))
    if diagnostics:
        text = "The verdict rests on the evidence below, for a reader who wants to check it."
        sections.append(Section("Diagnostics", text, parts=diagnostics))
    return sections


def _rows(
    split: ns.SplitResult | None, membership: ns.MembershipResult | None
) -> pd.DataFrame | None:
    """What `plot_map` needs, and all that a membership test says of each row."""
    if membership is not None:
        clusters, owners = membership.groups, membership.owners
        leaders = np.arange(len(clusters.names))
        if owners is not None:
            leaders = np.unique(owners, return_index=True)[1][owners]
        # As categories, the groups keep the clusters' order, and so the colours of the tree.
        groups = _names(membership, np.append(leaders, -1)[clusters.codes])
        return membership.to_frame().assign(group=groups)
    if split is None:
        return None
    placed = split.groups.codes >= 0
    groups = pd.Categorical(split.merged_labels(), split.groups.names)
    rows = {"group": groups, "pip": np.where(placed, 1, np.nan), "keep": placed}
    return pd.DataFrame(rows).assign(outlier=False)


def _map(where: Map, rows: pd.DataFrame) -> Section:
    dot = "a cell (a row of the data)" if where.shows_cells else "a row"
    text = f"Each dot is {dot}, placed {where.placed}, and coloured by its group."
    if (rows["pip"].notna() & ~rows["keep"] & ~rows["outlier"]).any():
        text += " A ring is a doubtful row, which does not clearly belong to its group."
    if rows["outlier"].any():
        text += " A cross is an outlier, which lies far from its group."
    text += " A flat picture can hide a gap or suggest one, so the tests do not rely on it."
    return Section("A map of the rows", text, plot_map(where.points, rows, where.axis_names))


def _tree(split: ns.SplitResult) -> Section:
    text = (
        "A clustering method cuts any data into pieces, even where there is no gap. Two clusters "
        "count as distinct only if the rows thin out between them, in a valley. In this tree, "
        "clusters that join to the left of the dashed line have no clear valley: they share a "
        "colour, and are one group. The further to the right two branches join, the surer it is "
        "that they are distinct."
    )
    if split.merges():
        text += " A group is named after its first cluster."
    return Section("Which clusters are distinct?", text, split.plot())


def _valleys(split: ns.SplitResult) -> Section:
    text = (
        "Each panel counts the rows of two clusters along the line between their centres. Two "
        "humps with a dip between them are two groups; one hump in two colours is one group that "
        "was cut in two. The q-value is small where chance is unlikely to make so deep a dip, and "
        "below 0.05 the two count as apart."
    )
    names = {"a": "cluster", "b": "other cluster", "statistic": "depth of the valley"}
    pairs = split.to_frame().rename(columns=names | {"pvalue": "p-value", "qvalue": "q-value"})
    about = "Each side stands for the named cluster and all that had joined it by then."
    table = Section("Every pair that was compared", about, table=pairs, is_folded=True)
    return Section("The valleys between clusters", text, split.plot_valleys(), parts=[table])


def _doubtful_rows(membership: ns.MembershipResult, rows: pd.DataFrame) -> Section:
    is_flat, has_border = membership.n_groups is None, membership.n_groups != 1
    findings = ["kept", "outlier", "in no cluster"]
    finding = np.select([rows["keep"], rows["outlier"], rows["pip"].isna()], findings, "doubtful")
    columns: dict[str, Any] = {
        "row": rows.index.to_flat_index(),
        "finding": finding,
        "cluster": _names(membership, membership.groups.codes),
        "group": rows["group"].array,
        _PIP: np.floor(100 * rows["pip"].to_numpy()),
        _CONFIDENCE: np.floor(100 * rows["confidence"].to_numpy()),
        "next best cluster": _names(membership, membership.rival_codes),
    }
    table = pd.DataFrame(columns)
    if rows["group"].nunique() == len(membership.groups.names):
        del table["group"]
    if not has_border:
        del table[_PIP]
    if len(membership.groups.names) == 1:
        del table[_CONFIDENCE], table["next best cluster"]
    worst_first = np.argsort(rows["pip"].to_numpy(), kind="stable")
    dropped = table.iloc[worst_first[finding[worst_first] != "kept"]]

    text = "There is only one group, so there is no border on which a row could be doubtful."
    if has_border:
        text = f"A row is doubtful if the chance that it belongs is under {DEFAULT_PIP:.0%}: " + (
            "it follows its cluster's centre too loosely."
            if is_flat
            else "it may as well lie on the border with another group."
        )
    if rows["outlier"].any():
        text += " An outlier lies far from the rest of its group."
    if dropped.empty:
        text += " No row needs to be set aside."
    elif _CONFIDENCE in table:
        text += (
            " The table also gives the chance that a row's label is the right one, if it must "
            "have one of the labels, and the cluster that would fit next best."
        )
    if len(dropped) > _MOST_ROWS:
        text += f" These are the {_MOST_ROWS:,} most doubtful of {counted(len(dropped), 'row')}."
    every = [Section("Every row", table=table, is_folded=True)] if len(table) <= _MOST_ROWS else []
    shown = None if dropped.empty else dropped.head(_MOST_ROWS)
    return Section("Which rows are doubtful?", text, table=shown, parts=every)


def _names(membership: ns.MembershipResult, codes: Ints) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, membership.groups.names)


def _evidence(membership: ns.MembershipResult) -> Section:
    text = (
        "The test makes up rows that belong to no group, and sees which real rows fit better than "
        "those. In the first panel, a p-value near 0 is a row that fits better than nearly all of "
        "them, so a tall bar on the left is good. The second shows each row's chance of belonging "
        "(PIP), so a tall bar on the right is good. In the rest, the made-up rows are grey: the "
        "less the real rows overlap them, the clearer the groups."
    )
    clusters = membership.cluster_table()
    columns = {"rows": clusters["size"], "% kept": (100 * clusters["share_kept"]).round()}
    about = "A cluster that keeps few of its rows overlaps with another group."
    table = pd.DataFrame(columns).reset_index()
    part = Section("The share of each cluster that is kept", about, table=table, is_folded=True)
    return Section("How well the rows fit", text, membership.plot(), parts=[part])
