"""The usual steps from raw counts to a matrix that can be clustered."""

from typing import Any

import numpy as np

_GENES, _COMPONENTS = 2000, 30
PREPARATION = (
    "Left out cells without counts, scaled the others to the median depth and took log(1 + x). "
    f"Components come from the {_GENES:,} genes that vary most, or all if there are fewer."
)


def prepared(adata: Any) -> Any:
    """Normalized genes in X, with `highly_variable` and `X_pca` as scanpy would name them."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize
    from sklearn.utils.sparsefuncs import mean_variance_axis

    depth = np.ravel(adata.X.sum(axis=1))
    adata = adata[depth > 0].copy()
    if min(adata.shape) < 3:
        raise ValueError(f"there are only {adata.n_obs} cells and {adata.n_vars} genes with counts")
    adata.X = (normalize(adata.X, norm="l1") * np.median(depth[depth > 0])).log1p()
    variance = mean_variance_axis(adata.X, axis=0)[1]
    varies = (variance > 0) & (variance >= np.sort(variance)[-_GENES:][0])
    adata.var["highly_variable"] = varies
    count = min(_COMPONENTS, adata.n_obs - 1, varies.sum() - 1)
    pca = PCA(count, svd_solver="arpack", random_state=0)
    adata.obsm["X_pca"] = pca.fit_transform(adata.X[:, varies].astype(np.float64))
    return adata
