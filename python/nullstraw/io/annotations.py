"""Writes results into an AnnData, as fields that scanpy reads and `write_h5ad` can store.

`params` are the options of the call in `ns.tl`. Its `groupby` is None if the clusters are not in
`obs`. docs/single-cell.md lists the fields.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._engine.grouping import Groups
from .._engine.result import Result
from .._engine.types import Floats, Ints
from ..auditing.result import AuditResult
from ..groups.result import SplitResult
from ..markers.result import MarkerResult
from ..membership.result import MembershipResult
from .anndata import Matrix
from .counts import are_whole

Params = dict[str, Any]

# These hold a value for each cell or gene, which the AnnData has already.
_NOT_RECORDED = ("strata", "feature_names")
# scanpy adds this to both means of a fold change.
_TINY_MEAN = 1e-9


def store_audit(adata: Any, result: AuditResult, key: str, params: Params, genes: Matrix) -> None:
    """`genes` is the matrix whose columns were tested as markers."""
    split, column = result.split, f"{key}_group"
    leaders = _leaders(split.groups.names, split.merges())
    groups = _merged(split.groups, leaders).rename_categories(str)
    markers = _marker_record(adata, result.markers, column, params, genes)
    _store_groups(adata, column, groups)
    _store_cells(adata, result.membership, key, params)
    adata.obsm[f"{key}_map"] = result.coordinates.astype(np.float32)
    adata.uns[key] = record(result, params | genes.params) | _split_tables(split, leaders)
    adata.uns[f"{key}_markers"] = markers


def store_membership(adata: Any, result: MembershipResult, key: str, params: Params) -> None:
    clusters = _storable(result.cluster_table().reset_index())
    _store_cells(adata, result, key, params)
    adata.uns[key] = record(result, params) | {"clusters": clusters}


def store_split(adata: Any, result: SplitResult, key: str, params: Params) -> None:
    """`params` has the `fdr` at which to merge."""
    leaders = _leaders(result.groups.names, result.merges(params["fdr"]))
    _store_groups(adata, f"{key}_merged", _merged(result.groups, leaders))
    adata.uns[key] = record(result, params) | _split_tables(result, leaders)


def store_markers(
    adata: Any, result: MarkerResult, key: str, params: Params, genes: Matrix
) -> None:
    codes, names = pd.factorize(adata.obs[params["groupby"]], sort=True)
    names = pd.Index(np.asarray(names))
    leaders = _leaders(names, result.clusters)
    leaders[names.isin([-1, "-1"])] = -1
    groups = _merged(Groups(codes, names), leaders).rename_categories(str)
    adata.uns[key] = _marker_record(adata, result, f"{key}_group", params, genes)
    _store_groups(adata, f"{key}_group", groups)


def record(result: Result, params: Params) -> dict[str, Any]:
    """The `params` and the `summary`, as numbers and text, with no None."""
    params = {**result.settings, **params, "rng": result.seed}
    kept = {
        name: _storable_value(value)
        for name, value in params.items()
        if value is not None and name not in _NOT_RECORDED
    }
    return {"params": kept, "summary": result.summary()}


def _leaders(names: "pd.Index[Any]", merges: list[list[Any]]) -> Ints:
    """For each cluster, the position of the first in its group."""
    leaders = np.arange(len(names))
    for merged in merges:
        positions = names.get_indexer(pd.Index(merged, tupleize_cols=False))
        leaders[positions] = positions[0]
    return leaders


def _merged(clusters: Groups, leaders: Ints) -> pd.Categorical:
    """Each cell's group. A cluster whose leader is −1 is in none."""
    first = np.unique(leaders[leaders >= 0])
    positions = np.where(leaders < 0, -1, np.searchsorted(first, leaders))
    return _categorical(clusters.codes, positions, clusters.names[first])


def _categorical(codes: Ints, positions: Ints, categories: "pd.Index[Any]") -> pd.Categorical:
    """`categories[positions[codes]]`, without an object for each cell. −1 is missing."""
    return pd.Categorical.from_codes(np.append(positions, -1).astype(np.int32)[codes], categories)


