"""Sorts a frame's columns into row names, labels, measurements and text."""

import itertools
import re
import shlex
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._engine.wording import quoted
from .cells import MISSING, is_number, names_ids
from .source import Source

_CELLS_TO_JUDGE = 1000
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*$")
# A number, perhaps with a sign, a bracket or a short unit beside it; not a date such as 1.2.2020.
_QUANTITY = re.compile(r"(?!\d+\.\d\d?\.\d+$)[^\w#]{0,3}\d[\d.,'’\s]*(e[-+]?\d+)?\D{0,5}", re.I)


@dataclass(frozen=True)
class Dataset:
    """A file's measurements and what goes with them, all with the row names as their index."""

    values: pd.DataFrame
    text: pd.DataFrame
    labels: "pd.Series[Any] | None"
    batches: "pd.Series[Any] | None"
    #: For each of the file's rows, whether it is here.
    kept: "np.ndarray[Any, np.dtype[np.bool_]]"
    has_row_names: bool
    notes: list[str]
    #: The AnnData of an .h5ad or 10x file. `anndata.variables` gives its genes, still sparse.
    adata: Any = None
    matrix: Any = None  # the part of it that `values` holds


def sort_columns(frame: pd.DataFrame, source: Source, notes: list[str], keep_gaps: bool) -> Dataset:
    """The index of `frame` gives each row's place in the file, for messages."""
    frame, source, unnamed = _named(frame, source)
    chosen = {"--labels": source.labels, "--batch": source.batch, "--row-names": source.row_names}
    for option, name in [*chosen.items(), *(("--drop", name) for name in source.drop)]:
        if name is not None and name not in frame:
            raise ValueError(f"{option} {name!r} is not a column; there are {quoted(frame, 30)}")
    values, text, names = _sorted(frame, source, unnamed, notes)
    for row, column in np.argwhere(np.isinf(values.to_numpy()))[:1]:
        place = f"{values.index.name} {values.index[row]}, column {values.columns[column]!r}"
        raise ValueError(f"{place} is infinite; correct the cell, or --drop the column")
    _refuse_totals(values)
    groups = [name for name in (source.labels, source.batch) if name]
    words = pd.DataFrame({n: _as_labels(frame[n], source) for n in text + groups}, frame.index)
    needed = [source.batch] if keep_gaps and source.batch else [] if keep_gaps else groups
    gaps = pd.concat([values.isna() & (not keep_gaps), words[needed].isna()], axis=1)
    kept = _complete_rows(gaps, source, notes)
    rows = pd.Index(np.arange(1, len(frame) + 1) if names is None else names, name="row")[kept]
    values, words = ((f if kept.all() else f[kept]).set_axis(rows) for f in (values, words))
    labels, batches = (words[name] if name else None for name in (source.labels, source.batch))
    return Dataset(values, words[text], labels, batches, kept, names is not None, notes)


def transposed(
    frame: pd.DataFrame, source: Source, notes: list[str]
) -> tuple[pd.DataFrame, Source]:
    """The numbers turned, with the rows that --labels, --batch and --drop name, as they are."""
    frame, source, unnamed = _named(frame, source)
    here = tuple(name for name in source.drop if name in frame)
    there = tuple(name for name in source.drop if name not in frame)
    aside = _as_text(frame.iloc[:, 0]).isin([source.labels, source.batch, *there])
    values, _, names = _sorted(frame[~aside], replace(source, drop=here), unnamed, notes)
    numbered = [f"row{i + 1}" for i in range(len(values))]
    others = frame.loc[aside, values.columns].set_axis(frame.loc[aside].iloc[:, 0])
    turned = pd.concat([values.set_axis(numbered if names is None else names).T, others.T], axis=1)
    turned = turned.rename_axis("header").reset_index(allow_duplicates=True)
    turned.index = pd.RangeIndex(1, len(turned) + 1, name="row")
    return turned, replace(source, drop=there, row_names="header", no_row_names=False)


def _named(frame: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, Source, set[str]]:
    """The frame with distinct names, `source` with --drop a,b taken apart, and the new names."""
    given = [str(name).strip() for name in frame.columns]
    names, taken = {}, set(given)
    for position, name in enumerate(given):
        stem = name or f"column{position + 1}"
        spellings = (stem if n == 1 else f"{stem} ({n})" for n in itertools.count(1))
        names[next(s for s in spellings if s not in names and (s == name or s not in taken))] = name
    drop = [part for name in source.drop for part in ([name] if name in names else name.split(","))]
    unnamed = {new for new, name in names.items() if not name}
    return frame.set_axis(list(names), axis=1), replace(source, drop=tuple(drop)), unnamed


