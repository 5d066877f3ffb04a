"""The door: turns what users pass into checked arrays, once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from .grouping import Groups
from .memory import require_memory
from .types import Floats, Ints, MatrixLike
from .workers import Workers, in_strips

# Squares of such values, summed over any matrix that fits in memory, stay finite and normal.
LARGEST_VALUE = 1e100
SMALLEST_SCALE = 1e-100
_CELLS_PER_STRIP = 2**20

Values = TypeVar("Values", covariant=True)


@dataclass(frozen=True)
class Table(Generic[Values]):
    """Finite float64 values with their names. Dense values are C-ordered and read-only."""

    values: Values
    rows: "pd.Index[Any]"
    columns: "pd.Index[Any]"
    #: Whether the user's object named its rows, and its columns. Otherwise they are only counted.
    named: tuple[bool, bool] = (False, False)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def has_text_columns(self) -> bool:
        """Whether scikit-learn would take the columns' names for feature names."""
        return all(isinstance(name, str) for name in self.columns)


def unnamed_table(values: Floats) -> Table[Floats]:
    """Values that are checked already, and to which labels are matched by position."""
    return Table(values, pd.RangeIndex(values.shape[0]), pd.RangeIndex(values.shape[1]))


def is_sparse(X: MatrixLike) -> bool:
    return sparse.issparse(X)


def as_table(
    X: MatrixLike,
    *,
    name: str = "X",
    min_rows: int = 2,
    min_columns: int = 1,
    gaps: bool = False,
    workers: Workers | None = None,
) -> Table[Floats]:
    """Check `X` and make it dense. Nothing is copied if it is C-ordered float64 already.

    With `gaps`, the values may hold NaN.
    """
    if is_sparse(X):
        require_memory(8 * math.prod(X.shape), f"{name} made dense", "reduce it by PCA first")
        X = X.toarray()
    rows, columns = names_of(X)
    values = _as_floats(X.to_pandas() if is_from("pyarrow", X) else X, name, columns)
    table = _named(values, rows, columns, name, min_rows, min_columns)
    position = _first_bad_value(values.reshape(-1), name, workers)
    if gaps and position is not None:
        position = _first_bad_value(
            np.where(np.isnan(values), 0, values).reshape(-1), name, workers
        )
    if position is not None:
        row, column = divmod(position, values.shape[1])
        raise _bad_cell(table, name, row, column, values[row, column])
    return table


def as_sparse_table(
    X: MatrixLike,
    *,
    name: str = "X",
    min_rows: int = 2,
    min_columns: int = 1,
    workers: Workers | None = None,
) -> "Table[sparse.csr_array[np.float64]]":
    """Check a SciPy sparse `X` without making it dense."""
    _require_real(X.dtype, name)
    values = sparse.csr_array(X, dtype=np.float64)
    if not values.has_canonical_format:
        values = values.copy()  # it may share its arrays with X
        values.sum_duplicates()
    table = _named(values, None, None, name, min_rows, min_columns)
    if (position := _first_bad_value(values.data, name, workers)) is not None:
        row = int(np.searchsorted(values.indptr, position, side="right")) - 1
        raise _bad_cell(table, name, row, int(values.indices[position]), values.data[position])
    return table


