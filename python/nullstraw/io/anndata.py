"""Finds in an AnnData what scanpy left there: matrices, labels, and how the labels were made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._engine.memory import require_memory
from .._engine.options import check_count
from ..clustering.leiden import Leiden

# With no more variables than this, scanpy builds its graph on X and ignores X_pca.
_SCANPY_FEW_VARIABLES = 50


@dataclass(frozen=True)
class Matrix:
    """A matrix in memory, dense or sparse, with the options that would select it again."""

    values: Any
    columns: "pd.Index[Any]"
    description: str
    params: dict[str, Any]

    def to_frame(self, rows: "pd.Index[Any]") -> pd.DataFrame:
        values = self.values
        if sparse.issparse(values):
            size = 8.0 * len(rows) * len(self.columns)
            require_memory(size, f"{self.description} made dense", "use ns.tl from Python")
            values = self.values.toarray()
        return pd.DataFrame(values, index=rows, columns=self.columns, copy=False)


def obs_column(adata: Any, key: str, name: str) -> "pd.Series[Any]":
    if not isinstance(key, str) or key not in adata.obs:
        raise ValueError(f"{name} {key!r} is not a column of obs; there are {list(adata.obs)}")
    column: pd.Series[Any] = adata.obs[key]
    return column


def variables(adata: Any, layer: str | None, mask: Any = None) -> Matrix:
    """X or a layer, with the columns that `mask` keeps."""
    if layer is not None and layer not in adata.layers:
        raise ValueError(f"layer {layer!r} is not in layers; there are {list(adata.layers)}")
    values = adata.X if layer is None else adata.layers[layer]
    if values is None:
        raise ValueError("X is empty; name a layer, or a key of obsm as use_rep")
    description = "X" if layer is None else f"the layer {layer!r}"
    values, columns = _in_memory(values), adata.var_names
    if mask is not None:
        values, columns = values[:, np.flatnonzero(mask)], columns[mask]
        description += f", {len(columns):,} of {adata.n_vars:,} variables"
    return Matrix(values, columns, description, {"layer": layer})


def variable_mask(adata: Any, mask_var: str | None) -> Any:
    """As in scanpy's PCA, "highly_variable" applies only if such a column exists."""
    if mask_var is None or (mask_var == "highly_variable" and mask_var not in adata.var):
        return None
    if mask_var not in adata.var or not pd.api.types.is_bool_dtype(adata.var[mask_var]):
        raise ValueError(f"mask_var {mask_var!r} is not a column of True and False in var")
    return adata.var[mask_var].to_numpy(dtype=bool)


def embedding(
    adata: Any,
    use_rep: str | None,
    n_pcs: int | None = None,
    layer: str | None = None,
    graph: Mapping[str, Any] | None = None,
) -> Matrix:
    """The matrix to cluster on. Where the caller is silent, the one that `graph` was built on."""
    if layer is not None:
        if use_rep not in (None, "X") or n_pcs:
            raise ValueError("pass either layer, or use_rep and n_pcs")
        return variables(adata, layer)
    if n_pcs is not None:
        n_pcs = check_count("n_pcs", n_pcs, low=0)
    if graph is not None and use_rep in (None, graph.get("use_rep", "X_pca")):
        if use_rep is None and n_pcs is None and adata.n_vars <= _SCANPY_FEW_VARIABLES:
            use_rep = graph.get("use_rep", "X")
        use_rep = use_rep or graph.get("use_rep")
        n_pcs = graph.get("n_pcs") if n_pcs is None else n_pcs
    if use_rep is None:
        use_rep = "X_pca" if n_pcs or (n_pcs is None and "X_pca" in adata.obsm) else "X"
    if use_rep not in adata.obsm:
        if use_rep == "X":
            matrix = variables(adata, None)
            return Matrix(matrix.values, matrix.columns, "X", {"use_rep": "X"})
        raise ValueError(f"{use_rep!r} is not in obsm, which has {list(adata.obsm)}; compute it")
    values = _in_memory(adata.obsm[use_rep])
    n_pcs = check_count("n_pcs", n_pcs or values.shape[1], high=values.shape[1])
    return Matrix(
        values[:, :n_pcs],
        pd.Index([f"{use_rep}{i + 1}" for i in range(n_pcs)]),
        f"{n_pcs} columns of {use_rep}",
        {"use_rep": use_rep, "n_pcs": n_pcs},
    )


def clustering(
    adata: Any, groupby: str | None, algorithm: Any, neighbors_key: str | None = None
) -> tuple[Any, Mapping[str, Any] | None]:
    """The algorithm that made the labels, and the settings of its graph if it had one."""
    made_with = _params(adata, groupby)
    # Louvain's default resolution is None, which older files leave out.
    is_louvain = bool(made_with) and str(groupby).startswith("louvain")
    is_from_graph = "resolution" in made_with or is_louvain
    asks_for_leiden = isinstance(algorithm, str) and algorithm == "leiden"
    if not (asks_for_leiden or (algorithm is None and is_from_graph)):
        uses_graph = is_from_graph or neighbors_key is not None
        return algorithm, _graph(adata, neighbors_key) if uses_graph else None
    graph = _graph(adata, neighbors_key)
    found = {key: graph[key] for key in ("n_neighbors", "metric") if graph and key in graph}
    if made_with.get("resolution") is not None:
        found["resolution"] = float(made_with["resolution"])
    return Leiden(**found), graph


def _graph(adata: Any, key: str | None) -> Mapping[str, Any] | None:
    graphs = {
        name: _params(adata, name)
        for name, entry in adata.uns.items()
        if isinstance(entry, Mapping) and "connectivities_key" in entry
    }
    if "n_neighbors" in _params(adata, "neighbors"):
        graphs["neighbors"] = _params(adata, "neighbors")
    if key is not None and key not in graphs:
        raise ValueError(f"neighbors_key {key!r} is no graph in uns; there are {list(graphs)}")
    if key is None and len(graphs) > 1:
        raise ValueError(
            f"uns has several neighbour graphs, {list(graphs)}, and scanpy does not record which "
            "one made the labels; name it as neighbors_key"
        )
    return graphs[key] if key is not None else next(iter(graphs.values()), None)


def _params(adata: Any, key: str | None) -> Mapping[str, Any]:
    entry = adata.uns.get(key)
    params = entry.get("params") if isinstance(entry, Mapping) else None
    return params if isinstance(params, Mapping) else {}


def _in_memory(values: Any) -> Any:
    if hasattr(values, "to_memory"):  # a sparse matrix in a backed file
        values = values.to_memory()
    return values.tocsr() if hasattr(values, "tocsr") else np.asarray(values)