def _store_groups(adata: Any, column: str, groups: pd.Categorical) -> None:
    adata.obs[column] = groups
    # scanpy's plots would reuse the tree of an earlier run's groups, and fail.
    adata.uns.pop(f"dendrogram_{column}", None)


def _store_cells(adata: Any, result: MembershipResult, key: str, params: Params) -> None:
    for name in ("pvalue", "qvalue", "pip", "confidence", "outlier"):
        adata.obs[f"{key}_{name}"] = getattr(result, name)
    adata.obs[f"{key}_keep"] = result.keep()
    names = categories = result.groups.names
    if params["groupby"] is None:
        names = categories = names.astype(str)
    elif isinstance(dtype := adata.obs[params["groupby"]].dtype, pd.CategoricalDtype):
        categories = dtype.categories  # so that plots give them the labels' colours
    positions = categories.get_indexer(names)
    adata.obs[f"{key}_runner_up"] = _categorical(result.rival_codes, positions, categories)


def _split_tables(result: SplitResult, leaders: Ints) -> dict[str, pd.DataFrame]:
    names, sizes = result.groups.names, result.groups.sizes
    merges = pd.DataFrame({"cluster": names, "into": names[leaders]})
    tables = {
        "pairs": result.to_frame(),
        "clusters": pd.DataFrame({"cluster": names, "group": names[leaders], "size": sizes}),
        "merges": merges[np.bincount(leaders)[leaders] > 1],
    }
    return {name: _storable(table) for name, table in tables.items()}


def _marker_record(
    adata: Any, result: MarkerResult, column: str, params: Params, genes: Matrix
) -> dict[str, Any]:
    """The layout of `sc.tl.rank_genes_groups`, for the groups in `obs[column]`."""
    scanpys = {
        "groupby": column,
        "reference": result.settings["against"],
        "method": "nullstraw",
        "corr_method": "benjamini-hochberg",
    }
    stored = record(result, params | genes.params | scanpys | {"clusters": params["groupby"]})
    groups = list(map(str, result.groups))
    table = pd.DataFrame({"group": groups, "size": result.sizes})
    if result.rivals is not None:
        table["against"] = [groups[rival] for rival in result.rivals]
    stored["groups"] = _storable(table)
    if not groups:  # a file cannot hold records with no field
        return stored
    order = np.argsort(-result.statistic, axis=1, kind="stable")
    fields: dict[str, np.ndarray] = {
        "scores": result.statistic.astype(np.float32),
        "logfoldchanges": _log_fold_changes(adata, result, genes).astype(np.float32),
        "pvals": result.pvalue,
        "pvals_adj": result.qvalue,
        "effects": result.effect,
        "aucs": result.auc,
    }
    ranked = {name: np.take_along_axis(values, order, axis=1) for name, values in fields.items()}
    ranked["names"] = result.columns.astype(str).to_numpy(object)[order]
    ranked["positions"] = order.astype(np.int32)  # names may repeat
    for name, rows in ranked.items():
        stored[name] = np.rec.fromarrays(list(rows), dtype=[(g, rows.dtype) for g in groups])
    return stored


def _log_fold_changes(adata: Any, result: MarkerResult, genes: Matrix) -> Floats:
    """As scanpy's, which takes the values for logarithms. Whole numbers are taken for counts."""
    means = np.array([result.mean, result.other_mean])
    base = None if "normalized" in genes.params else adata.uns.get("log1p", {}).get("base")
    # Scaled genes have negative means, and so no fold change.
    with np.errstate(all="ignore"):
        if not are_whole(genes.values):
            means = np.expm1(means * np.log(base or np.e))
        changes: Floats = np.log2(means[0] + _TINY_MEAN) - np.log2(means[1] + _TINY_MEAN)
    return changes


def _storable_value(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return str(value)
    return array if array.ndim else array.item()


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.select_dtypes(exclude=["number", "bool"]).columns
    categories = {name: pd.Categorical(list(map(str, frame[name]))) for name in text}
    return frame.assign(**categories).reset_index(drop=True)