def as_groups(labels: Any, table: Table[Any], *, name: str, noise: bool = True) -> Groups:
    """One label of any type for each row of `table`. A Series is matched to it by index.

    With `noise`, a label that is missing or −1 puts its row in no group, though −1 and +1 alone
    are two groups. Without it, −1 is a label like any other, and a missing one is refused.
    """
    shape = table.shape
    if is_from("polars", labels):
        labels = labels.to_numpy()
    elif is_from("pyarrow", labels):
        labels = labels.to_pandas().to_numpy()
    # As objects, a list keeps its NaN and None beside text.
    found = np.shape(np.asarray(labels, dtype=object) if isinstance(labels, list) else labels)
    if found != shape[:1]:
        raise ValueError(
            f"{name} must have one label for each row: its shape is {found}, and X's is {shape}"
        )
    series = pd.Series(matched(labels, table, name=name), copy=False)
    codes, names = pd.factorize(series, sort=True)
    names = pd.Index(np.asarray(names))
    if noise:
        are_signs = len(names) == 2 and names.isin([1, "1", "+1"]).any()
        kept = ~names.isin([-1, "-1"]) | are_signs
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[codes]
        names = names[kept]
    elif (codes < 0).any():
        row = table.rows[codes < 0].tolist()[0]
        raise ValueError(f"{name} is missing for row {row!r}; give it a value")
    return Groups(codes.astype(np.int64), names)


def as_covariates(covariates: Any, table: Table[Any], *, axis: int) -> Floats:
    """Covariates as columns, each with one value for every row (axis 0) or column of `table`."""
    shape = table.shape
    if covariates is None:
        return np.empty((shape[axis], 0))
    found = np.shape(covariates)
    if len(found) not in (1, 2) or found[0] != shape[axis]:
        raise ValueError(
            f"covariates must have one value for each {('row', 'column')[axis]} of X: "
            f"their shape is {found}, and X's is {shape}"
        )
    covariates = matched(covariates, table, name="covariates", axis=axis)
    matrix = covariates if len(found) == 2 else np.asarray(covariates)[:, None]
    return as_table(matrix, name="covariates", min_rows=1, min_columns=0).values


def matched(given: Any, table: Table[Any], *, name: str, axis: int = 0) -> Any:
    """`given`, which has an entry for each row (axis 0) or column, in the order of `table`.

    A pandas object is matched by its index if the table has names. Anything else is in order.
    """
    if not (isinstance(given, pd.Series | pd.DataFrame) and table.named[axis]):
        return given
    ours, theirs = (table.rows, table.columns)[axis], given.index
    if len(ours) != len(theirs):
        raise ValueError(f"{name} has shape {given.shape}, and X has {table.shape}")
    ours, theirs = ours.to_flat_index(), theirs.to_flat_index()
    if ours.equals(theirs):
        return given
    what = ("row", "column")[axis]
    if not (known := ours.isin(theirs)).all():
        fault = f"it lacks X's {what} {ours[~known].tolist()[0]!r}"
    elif ours.has_duplicates:
        fault = f"its order differs, and {ours[ours.duplicated()].tolist()[0]!r} names two {what}s"
    else:
        return given.iloc[theirs.get_indexer(ours)]
    raise ValueError(
        f"{name} cannot be matched to X by its index: {fault}. Give both the same names or, "
        "if they are in the same order, pass it with .to_numpy()"
    )


def as_positions(chosen: Any, names: "pd.Index[Any]", *, name: str) -> Ints:
    """The sorted positions of items given by position (whole numbers) or by name."""
    items = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else chosen
    positions: set[int] = set()
    for item in items:
        if isinstance(item, bool | np.bool_):
            raise TypeError(f"{name} takes names or positions; use np.flatnonzero on a mask")
        if isinstance(item, Integral):
            if not -len(names) <= int(item) < len(names):
                raise ValueError(f"{name} has position {item}, but there are only {len(names)}")
            positions.add(int(item) % len(names))
        elif item in names:
            positions.update(np.atleast_1d(np.arange(len(names))[names.get_loc(item)]).tolist())
        else:
            raise ValueError(f"{name} has {item!r}, which is not among {names[:20].tolist()}")
    if not positions:
        raise ValueError(f"{name} is empty; choose at least one, or pass None for all")
    return np.array(sorted(positions), dtype=np.int64)


