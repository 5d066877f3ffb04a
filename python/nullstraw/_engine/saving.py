"""Writes a result as a ZIP archive of one JSON document and its arrays.

docs/saving.md describes the format, and io/saved reads it.
"""

import datetime
import json
import math
import zipfile
from collections.abc import Mapping, Set
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from .._core import __version__
from .files import staged
from .inputs import is_from, is_sparse

#: Raise it whenever an earlier release would misread a new file.
FORMAT = 1
DOCUMENT = "nullstraw.json"


@dataclass(frozen=True, repr=False)
class ByName:
    """Stands for code, such as a user's function or estimator, of which only the name was saved."""

    name: str

    def __repr__(self) -> str:
        return self.name


def refuse_name(setting: object) -> None:
    """For a setting that is about to be run, and may come from a loaded result."""
    if isinstance(setting, ByName):
        raise TypeError(f"only the name of {setting} was saved; pass the real one in its place")


def save(result: object, path: Path) -> None:
    if not _is_ours(result):
        raise TypeError(f"only nullstraw's own results can be saved, got {type(result)}")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory; give the name of a file")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot save {path}: there is no directory {path.parent}")
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        tree = _Writer(archive).encode(result)
        document = {"format": FORMAT, "release": __version__, "result": tree}
        with archive.open(DOCUMENT, "w", force_zip64=True) as member:
            member.write(json.dumps(document, allow_nan=False).encode())


def _is_ours(value: object) -> bool:
    return is_from("nullstraw", value)


@dataclass(frozen=True)
class _Writer:
    archive: zipfile.ZipFile

    def encode(self, value: Any) -> Any:
        """JSON's own values and lists stand for themselves. All else is {kind: [parts]}."""
        if value is None or type(value) in (str, int, bool):
            return value
        if type(value) is float and math.isfinite(value):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        kind, *parts = self._array(value) or _pandas(value) or _scalar(value) or _other(value)
        return {kind: self.encode(parts)}

    def _array(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, np.str_):
            return "text", str(value)
        if isinstance(value, np.generic):
            return "scalar", np.asarray(value)
        if isinstance(value, np.ma.MaskedArray):
            return "masked", value.data, np.ma.getmaskarray(value)
        if is_sparse(value):
            value = value.toarray()
        elif (is_from("polars", value) or is_from("pyarrow", value)) and hasattr(
            value, "__array__"
        ):
            value = np.asarray(value)
        if not isinstance(value, np.ndarray):
            return None
        if value.dtype.hasobject:
            return "objects", list(value.shape), list(value.flat)
        name = f"arrays/{len(self.archive.filelist)}.npy"
        with self.archive.open(name, "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
        return "array", name


def _pandas(value: Any) -> tuple[Any, ...] | None:
    match value:
        case pd.RangeIndex():
            return "range index", range(value.start, value.stop, value.step), value.name
        case pd.MultiIndex():
            return "multi-index", list(value.levels), list(value.codes), list(value.names)
        case pd.DatetimeIndex() | pd.TimedeltaIndex():
            return "time index", _values(value), value.name, value.freqstr
        case pd.Index():
            return "index", _values(value), value.name
        case pd.Series():
            return "series", _values(value), value.index, value.name
        case pd.DataFrame():
            return "frame", [_values(c) for _, c in value.items()], value.index, value.columns
        case pd.Categorical():
            return "categorical", value.codes, value.categories, bool(value.ordered)
        case pd.api.extensions.ExtensionArray():
            return "extension array", np.asarray(value.astype(object)), _dtype_name(value.dtype)
    return None


def _values(holder: Any) -> Any:
    return holder.to_numpy() if isinstance(holder.dtype, np.dtype) else holder.array


def _dtype_name(dtype: Any) -> str | None:
    """None where pandas could not read the name back, as with a time zone from a file."""
    try:
        pd.api.types.pandas_dtype(str(dtype))
    except (TypeError, NotImplementedError):
        return None
    return str(dtype)


def _scalar(value: Any) -> tuple[Any, ...] | None:
    if value is pd.NA or value is pd.NaT:
        return "missing", value is pd.NaT
    if _is_ours(value) or isinstance(value, Enum):
        return None
    match value:
        case float():
            return "float", repr(float(value))
        case str():
            return "text", str(value)
        case bytes():
            return "bytes", value.hex()
        case Decimal():
            return "decimal", str(value)
        case UUID():
            return "uuid", str(value)
        case datetime.datetime():
            zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
            return "timestamp", value.isoformat(), zone
        case datetime.date():
            return "date", value.isoformat()
        case datetime.time():
            return "time", value.isoformat()
        case datetime.timedelta():
            return "timedelta", pd.Timedelta(value).to_timedelta64()
        case pd.Period():
            return "period", value.ordinal, value.freqstr
        case pd.Interval():
            return "interval", value.left, value.right, value.closed
    return None


def _other(value: Any) -> tuple[Any, ...]:
    if isinstance(value, ByName):
        return "name", value.name
    if _is_ours(value) and is_dataclass(value):
        return (
            "record",
            type(value).__name__,
            {f.name: getattr(value, f.name) for f in fields(value)},
        )
    if _is_ours(value) and isinstance(value, float):
        return "record", type(value).__name__, {"value": float(value), **vars(value)}
    match value:
        case tuple():
            return "tuple", *value
        case range():
            return "range", value.start, value.stop, value.step
        case Mapping():
            return "dict", *map(list, value.items())
        case Set():
            return "set", *value
    if hasattr(value, "__qualname__"):
        return "name", f"{getattr(value, '__module__', None)}.{value.__qualname__}"
    return "name", repr(value)
