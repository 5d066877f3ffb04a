"""Turns delimited text into a frame with named columns, indexed by line number."""

import csv
import io
import re
from dataclasses import replace
from typing import Any

import pandas as pd

from .._engine.wording import quoted
from . import layout
from .cells import MISSING, is_number, names_ids
from .layout import BLANKS
from .source import Source

# The layout is judged from this many lines; from fewer, down to 20, of a very wide table.
_HEAD_LINES, _HEAD_CHARACTERS = 200, 400_000
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": BLANKS, "whitespace": BLANKS}
_COMMENT = re.compile(r'"?(!|#(?!N/A))|\s*$')


def decode(data: bytes, encoding: str) -> str:
    advice = "pass its encoding, such as --encoding cp1252 or --encoding utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"the file is not {encoding} (byte {error.start}); {advice}") from None
    if "\0" in text:
        raise ValueError(f"the file has NUL characters; remove them, or {advice}")
    return text.removeprefix("\ufeff")


def parse_text(text: str, source: Source, notes: list[str]) -> tuple[pd.DataFrame, Source]:
    """The table, and `source` with its decimal mark. Possible names and labels stay text."""
    lines = re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")
    top = source.skip_lines
    while source.header is None and top < len(lines) and _COMMENT.match(lines[top]):
        top += 1
    head = lines[top : top + _HEAD_LINES]
    if not any(map(str.strip, head)):
        raise ValueError("the file has no rows; if yours start with #, pass --no-header")
    head = [""] * top + head[: max(20, _HEAD_CHARACTERS // max(map(len, head)))]
    sep = _SEPARATORS.get(source.sep or "", source.sep) or layout.choose_separator(head)
    if len(sep) != 1 or sep in '"\r\n':
        raise ValueError(f"--sep takes one character, 'tab' or 'whitespace'; got {sep!r}")
    try:
        names, body, numbers = _find_table(lines, head, sep, source, notes)
    except csv.Error as error:
        raise ValueError(f"the file is not a table ({error}); look for an open quote") from None

    if not (source.decimal or source.thousands):
        source = replace(source, decimal=layout.decimal_mark(body, sep))
        notes += ["Read commas as decimal marks."] * (source.decimal == ",")

    start, width = min(body), max(len(names), *map(len, body.values()))
    chosen = (source.labels, source.batch, source.row_names)
    typed = {c for c, name in enumerate(names) if c == 0 or name in chosen or names_ids(name)}
    gaps: Any = dict.fromkeys(set(numbers) - typed, MISSING + source.na)
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(lines[start:]).encode()),
            sep=r"\s+" if sep == BLANKS else sep,
            names=range(width),
            dtype={column: object for column in range(width) if column not in gaps},
            na_values=gaps,
            keep_default_na=False,
            decimal=source.decimal or ".",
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
    for line in frame.index[filled.iloc[:, len(names) :].any(axis=1)][:1]:
        raise _uneven(line, int(filled.loc[line].to_numpy().nonzero()[0][-1]) + 1, len(names))
    return frame[filled.any(axis=1)].iloc[:, : len(names)].set_axis(names, axis=1), source


def _find_table(
    lines: list[str], head: list[str], sep: str, source: Source, notes: list[str]
) -> tuple[list[str], layout.Rows, list[int]]:
    """The names, the first rows and the columns of numbers. Cuts closing remarks off `lines`."""

    def cells_of(line: str) -> list[str]:
        return layout.split_lines([line], sep).get(0, [])

    width = layout.usual_width(layout.split_lines(head, sep))
    while lines:
        last = cells_of(lines[-1])
        if not _COMMENT.match(lines[-1]):
            if width < 3 or any(last[1:]) or any(map(is_number, last)) or lines[-1].count('"') % 2:
                break
            notes += [f"Skipped the text below the table (line {len(lines)})."] * any(last)
        elif len(last) == width and any(map(is_number, last)):
            break  # a row with a name such as #12
        lines.pop()
    rows = layout.split_lines(head[: len(lines)], sep)
    if not (numbers := layout.number_columns(rows, source)):
        advice = "remove units from the cells, or pass --sep, or --skip-lines for a long preamble"
        found = f"no column holds plain numbers; {advice}"
        raise ValueError(found if len(rows) > 1 else "the file has no rows of data")
    start, has_header = layout.find_start(rows, numbers, source)
    # NumPy, among others, writes the header as a comment.
    above = lines[start - 1] if source.header is None and start > source.skip_lines else ""
    if not has_header and above[:1] == "#" and len(names := cells_of(above.lstrip("# "))) == width:
        if any(map(is_number, names)):
            raise layout.undecided(start - 1, names)
        start, has_header = start - 1, True
    if skipped := [i + 1 for i in range(source.skip_lines, start) if lines[i].strip()]:
        notes.append(f"Skipped the text above the table (line {quoted(skipped)}).")
    if not (body := {line: cells for line, cells in rows.items() if line >= start + has_header}):
        raise ValueError("the file has column names, and no rows of data")
    if has_header:
        names = cells_of(lines[start].lstrip("# ")) if lines[start][0] == "#" else rows[start]
        first = {row[0] for row in body.values() if row[0].isdecimal() or not is_number(row[0])}
        one_more = {len(row) for row in body.values()} == {len(names) + 1}
        if one_more and len(first) == len(body) and any(row[-1] for row in body.values()):
            names = ["", *names]  # R's write.table
    else:
        names = [f"column{i + 1}" for i in range(len(body[start]))]
        notes.append(f"There is no header: line {start + 1} is read as data.")
    # Between blanks, a gap or a name of two words would shift the cells after it.
    for line, cells in body.items() if sep == BLANKS else ():
        if len(cells) != len(names):
            raise _uneven(line + 1, len(cells), len(names))
    return names, body, numbers


def _uneven(line: int, found: int, expected: int) -> ValueError:
    advice = "quote text that holds the separator, write NA in gaps, or pass --sep"
    return ValueError(f"line {line} has {found} cells, and the table has {expected}; {advice}")