def _sorted(
    frame: pd.DataFrame, source: Source, unnamed: set[str], notes: list[str]
) -> tuple[pd.DataFrame, list[str], Any]:
    """The measurements as float64, the text columns, and the row names if any."""
    name_column = source.row_names
    taken = {*source.drop, source.labels, source.batch, name_column}
    free = [name for name in frame.columns if name not in taken]
    ids = [n for n in free if names_ids(n) and not any(map(_FRACTION.match, _as_text(frame[n])))]
    may_name = not source.no_row_names and name_column is None
    if may_name and (first := frame.columns[0]) in free:
        is_index = first in unnamed and _tells_rows_apart(frame[first])
        name_column = first if is_index or _counts_rows(frame[first]) else None
    free = [name for name in free if name != name_column and name not in ids]

    # Only these are handled one by one: a table of genes has tens of thousands of columns.
    others = [name for name, dtype in frame[free].dtypes.items() if dtype.kind not in "iuf"]
    parsed = {str(name): _as_numbers(frame[name], source) for name in others}
    text = [name for name, column in parsed.items() if column is None]
    numbers = frame[free].drop(columns=text)
    for name in parsed.keys() - text:
        numbers[name] = parsed[name]
    array = numbers.to_numpy(np.float64, na_value=np.nan)
    if source.na:
        array = np.where(np.isin(array, _parsed(pd.Series(source.na), source)), np.nan, array)
    values = pd.DataFrame(array, frame.index, numbers.columns, copy=False)
    empty = values.columns[values.isna().all()]
    if len(empty) == values.shape[1]:
        raise ValueError(f"there is no column of numbers among {quoted(frame)}")

    if may_name and name_column is None:
        naming = (n for n in frame.columns if n in ids + text and _tells_rows_apart(frame[n]))
        name_column = next(naming, None)
    if name_column is not None and name_column != source.row_names:
        notes.append(f"Row names come from {name_column!r}.")
    for kind, found in ("id", ids), ("text", text), ("empty", list(empty.difference([*unnamed]))):
        if left_out := [name for name in found if name != name_column]:
            notes.append(f"Left out {kind} columns: {quoted(left_out, 30)}.")
    names = None if name_column is None else _as_text(frame[name_column]).to_numpy()
    text = [name for name in text if name != name_column]
    return values.drop(columns=empty) if len(empty) else values, text, names


def _as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()


def _counts_rows(column: "pd.Series[Any]") -> bool:
    numbers = pd.to_numeric(_as_text(column.iloc[:_CELLS_TO_JUDGE]), errors="coerce").to_numpy()
    return len(numbers) >= 10 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _tells_rows_apart(column: "pd.Series[Any]") -> bool:
    return _as_text(column).nunique() > 0.75 * len(column)


def _parsed(text: "pd.Series[str]", source: Source) -> "pd.Series[float]":
    marks = {"−": "-"} | ({",": ".", ".": ","} if source.decimal == "," else {})
    look_alikes = {" ": " \u00a0\u202f", "'": "'’"}  # as French and Swiss spreadsheets write them
    marks |= dict.fromkeys(look_alikes.get(mark := source.thousands or "", mark), "")
    plain = text.str.translate({ord(old): new for old, new in marks.items()})
    return pd.to_numeric(plain, errors="coerce").astype(np.float64)


def _as_numbers(column: "pd.Series[Any]", source: Source) -> "pd.Series[float] | None":
    """None for a column of text. A column of numbers with a cell that is no number is refused."""
    if column.dtype.kind == "c":
        raise ValueError(f"column {column.name!r} holds complex numbers")
    if column.dtype.kind == "b" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    text = _as_text(column)
    text = text[~text.isin(MISSING + source.na)]
    numbers = _parsed(text, source)
    words = text[numbers.isna()]
    if words.empty:
        return numbers.reindex(column.index)
    is_marker = len(words) < len(text) and words.nunique() <= 2
    if text.iloc[:_CELLS_TO_JUDGE].map(_QUANTITY.fullmatch).notna().mean() < 0.5 and not is_marker:
        return None
    place, word = f"{column.index.name} {words.index[0]}, column {column.name!r}", words.iloc[0]
    way_out = f"correct it, pass --na={shlex.quote(word)} if it marks a gap, or --drop the column"
    if is_number(word.replace(" ", "")):
        way_out = "say how numbers are written, with --decimal and --thousands"
    elif _QUANTITY.fullmatch(word):
        way_out = "remove the signs and units from its cells, or --drop the column"
    raise ValueError(f"{place}: cannot read {word!r} as a number; {way_out}")


def _as_labels(column: "pd.Series[Any]", source: Source) -> "pd.Series[Any]":
    text = _as_text(column).str.normalize("NFC").str.replace("\u00a0", " ")
    missing = text.isin({*MISSING} - {"None"} | {*source.na})
    # Whole numbers sort as numbers, and 1.0 is the label 1.
    if (text.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0)?") | missing).all():
        return pd.to_numeric(text.mask(missing)).astype("Int64")
    return text.mask(missing)


def _refuse_totals(values: pd.DataFrame) -> None:
    array = values.to_numpy()
    sums = np.nansum(array[:-1], axis=0)
    # In sparse counts, a row can match the sums by chance; it does not then exceed every row.
    is_total = np.isclose(array[-1], sums, rtol=1e-6, atol=0) & (array[:-1] != sums).all(axis=0)
    if len(array) > 4 and is_total.sum() >= max(2, array.shape[1] / 2):
        place = f"{values.index.name} {values.index[-1]}"
        raise ValueError(f"{place} holds the totals of the rows above; delete it")


def _complete_rows(gaps: pd.DataFrame, source: Source, notes: list[str]) -> Any:
    incomplete = gaps.any(axis=1).to_numpy()
    if count := int(incomplete.sum()):
        rows = f"{count:,} row{(plural := 's' * (count > 1))} with missing values"
        places = f"{gaps.index.name}{plural} {quoted(gaps.index[incomplete])}"
        found = f"{rows} ({places}; in {quoted(gaps.columns[gaps.any()])})"
        if count == len(gaps):
            raise ValueError(f"the file has only {found}; leave such columns out with --drop")
        if not source.drop_missing:
            raise ValueError(f"the file has {found}; pass --drop-missing to leave such rows out")
        notes.append(f"Left out {found}.")
    return ~incomplete
