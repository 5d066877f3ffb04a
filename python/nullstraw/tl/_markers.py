"""Which genes set each group of cells apart?"""

from typing import TYPE_CHECKING

import nullstraw as ns

from .._engine.types import Rng
from ..io import anndata as stored
from ..io import annotations
from ._inputs import batches, require_spared, target

if TYPE_CHECKING:
    from anndata import AnnData


def markers(
    adata: "AnnData",
    groupby: str,
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    neighbors_key: str | None = None,
    batch_key: str | None = None,
    against: str = "rest",
    key_added: str = "markers",
    copy: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> "AnnData | None":
    """Find the genes that set each distinct group apart, with p-values that hold after clustering.

    Clusters that are not distinct are compared as one group. The cells are the unit: it is no test
    between donors or conditions.

    Parameters
    ----------
    adata : AnnData
        The cells. Raw counts are normalized in a copy, and backed or Dask genes are read into
        memory. Other genes, dense or sparse, are not copied.
    groupby : str
        The column of `obs` that holds the clusters, from any source. Cells whose label is missing
        or −1 are left out. Labels that do not fit the matrix are refused.
    use_rep : str, optional
        The matrix that was clustered: a key of `obsm`, or "X". By default it is the one that the
        neighbour graph was built on. Without a graph it is the principal components if `obsm` has
        no other embedding, and `layer` or `X` if it has none. A UMAP or t-SNE is used only if
        named here.
    n_pcs : int, optional
        The number of leading columns of the embedding to use; by default, as many as the graph.
    layer : str, optional
        The layer whose genes are tested as markers. Raw counts are first normalized for depth.
    use_raw : bool, optional
        Whether to take the genes from `raw`. As in scanpy, the default is to do so if `raw` exists
        and no `layer` is named, and otherwise to take them from `X`.
    neighbors_key : str, optional
        The key in `uns` of the graph that made the labels, if there are several.
    batch_key : str, optional
        A column of `obs`, such as the donor. A shift between batches then makes no group and no
        marker.
    against : {"rest", "nearest"}, default "rest"
        Whether a group is compared with all other groups together, or with the nearest one.
    key_added : str, default "markers"
        The key in `uns`, and the prefix of the new column.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    rng : int or numpy.random.Generator, optional
        Accepted as by the other tools. The result does not depend on it.
    n_jobs : int, optional
        The number of threads; by default, every core.
    progress : bool, optional
        Whether to show a progress bar; by default, once a run proves long.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `obs[f"{key_added}_group"]` holds each cell's group. `uns[key_added]` has the layout of
        `sc.tl.rank_genes_groups`: `names`, `scores`, `logfoldchanges`, `pvals` and `pvals_adj`
        have a field for each group, with its genes by falling score. So have `effects`, `aucs`
        and `positions` (among the tested genes). It also holds `params`, `summary` and the table
        `groups`.

    References
    ----------
    P. H. van Elteren, "On the combination of independent two-sample tests of Wilcoxon",
    Bulletin of the International Statistical Institute 37, 1960.

    Examples
    --------
    Two populations that differ in the gene "d", cut into four clusters:

    >>> import anndata, numpy as np, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 3] += 8
    >>> adata = anndata.AnnData(X)
    >>> adata.var_names = ["a", "b", "c", "d", "e"]
    >>> adata.obs["slice"] = KMeans(4, random_state=0).fit_predict(X)
    >>> ns.tl.markers(adata, "slice")
    >>> group = adata.obs["markers_group"].iloc[0]
    >>> adata.uns["markers"]["names"][group][0]
    'd'
    """
    adata = target(adata, key_added, copy, groupby)
    require_spared(f"{key_added}_group", groupby, batch_key)
    labels, strata = stored.obs_column(adata, groupby, "groupby"), batches(adata, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, graph=neighbors_key, otherwise=layer)
    genes = stored.genes(adata, layer, use_raw, otherwise=matrix)
    result = ns.marker_test(
        matrix.values,
        labels,
        features=genes.values,
        feature_names=genes.columns,
        against=against,
        rng=rng,
        n_jobs=n_jobs,
        progress=progress,
        **strata,
    )
    params = {"groupby": groupby, "batch_key": batch_key, **matrix.params}
    annotations.store_markers(adata, result, key_added, params, genes)
    return adata if copy else None
