"""Which columns drive the principal components, or other factors?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import fdr
from .._engine.figures import new_figure
from .._engine.inputs import as_covariates, as_positions
from .._engine.memory import require_memory
from .._engine.options import check_choice, check_count, check_number
from .._engine.panels import observed_against_null, pip_histogram, pvalue_histogram
from .._engine.pvalues import pooled_pvalues
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from .._linalg.columns import Columns, as_any_table, centred_columns
from .factor_models import Factors
from .held_out import Refits, Scorer, Updates, held_out_statistics
from .model import RESOLUTION, Model
from .pooling import scaled_pvalues
from .published import Jackstraw
from .spectrum import Spectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NULLS_PER_COLUMN = 10
_FEWEST_NULLS = 10_000
# Each published resample is a whole fit, so few columns get fewer null values.
_MOST_REFITS = 1000
# The fits of a model that leave each column out. One alone may happen to lose the column's factor.
_ROUNDS = 5
_FEWEST_FOR_PI0 = 100


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FeatureResult(Result):
    """What `feature_test` found. Its arrays have one value for each column of `X`.

    Attributes
    ----------
    columns : pandas.Index
        The names of the columns.
    statistic : ndarray
        The F statistic for the tested components.
    held_out_statistic : ndarray or None
        The F statistic for those components as the other columns give them, on which the p-value
        rests. It is None where the p-value rests on `statistic`, as in the published method.
    pvalue : ndarray
        The p-value, which allows for the column's part in making the components.
    qvalue : ndarray
        The least false discovery rate at which the column is a discovery.
    pip : ndarray
        The probability that the column is associated with the tested components.
    pi0 : float
        The share of the columns that are associated with none of them. With under 100 columns it
        is not estimated, and 1 stands in as its upper bound.
    null_distribution : ndarray
        The F statistics of all the permuted columns.
    null_scale : ndarray
        The size of the column's null values, relative to an ordinary F. It is above 1 for a column
        that has a say in which components it meets.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    columns: "pd.Index[Any]"
    statistic: Floats
    pvalue: Floats
    qvalue: Floats
    pip: Floats
    pi0: float
    null_distribution: Floats
    null_scale: Floats
    held_out_statistic: Floats | None = None

    def summary(self) -> str:
        count, tested = self.settings["n_components"], self.settings["components"]
        target = "the first component" if count == 1 else f"the first {count} components"
        if (model := self.settings.get("model")) is not None:
            target = " ".join(f"the {count}-component fit of {model!r}".split())
        if len(tested) < count:
            which = ", ".join(map(str, tested))
            target = f"component{'s' * (len(tested) > 1)} {which} (from 0) of {target}"
        # A pi0 of 1 is only a safe bound. Beside discoveries, it would read as their denial.
        share = f" (pi0 = {self.pi0:.2f})" if self.pi0 < 0.995 else ""
        return (
            f"{np.count_nonzero(self.qvalue < 0.05):,} of {len(self.columns):,} columns are "
            f"associated with {target} at q < 0.05{share}."
        )

    def to_frame(self) -> pd.DataFrame:
        fields = {name: getattr(self, name) for name in ("statistic", "pvalue", "qvalue", "pip")}
        return pd.DataFrame(fields, index=self.columns)

    def plot(self) -> "Figure":
        figure, axes = new_figure(1, 3)
        pvalue_histogram(axes[0, 0], self.pvalue)
        pip_histogram(axes[0, 1], self.pip)
        compared = self.statistic if self.held_out_statistic is None else self.held_out_statistic
        observed_against_null(axes[0, 2], compared, self.null_distribution)
        return figure


