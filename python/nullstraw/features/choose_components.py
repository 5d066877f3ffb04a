"""How many principal components are more than noise? Parallel analysis by permutation."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.figures import NULL, OBSERVED, new_figure
from .._engine.memory import available_bytes, require_memory
from .._engine.options import check_count, check_number
from .._engine.pvalues import monte_carlo_pvalue, tie_floor
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike, Rng
from .._engine.workers import Workers
from .._linalg.columns import Columns, as_any_table, centred_columns
from .._linalg.eigen import LARGEST_GRAM, Gram

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this size the null values hardly vary, and a few of them give the same answer as many.
_MANY_CELLS = 100_000
_SHOWN_BEYOND = 10


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ComponentsResult(Result):
    """What `choose_components` found.

    Attributes
    ----------
    n_components : int
        The number of leading components that hold more variance than they would by chance.
    share : ndarray
        Each leading component's share of the variance.
    pvalue : ndarray
        Each leading component's p-value, which is never less than the one before it.
    null_distribution : ndarray
        The shares in permuted data, as the resamples that were made × components.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    n_components: int
    share: Floats
    pvalue: Floats
    null_distribution: Floats

    def summary(self) -> str:
        count = self.n_components
        if count == 0:
            return "No principal component holds more variance than it would in permuted data."
        bound = "At least " if count == self.settings["max_components"] else ""
        return (
            f"{bound}{count} principal component{' holds' if count == 1 else 's hold'} "
            f"more variance than in permuted data: {self.share[:count].sum():.1%} of the total."
        )

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "share": self.share,
                "null_mean": self.null_distribution.mean(axis=0),
                "pvalue": self.pvalue,
            },
            index=pd.RangeIndex(self.share.size, name="component"),
        )

    def plot(self) -> "Figure":
        """The scree plot, over the band in which the shares of permuted data lie.

        Returns
        -------
        matplotlib.figure.Figure
            The figure. Drawing it needs the `plot` extra.
        """
        figure, axes = new_figure(figsize=(5.5, 3.6))
        axis = axes[0, 0]
        kept = self.n_components
        share = 100 * self.share[: max(20, kept + 10)]
        null = 100 * self.null_distribution[:, : share.size]
        numbers = np.arange(1, share.size + 1)
        alpha = min(0.5, self.settings["alpha"])
        low, high = np.quantile(null, [alpha, 1 - alpha], axis=0)
        band = f"permuted data, {alpha:.0%} to {1 - alpha:.0%}"
        axis.fill_between(numbers, low, high, color=NULL, alpha=0.45, label=band)
        axis.plot(numbers, share, "o-", color=OBSERVED, markerfacecolor="white", label="not kept")
        axis.plot(numbers[:kept], share[:kept], "o", color=OBSERVED, label="kept")
        axis.set(
            xlabel="number of the component", ylabel="share of the variance (%)", ylim=(0, None)
        )
        axis.set_title(f"{kept} component{'s' * (kept != 1)} above the noise")
        axis.legend(frameon=False)
        axis.locator_params(axis="x", integer=True)
        return figure


