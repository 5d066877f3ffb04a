"""Turns `features` into matrices that the rank sums read, with no copy where none is needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .. import _core
from .._engine.inputs import Table, as_pandas, inferred, is_from, is_sparse, matched, names_of
from .._engine.memory import require_memory
from .._engine.types import Ints, MatrixLike
from .._engine.workers import Workers

_READ_AS_THEY_ARE = tuple(map(np.dtype, ("f4", "f8", "i4", "i8")))
_NUMBERS_AS_OBJECTS = ("boolean", "decimal", "floating", "integer", "mixed-integer-float")


@dataclass(frozen=True)
class Columns:
    """The columns to test, in the row order of X. NaN marks a gap."""

    #: Dense, CSR or CSC matrices.
    blocks: list[Any]
    names: "pd.Index[Any]"
    #: Each name's position among the blocks' columns, where they are not in order.
    order: Ints | None = None


def as_columns(
    features: MatrixLike, feature_names: Any, table: Table[Any], workers: Workers
) -> Columns:
    """Check `features`, which are X's own columns if None."""
    given = table.values if features is None else _as_frame_or_matrix(as_pandas(features))
    if len(given.shape) != 2 or given.shape[0] != table.shape[0] or not given.shape[1]:
        raise ValueError(
            "features must have the rows of X and at least one column: "
            f"its shape is {given.shape}, and X's is {table.shape}"
        )
    names = table.columns if features is None else pd.RangeIndex(given.shape[1])
    if isinstance(given, pd.DataFrame):
        names = given.columns
    if feature_names is not None:
        if np.shape(feature_names) != (len(names),):
            raise ValueError(
                f"feature_names must name {len(names)} columns, got shape {np.shape(feature_names)}"
            )
        names = pd.Index(feature_names)
    names = names.to_flat_index()
    if not isinstance(given, pd.DataFrame):
        return Columns([_readable(given, workers)], names)
    if isinstance(features, pd.Series) or names_of(features)[0] is not None:
        given = matched(given, table, name="features")
    return _of_frame(inferred(given), names, workers)


def _as_frame_or_matrix(features: MatrixLike) -> Any:
    if is_sparse(features) or isinstance(features, pd.DataFrame):
        return features
    if isinstance(features, pd.Series):
        return features.to_frame()
    if is_from("anndata", features):
        raise TypeError("features must be a matrix; for an AnnData object, use ns.tl.markers")
    if np.ma.isMaskedArray(features):
        return np.ma.filled(features.astype(np.float64), np.nan)
    # As objects, a list keeps its numbers beside text.
    array = np.asarray(features, dtype=object if isinstance(features, list) else None)
    if array.ndim == 2 and array.dtype.kind not in "biufc":
        return pd.DataFrame(array)
    return array


def _readable(matrix: Any, workers: Workers) -> Any:
    """`matrix` itself, unless the kernel lacks its type or format, or it has a cell twice."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"features must hold real numbers, got dtype {matrix.dtype}")
    dtype = matrix.dtype
    if dtype not in _READ_AS_THEY_ARE:
        dtype = np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)
        require_memory(dtype.itemsize * matrix.size, f"features as {dtype}", "pass fewer columns")
    if not is_sparse(matrix):
        return np.require(matrix, dtype, "A")
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsc()
    length = matrix.shape[matrix.format == "csr"]
    if not _core.has_distinct_positions(*_structure(matrix), length, workers):
        matrix = matrix.copy()
        matrix.check_format()
        matrix.sum_duplicates()
    values = np.require(matrix.data, dtype, ["C", "A"])
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape, copy=False)


def _structure(matrix: Any) -> tuple[Ints, Any]:
    starts = np.require(matrix.indptr, np.int64, ["C", "A"])
    return starts, np.require(matrix.indices, None, ["C", "A"])


def kernel_form(block: Any) -> Any:
    """One of `Columns.blocks`, as Rust takes it."""
    if not is_sparse(block):
        return block
    starts, positions = _structure(block)
    return block.data, positions, starts, block.format == "csr"


def _of_frame(frame: pd.DataFrame, names: "pd.Index[Any]", workers: Workers) -> Columns:
    dtypes = frame.dtypes.tolist()
    is_plain = np.array([isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes])
    if is_plain.all():
        return Columns([_readable(_numbers(frame), workers)], names)
    plain, others = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    parts = [_of_series(frame.iloc[:, at], names[at]) for at in others.tolist()]
    blocks: list[Any] = [
        _numbers(frame.iloc[:, plain]),
        sparse.hstack([part for part, _ in parts], "csc"),
    ]
    every = [*names[plain], *(name for _, part in parts for name in part)]
    if not every:
        raise ValueError("features has nothing to test: no two rows share a value of its text")
    sources = np.r_[plain, np.repeat(others, [len(part) for _, part in parts])]
    order = np.argsort(sources, kind="stable")
    blocks = [_readable(block, workers) for block in blocks if block.shape[1]]
    return Columns(blocks, pd.Index(every, tupleize_cols=False)[order], order)


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    return frame.to_numpy(np.result_type(np.bool_, *set(frame.dtypes)))


def _of_series(column: Any, name: Any) -> tuple[Any, list[Any]]:
    """A Series that NumPy does not hold as numbers, as sparse columns with their names."""
    kind = column.dtype.kind
    if kind == "c":
        raise TypeError(f"column {name!r} of features must hold real numbers, got {column.dtype}")
    if kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if kind in "mM":
        column = column / pd.Timedelta(days=1)
    if kind in "biufmM" or pd.api.types.infer_dtype(column) in _NUMBERS_AS_OBJECTS:
        return sparse.csc_array(column.to_numpy(np.float64, na_value=np.nan)[:, None]), [name]
    return _indicators(column, name)


def _indicators(column: "pd.Series[Any]", name: Any) -> tuple[Any, list[str]]:
    """A 0/1 column for each level. One that no two rows share, such as an id, can mark nothing."""
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError as error:
        raise TypeError(f"column {name!r} of features is no number or text: {error}") from error
    known, gaps = np.flatnonzero(codes >= 0), np.flatnonzero(codes < 0)
    shared = np.flatnonzero(np.bincount(codes[known]) > 1)
    require_memory(
        40 * len(gaps) * len(shared),
        f"the gaps in the {len(shared):,} levels of column {name!r} of features",
        "fill them or drop the column",
    )
    ones = np.ones(len(known), np.float32), (known, codes[known])
    indicators = sparse.csc_array(ones, shape=(len(codes), len(levels)))[:, shared]
    blank = sparse.csc_array(np.where(codes < 0, np.float32("nan"), 0)[:, None])
    return indicators + blank[:, np.zeros_like(shared)], [
        f"{name}={levels[at]}" for at in shared.tolist()
    ]
