"""Groups, cells and markers in one call."""

from typing import TYPE_CHECKING

import nullstraw as ns

from .._engine.types import Rng
from ..io import anndata as stored
from ..io import annotations
from ._inputs import batches, require_spared, target

if TYPE_CHECKING:
    from anndata import AnnData


def audit(
    adata: "AnnData",
    groupby: str | None = None,
    *,
    use_rep: str | None = None,
    n_pcs: int | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    neighbors_key: str | None = None,
    batch_key: str | None = None,
    key_added: str = "audit",
    copy: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> "AnnData | None":
    """Find which clusters are distinct, which cells belong, and which genes mark each group.

    Parameters
    ----------
    adata : AnnData
        The cells. Raw counts are normalized in a copy, and backed or Dask genes are read into
        memory. Other genes, dense or sparse, are not copied.
    groupby : str, optional
        The column of `obs` that holds the clusters, from any source. Cells whose label is missing
        or −1 are in no cluster. Labels that do not fit the matrix are refused. By default the
        groups are found, and there may be only one.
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
    key_added : str, default "audit"
        The key in `uns`, and the prefix of the other new fields.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    rng : int or numpy.random.Generator, optional
        The seed. The one that was used is recorded in `params`.
    n_jobs : int, optional
        The number of threads; by default, every core.
    progress : bool, optional
        Whether to show a progress bar; by default, once a run proves long.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `obs` gains `{key_added}_group` (named after its first cluster, as text), `_pip`,
        `_confidence`, `_runner_up`, `_outlier`, `_keep`, `_pvalue` and `_qvalue`.
        `uns[key_added]` holds `params`, `summary` and the tables `clusters`, `merges` and `pairs`.
        `uns[f"{key_added}_markers"]` holds the markers, as `ns.tl.markers` stores them, and
        `obsm[f"{key_added}_map"]` two principal components for `ns.pl.audit`.

    References
    ----------
    N. C. Chung, "Statistical significance of cluster membership for unsupervised evaluation of
    cell identities", Bioinformatics 36(10), 2020.

    Examples
    --------
    Two populations, cut into four clusters:

    >>> import anndata, numpy as np, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> X = np.random.default_rng(0).normal(size=(600, 5))
    >>> X[:200, 3] += 8
    >>> adata = anndata.AnnData(X)
    >>> adata.var_names = ["a", "b", "c", "d", "e"]
    >>> adata.obs["slice"] = KMeans(4, random_state=0).fit_predict(X)
    >>> ns.tl.audit(adata, "slice", rng=0)
    >>> adata.obs["audit_group"].value_counts().tolist()
    [400, 200]
    """
    adata = target(adata, key_added, copy, groupby)
    require_spared(f"{key_added}_group", groupby, batch_key)
    labels = None if groupby is None else stored.obs_column(adata, groupby, "groupby")
    strata = batches(adata, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, graph=neighbors_key, otherwise=layer)
    genes = stored.genes(adata, layer, use_raw, otherwise=matrix)
    result = ns.audit(
        matrix.values,
        labels,
        features=genes.values,
        feature_names=genes.columns,
        rng=rng,
        n_jobs=n_jobs,
        progress=progress,
        **strata,
    )
    params = {"groupby": groupby, "batch_key": batch_key, **matrix.params}
    annotations.store_audit(adata, result, key_added, params, genes)
    return adata if copy else None
