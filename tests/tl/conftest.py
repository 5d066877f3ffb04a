import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from testbed.data import blobs


@pytest.fixture
def adata():
    """As scanpy 1.11 leaves it after pca, neighbors(n_neighbors=12, n_pcs=6) and leiden."""
    pcs, truth = blobs(180, 8, 3, distance=14)
    rng = np.random.default_rng(1)
    X = rng.poisson(1.0, size=(180, 60)).astype(np.float32)
    X[:, :8] += 6 * (truth == 0)[:, None]
    adata = anndata.AnnData(sparse.csr_matrix(X), obsm={"X_pca": pcs.astype(np.float32)})
    adata.obs["leiden"] = pd.Categorical(truth.astype(str))
    adata.obs["kmeans"] = pd.Categorical(np.array(["B", "T", "NK"])[truth])
    adata.obs["donor"] = pd.Categorical(rng.choice(["a", "b"], 180))
    adata.uns["neighbors"] = {
        "connectivities_key": "connectivities",
        "distances_key": "distances",
        "params": {"n_neighbors": 12, "method": "umap", "metric": "euclidean", "n_pcs": 6},
    }
    adata.uns["leiden"] = {"params": {"resolution": 0.4, "random_state": 0, "n_iterations": 2}}
    return adata


@pytest.fixture
def cells(adata):
    """Log-normalized, with the type B, which has eight markers, cut in two."""
    adata.var_names = [f"gene{i}" for i in range(60)]
    adata.layers["counts"] = adata.X.copy()
    adata.X = adata.X.log1p()
    pcs, is_b = adata.obsm["X_pca"], adata.obs["kmeans"] == "B"
    upper = is_b & (pcs[:, 0] > np.median(pcs[is_b, 0]))
    adata.obs["four"] = pd.Categorical(np.where(upper, "B2", adata.obs["kmeans"]))
    return adata
