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

    Parameters
    ----------
    adata : AnnData
        The cells. It may be backed: a test on an embedding does not read a large `X`.
    groupby : str
        The column of `obs` that holds the clusters, from any source. Cells whose label is missing
        or −1 are in no cluster. Labels that do not fit the matrix are refused.
    use_rep : str, optional
        The matrix that was clustered: a key of `obsm`, or "X". By default it is the one that the
        neighbour graph was built on. Without a graph it is the principal components if `obsm` has
        no other embedding, and `X` if it has none. A UMAP or t-SNE is used only if named here.
    n_pcs : int, optional
        The number of leading columns of the embedding to use; by default, as many as the graph.
    layer : str, optional
        A layer to test, in place of an embedding.
    algorithm : str, clusterer or callable, optional
        What made the labels, as for `ns.membership_test`. Only the baselines "flat" and "either"
        need it. For labels from `sc.tl.leiden` or `sc.tl.louvain` they take `ns.Leiden` with the
        settings in `uns`, and refuse labels that it does not reproduce.
    neighbors_key : str, optional
        The key in `uns` of the graph that made the labels, if there are several.
    batch_key : str, optional
        A column of `obs`, such as the donor. Cells are then compared within each batch.
    key_added : str, default "membership"
        The key in `uns`, and the prefix of the new columns.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    **options
        Passed to `ns.membership_test`, such as `baseline`, `rng` and `n_jobs`.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `obs` gains `{key_added}_pvalue`, `_qvalue`, `_pip`, `_keep` (the mask of `keep()`) and
        `_runner_up`. `uns[key_added]` holds `params`, `summary` and the table `clusters`.

    References
    ----------
    N. C. Chung, "Statistical significance of cluster membership for unsupervised evaluation of
    cell identities", Bioinformatics 36(10), 2020.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> adata.obs["line"] = KMeans(2, random_state=0).fit_predict(adata.X)
    >>> ns.tl.membership(adata, "line", rng=0)
    >>> confident = adata[adata.obs["membership_keep"]]
    """
    adata = _target(adata, key_added, copy, groupby)
    labels, batches = _groups(adata, groupby, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, layer, graph=neighbors_key)
    algorithm = stored.algorithm_for(
        adata, labels, matrix.values, algorithm, options.get("baseline"), graph=neighbors_key
    )
    result = ns.membership_test(matrix.values, labels, algorithm=algorithm, **batches, **options)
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
    batch_key: str | None = None,
    fdr: float = 0.05,
    key_added: str = "split",
    copy: bool = False,
    **options: Any,
) -> "AnnData | None":
    """Suggest which clusters in `obs[groupby]` to merge, because they are slices of one cloud.

    Parameters
    ----------
    adata : AnnData
        The cells. It may be backed: a test on an embedding does not read a large `X`.
    groupby : str
        The column of `obs` that holds the clusters, from any source. Cells whose label is missing
        or −1 are in no cluster. Labels that do not fit the matrix are refused.
    use_rep : str, optional
        The matrix that was clustered: a key of `obsm`, or "X". By default it is the one that the
        neighbour graph was built on. Without a graph it is the principal components if `obsm` has
        no other embedding, and `X` if it has none. A UMAP or t-SNE is used only if named here.
    n_pcs : int, optional
        The number of leading columns of the embedding to use; by default, as many as the graph.
    layer : str, optional
        A layer to test, in place of an embedding.
    algorithm : str, clusterer or callable, optional
        Passed to `ns.split_test` if given. Labels need none.
    neighbors_key : str, optional
        The key in `uns` of the graph that made the labels, if there are several.
    batch_key : str, optional
        A column of `obs`, such as the donor. Cells are then compared within each batch.
    fdr : float, default 0.05
        The false discovery rate at which two clusters count as distinct.
    key_added : str, default "split"
        The key in `uns`, and the prefix of the new columns.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    **options
        Passed to `ns.split_test`, such as `rng` and `n_jobs`.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `obs[f"{key_added}_merged"]` holds the labels after merging. `uns[key_added]` holds
        `params`, `summary`, `pairs` (the tests) and `merges` (each merged cluster, and into which).

    Examples
    --------
    >>> import anndata, numpy as np, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> adata = anndata.AnnData(np.random.default_rng(0).normal(size=(200, 4)))
    >>> adata.obs["slice"] = KMeans(2, random_state=0).fit_predict(adata.X)
    >>> ns.tl.split(adata, "slice", rng=0)
    >>> adata.obs["split_merged"].nunique()
    1
    """
    adata = _target(adata, key_added, copy, groupby)
    labels, batches = _groups(adata, groupby, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, layer, graph=neighbors_key)
    if algorithm is not None:
        options["algorithm"] = stored.algorithm_for(
            adata, labels, matrix.values, algorithm, graph=neighbors_key
        )
    result = ns.split_test(matrix.values, labels, **batches, **options)
    merged = pd.Series(np.asarray(result.merged_labels(fdr=fdr)))
    into = dict(zip(labels, merged, strict=True))
    merges = [(name, into[name]) for group in result.merges(fdr=fdr) for name in group]
    adata.obs[f"{key_added}_merged"] = pd.Categorical(merged)
    params = {"groupby": groupby, "batch_key": batch_key, "fdr": fdr, **matrix.params}
    adata.uns[key_added] = _record(result, **params) | {
        "pairs": _storable(result.to_frame()),
        "merges": _storable(pd.DataFrame(merges, columns=["cluster", "into"])),
    }
    return adata if copy else None


def features(
    adata: "AnnData",
    *,
    n_pcs: int | None = None,
    layer: str | None = None,
    mask_var: Any = "highly_variable",
    key_added: str = "jackstraw",
    copy: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> "AnnData | None":
    """Test which genes drive the first `n_pcs` principal components of `X` or a layer.

    Parameters
    ----------
    adata : AnnData
        The cells. Genes are centred and not scaled. A sparse matrix stays sparse; a backed or
        Dask one is read into memory.
    n_pcs : int, optional
        The number of components. By default `ns.choose_components` decides.
    layer : str, optional
        A layer to test in place of `X`.
    mask_var : str, array of bool or None, default "highly_variable"
        The genes to test: a column of `var`, or True or False for each gene. The others get NaN.
        All are tested if it is None, or if the default column does not exist.
    key_added : str, default "jackstraw"
        The key in `uns`, and the prefix of the new columns.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    rng : int or numpy.random.Generator, optional
        The seed. The one that was used is recorded in `params`.
    n_jobs : int, optional
        The number of threads; by default, every core.
    progress : bool, optional
        Whether to show a progress bar; by default, once a run proves long.
    **options
        Passed to `ns.feature_test`, such as `n_resamples`.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `var` gains `{key_added}_statistic`, `_pvalue`, `_qvalue` and `_pip`. `uns[key_added]`
        holds `params` and `summary`.

    References
    ----------
    N. C. Chung and J. D. Storey, "Statistical significance of variables driving systematic
    variation in high-dimensional data", Bioinformatics 31(4), 2015.

    Examples
    --------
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
    used_mask = mask_var if mask is not None and isinstance(mask_var, str) else mask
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


def _groups(
    adata: Any, groupby: str, batch_key: str | None
) -> tuple["pd.Series[Any]", dict[str, Any]]:
    """The labels, and the keyword that gives a test the batches, if there are any."""
    labels = stored.obs_column(adata, groupby, "groupby")
    if batch_key is None:
        return labels, {}
    return labels, {"strata": stored.obs_column(adata, batch_key, "batch_key")}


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
