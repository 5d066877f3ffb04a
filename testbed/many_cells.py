"""As many cells as a benchmark needs, made from the sorted blood cells."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

from .data import DIRECTORY
from .scoreboard.cases import log_normalized

_NEIGHBOURS = 15
_STRIP = 50_000


def many_cells(n_cells: int) -> anndata.AnnData:
    """Each cell has a random half of the counts of a real cell and of one of its neighbours.

    `X` is log-normalized float32 CSR, with 30 components in `obsm["X_pca"]`.
    """
    real = anndata.read_h5ad(DIRECTORY / "cells" / "pbmc_sorted.h5ad")
    counts, totals = sparse.csr_array(real.X), real.obs.total_counts.to_numpy(float)
    pca = PCA(30, random_state=0)
    graph = kneighbors_graph(pca.fit_transform(log_normalized(counts, totals)), _NEIGHBOURS)
    rng = np.random.default_rng(0)
    first = rng.integers(real.n_obs, size=n_cells)
    second = graph.indices[first * _NEIGHBOURS + rng.integers(_NEIGHBOURS, size=n_cells)]
    strips = []
    for start in range(0, n_cells, _STRIP):
        a, b = first[start : start + _STRIP], second[start : start + _STRIP]
        strip = counts[a] + counts[b]
        strip.data = rng.binomial(strip.data, 0.5)
        strip.eliminate_zeros()
        depths = np.repeat((totals[a] + totals[b]) / 2, np.diff(strip.indptr))
        strip.data = np.log1p(strip.data * np.median(totals) / depths).astype(np.float32)
        strips.append(strip)
    X = sparse.csr_matrix(sparse.vstack(strips))
    obs = pd.DataFrame({"truth": real.obs.truth.array[first]}, np.arange(n_cells).astype(str))
    axes = pca.components_.T.astype(np.float32)
    scores = X @ axes - pca.mean_.astype(np.float32) @ axes
    return anndata.AnnData(X, obs, real.var[[]], obsm={"X_pca": scores})
