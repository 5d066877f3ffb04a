"""Finds in an AnnData what scanpy left there: matrices, labels, and how the labels were made."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._engine.inputs import as_table
from .._engine.memory import require_memory
from .._engine.options import check_count
from .._engine.run import Run
from ..clustering.leiden import Leiden
from .counts import are_counts, log_normalized
from .label_fit import label_fit

# With no more variables than this, scanpy builds its graph on X and ignores X_pca.
_SCANPY_FEW_VARIABLES = 50
# Pictures of the cells, which tear one cloud into islands, and their places in the tissue.
# The audit's own map ends in _map.
_PICTURE = re.compile(
    r"umap|t[-_]?sne|densmap|draw_graph|pacmap|trimap|phate|mde$|spatial|_map$", re.I
)
# Two runs of Leiden on the same cells agree better than this (adjusted Rand index).
_SAME_CLUSTERING = 0.5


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
            require_memory(size, f"{self.description} made dense", "keep fewer genes or cells")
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


def genes(adata: Any, layer: str | None, use_raw: bool | None, *, otherwise: Matrix) -> Matrix:
    """The matrix to seek markers in, chosen as scanpy chooses it; `otherwise` if there is none."""
    if use_raw is None:
        use_raw = layer is None and adata.raw is not None
    if use_raw and layer is not None:
        raise ValueError("pass either layer or use_raw")
    if use_raw and adata.raw is None:
        raise ValueError("use_raw is True, but there is no raw")
    if not use_raw and layer is None and (adata.n_vars == 0 or not _has_x(adata)):
        if adata.n_vars and adata.layers:
            raise ValueError(f"X is empty; name the genes' layer, one of {list(adata.layers)}")
        return replace(otherwise, params={"use_raw": False})
    matrix = variables(adata.raw if use_raw else adata, layer)
    description = "raw" if use_raw else matrix.description
    params: dict[str, Any] = {"layer": layer, "use_raw": use_raw}
    if are_counts(matrix.values):
        # Or else every gene would mark the cells that were sequenced more deeply.
        matrix = replace(matrix, values=log_normalized(matrix.values))
        description += ", normalized for depth"
        params["normalized"] = True
    return replace(matrix, description=description, params=params)


def _has_x(adata: Any) -> bool:
    if not adata.isbacked:
        return adata.X is not None
    if not adata.file.is_open:  # a closed file seems to hold nothing
        adata.file.open()
    return "X" in adata.file


def variable_mask(adata: Any, mask_var: Any) -> Any:
    """From a column's name or an array. As in scanpy, "highly_variable" need not exist."""
    if isinstance(mask_var, str):
        if mask_var == "highly_variable" and mask_var not in adata.var:
            return None
        if mask_var not in adata.var or not pd.api.types.is_bool_dtype(adata.var[mask_var]):
            raise ValueError(f"mask_var {mask_var!r} is not a column of True and False in var")
        return adata.var[mask_var].to_numpy(dtype=bool)
    if mask_var is None:
        return None
    if isinstance(mask_var, pd.Series) and not mask_var.index.equals(adata.var_names):
        mask_var = mask_var.reindex(adata.var_names)
    mask = np.asarray(mask_var)
    if mask.dtype != bool or mask.shape != (adata.n_vars,):
        raise ValueError(
            f"mask_var must be True or False for each of the {adata.n_vars:,} variables, "
            f"got {mask.dtype} of shape {mask.shape}"
        )
    return mask


def embedding(
    adata: Any,
    labels: "pd.Series[Any] | None",
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    *,
    graph: str | None = None,
    otherwise: str | None = None,
) -> Matrix:
    """The matrix that was clustered, which `labels` must fit. `graph` is a key of `uns`.

    Where the caller is silent, it is the one that the neighbour graph was built on. With neither
    a graph nor an embedding, it is the layer `otherwise`, or X.
    """
    if n_pcs is not None:
        n_pcs = check_count("n_pcs", n_pcs, low=0)
    if layer is not None and (use_rep not in (None, "X") or n_pcs):
        raise ValueError("pass either layer, or use_rep and n_pcs")
    is_named = use_rep is not None or layer is not None or n_pcs == 0
    settings = _graph(adata, graph, is_needed=not is_named)
    if not is_named:
        use_rep = _clustered_key(adata, settings, wants_components=n_pcs is not None)
        layer = otherwise if settings is None and use_rep == "X" else None
    if layer is not None:
        matrix = variables(adata, layer)
    elif use_rep in (None, "X") and "X" not in adata.obsm:
        matrix = replace(variables(adata, None), params={"use_rep": "X"})
    else:
        if n_pcs is None and settings and _stem(use_rep) == _stem(settings.get("use_rep", "pca")):
            n_pcs = settings.get("n_pcs")
        matrix = _components(adata, use_rep, n_pcs)
    if labels is not None:
        _require_fit(adata, labels, matrix, is_named)
    return matrix


