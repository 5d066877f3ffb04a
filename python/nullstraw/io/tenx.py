"""Reads the counts that 10x Genomics' Cell Ranger writes, as a folder or an .h5 file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mmread

from .._engine.extras import require


def read_counts(path: Path) -> Any:
    """An AnnData of cells × genes, without antibodies and other kinds of feature."""
    counts, cells, genes, kinds = _from_folder(path) if path.is_dir() else _from_h5(path)
    is_gene = np.full(len(genes), True) if kinds is None else np.array(kinds == "Gene Expression")
    adata = require("anndata").AnnData(sparse.csr_matrix(counts.T, dtype=np.float32)[:, is_gene])
    adata.obs_names, adata.var_names = list(cells), list(genes[is_gene])
    adata.var_names_make_unique()
    return adata


def _from_folder(folder: Path) -> tuple[Any, Any, Any, Any]:
    def find(*names: str) -> Path:
        found = [p for name in names for p in folder.glob(f"*{name}*") if p.name[0] != "."]
        if len(found) != 1:
            raise ValueError(f"a 10x folder has one {' or '.join(names)}, not {len(found)}")
        return found[0]

    counts = mmread(find("matrix.mtx"))
    cells, genes = (
        pd.read_csv(path, sep="\t", header=None, dtype=str, keep_default_na=False)
        for path in (find("barcodes.tsv"), find("features.tsv", "genes.tsv"))
    )
    return counts, cells[0], genes.get(1, genes[0]), genes.get(2)


def _from_h5(path: Path) -> tuple[Any, Any, Any, Any]:
    with require("h5py").File(path) as file:
        # Cell Ranger 2 names the group after the genome, and has no other features than genes.
        if len(file) != 1:
            raise ValueError(f"expected one matrix, found {list(file)}; name an AnnData .h5ad")
        (group,) = file.values()
        parts: Any = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        keys = "barcodes", "features/name", "features/feature_type", "gene_names"
        cells, genes, kinds, old = (group[k].asstr()[:] if k in group else None for k in keys)
        counts = sparse.csc_matrix(parts, shape=tuple(group["shape"][:]))
    return counts, cells, old if genes is None else genes, kinds
