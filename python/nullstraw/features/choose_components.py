"""How many principal components are more than noise?"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._engine.figures import NULL, OBSERVED, new_figure
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count, check_number
from .._engine.pvalues import monte_carlo_pvalue
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, MatrixLike, Rng
from .._linalg.columns import as_any_table, centred_columns
from .deflation import Deflation
from .parallel_analysis import parallel_analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this size the null values hardly vary, and a few of them give the same answer as many.
_MANY_CELLS = 100_000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ComponentsResult(Result):
    """What `choose_components` found.

    Attributes
    ----------
    n_components : int
        The number of components down to the last that holds more variance than noise would.
    share : ndarray
        Each leading component's share of the variance.
    pvalue : ndarray
        Each leading component's p-value.
    null_distribution : ndarray
        The shares that noise gave in each component's place, as resamples × components. Where some
        components had more resamples than others, it has those that all of them had.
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
            return "No principal component holds more variance than noise would."
        bound = "At least " if count == self.settings["max_components"] else ""
        start = f"{bound}{count} principal component{'s' * (count > 1)}"
        total = f"{self.share[:count].sum():.1%} of the total"
        if n_passed_over := np.count_nonzero(self.pvalue[:count] > self.settings["alpha"]):
            return (
                f"{start} reach down to the last that holds more variance than noise would: "
                f"{total}. {n_passed_over} of them could be the noise of loud rows or columns."
            )
        return f"{start} hold{'s' * (count == 1)} more variance than noise would: {total}."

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
        """The scree plot, over the band in which the shares of noise lie.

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
        band = f"noise, {alpha:.0%} to {1 - alpha:.0%}"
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
    method: str = "deflation",
    max_components: int | None = None,
    n_resamples: int | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ComponentsResult:
    """Count the principal components that hold more variance than they would by chance.

    Each component is compared with the largest one of noise, which is made by flipping the signs of
    what the earlier components leave. On a large matrix, resampling stops once a verdict is clear.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. Columns are centred but not scaled, and a sparse matrix stays
        sparse.
    alpha : float, default 0.05
        The chance of finding a component in pure noise.
    method : {"deflation", "published"}, default "deflation"
        "published" is parallel analysis, which permutes every column of `X` itself. It misses weak
        components beside strong ones, and takes rows of unequal noise for components.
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
    table = as_any_table(X, run.workers, min_rows=3, min_columns=2)
    alpha = check_number("alpha", alpha, low=0, high=1, closed=False)
    is_published = check_choice("method", method, ("deflation", "published")) == "published"
    is_large = math.prod(table.shape) > _MANY_CELLS
    may_stop = n_resamples is None and is_large and not is_published
    if n_resamples is None:
        n_resamples = math.ceil((2 if is_large else 10) / alpha) - 1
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

    if is_published:
        observed, pvalue, null = parallel_analysis(columns, most, alpha, n_resamples, run.child(1))
    else:
        search = Deflation(columns, alpha, n_resamples, may_stop, run.child(1)).search
        observed, pvalue, null = search(most)

    total = columns.sums_of_squares.sum()
    return ComponentsResult(
        n_components=int(np.flatnonzero(pvalue <= alpha).max(initial=-1)) + 1,
        share=observed / total,
        pvalue=pvalue,
        null_distribution=null / total,
        settings={
            "alpha": alpha,
            "method": method,
            "max_components": max_components,
            "n_resamples": None if may_stop else n_resamples,
        },
        seed=run.seed,
    )
