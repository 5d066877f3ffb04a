"""Turns delimited text into a frame with named columns, indexed by line number."""

import csv
import io
import re
from itertools import islice
from typing import Any

import pandas as pd

from .cells import MISSING, has_decimal_commas, is_number, listed
from .layout import BLANKS, Layout, choose_separator, find_layout, split_lines
from .source import Source

_HEAD_LINES = 200
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": BLANKS, "whitespace": BLANKS}
_UNEVEN = "quote text that holds the separator, write NA in gaps, or name the separator with --sep"


def decode(data: bytes, encoding: str) -> str:
    advice = "pass its encoding, such as --encoding cp1252 or --encoding utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"the file is not {encoding} (byte {error.start}); {advice}") from None
    if "\0" in text:
        raise ValueError(f"the file has NUL characters; if it is text, {advice}")
    return text.removeprefix("\ufeff")


def parse_text(text: str, source: Source, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """The table, and its decimal mark. Columns that may be names or labels stay text."""
    # newline=None turns every kind of line end into \n.
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline=None)
    lines = list(islice(stream, source.skip_lines + _HEAD_LINES))
    lines[: source.skip_lines] = ["\n"] * min(source.skip_lines, len(lines))
    if not any(line.strip() for line in lines):
        raise ValueError("the file has no rows")
    sep = _SEPARATORS.get(source.sep or "", source.sep) or choose_separator(lines)
    if len(sep) != 1 or sep in '"\r\n':
        raise ValueError(f"--sep takes one character, 'tab' or 'whitespace'; got {sep!r}")
    try:
        layout = find_layout(split_lines(lines, sep), source.header)
    except csv.Error as error:
        raise ValueError(f"the file is not a table ({error}); look for an open quote") from None
    if not layout.body:
        raise ValueError("the file has column names, and no rows of data")
    if layout.titles:
        skipped = listed(record.line + 1 for record in layout.titles)
        notes.append(f"Skipped the text above the table (line {skipped}).")
    if layout.header is None:
        notes.append(f"There is no header: line {layout.body[0].line + 1} is read as data.")

    decimal = source.decimal or "."
    cells = (cell for record in layout.body for cell in record.at(layout.number_columns))
    if not (source.decimal or source.thousands) and sep != "," and has_decimal_commas(cells):
        decimal = ","
        notes.append("Read commas as decimal marks.")

    names = _column_names(layout, sep)
    as_text = {source.labels, source.row_names}
    numbers = {c for c in layout.number_columns if 0 < c < len(names) and names[c] not in as_text}
    width = max(len(names), *(len(record.cells) for record in layout.body))
    gaps: Any = dict.fromkeys(numbers, MISSING)
    start = layout.body[0].line
    stream.seek(0)
    for _ in range(start):
        stream.readline()
    try:
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if sep == BLANKS else sep,
            names=range(width),
            dtype={column: object for column in range(width) if column not in numbers},
            na_values=gaps,
            keep_default_na=False,
            decimal=decimal,
            thousands=source.thousands,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise _uneven(start + int(found[1]), int(found[2]), len(names)) from None
        raise ValueError(f"the file is not a table; look for an open quote ({error})") from None
    frame.index = pd.RangeIndex(start + 1, start + 1 + len(frame), name="line")

    filled = frame.notna()
    for column in frame.select_dtypes(exclude="number"):
        filled[column] &= frame[column].astype(str).str.strip() != ""
    if (beyond := filled.iloc[:, len(names) :].any(axis=1)).any():
        line = int(frame.index[beyond][0])
        raise _uneven(line, int(filled.loc[line].to_numpy().nonzero()[0][-1]) + 1, len(names))
    return frame[filled.any(axis=1)].iloc[:, : len(names)].set_axis(names, axis=1), decimal


def _column_names(layout: Layout, sep: str) -> list[str]:
    body = layout.body
    if layout.header is None:
        names = [f"column{i + 1}" for i in range(len(body[0].cells))]
    else:
        names = layout.header.cells
        one_more = all(len(record.cells) == len(names) + 1 for record in body)
        first = [record.cells[0] for record in body]
        could_name_rows = all(cell.isdecimal() or not is_number(cell) for cell in first)
        is_distinct = len(set(first)) == len(first)
        if one_more and any(r.cells[-1] for r in body) and could_name_rows and is_distinct:
            names = ["", *names]  # R's write.table
    # Between blanks, a gap or a name of two words would shift the cells after it.
    for record in body if sep == BLANKS else []:
        if len(record.cells) != len(names):
            raise _uneven(record.line + 1, len(record.cells), len(names))
    return names


def _uneven(line: int, found: int, expected: int) -> ValueError:
    return ValueError(f"line {line} has {found} cells, and the table has {expected}; {_UNEVEN}")