@single_threaded_libraries()
def choose_components(
    X: MatrixLike,
    *,
    alpha: float = 0.05,
    max_components: int | None = None,
    n_resamples: int | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ComponentsResult:
    """Count the principal components that hold more variance than they would by chance.

    Each resample permutes every column. A component counts if its p-value, and those of all before
    it, are at most `alpha`. On a large matrix, resampling stops once the count is clear.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. Columns are centred but not scaled, and a sparse matrix stays
        sparse.
    alpha : float, default 0.05
        The chance of finding a component in pure noise.
    max_components : int, optional
        The most to test. By default there is no limit.
    n_resamples : int, optional
        By default, enough for p-values down to a tenth of `alpha`. A matrix of over 100,000 cells
        gets enough for half of `alpha`, and fewer if the rest would not change the count.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    ComponentsResult
        The count, as `n_components`, with each component's share of the variance and p-value.

    References
    ----------
    A. Buja and N. Eyuboglu, "Remarks on parallel analysis", Multivariate Behavioral Research
    27(4), 1992.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 50)) + rng.normal(size=(200, 50))
    >>> ns.choose_components(X, rng=0).n_components
    3
    """
    run = Run.start(rng, n_jobs, progress)
    table = as_any_table(X, min_rows=3, min_columns=2)
    alpha = check_number("alpha", alpha, low=0, high=1, closed=False)
    may_stop = n_resamples is None and math.prod(table.shape) > _MANY_CELLS
    if n_resamples is None:
        n_resamples = math.ceil((2 if may_stop else 10) / alpha) - 1
    n_resamples = check_count("n_resamples", n_resamples)
    if monte_carlo_pvalue(0, n_resamples) > alpha:
        raise ValueError(
            f"n_resamples={n_resamples} cannot give a p-value as small as alpha={alpha:g}; "
            f"use at least {math.ceil(1 / alpha) - 1}"
        )
    columns, _ = centred_columns(table.values, np.empty((table.shape[0], 0)), run.workers)
    most = min(columns.n_rows - 1, columns.n_columns)
    if max_components is not None:
        max_components = check_count("max_components", max_components)
        most = min(most, max_components)
    require_memory(16 * n_resamples * most, "the null values", "raise alpha or lower n_resamples")

    run = _within_memory(run, columns)
    gram, plan = Gram.of(columns, run.workers), _Plan(alpha, n_resamples, may_stop)
    first = Gram.of(_permuted(columns, 0, run.child(1), run.workers), run.workers)
    count = _worth_testing(gram, first, most)
    observed = gram.eigenvalues(count)[:most]
    null = first.eigenvalues(count)[None, : observed.size]
    del first
    while True:
        null, pvalue = plan.resample(columns, observed, null, run.child(1))
        if pvalue[-1] > alpha or observed.size == most:
            break
        observed = gram.eigenvalues(min(most, 2 * observed.size))[:most]
        null = np.empty((0, observed.size))

    total = columns.sums_of_squares.sum()
    return ComponentsResult(
        n_components=int(np.count_nonzero(pvalue <= alpha)),
        share=observed / total,
        pvalue=pvalue,
        null_distribution=null / total,
        settings={
            "alpha": alpha,
            "max_components": max_components,
            "n_resamples": None if may_stop else n_resamples,
        },
        seed=run.seed,
    )


def _within_memory(run: Run, columns: Columns) -> Run:
    """Each thread holds a permuted copy of the data and its Gram matrix, so fewer may fit."""
    per_entry = 8 if isinstance(columns.body, np.ndarray) else 36
    each = per_entry * columns.body.size + 24 * min(columns.gram_size, LARGEST_GRAM) ** 2
    require_memory(each, "a permuted copy of X", "pass fewer rows or columns")
    return replace(run, n_jobs=max(1, min(run.n_jobs, available_bytes() // (2 * each))))


def _worth_testing(gram: Gram, permuted: Gram, most: int) -> int:
    """A few more components than beat one permutation. Large matrices are solved for no more."""
    count = min(most, 3 * _SHOWN_BEYOND)
    while True:
        observed, null = (each.eigenvalues(count, rough=True)[:most] for each in (gram, permuted))
        behind = np.flatnonzero(observed <= null)
        if behind.size or observed.size == most:
            return min(most, int(behind.min(initial=most)) + _SHOWN_BEYOND)
        count = min(most, 3 * count)


@dataclass(frozen=True)
class _Plan:
    alpha: float
    n_resamples: int
    may_stop: bool

    def resample(
        self, columns: Columns, observed: Floats, null: Floats, run: Run
    ) -> tuple[Floats, Floats]:
        """The null values, of which `null` has the first, and the p-values."""
        while True:
            # The rounds are the same for any number of threads, so they stop at the same place.
            end = (
                min(max(2, 2 * len(null)), self.n_resamples) if self.may_stop else self.n_resamples
            )
            task = _Permutations(columns, observed.size, len(null), run)
            null = np.vstack([null, *run.map(task, end - len(null), label="choosing components")])
            if (pvalue := self._pvalues(observed, null)) is not None:
                return null, np.maximum.accumulate(pvalue)

    def _pvalues(self, observed: Floats, null: Floats) -> Floats | None:
        """None while the remaining resamples could change the count."""
        n_extreme = np.count_nonzero(null >= tie_floor(observed), axis=0)
        least = monte_carlo_pvalue(n_extreme, self.n_resamples)
        if len(null) == self.n_resamples:
            return least
        is_open = np.maximum.accumulate(least) <= self.alpha
        # A singular value is clear if it leads by the largest entry, which is 1. Permuting gives it
        # a standard deviation of at most about half that, and as a rule a twentieth. The spread of
        # a few null values would be no yardstick: it misses outliers that rarely meet in one row.
        is_clear = np.sqrt(observed) > np.sqrt(null.max(axis=0)) + 1
        if not is_clear[is_open].all():
            return None
        return np.where(is_open, least, monte_carlo_pvalue(n_extreme, len(null)))


@dataclass(frozen=True)
class _Permutations:
    """A task for `Run.map`: the `count` largest eigenvalues in the resamples from `first` on."""

    columns: Columns
    count: int
    first: int
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        values = np.empty((len(batch), self.count))
        for row, index in enumerate(batch):
            permuted = _permuted(self.columns, self.first + index, self.run, workers)
            values[row] = Gram.of(permuted, workers).eigenvalues(self.count)[: self.count]
            del permuted  # or two copies of the data would be alive at once
            workers.advance(1)
        return values


def _permuted(columns: Columns, index: int, run: Run, workers: Workers) -> Columns:
    return columns.permuted(np.arange(columns.n_columns), run.kernel_seed(index), workers)
