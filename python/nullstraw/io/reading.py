"""Reads a file of any supported format."""

import gzip
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._engine.extras import require
from .._engine.wording import quoted
from . import anndata as stored
from .columns import Dataset, sort_columns, transposed
from .counts import PREPARATION, are_counts, is_bare, prepared
from .source import OTHER_FORMATS, Source, format_of
from .tenx import read_counts
from .text import decode, parse_text


def read(source: Source, *, wants_embedding: bool = False, keep_gaps: bool = False) -> Dataset:
    """With `wants_embedding`, cells give what they were clustered on, and not their genes.

    With `keep_gaps`, a row stays if it lacks a measurement (NaN) or a label.
    """
    notes: list[str] = []
    if source.thousands == "." and source.decimal is None:
        source = replace(source, decimal=",")
    suffix, is_compressed = format_of(source.file)
    if source.has_cells:
        return _read_cells(source, suffix, wants_embedding, keep_gaps)
    if suffix in OTHER_FORMATS:
        way_out = "name its 10x folder" if suffix == ".mtx" else "save it as .csv or .parquet"
        raise ValueError(f"{suffix} files cannot be read; {way_out}")
    if suffix == ".npy":
        frame = _read_npy(source)
    elif suffix in (".parquet", ".pq"):
        require("pyarrow")
        with _reading("Parquet"):
            frame = pd.read_parquet(source.file)
        frame, source = _index_as_column(frame, source)
    elif suffix in (".xlsx", ".xlsm"):
        frame, source = parse_text(_sheet_as_text(source, notes), replace(source, sep=","), notes)
        frame = frame.rename_axis("row")
    else:
        data = source.file.read_bytes()
        with _reading("gzip"):
            data = gzip.decompress(data) if is_compressed else data
        frame, source = parse_text(decode(data, source.encoding), source, notes)
    if frame.empty:
        raise ValueError("the file has no rows of data")
    if source.transpose:
        frame, source = transposed(frame, source, notes)
    return sort_columns(frame, source, notes, keep_gaps)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Libraries raise errors of many types for a damaged file, and warn of parts we do not use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(f"the file cannot be read as {kind}: {error}") from error


def _index_as_column(frame: pd.DataFrame, source: Source) -> tuple[pd.DataFrame, Source]:
    if not isinstance(frame.index, pd.RangeIndex):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
        if names[0] and not (source.row_names or source.no_row_names):
            source = replace(source, row_names=str(names[0]))
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")), source


def _read_npy(source: Source) -> pd.DataFrame:
    with _reading(".npy"), source.file.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim != (1 if array.dtype.names else 2):
        raise ValueError(f"the array must be rows × columns, got shape {array.shape}")
    names = array.dtype.names or [f"column{i + 1}" for i in range(array.shape[1])]
    array = array.astype(np.float64, copy=False) if array.dtype.kind in "biuf" else array
    return pd.DataFrame(array, pd.RangeIndex(1, len(array) + 1, name="row"), names)


def _sheet_as_text(source: Source, notes: list[str]) -> str:
    """People lay out a sheet as they do a text file, so the same code reads both."""
    require("openpyxl")
    with _reading("an Excel workbook"), pd.ExcelFile(source.file, engine="openpyxl") as book:
        names = book.sheet_names
        for name in (name for name in names if source.sheet in (None, name)):
            cells = book.parse(name, header=None, dtype=object, keep_default_na=False)
            if min(cells.shape) > 1:
                if len(names) > 1:
                    notes.append(f"Read the sheet {name!r}; --sheet chooses among {quoted(names)}.")
                return cells.to_csv(header=False, index=False)
    which = "no sheet" if source.sheet is None else f"no sheet named {source.sheet!r}"
    raise ValueError(f"{which} holds a table; the sheets are {quoted(names)}")


def _read_cells(source: Source, suffix: str, wants_embedding: bool, keep_gaps: bool) -> Dataset:
    anndata = require("anndata")
    if source.transpose:
        raise ValueError("cells are read as rows already; leave out --transpose")
    is_10x = suffix != ".h5ad"
    with _reading("10x counts" if is_10x else ".h5ad"):
        adata: Any = read_counts(source.file) if is_10x else anndata.read_h5ad(source.file, "r")
    try:
        if may_be_raw := wants_embedding and not source.use_rep and is_bare(adata):
            adata = adata.to_memory()
        is_counts = is_10x or (may_be_raw and are_counts(adata.X))
        adata, notes = (prepared(adata), [PREPARATION]) if is_counts else (adata, [])
        chosen = {"--labels": source.labels, "--batch": source.batch}
        obs = {key: stored.obs_column(adata, key, name) for name, key in chosen.items() if key}
        if wants_embedding or source.use_rep:
            labels = obs.get(source.labels or "") if wants_embedding else None
            matrix = stored.embedding(adata, labels, source.use_rep, graph=source.neighbors_key)
        else:
            matrix = stored.variables(adata, None, stored.variable_mask(adata, "highly_variable"))
        frame = matrix.to_frame(adata.obs_names).assign(**{k: v.array for k, v in obs.items()})
    finally:
        adata.file.close()  # it opens again if X is asked for
    frame, source = _index_as_column(frame.rename_axis("obs_names"), source)
    notes.append(f"Used {matrix.description}.")
    return replace(sort_columns(frame, source, notes, keep_gaps), adata=adata, matrix=matrix)
