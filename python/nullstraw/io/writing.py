"""Writes tables in the format of their name, and checks beforehand that this is safe."""

import gzip
import io
import os
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from .._engine.extras import require
from .._engine.files import draft_folder, staged
from .cells import is_number
from .source import OTHER_FORMATS, format_of

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")
_LIBRARIES = {".xlsx": "openpyxl", ".parquet": "pyarrow", ".pq": "pyarrow"}
_NOT_WRITTEN = OTHER_FORMATS | {".h5", ".h5ad", ".htm", ".html", ".npy", ".xlsm"}
_SHEET_ROWS = 2**20


def check_destinations(source: Path, **destinations: Path | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or would destroy data."""
    taken = {"the input file": source}
    for option, path in destinations.items():
        if path is None:
            continue
        for owner, other in taken.items():
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise ValueError(f"--{option} {path} would replace {owner}; choose another name")
        if source.is_dir() and path.is_file() and path.resolve().parent == source.resolve():
            raise ValueError(f"--{option} {path} would replace a file of the input folder")
        if (folder := draft_folder(path)) is not None:
            if not folder.is_dir():
                raise ValueError(f"--{option} {path}: there is no directory {folder}")
            if not all(os.access(each, os.W_OK) for each in (folder, path) if each.exists()):
                raise ValueError(f"--{option} {path} cannot be written: permission denied")
        taken[f"--{option}"] = path


def check_formats(table: Path | None, report: Path | None, *, has_cells: bool = False) -> None:
    """Refuse, before any work is done, a name that promises a format which it would not get."""
    if table is not None and not (has_cells and names_cells(table)):
        suffix, _ = format_of(table)
        if suffix in _NOT_WRITTEN:
            raise ValueError(
                f"--out {table}: this table cannot be written as {suffix}; "
                "end the name in .csv, .tsv, .csv.gz, .xlsx or .parquet"
            )
        if suffix in _LIBRARIES:
            require(_LIBRARIES[suffix])
    if report is not None:
        if report.suffix.lower() in {*_NOT_WRITTEN, *_LIBRARIES, ".gz"} - {".htm", ".html"}:
            raise ValueError(f"--report {report}: a report is HTML; end the name in .html")
        require("jinja2")
        require("matplotlib")


def names_cells(path: Path) -> bool:
    return path.suffix.lower() == ".h5ad"


def write_cells(adata: Any, path: Path) -> None:
    with staged(path) as draft:
        adata.write_h5ad(draft)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` without its index, to a name that has passed `check_formats`."""
    suffix, is_compressed = format_of(path)
    if suffix == ".xlsx":
        data = _as_workbook(frame)
    elif suffix in _LIBRARIES:
        data = frame.to_parquet(index=False)
    else:
        data = as_csv(frame, "\t" if suffix in (".tsv", ".tab") else ",")
    with staged(path) as draft:
        draft.write_bytes(gzip.compress(data, mtime=0) if is_compressed else data)


def _as_workbook(frame: pd.DataFrame) -> bytes:
    if len(frame) >= _SHEET_ROWS:
        raise ValueError(f"a sheet cannot hold {len(frame):,} rows; write .csv or .parquet")
    openpyxl = require("openpyxl")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("nullstraw")

    def cell(value: Any) -> Any:
        if not isinstance(value, str) and value not in (float("inf"), float("-inf")):
            return value
        # XML has no control characters; _x001B_ is how a workbook spells one.
        controls = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE
        text = controls.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
        written = openpyxl.cell.WriteOnlyCell(sheet, text)
        written.data_type = "s"  # openpyxl takes =1+1 for a formula, and #REF! for an error
        return written

    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        sheet.append([cell(value) for value in row])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def as_csv(frame: pd.DataFrame, sep: str = ",") -> bytes:
    """UTF-8 CSV without the index, in which no text can run as a spreadsheet formula."""
    frame = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if not is_numeric_dtype(dtype):
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(_inert).array)
    header = [_inert(str(name)) for name in frame.columns]
    return frame.to_csv(index=False, header=header, sep=sep, lineterminator="\n").encode()


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # The csv module may leave a lone \r unquoted, where it would start a new row.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not is_number(text) else text
