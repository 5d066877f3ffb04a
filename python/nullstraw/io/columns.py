"""Sorts a frame's columns into row names, labels, measurements and text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_complex_dtype

from .cells import MISSING, is_number, is_quantity, listed
from .source import Source

_CELLS_TO_JUDGE = 1000


@dataclass(frozen=True)
class Dataset:
    """Measurements without gaps, and what was decided on the way to them."""

    values: pd.DataFrame
    labels: "pd.Series[Any] | None"
    has_row_names: bool
    notes: list[str] = field(default_factory=list)
    #: Prepared for analysis by whoever saved it, so not to be standardized unasked.
    is_prepared: bool = False
    #: How the labels were made, where the file says so.
    algorithm: Any = None


def sort_columns(frame: pd.DataFrame, source: Source, notes: list[str], decimal: str) -> Dataset:
    """The index of `frame` gives each row's place in the file, for messages."""
    given = [str(name).strip() for name in frame.columns]
    names = _distinct([name or f"column{i + 1}" for i, name in enumerate(given)])
    unnamed = {name for name, original in zip(names, given, strict=True) if not original}
    frame = frame.set_axis(names, axis=1)
    drop = [part for name in source.drop for part in ([name] if name in names else name.split(","))]
    chosen: dict[str, Sequence[str | None]] = {
        "--drop": drop,
        "--labels": [source.labels],
        "--row-names": [source.row_names],
    }
    for option, wanted in chosen.items():
        for name in wanted:
            if name is not None and name not in names:
                raise ValueError(
                    f"{option} {name!r} is not a column; there are {listed(names, 30)}"
                )

    name_column = source.row_names
    may_name = not source.no_row_names and name_column is None
    free = [name for name in names if name not in drop and name != source.labels]
    if may_name and names[0] in free and _is_key(frame[names[0]], names[0] in unnamed):
        name_column = names[0]
    free = [name for name in free if name != name_column]

    values, text = _measurements(frame[free], source, decimal)
    is_empty = values.isna().all()
    empty = [name for name in values.columns[is_empty] if name not in unnamed]
    values = values.loc[:, ~is_empty] if is_empty.any() else values
    if may_name and name_column is None:
        name_column = next((name for name in text if _tells_rows_apart(frame[name])), None)
    left_out = {"text": [name for name in text if name != name_column], "empty": empty}
    if name_column is not None:
        place = f"column {names.index(name_column) + 1}"
        notes.append(
            f"Row names come from {place if name_column in unnamed else repr(name_column)}."
        )
    notes.extend(f"Left out {kind} columns: {listed(c, 30)}." for kind, c in left_out.items() if c)
    if values.empty:
        raise ValueError(f"there is no column of numbers among {listed(names)}")

    _refuse_infinity(values)
    _refuse_totals(values)
    labels = None if source.labels is None else _as_labels(frame[source.labels])
    complete = _complete_rows(values, labels, source, notes)
    rows = np.arange(1, len(frame) + 1) if name_column is None else _as_text(frame[name_column])
    values.index = pd.Index(np.asarray(rows), name="row")
    return Dataset(
        values if complete.all() else values[complete],
        None if labels is None else labels[complete].set_axis(values.index[complete]),
        name_column is not None,
        notes,
    )


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    taken = set(names)
    result = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def _as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype(object).where(column.notna(), "").astype(str).str.strip()


def _is_key(column: "pd.Series[Any]", is_unnamed: bool) -> bool:
    """Whether a first column names the rows, though it may hold numbers."""
    if is_unnamed or str(column.name).lower() in {"id", "index", "row"}:
        return _tells_rows_apart(column)
    numbers = pd.to_numeric(_as_text(column.iloc[:_CELLS_TO_JUDGE]), errors="coerce").to_numpy()
    return len(numbers) >= 10 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _tells_rows_apart(column: "pd.Series[Any]") -> bool:
    return _as_text(column).nunique() > 0.75 * len(column)


