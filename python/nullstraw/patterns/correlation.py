"""Which correlations between columns does a null model fail to explain?"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .. import _core
from .._engine.inputs import as_table
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count, check_number
from .._engine.pvalues import monte_carlo_pvalue
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Bools, Floats, Ints, MatrixLike, Rng
from .._engine.wording import counted
from ..fdr import bh
from ..nulls.base import NullModel, check_null, prepare_sampler
from ..nulls.sampler import Sampler
from .plots import plot_correlations
from .randomization import two_sided
from .tally import Pairs, tally
from .within import are_opposite, within_correlations

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("pearson", "spearman")
DEFAULT_RESAMPLES = 9_999
# Shuffles go on with only the columns in doubt; other null models must make whole samples.
MOST_SHUFFLES = 9_999_999
MOST_SAMPLES = 999_999
# A pair is in doubt while its nearer tail holds no more null values than this.
_IN_DOUBT = 3
_MOST_NAMED = 3
_VERDICTS = np.array(["not significant", "low", "high"], dtype=object)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CorrelationResult(Result):
    """The outcome of `correlation_test`.

    Each array has one entry for each pair of columns, in the order of `np.triu_indices`. A pair
    with a constant column is no test: it has NaN, and is "not significant".

    Attributes
    ----------
    columns : pandas.Index
        The names of the columns of `X`.
    correlation : ndarray of shape (n_pairs,)
        The correlation over all rows, with its sign.
    null_mean : ndarray of shape (n_pairs,)
        The mean absolute correlation in the samples.
    p_low, p_high : ndarray of shape (n_pairs,)
        The one-sided p-values of the absolute correlation.
    pvalue : ndarray of shape (n_pairs,)
        Twice the smaller of the two, at most 1.
    qvalue : ndarray of shape (n_pairs,)
        Its Benjamini–Hochberg adjustment.
    verdict : ndarray of shape (n_pairs,)
        "low", "high" or "not significant".
    n_resamples : ndarray of shape (n_pairs,)
        The number of resamples that each pair got.
    n_clusters : int or None
        How many clusters `WithinClusters` fitted (the most in any stratum), if it did.
    within : ndarray of shape (n_pairs,) or None
        With `WithinClusters`, the correlation of the values (or ranks) less their clusters' means.
        It is NaN if a column is constant inside every cluster.
    reversal : ndarray of shape (n_pairs,) or None
        With `WithinClusters`, whether `correlation` and `within` have opposite signs, and neither
        sign is due to chance (Simpson's paradox).
    settings : dict
        The options of the call.
    seed : int
        The `rng` that repeats it.
    """

    columns: "pd.Index[Any]"
    correlation: Floats
    null_mean: Floats
    p_low: Floats
    p_high: Floats
    pvalue: Floats
    qvalue: Floats
    verdict: NDArray[np.object_]
    n_resamples: Ints
    n_clusters: int | None
    within: Floats | None = None
    reversal: Bools | None = None

    def summary(self) -> str:
        n_tests, fdr = np.count_nonzero(self.n_resamples), self.settings["fdr"]
        high, low = (np.count_nonzero(self.verdict == side) for side in ("high", "low"))
        text = (
            f"Of {n_tests:,} {self.settings['method'].title()} correlations, {high:,} are stronger "
            f"and {low:,} weaker than {self.settings['null']!r} explains, at an FDR of {fdr:g}."
        )
        if self.n_clusters is not None:
            text += f" Clusters fitted: {self.n_clusters}."
        text += self._reversals()
        if n_untested := len(self.pvalue) - n_tests:
            text += f" {n_untested:,} pairs have a constant column and were not tested."
        at_floor = np.fmin(self.p_low, self.p_high) <= monte_carlo_pvalue(0, self.n_resamples)
        if n_stuck := np.count_nonzero(at_floor & (self.qvalue > fdr)):
            text += (
                f" {n_stuck:,} lie beyond every null value and still miss that level; a lone "
                f"finding needs n_resamples={_enough_resamples(int(n_tests), fdr)}."
            )
        return text

    def _reversals(self) -> str:
        if self.reversal is None or not self.reversal.any():
            return ""
        pairs = self.to_frame()[self.reversal]
        # The clearest come first: those whose weaker correlation is strongest.
        weaker = pairs[["correlation", "within"]].abs().min(axis=1)
        pairs = pairs.loc[weaker.sort_values(ascending=False, kind="stable").index]
        named = [
            f"{pair.a} and {pair.b} ({pair.correlation:+.2f} overall, {pair.within:+.2f} within)"
            for pair in pairs[:_MOST_NAMED].itertuples()
        ]
        if len(pairs) > _MOST_NAMED:
            named.append(f"and {len(pairs) - _MOST_NAMED:,} more")
        count = counted(len(pairs), "pair")
        return f" The sign reverses within clusters for {count}: {'; '.join(named)}."

    def to_frame(self) -> pd.DataFrame:
        a, b = np.triu_indices(len(self.columns), 1)
        names = ["correlation", "null_mean", "p_low", "p_high", "pvalue", "qvalue", "verdict"]
        names += [] if self.within is None else ["within", "reversal"]
        columns = self.columns.to_flat_index()
        pairs = {"a": columns[a], "b": columns[b]}
        return pd.DataFrame(pairs | {name: getattr(self, name) for name in names})

    def plot(self) -> "Figure":
        title = f"Against {self.settings['null']!r:.80}"
        return plot_correlations(self.to_frame(), self.columns, self.settings["method"], title)


def correlation_test(
    X: MatrixLike,
    null: NullModel,
    *,
    method: str = "pearson",
    n_resamples: int | None = None,
    fdr: float = 0.05,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CorrelationResult:
    """Test for each pair of columns whether `null` explains its absolute correlation.

    The p-values are two-sided. With `WithinClusters`, the result also has each correlation inside
    the clusters, and names the pairs whose sign reverses there.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    null : NullModel
        What counts as already explained, such as `WithinClusters()` or `Permutation()`.
    method : {"pearson", "spearman"}, default "pearson"
        Whether to correlate the values or their ranks.
    n_resamples : int, optional
        The number of samples, by default 9,999. With so many pairs that a lone finding could not
        then reach `fdr`, the default goes on for the pairs still in doubt: up to 9,999,999 with
        `WithinClusters` and `Permutation`, and 999,999 with other null models.
    fdr : float, default 0.05
        The false discovery rate that the verdicts hold, by Benjamini and Hochberg's procedure.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, which the result records.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs do in a terminal or notebook.

    Returns
    -------
    CorrelationResult
        The correlation, p-values and verdict of each pair.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> result = ns.correlation_test(ns.datasets.glass(), ns.WithinClusters(), rng=0)
    >>> result.to_frame().set_index(["a", "b"]).verdict["RI", "Ca"]
    'high'
    """
    table = as_table(X, min_rows=3, min_columns=2)
    by_rank = check_choice("method", method, METHODS) == "spearman"
    first = DEFAULT_RESAMPLES
    if n_resamples is not None:
        first = check_count("n_resamples", n_resamples, high=10**9)
    fdr = check_number("fdr", fdr, low=0, high=1, closed=False)
    run = Run.start(rng, n_jobs, progress)
    if not by_rank and check_null(null).keeps_covariance:
        raise ValueError(
            f"{null!r} keeps the covariance exactly, so no Pearson correlation can differ from "
            'it. Use ns.WithinClusters() (recommended), method="spearman", or '
            "ns.PCARand(exact=False)"
        )
    n_pairs = math.comb(table.shape[1], 2)
    require_memory(
        (200 + 100 * run.n_jobs) * n_pairs + (2 + run.n_jobs) * table.values.nbytes,
        f"testing {n_pairs:,} pairs of columns",
        "test fewer columns, or lower n_jobs",
    )

    standard = _core.standard_columns(table.values, by_rank, run.workers)
    columns = np.column_stack(np.triu_indices(len(standard), 1))
    tested = np.asarray(standard.any(axis=1))[columns].all(axis=1)
    if not tested.any():
        raise ValueError("X needs two columns that are not constant, to have a correlation")
    with single_threaded_libraries():
        correlation = (standard @ standard.T)[tuple(columns[tested].T)].clip(-1, 1)

    sampler = prepare_sampler(null, table, None, run)
    last = first
    if n_resamples is None:
        limit = MOST_SAMPLES if sampler.shuffle is None else MOST_SHUFFLES
        last = min(limit, _enough_resamples(len(correlation), fdr))
    pairs = Pairs(columns[tested], np.abs(correlation), by_rank)
    counts, n = _resample(sampler, standard, pairs, first, last, fdr, run)

    def spread(values: Any, filler: Any = np.nan) -> Any:
        everywhere = np.full(n_pairs, filler, dtype=values.dtype)
        everywhere[tested] = values
        return everywhere

    p_low, p_high = monte_carlo_pvalue(counts.T[:2], n)
    pvalue = two_sided(p_low, p_high)
    qvalue = bh(pvalue)
    verdict = _VERDICTS[(qvalue <= fdr) * np.where(p_low < p_high, 1, 2)]
    within = reversal = None
    if sampler.assignment is not None:
        inside = within_correlations(standard, sampler.assignment)[tuple(pairs.columns.T)]
        # What opposes the overall sign inside the clusters can only weaken the correlation.
        opposite = (verdict == "low") & are_opposite(correlation, inside, table.shape[0], fdr)
        within, reversal = spread(inside), spread(opposite, False)
    return CorrelationResult(
        columns=table.columns,
        correlation=spread(correlation),
        null_mean=spread(counts[:, 2] / _core.CORRELATION_SUM_SCALE / n),
        p_low=spread(p_low),
        p_high=spread(p_high),
        pvalue=spread(pvalue),
        qvalue=spread(qvalue),
        verdict=spread(verdict, _VERDICTS[0]),
        n_resamples=spread(n, 0),
        n_clusters=sampler.n_clusters,
        within=within,
        reversal=reversal,
        settings={"null": null, "method": method, "n_resamples": n_resamples, "fdr": fdr},
        seed=run.seed,
    )


def _enough_resamples(n_tests: int, fdr: float) -> int:
    """With this many, the smallest two-sided p-value is significant on its own."""
    return math.ceil(min(2 * n_tests / fdr, 1e18))


def _resample(
    sampler: Sampler, standard: Floats, pairs: Pairs, first: int, last: int, fdr: float, run: Run
) -> tuple[Ints, Ints]:
    """Each pair's tally and number of resamples: `first` for all, and up to `last` for some.

    A pair stops early only for a large p-value, never for a small one, which keeps it valid.
    """
    counts = tally(sampler, standard, pairs, range(first), run)
    n = np.full(len(counts), first)
    done = first
    while done < last:
        in_doubt = counts[:, :2].min(axis=1) <= _IN_DOUBT
        if (bh(two_sided(*monte_carlo_pvalue(counts.T[:2], n)))[in_doubt] <= fdr).all():
            break
        indices = range(done, min(last, 3 * done + 2))
        some = Pairs(pairs.columns[in_doubt], pairs.observed[in_doubt], pairs.by_rank)
        counts[in_doubt] += tally(sampler, standard, some, indices, run)
        n[in_doubt] = done = indices.stop
    return counts, n