def algorithm_for(
    adata: Any,
    labels: "pd.Series[Any] | None",
    values: Any,
    algorithm: Any,
    baseline: str | None = None,
    *,
    graph: str | None = None,
) -> Any:
    """The caller's algorithm; if there is none and `baseline` needs one, what `uns` records."""
    groupby = None if labels is None else str(labels.name)
    made_with = _params(adata, groupby)
    # Louvain's default resolution is None, which older files leave out.
    is_from_graph = "resolution" in made_with or (made_with and str(groupby).startswith("louvain"))
    refits = baseline in ("flat", "either")
    asks_for_leiden = isinstance(algorithm, str) and algorithm == "leiden"
    if asks_for_leiden or (algorithm is None and refits and is_from_graph):
        settings = {**(_graph(adata, graph, is_needed=True) or {})}
        settings = {key: settings[key] for key in ("n_neighbors", "metric") if key in settings}
        algorithm = Leiden(**settings, resolution=float(made_with.get("resolution", 1)))
    if refits and labels is not None and isinstance(algorithm, Leiden):
        _require_same_clustering(algorithm, values, labels)
    return algorithm


def _require_same_clustering(algorithm: Leiden, values: Any, labels: "pd.Series[Any]") -> None:
    from sklearn.metrics import adjusted_rand_score

    codes = pd.factorize(labels)[0]
    found = algorithm.find(as_table(values).values, Run.start(0, 1, False)).codes
    if (agreement := adjusted_rand_score(codes[codes >= 0], found[codes >= 0])) < _SAME_CLUSTERING:
        raise ValueError(
            f"this baseline clusters the cells again, and {algorithm} does not reproduce "
            f"{labels.name!r} (adjusted Rand index {agreement:.2f}); the 'average' baseline "
            "takes labels from any source"
        )


def _components(adata: Any, key: str | None, n_pcs: int | None) -> Matrix:
    if key not in adata.obsm:
        raise ValueError(f"{key!r} is not in obsm, which has {list(adata.obsm)}; compute it")
    values = _in_memory(adata.obsm[key])
    n_pcs = check_count("n_pcs", n_pcs or values.shape[1], high=values.shape[1])
    return Matrix(
        values[:, :n_pcs],
        pd.Index([f"{key}{i + 1}" for i in range(n_pcs)]),
        f"{n_pcs} columns of {key}",
        {"use_rep": key, "n_pcs": n_pcs},
    )


def _stem(key: object) -> str:
    """scanpy writes X_pca, and converters from R write pca or PCA."""
    return str(key).lower().removeprefix("x_")


def _candidates(adata: Any) -> list[str]:
    def is_numeric(values: Any) -> bool:
        dtypes = values.dtypes if isinstance(values, pd.DataFrame) else [values.dtype]
        return len(values.shape) == 2 and all(dtype.kind in "iuf" for dtype in dtypes)

    return [key for key in adata.obsm if not _PICTURE.search(key) and is_numeric(adata.obsm[key])]


def _choose_among(adata: Any, reason: str) -> ValueError:
    keys = _candidates(adata) + ["X"] * (adata.n_vars > 0)
    return ValueError(f"{reason}; name the matrix with use_rep. The candidates are {keys}")


def _clustered_key(adata: Any, graph: Mapping[str, Any] | None, wants_components: bool) -> str:
    candidates = _candidates(adata)
    named = (graph or {}).get("use_rep", "X_pca")
    if _PICTURE.search(named):
        raise _choose_among(
            adata,
            f"the neighbour graph was built on {named!r}, which can tear a cloud into islands",
        )
    matches = (
        [named] if named in candidates else [k for k in candidates if _stem(k) == _stem(named)]
    )
    if graph is None:
        if matches and (len(candidates) == 1 or wants_components):
            return matches[0]
        if candidates or wants_components:
            raise _choose_among(adata, "no neighbour graph says which matrix was clustered")
        return "X"
    if named == "X" or ("use_rep" not in graph and graph.get("n_pcs") == 0):
        return "X"
    # Few variables may be what is left of many, so their number alone proves nothing.
    may_be_x = "use_rep" not in graph and 0 < adata.n_vars <= _SCANPY_FEW_VARIABLES
    if may_be_x and not wants_components and _was_built_on_x(adata, graph, not candidates):
        return "X"
    if not matches:
        raise _choose_among(adata, f"the neighbour graph was built on {named!r}, which is gone")
    return matches[0]


