"""Reads a file of any supported format."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from .._engine.extras import require
from . import anndata as stored
from .cells import listed
from .columns import Dataset, sort_columns
from .source import Source
from .text import decode, parse_text

_UNSUPPORTED = {".xls", ".ods", ".numbers", ".npz", ".rds", ".rdata", ".h5", ".loom", ".zip"}


def read(source: Source, *, wants_embedding: bool = False) -> Dataset:
    """With `wants_embedding`, an .h5ad file gives what its cells were clustered on, not genes."""
    notes: list[str] = []
    decimal = source.decimal or "."
    if source.thousands == decimal:
        raise ValueError("--thousands and --decimal must differ")
    suffix = source.file.suffix.lower()
    if suffix == ".h5ad":
        return _read_h5ad(source, wants_embedding)
    if suffix in _UNSUPPORTED:
        raise ValueError(f"{suffix} files cannot be read; save it as .csv, .xlsx or .parquet")
    if suffix == ".npy":
        frame = _read_npy(source)
    elif suffix in (".parquet", ".pq"):
        require("pyarrow")
        with _reading("Parquet"):
            frame = pd.read_parquet(source.file)
        frame, source = _index_as_column(frame, source)
    elif suffix in (".xlsx", ".xlsm"):
        text = _sheet_as_text(source, notes)
        frame, decimal = parse_text(text, replace(source, sep=","), notes)
        frame = frame.rename_axis("row")
    else:
        data = source.file.read_bytes()
        if suffix == ".gz":
            with _reading("gzip"):
                data = gzip.decompress(data)
        frame, decimal = parse_text(decode(data, source.encoding), source, notes)
    if frame.empty:
        raise ValueError("the file has no rows of data")
    return sort_columns(frame, source, notes, decimal)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Libraries raise errors of many types for a damaged file, and warn of parts we do not use."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"the file cannot be read as {kind}: {error}") from error


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _index_as_column(frame: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, Source]:
    if isinstance(frame.index, pd.RangeIndex):
        return _numbered(frame), source
    names = [name or "" for name in frame.index.names]
    frame = _numbered(frame.reset_index(names=names, allow_duplicates=True))
    if names[0] and not (source.row_names or source.no_row_names):
        source = replace(source, row_names=str(names[0]))
    return frame, source


def _read_npy(source: Source) -> pd.DataFrame:
    with _reading(".npy"), source.file.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim != (1 if array.dtype.names else 2):
        raise ValueError(f"the array must be rows × columns, got shape {array.shape}")
    names = array.dtype.names or [f"column{i + 1}" for i in range(array.shape[1])]
    if array.dtype.kind in "biuf":
        array = array.astype(np.float64, copy=False)
    return _numbered(pd.DataFrame(array, columns=names))


def _sheet_as_text(source: Source, notes: list[str]) -> str:
    """People lay out a sheet as they do a text file, so the same code reads both."""
    require("openpyxl")
    with _reading("an Excel workbook"), pd.ExcelFile(source.file, engine="openpyxl") as book:
        names = book.sheet_names
        sheets = (
            (name, book.parse(name, header=None, dtype=object, keep_default_na=False))
            for name in names
            if source.sheet in (None, name)
        )
        found = next(((name, cells) for name, cells in sheets if min(cells.shape) > 1), None)
    if found is None:
        which = "no sheet" if source.sheet is None else f"no sheet named {source.sheet!r}"
        raise ValueError(f"{which} holds a table; the sheets are {listed(names)}")
    name, cells = found
    if len(names) > 1:
        notes.append(f"Read the sheet {name!r}; --sheet chooses among {listed(names)}.")
    return cells.to_csv(header=False, index=False)


def _read_h5ad(source: Source, wants_embedding: bool) -> Dataset:
    anndata = require("anndata")
    with _reading(".h5ad"):
        adata = anndata.read_h5ad(source.file, backed="r")
    try:
        algorithm, graph = stored.clustering(adata, source.labels, None, source.neighbors_key)
        if wants_embedding or source.use_rep:
            matrix = stored.embedding(adata, source.use_rep, graph=graph)
        else:
            matrix = stored.variables(adata, None, stored.variable_mask(adata, "highly_variable"))
        frame = matrix.to_frame(adata.obs_names)
        if source.labels is not None:
            frame[source.labels] = stored.obs_column(adata, source.labels, "--labels").to_numpy()
    finally:
        adata.file.close()
    frame, source = _index_as_column(frame.rename_axis("obs_names"), source)
    dataset = sort_columns(frame, source, [f"Used {matrix.description}."], ".")
    return replace(dataset, is_prepared=True, algorithm=algorithm)
