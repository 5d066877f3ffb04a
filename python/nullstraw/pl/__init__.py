"""Figures of what `ns.tl` stored in an AnnData. They need the `plot` extra, and not scanpy."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.figures import new_figure
from .._engine.grouping import Groups
from .._engine.panels import pip_histogram, pvalue_histogram
from ..auditing.plots import plot_map
from ..groups.plots import plot_tree
from ..groups.tree import branches
from ..markers.plots import plot_markers
from . import _stored

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure

__all__ = ["audit", "markers", "membership", "split"]


def audit(adata: "AnnData", *, key: str = "audit", basis: str | None = None) -> "Figure":
    """Draw a map of the cells, with a colour for each group and a mark on the doubtful cells.

    Parameters
    ----------
    adata : AnnData
        The cells, or some of them, after `ns.tl.audit`.
    key : str, default "audit"
        The `key_added` of that call.
    basis : str, optional
        The key in `obsm` of the coordinates, with or without "X_". The default is your UMAP, or
        else your t-SNE, or else two principal components of the matrix that was tested.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> ns.tl.audit(adata, rng=0)
    >>> figure = ns.pl.audit(adata)
    """
    key = _stored.find_key(adata, key, ["audit"], "pairs")
    rows = _stored.cells(adata, key, ["group", "pip", "keep", "outlier"])
    points, name = _stored.picture(adata, key, basis)
    figure = plot_map(points, rows, (f"{name} 1", f"{name} 2"))
    figure.axes[0].set_title("The cells, coloured by group")
    return figure


def split(adata: "AnnData", *, key: str | None = None) -> "Figure":
    """Draw the tree of merges, with a colour for each group.

    Parameters
    ----------
    adata : AnnData
        The cells, after `ns.tl.split` or `ns.tl.audit`.
    key : str, optional
        The `key_added` of that call. The default is "split", or else "audit".

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> from sklearn.cluster import KMeans
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> adata.obs["slice"] = KMeans(4, random_state=0).fit_predict(adata.X)
    >>> ns.tl.split(adata, "slice")
    >>> figure = ns.pl.split(adata)
    """
    key = _stored.find_key(adata, key, ["split", "audit"], "pairs")
    entry = adata.uns[key]
    if "clusters" in entry:
        names, sizes = pd.Index(entry["clusters"]["cluster"].astype(str)), entry["clusters"]["size"]
        clusters = Groups(np.repeat(np.arange(len(names)), sizes), names)
    else:  # release 0.1.0 stored no sizes
        clusters = _stored.clusters(adata, key)

    def positions(table: str, *columns: str) -> np.ndarray:
        found = [clusters.names.get_indexer(entry[table][name].astype(str)) for name in columns]
        if np.min(found, initial=0) < 0:
            raise ValueError(f"the clusters in obs are no longer those in uns[{key!r}]; test again")
        return np.array(found)

    k, pvalue = len(clusters.names), entry["pairs"]["pvalue"].to_numpy()
    leaders, (merged, into) = np.arange(k), positions("merges", "cluster", "into")
    leaders[merged] = into
    return plot_tree(clusters, branches(positions("pairs", "a", "b").T, pvalue, k), pvalue, leaders)


def membership(adata: "AnnData", *, key: str | None = None) -> "Figure":
    """Draw the cells' p-values and inclusion probabilities, stacked by cluster.

    Parameters
    ----------
    adata : AnnData
        The cells, or some of them, after `ns.tl.membership` or `ns.tl.audit`.
    key : str, optional
        The `key_added` of that call. The default is "membership", or else "audit".

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> ns.tl.audit(adata, rng=0)
    >>> figure = ns.pl.membership(adata)
    """
    key = _stored.find_key(adata, key, ["membership", "audit"], "clusters")
    rows, clusters = _stored.cells(adata, key, ["pvalue", "pip"]), _stored.clusters(adata, key)
    figure, (axes,) = new_figure(1, 2)
    pvalue_histogram(axes[0], rows["pvalue"].to_numpy(), clusters)
    pip_histogram(axes[1], rows["pip"].to_numpy(), clusters)
    return figure


def markers(adata: "AnnData", *, key: str | None = None) -> "Figure":
    """Draw each group's AUC in the best markers of all groups.

    Parameters
    ----------
    adata : AnnData
        The cells, after `ns.tl.markers` or `ns.tl.audit`.
    key : str, optional
        The key in `uns` of the markers. The default is "markers", or else "audit_markers".

    Returns
    -------
    matplotlib.figure.Figure
        A grid of groups by genes, in which a dot marks q < 0.05.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> adata = anndata.AnnData(ns.datasets.jurkat().to_numpy())
    >>> ns.tl.audit(adata, rng=0)
    >>> figure = ns.pl.markers(adata)
    """
    key = _stored.find_key(adata, key, ["markers", "audit_markers"], "groups")
    entry = adata.uns[key]
    auc, qvalue = (_stored.by_gene(entry, name) for name in ("aucs", "pvals_adj"))
    others = "the rest" if entry["params"]["reference"] == "rest" else "its nearest group"
    return plot_markers(auc, qvalue.to_numpy(), others, entry["summary"])
