"""Which clusters of cells are distinct?"""

from typing import TYPE_CHECKING, Any

import nullstraw as ns

from ..io import anndata as stored
from ..io import annotations
from ._inputs import batches, target

if TYPE_CHECKING:
    from anndata import AnnData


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
        Passed to `ns.split_test`. Labels need none.
    neighbors_key : str, optional
        The key in `uns` of the graph that made the labels, if there are several.
    batch_key : str, optional
        A column of `obs`, such as the donor. A shift between batches is then no split.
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
        `params`, `summary`, `pairs` (the tests), `clusters` (each one's group and size) and
        `merges` (each merged cluster, and into which).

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
    adata = target(adata, key_added, copy, groupby)
    labels, strata = stored.obs_column(adata, groupby, "groupby"), batches(adata, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, layer, graph=neighbors_key)
    result = ns.split_test(matrix.values, labels, algorithm=algorithm, **strata, **options)
    params = {"groupby": groupby, "batch_key": batch_key, "fdr": fdr, **matrix.params}
    annotations.store_split(adata, result, key_added, params)
    return adata if copy else None
