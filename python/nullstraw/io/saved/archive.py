"""Reads what _engine/saving.py writes."""

import datetime
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO
from uuid import UUID

import numpy as np
import pandas as pd

from ..._core import __version__
from ..._engine.result import Result
from ..._engine.saving import DOCUMENT, FORMAT, ByName
from .records import build, refusing


def read_archive(file: BinaryIO, path: str) -> Result:
    damaged = f"{path} is damaged, or is no saved result"
    with refusing(damaged):
        archive = zipfile.ZipFile(file)
        if (member := archive.testzip()) is not None:
            raise ValueError(f"the checksum of {member} is wrong")
        document = json.loads(archive.read(DOCUMENT))
        release, is_later = document["release"], document["format"] > FORMAT
    if is_later:
        raise ValueError(
            f"{path} was saved by nullstraw {release}, in a later format than {__version__} "
            "reads; upgrade with: pip install --upgrade nullstraw"
        )

    def array(name: str) -> Any:
        with archive.open(name) as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    with refusing(damaged):
        result = _decode(document["result"], _MAKERS | {"array": array})
        if not isinstance(result, Result):
            raise ValueError(f"it holds a {type(result).__name__}")
    return result


def _decode(node: Any, makers: dict[str, Callable[..., Any]]) -> Any:
    if isinstance(node, list):
        return [_decode(item, makers) for item in node]
    if not isinstance(node, dict):
        return node
    ((kind, parts),) = node.items()
    return makers[kind](*_decode(parts, makers))


def _index(values: Any, name: Any) -> Any:
    return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)


def _time_index(values: Any, name: Any, frequency: str | None) -> Any:
    index = _index(values, name)
    with suppress(ValueError):  # pandas may keep a frequency that the values no longer have
        index.freq = frequency
    return index


def _series(values: Any, index: Any = None, name: Any = None) -> Any:
    return pd.Series(values, index, dtype=values.dtype, name=name)


def _frame(columns: list[Any], index: Any, names: Any) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_series, columns))), pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis(names, axis=1)


def _extension_array(values: Any, dtype_name: str | None) -> Any:
    dtype = pd.api.types.pandas_dtype(dtype_name or "object")
    # What is an extension type in one version of pandas, such as "str", may be none in another.
    return values if isinstance(dtype, np.dtype) else pd.array(values, dtype=dtype)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


_MAKERS: dict[str, Callable[..., Any]] = {
    "record": build,
    "name": ByName,
    "tuple": lambda *items: items,
    "set": lambda *items: frozenset(items),
    "dict": lambda *pairs: dict(pairs),
    "range": range,
    "scalar": lambda array: array[()],
    "masked": np.ma.MaskedArray,
    "objects": lambda shape, items: np.fromiter(items, object, len(items)).reshape(shape),
    "range index": lambda numbers, name: pd.RangeIndex.from_range(numbers, name),
    "multi-index": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
    "time index": _time_index,
    "index": _index,
    "series": _series,
    "frame": _frame,
    "categorical": pd.Categorical.from_codes,
    "extension array": _extension_array,
    "missing": lambda is_time: pd.NaT if is_time else pd.NA,
    "float": float,
    "text": str,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "timestamp": _timestamp,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    "interval": pd.Interval,
}
