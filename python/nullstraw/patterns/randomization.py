"""The general test: any statistic against any null model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import fdr
from .._engine.inputs import Table
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count
from .._engine.pvalues import monte_carlo_pvalue, tie_floor
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike, Rng
from .._engine.workers import Workers
from ..nulls.base import NullModel, prepare_sampler, table_for
from ..nulls.sampler import Sampler
from .plots import plot_randomization

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Statistic = Callable[[Any], Any]

ALTERNATIVES = ("greater", "less", "two-sided")
_VALUES_PER_BATCH = 2**17


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RandomizationResult(Result):
    """What `randomization_test` found.

    Attributes
    ----------
    statistic : float or ndarray
        The statistic of the data.
    pvalue : float or ndarray
        The p-value of each of its entries.
    qvalue : float or ndarray
        The Benjamini–Hochberg adjustment of those p-values.
    null_distribution : ndarray
        The statistic of each sample, with the samples along the first axis.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    statistic: Any
    pvalue: Any
    qvalue: Any
    null_distribution: Floats

    def summary(self) -> str:
        against = f"{len(self.null_distribution):,} samples of {self.settings['null']!r}"
        if np.ndim(self.statistic) == 0:
            with np.errstate(all="ignore"):
                mean = self.null_distribution.mean()
            return (
                f"The statistic is {self.statistic:.4g}, against a mean of {mean:.4g} in "
                f"{against}: p = {self.pvalue:.3g} ({self.settings['alternative']})."
            )
        found = np.count_nonzero(self.qvalue <= 0.05)
        return f"{found:,} of {self.qvalue.size:,} statistics have q ≤ 0.05 against {against}."

    def to_frame(self) -> pd.DataFrame:
        shape = np.shape(self.statistic)
        with np.errstate(all="ignore"):
            mean = self.null_distribution.mean(axis=0)
        columns = {
            "statistic": self.statistic,
            "null_mean": mean,
            "pvalue": self.pvalue,
            "qvalue": self.qvalue,
        }
        index = pd.MultiIndex.from_product([range(n) for n in shape]) if len(shape) > 1 else None
        return pd.DataFrame({name: np.ravel(c) for name, c in columns.items()}, index=index)

    def plot(self) -> "Figure":
        return plot_randomization(self.statistic, self.null_distribution, self.pvalue)