def _was_built_on_x(adata: Any, graph: Mapping[str, Any], otherwise: bool) -> bool:
    """Whether the distances from one cell to its neighbours are those in X."""
    from sklearn.metrics import pairwise_distances

    if graph["distances_key"] not in adata.obsp or adata.X is None:
        return otherwise
    distances = sparse.csr_array(adata.obsp[graph["distances_key"]])
    cell = int(np.argmax(np.diff(distances.indptr)))
    stored = distances[[cell]]
    rows = sparse.csr_array(_in_memory(adata.X)[[cell, *stored.indices]]).toarray().astype(float)
    found = pairwise_distances(rows[:1], rows, metric=graph.get("metric", "euclidean"))[0, 1:]
    return stored.nnz > 0 and np.allclose(found, stored.data, rtol=1e-3, atol=1e-6)


def _require_fit(adata: Any, labels: "pd.Series[Any]", matrix: Matrix, is_named: bool) -> None:
    """Refuse labels that fit by chance alone, or half as well as in a matrix that we passed by."""
    fit, by_chance = label_fit(matrix.values, labels)
    if is_named and not fit <= by_chance:
        return
    others = [key for key in _candidates(adata) if key != matrix.params.get("use_rep")]
    fits = {key: label_fit(_in_memory(adata.obsm[key]), labels)[0] for key in others}
    if fit <= by_chance or any(fit < other / 2 for other in fits.values()):
        scores = "".join(f", and {score:.2f} in {key}" for key, score in fits.items())
        raise _choose_among(
            adata,
            f"the labels in {labels.name!r} do not fit {matrix.description}: from 0 (chance) to 1, "
            f"their fit is {max(fit, 0):.2f} there{scores}",
        )


def _graph(adata: Any, key: str | None, *, is_needed: bool) -> Mapping[str, Any] | None:
    graphs = {
        name: {
            **_params(adata, name),
            "distances_key": _single(entry.get("distances_key", "distances")),
        }
        for name, entry in adata.uns.items()
        if isinstance(entry, Mapping) and ("connectivities_key" in entry or name == "neighbors")
    }
    if key is not None and key not in graphs:
        raise ValueError(f"neighbors_key {key!r} is no graph in uns; there are {list(graphs)}")
    if key is not None or len(graphs) == 1:
        return graphs[key or next(iter(graphs))]
    if graphs and is_needed:
        raise ValueError(
            f"uns has several neighbour graphs, {list(graphs)}, and scanpy does not record which "
            "one made the labels; name it with neighbors_key"
        )
    return None


def _params(adata: Any, key: str | None) -> Mapping[str, Any]:
    entry = adata.uns.get(key)
    params = entry.get("params") if isinstance(entry, Mapping) else None
    found = {k: _single(v) for k, v in params.items()} if isinstance(params, Mapping) else {}
    return {name: value for name, value in found.items() if value is not None}


def _single(value: Any) -> Any:
    """Older scanpy, RAPIDS and R store 15 as [15], array([15]) or 15.0, and None as [] or NaN."""
    if isinstance(value, list | tuple | np.ndarray | np.generic):
        items = np.ravel(np.asarray(value, dtype=object)).tolist()
        if len(items) > 1:
            return value
        value = np.asarray(items[0]).item() if items else None
    if isinstance(value, float):
        return int(value) if value.is_integer() else None if np.isnan(value) else value
    return value.decode() if isinstance(value, bytes) else value


def _in_memory(values: Any) -> Any:
    if hasattr(values, "to_memory"):  # a sparse matrix in a backed file
        values = values.to_memory()
    if hasattr(values, "compute"):  # Dask, whose blocks may be sparse
        values = values.compute()
    if not hasattr(values, "tocsr"):
        return np.asarray(values)
    return values if getattr(values, "format", None) == "csc" else values.tocsr()
