"""Writes tables as CSV, and checks beforehand that the destinations are safe."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from .cells import is_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\n")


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
        folder = path.resolve().parent
        if not (path.exists() or folder.is_dir()):
            raise ValueError(f"--{option} {path}: there is no directory {folder}")
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise ValueError(f"--{option} {path} cannot be written: permission denied")
        taken[f"--{option}"] = path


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
