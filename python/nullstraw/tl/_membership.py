"""Which cells belong to their cluster?"""

from typing import TYPE_CHECKING, Any

import nullstraw as ns

from ..io import anndata as stored
from ..io import annotations
from ._inputs import batches, target

if TYPE_CHECKING:
    from anndata import AnnData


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
        A column of `obs`, such as the donor. A shift between batches then makes no border.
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
        `obs` gains `{key_added}_pvalue`, `_qvalue`, `_pip`, `_confidence`, `_runner_up`,
        `_outlier` and `_keep` (the mask of `keep()`). `uns[key_added]` holds `params`, `summary`
        and the table `clusters`.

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
    adata = target(adata, key_added, copy, groupby)
    labels, strata = stored.obs_column(adata, groupby, "groupby"), batches(adata, batch_key)
    matrix = stored.embedding(adata, labels, use_rep, n_pcs, layer, graph=neighbors_key)
    algorithm = stored.algorithm_for(
        adata, labels, matrix.values, algorithm, options.get("baseline"), graph=neighbors_key
    )
    result = ns.membership_test(matrix.values, labels, algorithm=algorithm, **strata, **options)
    params = {"groupby": groupby, "batch_key": batch_key, **matrix.params}
    annotations.store_membership(adata, result, key_added, params)
    return adata if copy else None
