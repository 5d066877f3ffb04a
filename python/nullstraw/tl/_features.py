"""Which genes drive the principal components?"""

from typing import TYPE_CHECKING, Any

import numpy as np

import nullstraw as ns

from .._engine.run import Run
from .._engine.types import Rng
from ..io import anndata as stored
from ..io import annotations
from ._inputs import target

if TYPE_CHECKING:
    from anndata import AnnData


def features(
    adata: "AnnData",
    *,
    n_pcs: int | None = None,
    layer: str | None = None,
    mask_var: Any = "highly_variable",
    key_added: str = "jackstraw",
    copy: bool = False,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> "AnnData | None":
    """Test which genes drive the first `n_pcs` principal components of `X` or a layer.

    Parameters
    ----------
    adata : AnnData
        The cells. Genes are centred and not scaled. A sparse matrix stays sparse; a backed or
        Dask one is read into memory.
    n_pcs : int, optional
        The number of components. By default `ns.choose_components` decides.
    layer : str, optional
        A layer to test in place of `X`.
    mask_var : str, array of bool or None, default "highly_variable"
        The genes to test: a column of `var`, or True or False for each gene. The others get NaN.
        All are tested if it is None, or if the default column does not exist.
    key_added : str, default "jackstraw"
        The key in `uns`, and the prefix of the new columns.
    copy : bool, default False
        Whether to write into a copy of `adata`, and return that.
    rng : int or numpy.random.Generator, optional
        The seed. The one that was used is recorded in `params`.
    n_jobs : int, optional
        The number of threads; by default, every core.
    progress : bool, optional
        Whether to show a progress bar; by default, once a run proves long.
    **options
        Passed to `ns.feature_test`, such as `n_resamples`.

    Returns
    -------
    AnnData or None
        The copy if `copy`, and otherwise None.
        `var` gains `{key_added}_statistic`, `_pvalue`, `_qvalue` and `_pip`. `uns[key_added]`
        holds `params` and `summary`.

    References
    ----------
    N. C. Chung and J. D. Storey, "Statistical significance of variables driving systematic
    variation in high-dimensional data", Bioinformatics 31(4), 2015.

    Examples
    --------
    >>> import anndata, nullstraw as ns
    >>> adata = anndata.AnnData(ns.datasets.glass().to_numpy())
    >>> ns.tl.features(adata, n_pcs=2, rng=0)
    >>> list(adata.var)
    ['jackstraw_statistic', 'jackstraw_pvalue', 'jackstraw_qvalue', 'jackstraw_pip']
    """
    adata = target(adata, key_added, copy)
    mask = stored.variable_mask(adata, mask_var)
    matrix = stored.variables(adata, layer, mask)
    # One recorded seed repeats both the choice and the test.
    seed = Run.start(rng, n_jobs, progress).seed
    run: dict[str, Any] = {"rng": seed, "n_jobs": n_jobs, "progress": progress}
    if n_pcs is None:
        n_pcs = ns.choose_components(matrix.values, **run).n_components
        if n_pcs == 0:
            raise ValueError("no principal component stands out from noise; pass n_pcs to go on")
    result = ns.feature_test(matrix.values, n_pcs, **run, **options)
    for name in ("statistic", "pvalue", "qvalue", "pip"):
        column = np.full(adata.n_vars, np.nan)
        column[slice(None) if mask is None else mask] = getattr(result, name)
        adata.var[f"{key_added}_{name}"] = column
    used_mask = mask_var if mask is not None and isinstance(mask_var, str) else mask
    params = {"n_pcs": n_pcs, "mask_var": used_mask, **matrix.params}
    adata.uns[key_added] = annotations.record(result, params)
    return adata if copy else None