def randomization_test(
    X: MatrixLike,
    statistic: Statistic,
    null: NullModel,
    *,
    n_resamples: int = 999,
    alternative: str = "greater",
    columns: object = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> RandomizationResult:
    """Test whether a statistic of the data is beyond what a null model explains.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    statistic : callable
        A function from a float64 array of X's shape to a number, or to an array of numbers with one
        test each. If `X` is a frame and the function fails on an array, as one that picks columns
        by name does, it gets pandas frames instead. It is called from `n_jobs` threads at once.
    null : NullModel
        What counts as already explained, such as `WithinClusters()` or `Permutation()`.
    n_resamples : int, default 999
        The number of samples from `null`. The smallest p-value is 1 / (1 + `n_resamples`).
    alternative : {"greater", "less", "two-sided"}, default "greater"
        Which values of the statistic count as extreme. "two-sided" doubles the smaller tail.
    columns : list of str or int, optional
        The names or positions of the columns to randomize. The others stay as they are.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    RandomizationResult
        The statistic, its p-value and its null values.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> def both_high(X):
    ...     return ((X["Na"] > 14) & (X["Ba"] > 0.5)).sum()
    >>> ns.randomization_test(ns.datasets.glass(), both_high, ns.Permutation(), rng=0).pvalue
    0.001
    """
    table, shape = table_for(null, X)
    if not callable(statistic):
        raise TypeError(f"statistic must be a function of an array, got {statistic!r}")
    n_resamples = check_count("n_resamples", n_resamples)
    check_choice("alternative", alternative, ALTERNATIVES)
    run = Run.start(rng, n_jobs, progress)
    observed, null_values, p_low, p_high = resample_statistic(
        table, _in_its_form(statistic, table, shape), null, columns, n_resamples, run
    )
    pvalue = {"greater": p_high, "less": p_low, "two-sided": two_sided(p_low, p_high)}[alternative]
    return RandomizationResult(
        statistic=_plain(observed),
        pvalue=_plain(pvalue),
        qvalue=_plain(fdr.bh(np.ravel(pvalue)).reshape(observed.shape)),
        null_distribution=null_values,
        settings={
            "null": null,
            "n_resamples": n_resamples,
            "alternative": alternative,
            "columns": columns,
        },
        seed=run.seed,
    )


@single_threaded_libraries()
def _in_its_form(statistic: Statistic, table: Table[Floats], shape: tuple[int, ...]) -> Statistic:
    """`statistic`, fed with arrays of `shape`, or with frames if it works only on those."""
    if shape != table.shape:
        return partial(_of_vector, statistic)
    if not table.named[1]:
        return statistic
    try:
        statistic(table.values.copy())
    except Exception as error:
        by_name = partial(_of_frame, statistic, table.rows, table.columns)
        try:
            by_name(table.values.copy())
        except Exception as second:
            error.add_note(f"That was for an array. For a data frame, it raised {second!r}.")
        else:
            return by_name
        raise
    return statistic


def _of_vector(statistic: Statistic, values: Floats) -> Any:
    return statistic(values[0])


def _of_frame(statistic: Statistic, rows: Any, columns: Any, values: Floats) -> Any:
    return statistic(pd.DataFrame(values, index=rows, columns=columns, copy=False))


def resample_statistic(
    table: Table[Floats],
    statistic: Statistic,
    null: NullModel,
    columns: object,
    n_resamples: int,
    run: Run,
) -> tuple[Floats, Floats, Floats, Floats]:
    """The statistic of the data, its null values, and its lower and upper p-values."""
    with single_threaded_libraries():
        observed = _evaluate(statistic, table.values.copy(), "X")
    require_memory(
        8 * n_resamples * observed.size,
        f"{n_resamples:,} × {observed.size:,} null values",
        "lower n_resamples, or return fewer values from the statistic",
    )
    sampler = prepare_sampler(null, table, columns, run)

    null_values = np.empty((n_resamples, *observed.shape))
    n_high, n_low = np.zeros((2, *observed.shape), dtype=np.int64)
    task = partial(_evaluate_samples, statistic, sampler, observed.shape)
    size = batch_size(sampler, n_resamples, run, most=_VALUES_PER_BATCH // observed.size)
    start = 0
    for batch in run.map(task, n_resamples, label="resampling", batch_size=size):
        null_values[start : start + len(batch)] = batch
        start += len(batch)
        n_high += (batch >= tie_floor(observed)).sum(axis=0)
        n_low += (batch <= -tie_floor(-observed)).sum(axis=0)

    p_low, p_high = monte_carlo_pvalue(np.array([n_low, n_high]), n_resamples)
    return observed, null_values, p_low, p_high


def two_sided(p_low: Floats, p_high: Floats) -> Floats:
    pvalue: Floats = np.minimum(1, 2 * np.minimum(p_low, p_high))
    return pvalue


def batch_size(sampler: Sampler, n: int, run: Run, *, most: int) -> int:
    """Batches that keep every thread busy, in whole groups of what the sampler makes at once."""
    size = max(1, min(most, -(-n // (8 * max(2, run.n_jobs)))))
    groups = -(-size // sampler.batch_size)
    return min(groups * sampler.batch_size, -(-n // run.n_jobs))


def _plain(values: Floats) -> Any:
    return float(values) if np.ndim(values) == 0 else values


def _evaluate(statistic: Statistic, values: Floats, source: str) -> Floats:
    returned = statistic(values)
    array = np.asarray(returned)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise TypeError(f"statistic must return real numbers; for {source} it gave {returned!r}")
    if np.isnan(array).any():
        raise ValueError(f"statistic returned NaN for {source}; make it return a number there")
    # A copy, as the statistic may return a view of the sample or reuse its own buffer.
    return array.astype(np.float64)


def _evaluate_samples(
    statistic: Statistic, sampler: Sampler, shape: tuple[int, ...], indices: range, workers: Workers
) -> Floats:
    values = np.empty((len(indices), *shape))
    for position, sample in enumerate(sampler.samples(indices, workers)):
        source = f"resample {indices[position]}"
        value = _evaluate(statistic, sample, source)
        if value.shape != shape:
            raise ValueError(f"statistic has shape {value.shape} for {source}, and {shape} for X")
        values[position] = value
        workers.advance(1)
    return values
