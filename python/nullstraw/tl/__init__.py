"""The tests for AnnData, in scanpy's manner: results go into `obs`, `var` and `uns`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import nullstraw as ns

from .._engine.extras import require
from .._engine.result import Result
from .._engine.run import Run
from .._engine.types import Rng
from ..io import anndata as stored

if TYPE_CHECKING:
    from anndata import AnnData

__all__ = ["features", "membership", "split"]


def membership(
    adata: "AnnData",
    groupby: str,
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    algorithm: Any = None,
    neighbors_key: str | None = None,
    batch_key: str | None = None,
    key_added: str = "membership",
    copy: bool = False,
    **options: Any,
) -> "AnnData | None":
    """Test whether each cell belongs to its cluster in `obs[groupby]`.

    For labels from `sc.tl.leiden` or `sc.tl.louvain`, the representation, the neighbours and the
    resolution are read from `uns`. Otherwise the test runs on `obsm["X_pca"]`, or on `X` if that
    is absent. `batch_key` names a column of `obs` whose groups each get their own baseline.
    `options`, such as `rng` and `n_jobs`, go to `ns.membership_test`.

    Adds `{key_added}_pvalue`, `_qvalue`, `_pip`, `_keep` (the mask of `keep()`) and `_runner_up`
    to `obs`, and `params`, `summary` and `clusters` to `uns[key_added]`. Returns a copy if `copy`,
    and otherwise None.

    >>> import anndata, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> adata.obs["line"] = KMeans(2, random_state=0).fit_predict(adata.X)
    >>> ns.tl.membership(adata, "line", rng=0)
    >>> confident = adata[adata.obs["membership_keep"]]
    """
    adata = _target(adata, key_added, copy, groupby)
    labels = stored.obs_column(adata, groupby, "groupby")
    strata = None if batch_key is None else stored.obs_column(adata, batch_key, "batch_key")
    algorithm, graph = stored.clustering(adata, groupby, algorithm, neighbors_key)
    matrix = stored.embedding(adata, use_rep, n_pcs, layer, graph)
    result = ns.membership_test(
        matrix.values, labels, algorithm=algorithm, strata=strata, **options
    )
    for name in ("pvalue", "qvalue", "pip"):
        adata.obs[f"{key_added}_{name}"] = getattr(result, name)
    adata.obs[f"{key_added}_keep"] = result.keep()
    adata.obs[f"{key_added}_runner_up"] = _like(labels, result.runner_up)
    adata.uns[key_added] = _record(result, groupby=groupby, batch_key=batch_key, **matrix.params)
    adata.uns[key_added]["clusters"] = _storable(result.cluster_table().reset_index())
    return adata if copy else None


def split(
    adata: "AnnData",
    groupby: str,
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    algorithm: Any = None,
    neighbors_key: str | None = None,
    fdr: float = 0.05,
    key_added: str = "split",
    copy: bool = False,
    **options: Any,
) -> "AnnData | None":
    """Suggest which clusters in `obs[groupby]` to merge, because they are slices of one cloud.

    The matrix and the algorithm are found as for `membership`. `options` go to `ns.split_test`.

    Adds `params`, `summary`, `pairs` (the tests) and `merges` (each cluster that would be merged
    at this `fdr`, and into which) to `uns[key_added]`, and the labels after merging to
    `obs[f"{key_added}_merged"]`. Returns a copy if `copy`, and otherwise None.

    >>> import anndata, numpy as np, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> adata = anndata.AnnData(np.random.default_rng(0).normal(size=(200, 4)))
    >>> adata.obs["slice"] = KMeans(2, random_state=0).fit_predict(adata.X)
    >>> ns.tl.split(adata, "slice", rng=0)
    >>> adata.obs["split_merged"].nunique()
    1
    """
    adata = _target(adata, key_added, copy, groupby)
    labels = stored.obs_column(adata, groupby, "groupby")
    algorithm, graph = stored.clustering(adata, groupby, algorithm, neighbors_key)
    matrix = stored.embedding(adata, use_rep, n_pcs, layer, graph)
    result = ns.split_test(matrix.values, labels, algorithm=algorithm, **options)
    merged = pd.Series(np.asarray(result.merged_labels(fdr=fdr)))
    into = dict(zip(labels, merged, strict=True))
    merges = [(name, into[name]) for group in result.merges(fdr=fdr) for name in group]
    adata.obs[f"{key_added}_merged"] = pd.Categorical(merged)
    adata.uns[key_added] = _record(result, groupby=groupby, fdr=fdr, **matrix.params) | {
        "pairs": _storable(result.to_frame()),
        "merges": _storable(pd.DataFrame(merges, columns=["cluster", "into"])),
    }
    return adata if copy else None


def features(
    adata: "AnnData",
    *,
    n_pcs: int | None = None,
    layer: str | None = None,
    mask_var: str | None = "highly_variable",
    key_added: str = "jackstraw",
    copy: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> "AnnData | None":
    """Test which genes drive the first `n_pcs` principal components of `X` or a layer.

    Without `n_pcs`, `ns.choose_components` decides. Like scanpy's PCA, it uses the highly
    variable genes if they are marked, and the others get NaN; `mask_var` names another column of
    `var`, or is None for all genes. `options` go to `ns.feature_test`.

    Adds `{key_added}_statistic`, `_pvalue`, `_qvalue` and `_pip` to `var`, and `params` and
    `summary` to `uns[key_added]`. Returns a copy if `copy`, and otherwise None.

    >>> import anndata, nullstraw as ns
    >>> adata = anndata.AnnData(ns.datasets.glass().to_numpy())
    >>> ns.tl.features(adata, n_pcs=2, rng=0)
    >>> list(adata.var)
    ['jackstraw_statistic', 'jackstraw_pvalue', 'jackstraw_qvalue', 'jackstraw_pip']
    """
    adata = _target(adata, key_added, copy)
    mask = stored.variable_mask(adata, mask_var)
    matrix = stored.variables(adata, layer, mask)
    # One recorded seed repeats both the choice and the test.
    seed = Run.start(rng, n_jobs, progress).seed
    run: dict[str, Any] = {"rng": seed, "n_jobs": n_jobs, "progress": progress}
    if n_pcs is None:
        n_pcs = ns.choose_components(matrix.values, **run).n_components
        if n_pcs == 0:
            raise ValueError("no principal component stands out from noise; pass n_pcs to go on")
    result = ns.feature_test(matrix.values, n_pcs, **run, **options)
    for name in ("statistic", "pvalue", "qvalue", "pip"):
        column = np.full(adata.n_vars, np.nan)
        column[slice(None) if mask is None else mask] = getattr(result, name)
        adata.var[f"{key_added}_{name}"] = column
    used_mask = None if mask is None else mask_var
    adata.uns[key_added] = _record(result, n_pcs=n_pcs, mask_var=used_mask, **matrix.params)
    return adata if copy else None


def _target(adata: Any, key_added: str, copy: bool, groupby: str | None = None) -> Any:
    if not isinstance(adata, require("anndata").AnnData):
        raise TypeError(f"adata must be an AnnData, got {type(adata)}")
    if not isinstance(key_added, str) or not key_added or "/" in key_added:
        raise ValueError(f"key_added must be a name without '/', got {key_added!r}")
    if key_added == groupby:
        raise ValueError(f"key_added would replace uns[{groupby!r}]; choose another name")
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def _like(labels: "pd.Series[Any]", values: np.ndarray) -> Any:
    """`values` with the categories of `labels`, so that plots give them the same colours."""
    categories = labels.astype("category").cat.categories
    return pd.Categorical.from_codes(categories.get_indexer(pd.Index(values)), categories)


def _record(result: Result, **params: Any) -> dict[str, Any]:
    """What `write_h5ad` can store: numbers and text, and no None."""
    params = {**result.settings, **params, "rng": result.seed}
    kept = {name: _storable_value(value) for name, value in params.items() if value is not None}
    return {"params": kept, "summary": result.summary()}


def _storable_value(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return str(value)
    return array if array.ndim else array.item()


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    text = frame.select_dtypes(exclude=["number", "bool"]).columns
    categories = {name: pd.Categorical(list(map(str, frame[name]))) for name in text}
    return frame.assign(**categories).reset_index(drop=True)