def names_of(X: MatrixLike) -> tuple[Any, Any]:
    """The names of the rows and of the columns, each None if `X` has none."""
    if isinstance(X, pd.DataFrame):
        return X.index, X.columns
    if is_from("pyarrow", X) and hasattr(X, "schema"):
        # A table that pandas wrote may hold its row names among the columns.
        stored = (X.schema.pandas_metadata or {}).get("index_columns", [])
        if any(column in X.column_names for column in stored):
            return names_of(X.to_pandas())
        return None, pd.Index(X.column_names)
    return None, pd.Index(X.columns) if hasattr(X, "columns") else None


def as_pandas(X: MatrixLike) -> Any:
    """A polars or Arrow table as a pandas frame. Anything else stays as it is."""
    if is_from("polars", X) and hasattr(X, "columns"):
        return pd.DataFrame({column.name: column.to_numpy() for column in X.iter_columns()})
    return X.to_pandas() if is_from("pyarrow", X) and hasattr(X, "schema") else X


def inferred(frame: pd.DataFrame) -> pd.DataFrame:
    """With numbers for the objects that are numbers. pandas 2 would copy a frame that has none."""
    return frame.infer_objects() if (frame.dtypes == "object").any() else frame


def is_from(package: str, thing: object) -> bool:
    """Tells a type's package without importing it."""
    return type(thing).__module__.partition(".")[0] == package


def _require_real(dtype: Any, name: str) -> None:
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {dtype}")


def _as_floats(X: MatrixLike, name: str, columns: Any) -> Floats:
    if isinstance(X, pd.DataFrame):
        X = inferred(X)
        for column, dtype in X.dtypes.items():
            _require_real(dtype, f"column {column!r} of {name}")
        X = X.to_numpy(dtype=np.float64, na_value=np.nan)
    elif columns is not None:
        for column in columns:
            _require_real(np.asarray(X[column][:0]).dtype, f"column {column!r} of {name}")
    elif np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = np.asarray(X)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular table of numbers: {error}") from error
    _require_real(array.dtype, name)
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        require_memory(8 * array.size, f"{name} as float64", "pass fewer rows or columns")
    with np.errstate(over="ignore"):  # a long double out of range is refused as infinite
        values: Floats = np.require(array, np.float64, ["C", "A"]).view()
    values.flags.writeable = False
    return values


def _named(
    values: Any, rows: Any, columns: Any, name: str, min_rows: int, min_columns: int
) -> Table[Any]:
    if values.ndim != 2:
        raise ValueError(f"{name} must be rows × columns, got shape {values.shape}")
    n_rows, n_columns = values.shape
    if n_rows < min_rows or n_columns < min_columns:
        raise ValueError(
            f"{name} needs at least {min_rows} rows and {min_columns} columns, "
            f"got shape {values.shape}"
        )
    return Table(
        values,
        pd.RangeIndex(n_rows) if rows is None else rows,
        pd.RangeIndex(n_columns) if columns is None else columns,
        (rows is not None, columns is not None),
    )


def _first_bad_value(values: Floats, name: str, workers: Workers | None) -> int | None:
    def ends(strip: slice) -> tuple[float, float]:
        # min and max pass NaN on, and need no temporary array.
        return -values[strip].min(), values[strip].max()

    found = in_strips(ends, values.size, _CELLS_PER_STRIP, workers or Workers())
    largest = np.max(list(found), initial=0)
    if 0 < largest < SMALLEST_SCALE:
        raise ValueError(f"the largest value of {name} is {largest:g}; scale it up")
    return None if largest <= LARGEST_VALUE else int(np.argmin(np.abs(values) <= LARGEST_VALUE))


def _bad_cell(table: Table[Any], name: str, row: int, column: int, value: float) -> ValueError:
    way_out = f"scale it below {LARGEST_VALUE:g}" if np.isfinite(value) else "drop or fill it"
    row_name, column_name = table.rows[[row]].tolist()[0], table.columns[[column]].tolist()[0]
    shown = "NaN" if np.isnan(value) else f"{value:g}"
    return ValueError(f"{name} has {shown} at row {row_name!r}, column {column_name!r}; {way_out}")