@single_threaded_libraries()
def feature_test(
    X: MatrixLike,
    n_components: int,
    *,
    components: Any = None,
    n_synthetic: int | None = None,
    n_resamples: int | None = None,
    covariates: Any = None,
    model: Any = None,
    method: str = "held-out",
    pi0: float | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FeatureResult:
    """Test each column of `X` for association with the principal components, or other factors.

    The components were fitted to the columns, so an ordinary F test finds too much. Instead, each
    column is scored against the components of the other columns, and permuted copies of it, scored
    in the same way, give the null values.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. For principal components, columns are centred but not scaled.
        A sparse matrix stays sparse.
    n_components : int
        How many components are real. `choose_components` estimates it.
    components : list of int, optional
        Those to test, counted from 0 and adjusted for the others. By default, all together.
    n_synthetic : int, optional
        The number of columns that each resample permutes, or holds out of a `model`. By default a
        tenth, and at least 1.
    n_resamples : int, optional
        By default, enough for 10 null values for each column and 10,000 in all, but at most 1,000
        for the published method. A `model` is refitted until it has left each column out 5 times.
    covariates : array-like or data frame, optional
        One value, or one row of values, for each row of `X`, to adjust for.
    model : scikit-learn transformer or pipeline, optional
        A factor model to use in place of PCA, such as `NMF()` or `FastICA()`. Every resample fits
        a copy with `n_components` factors. If it is fitted already, its own factors are tested.
    method : {"held-out", "published"}, default "held-out"
        "published" is Chung and Storey's jackstraw. It scores each column against components that
        were fitted with it, so it cannot tell a loud driver from loud noise.
    pi0 : float, optional
        The share of columns that are null, for q-values and PIPs. By default it is estimated.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    FeatureResult
        An F statistic, a p-value, a q-value and a PIP for each column.

    References
    ----------
    N. C. Chung and J. D. Storey, "Statistical significance of variables driving systematic
    variation in high-dimensional data", Bioinformatics 31(4), 2015.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 200))
    >>> X[:, :20] += rng.normal(size=(100, 1))
    >>> result = ns.feature_test(X, 1, rng=0)
    >>> bool((result.qvalue[:20] < 0.05).all()), bool(np.median(result.pvalue[20:]) > 0.3)
    (True, True)
    """
    run = Run.start(rng, n_jobs, progress)
    table = as_any_table(X, run.workers, min_rows=3, min_columns=2)
    n_components = check_count("n_components", n_components)
    is_published = check_choice("method", method, ("held-out", "published")) == "published"
    if pi0 is not None:
        pi0 = check_number("pi0", pi0, low=np.finfo(float).eps, high=1)
    known = as_covariates(covariates, table, axis=0)
    columns, varying = centred_columns(table.values, known, run.workers)
    design = _model(columns, n_components, components)
    # A column that the covariates explain in full has nothing left to test or to permute.
    testable = np.flatnonzero(columns.unfitted > RESOLUTION * columns.sums_of_squares)
    n_synthetic, n_resamples = _amounts(
        testable.size, n_synthetic, n_resamples, model, is_published
    )
    held_out, scale = None, np.ones(columns.n_columns)
    if model is not None or is_published:
        factors, observed = Factors.of(model, table, columns, design, run.child(2))
        factors.require_room(n_synthetic, run.n_jobs)
    if is_published:
        task = Jackstraw(factors, varying[testable], n_synthetic, run.child(1))
        null = np.concatenate(list(run.map(task, n_resamples, label="feature test")))
        pvalue = pooled_pvalues(observed, null, run.n_jobs)
    else:
        scorer: Scorer
        if model is None:
            scorer = Updates(
                columns, spectrum := Spectrum.of(columns, n_components, run.workers), design
            )
            observed, n_nulls = _observed(columns, spectrum, design), n_synthetic * n_resamples
        else:
            picks = _folds(testable, columns.unfitted, n_synthetic, n_resamples, run.generator(3))
            scorer = Refits.of(factors, columns, varying, picks, run.child(4))
            n_nulls = _enough_nulls(testable.size)
        # All columns get their turn before any gets another.
        sources = np.sort(np.resize(run.generator(0).permutation(testable), n_nulls))
        held_out = np.zeros(columns.n_columns)
        held_out[testable], null = held_out_statistics(
            scorer, columns, testable, sources, run.child(1)
        )
        if model is not None:
            # A refit may find other factors than the tested ones. Following those is no finding.
            held_out = np.minimum(held_out, observed)
        pvalue, scale = scaled_pvalues(
            held_out, null, sources, columns, design.n_tested, run.n_jobs
        )
    pvalue = pvalue[testable]
    share = pi0 or (fdr.cautious_pi0(pvalue) if pvalue.size >= _FEWEST_FOR_PI0 else 1.0)
    ranked = fdr.Ranked(pvalue)

    def for_all(values: Floats, otherwise: float) -> Floats:
        filled = np.full(table.shape[1], otherwise)
        filled[varying[testable]] = values
        return filled

    return FeatureResult(
        columns=table.columns,
        statistic=for_all(observed[testable], 0.0),
        held_out_statistic=None if held_out is None else for_all(held_out[testable], 0.0),
        pvalue=for_all(pvalue, 1.0),
        qvalue=for_all(ranked.qvalue(share), 1.0),
        pip=for_all(1 - ranked.lfdr(share), 0.0),
        pi0=share,
        null_distribution=null,
        null_scale=for_all(scale[testable], 1.0),
        settings={
            "n_components": n_components,
            "components": np.delete(np.arange(n_components), design.adjusted).tolist(),
            "n_synthetic": n_synthetic,
            "n_resamples": n_resamples,
            "covariates": covariates,
            "model": model,
            "method": method,
            "pi0": pi0,
        },
        seed=run.seed,
    )


def _model(columns: Columns, n_components: int, components: Any) -> Model:
    if n_components > (most := min(columns.n_rows - 1, columns.n_columns)):
        raise ValueError(f"n_components is {n_components}, but the rank of X is at most {most}")
    freedom = columns.n_rows - len(columns.basis) - n_components
    if freedom < 1:
        raise ValueError(
            f"F has no degrees of freedom: X has {columns.n_rows} rows for an intercept, "
            f"{len(columns.basis) - 1} covariates and n_components={n_components}; use fewer"
        )
    every = pd.RangeIndex(n_components)
    tested = every if components is None else as_positions(components, every, name="components")
    return Model(n_components, np.delete(every, tested), freedom)


def _amounts(
    n_testable: int,
    n_synthetic: int | None,
    n_resamples: int | None,
    model: Any,
    is_published: bool,
) -> tuple[int, int]:
    if n_testable == 0:
        raise ValueError("the covariates explain every column of X in full, so none can be tested")
    if n_synthetic is None:
        n_synthetic = max(1, round(n_testable / 10))
    n_synthetic = check_count("n_synthetic", n_synthetic)
    if n_synthetic > n_testable:
        raise ValueError(
            f"n_synthetic is {n_synthetic}, but only {n_testable} columns of X vary; "
            "about a tenth of them is enough"
        )
    if n_resamples is None:
        n_resamples = -(-_enough_nulls(n_testable) // n_synthetic)
        if is_published:
            n_resamples = min(n_resamples, _MOST_REFITS)
        elif model is not None:
            n_resamples = _ROUNDS * -(-n_testable // n_synthetic)
    n_resamples = check_count("n_resamples", n_resamples)
    require_memory(64 * n_resamples * n_synthetic, "the null values", "lower n_resamples")
    return n_synthetic, n_resamples


def _enough_nulls(n_testable: int) -> int:
    return max(_FEWEST_NULLS, _NULLS_PER_COLUMN * n_testable)


def _folds(
    testable: Ints, loudness: Floats, n_synthetic: int, n_resamples: int, rng: np.random.Generator
) -> Ints:
    """The columns that each refit leaves out. Each round of refits deals them all out afresh."""
    in_round = -(-testable.size // n_synthetic)
    if n_resamples < in_round:
        raise ValueError(
            f"n_resamples={n_resamples} refits of n_synthetic={n_synthetic} columns cannot leave "
            f"out each of {testable.size} columns; use at least {in_round}"
        )
    shape, n_rounds = (in_round, n_synthetic), -(-n_resamples // in_round)
    orders = [rng.permutation(testable) for _ in range(n_rounds)]
    # Once, the loudest go together, lest one of them take the factor that another has left.
    for order in orders[1:2]:
        order[:] = order[np.argsort(-loudness[order].astype(np.float32), kind="stable")]
    return np.vstack([np.resize(order, shape) for order in orders])[:n_resamples]


def _observed(columns: Columns, spectrum: Spectrum, model: Model) -> Floats:
    overlaps = spectrum.covariates.T[: model.n_components]
    if overlaps.size and np.linalg.norm(overlaps, ord=2) > 1 - 1e-10:
        raise ValueError(
            "the covariates reproduce a principal component, so its effect cannot be told from "
            "theirs; leave out the covariate, or adjust for a component with `components`"
        )
    products = spectrum.products[: model.n_components].T
    return model.f_statistics(products, overlaps, columns.fits[:, 1:], columns.unfitted)