def _measurements(
    frame: pd.DataFrame, source: Source, decimal: str
) -> tuple[pd.DataFrame, list[str]]:
    """The columns of numbers as float64, and the names of the text columns."""
    # Only the others are handled one by one: a table of genes has tens of thousands of columns.
    others = [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "iuf"]
    parsed = {name: _as_numbers(frame[name], source, decimal) for name in others}
    text = [name for name, column in parsed.items() if column is None]
    frame = frame.drop(columns=text)
    for name, column in parsed.items():
        if column is not None:
            frame[name] = column
    array = frame.to_numpy(np.float64, na_value=np.nan)
    return pd.DataFrame(array, frame.index, frame.columns, copy=False), text


def _as_numbers(
    column: "pd.Series[Any]", source: Source, decimal: str
) -> "pd.Series[float] | None":
    """None for a column of text. A column of numbers with a cell that is no number is refused."""
    if is_complex_dtype(column):
        raise ValueError(f"column {column.name!r} holds complex numbers")
    if is_bool_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    text = _as_text(column)
    text = text[~text.isin(MISSING)]
    plain = text.str.replace("−", "-")
    if source.thousands:
        plain = plain.str.replace(source.thousands, "")
    if decimal == ",":
        plain = plain.str.translate(str.maketrans(",.", ".,"))
    numbers = pd.to_numeric(plain, errors="coerce").astype(np.float64)
    words = text[numbers.isna()]
    if words.empty:
        return numbers.reindex(column.index)
    judged = text.iloc[:_CELLS_TO_JUDGE]
    is_marker = len(words) < len(text) and words.nunique() <= 2
    if 2 * sum(map(is_quantity, judged)) < len(judged) and not is_marker:
        return None
    place, word = words.index[0], words.iloc[0]
    if is_number(word):
        way_out = "say how numbers are written, with --decimal and --thousands"
    else:
        way_out = "correct the cell, or leave the column out with --drop"
        if place == column.index[0]:
            way_out += " (or pass --header, if these are column names)"
    raise ValueError(
        f"{column.index.name} {place}, column {column.name!r}: "
        f"cannot read {word!r} as a number; {way_out}"
    )


def _as_labels(column: "pd.Series[Any]") -> "pd.Series[Any]":
    text = _as_text(column)
    # Whole numbers sort as numbers, and 1.0 is the label 1.
    whole = text.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.0)?")
    missing = text.isin(set(MISSING) - {"None"})
    if (whole | missing).all():
        return pd.to_numeric(text.mask(missing)).astype("Int64")
    return text.mask(missing)


def _refuse_infinity(values: pd.DataFrame) -> None:
    for row, column in np.argwhere(np.isinf(values.to_numpy()))[:1]:
        raise ValueError(
            f"{values.index.name} {values.index[row]}, column {values.columns[column]!r} "
            "is infinite; correct the cell, or leave the column out with --drop"
        )


def _refuse_totals(values: pd.DataFrame) -> None:
    array = values.to_numpy()
    sums = np.nansum(array[:-1], axis=0)
    # In sparse counts, a row can match the sums by chance; it does not then exceed every row.
    is_total = np.isclose(array[-1], sums, rtol=1e-6, atol=0) & (array[:-1] != sums).all(axis=0)
    if len(array) > 4 and is_total.sum() >= max(2, array.shape[1] / 2):
        raise ValueError(
            f"{values.index.name} {values.index[-1]} holds the totals of the rows above; delete it"
        )


def _complete_rows(
    values: pd.DataFrame, labels: "pd.Series[Any] | None", source: Source, notes: list[str]
) -> "np.ndarray[Any, np.dtype[np.bool_]]":
    gaps = values.isna()
    if labels is not None:
        gaps = pd.concat([gaps, labels.isna()], axis=1)
    incomplete = gaps.any(axis=1).to_numpy()
    if count := int(incomplete.sum()):
        plural = "s" * (count > 1)
        found = (
            f"{count:,} row{plural} with missing values "
            f"({gaps.index.name}{plural} {listed(gaps.index[incomplete])}; "
            f"in {listed(gaps.columns[gaps.any()])})"
        )
        if count == len(gaps):
            raise ValueError(f"the file has only {found}; leave such columns out with --drop")
        if not source.drop_missing:
            raise ValueError(f"the file has {found}; pass --drop-missing to leave such rows out")
        notes.append(f"Left out {found}.")
    return ~incomplete
