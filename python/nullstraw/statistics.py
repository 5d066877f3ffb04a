"""Statistics of a data set, for `randomization_test` and for judging a null model."""

from collections.abc import Iterable

import numpy as np

from . import _core
from ._engine.inputs import as_table
from ._engine.memory import require_memory
from ._engine.options import check_choice, check_count
from ._engine.run import Run
from ._engine.types import Floats, MatrixLike, Rng
from ._engine.workers import Workers
from ._linalg.pca import centre
from .clustering.kmeans import fit_kmeans
from .nulls.margins import to_unit
from .nulls.walks import to_levels

__all__ = ["abs_correlations", "histogram_error", "kmeans_error", "spectrum"]


def spectrum(X: MatrixLike) -> Floats:
    """The singular values of `X` with its columns centred.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.

    Returns
    -------
    ndarray
        The singular values, largest first.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.statistics.spectrum([[3, 1], [-3, 1], [3, -1], [-3, -1]]).round(6)
    array([6., 2.])
    """
    return np.asarray(np.linalg.svdvals(centre(as_table(X).values)[1]), dtype=np.float64)


def kmeans_error(
    X: MatrixLike,
    k: int | Iterable[int],
    *,
    n_init: int = 10,
    rng: Rng = 0,
    n_jobs: int | None = 1,
) -> float | Floats:
    """The sum of squared distances from each row to the nearest of `k` centres.

    The defaults, a fixed seed and one thread, suit a statistic that a test calls on many samples at
    once.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    k : int or list of int
        The number of clusters, or several numbers to try.
    n_init : int, default 10
        The number of k-means runs, of which the best counts.
    rng : int or numpy.random.Generator or None, default 0
        The seed of the runs' starting points.
    n_jobs : int or None, default 1
        The number of threads. None uses every core.

    Returns
    -------
    float or ndarray
        The error, or one for each of several values of `k`.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.statistics.kmeans_error([[0], [2], [10], [12]], [1, 2])
    array([104.,   4.])
    """
    _, values = centre(as_table(X).values)
    run, n_init = Run.start(rng, n_jobs, False), check_count("n_init", n_init)
    counts = [
        check_count("k", each, high=len(values)) for each in (k if isinstance(k, Iterable) else [k])
    ]
    errors = [
        fit_kmeans(values, n, run.kernel_seed(n), run.workers, n_init=n_init)[2] for n in counts
    ]
    return np.array(errors, dtype=np.float64) if isinstance(k, Iterable) else errors[0]


def histogram_error(
    sample: MatrixLike, X: MatrixLike, *, axis: int | None = None, bins: int = 20
) -> int:
    """The error that the Margins chain holds down, between a sample and the data.

    It is the L1 distance between cumulative bin counts. The bins divide the range of `X` equally,
    and a value outside that range counts in the nearest bin.

    Parameters
    ----------
    sample : array-like or data frame
        A random data set with the shape of `X`.
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    axis : {0, 1, None}, optional
        Whether to sum over the histograms of all columns (0), of all rows (1), or of both (None).
    bins : int, default 20
        The number of bins, from 2 to 20.

    Returns
    -------
    int
        The number of one-bin moves that would give the sample the data's histograms.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> X, sample = [[0, 1], [0, 1]], [[1, 0], [0, 1]]
    >>> [ns.statistics.histogram_error(sample, X, axis=axis, bins=2) for axis in (0, 1)]
    [2, 0]
    """
    moved = as_table(sample, name="sample", min_rows=1).values
    values = as_table(X, min_rows=1).values
    if moved.shape != values.shape:
        raise ValueError(f"sample has shape {moved.shape}, and X has {values.shape}")
    bins = check_count("bins", bins, low=2, high=_core.MAX_BINS)
    axes = (0, 1) if axis is None else (check_count("axis", axis, low=0, high=1),)
    a, b = (
        (to_levels(to_unit(each, values), bins) // _core.LEVELS_PER_BIN).astype(np.int16)
        for each in (moved, values)
    )
    # The area between two cumulative histograms is the distance between their sorted values.
    return sum(int(np.abs(np.sort(a, axis=n) - np.sort(b, axis=n)).sum()) for n in axes)


def abs_correlations(X: MatrixLike, *, method: str = "pearson") -> Floats:
    """The absolute correlation of each pair of columns.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    method : {"pearson", "spearman"}, default "pearson"
        Whether to correlate the values or their ranks.

    Returns
    -------
    ndarray
        One value for each pair, in the order of `np.triu_indices`. A pair with a constant column
        gets NaN.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.statistics.abs_correlations([[1, 3, 1], [2, 2, 3], [3, 1, 2]]).round(6)
    array([1. , 0.5, 0.5])
    """
    values = as_table(X, min_columns=2).values
    by_rank = check_choice("method", method, ("pearson", "spearman")) == "spearman"
    n_columns = values.shape[1]
    require_memory(24 * n_columns**2, f"correlating {n_columns:,} columns", "pass fewer columns")
    lines = _core.standard_columns(values, by_rank, Workers())
    lines[~lines.any(axis=1)] = np.nan
    pairs: Floats = (lines @ lines.T)[np.triu_indices(n_columns, 1)]
    return np.minimum(np.abs(pairs), 1)
