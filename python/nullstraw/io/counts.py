"""The usual steps from raw counts to a matrix that can be clustered."""

from typing import Any

import numpy as np
from scipy import sparse

_GENES, _COMPONENTS = 2000, 30
# With no more variables than this, scanpy too clusters them as they are.
_FEW_GENES = 50
_VALUES_TO_JUDGE = 100_000
PREPARATION = (
    "These are raw counts. Left out cells without any, scaled the others to the median depth and "
    "took log(1 + x). "
    f"Components come from the {_GENES:,} genes that vary most, or all if there are fewer."
)


def is_bare(adata: Any) -> bool:
    """Whether nobody has made an embedding or a graph of the cells."""
    return not (adata.obsm or adata.obsp or adata.X is None)


def are_counts(genes: Any) -> bool:
    return bool(genes.shape[1] > _FEW_GENES) and are_whole(genes)


def are_whole(genes: Any) -> bool:
    """Whether the first values are whole numbers, none negative and not all zero."""
    first = (genes.flat if isinstance(genes, np.ndarray) else genes.data)[:_VALUES_TO_JUDGE]
    return bool(first.any() and ((first >= 0) & (first % 1 == 0)).all())


def log_normalized(counts: Any) -> Any:
    """log(1 + x) of the counts, scaled to the median depth."""
    scaled = sparse.csr_matrix(counts, dtype=np.float32, copy=True)
    depth = np.ravel(scaled.sum(axis=1))
    factors = np.median(depth[depth > 0]) / np.maximum(depth, 1)
    scaled.data *= np.repeat(factors, np.diff(scaled.indptr))
    np.log1p(scaled.data, out=scaled.data)
    return scaled


def prepared(adata: Any) -> Any:
    """Normalized genes in X, with `highly_variable` and `X_pca` as scanpy would name them.

    The counts move to a layer.
    """
    from sklearn.decomposition import PCA
    from sklearn.utils.sparsefuncs import mean_variance_axis

    depth = np.ravel(adata.X.sum(axis=1))
    adata = adata[depth > 0].copy()
    if min(adata.shape) < 3:
        raise ValueError(f"there are only {adata.n_obs} cells and {adata.n_vars} genes with counts")
    adata.layers["counts_in_X" if "counts" in adata.layers else "counts"] = adata.X
    adata.X = log_normalized(adata.X)
    variance = mean_variance_axis(adata.X, axis=0)[1]
    varies = (variance > 0) & (variance >= np.sort(variance)[-_GENES:][0])
    adata.var["highly_variable"] = varies
    count = min(_COMPONENTS, adata.n_obs - 1, varies.sum() - 1)
    pca = PCA(count, svd_solver="arpack", random_state=0)
    adata.obsm["X_pca"] = pca.fit_transform(adata.X[:, varies].astype(np.float64))
    return adata
