"""Writes graph.npz: scanpy 1.11.5's graphs and clusters for 300 cells of data/cells/pbmc3k.h5ad.

The answers are stored because compiling UMAP takes longer than all the tests that use them.
"""

from pathlib import Path

import anndata
import numpy as np
import scanpy as sc

from testbed.scoreboard import cases

if __name__ == "__main__":
    X = cases.embed(cases.cells()["pbmc3k"], scaled=True).X[:300, :10].astype(np.float32)
    adata, graphs = anndata.AnnData(X), {}
    for metric in ("cosine", "euclidean"):
        sc.pp.neighbors(adata, use_rep="X", metric=metric)
        graphs[metric] = adata.obsp["connectivities"].toarray()
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    labels = adata.obs["leiden"].cat.codes
    np.savez_compressed(Path(__file__).with_name("graph.npz"), X=X, labels=labels, **graphs)
