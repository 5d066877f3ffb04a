"""The jackstraw for principal components: which columns drive them?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .. import fdr
from .._engine.figures import new_figure
from .._engine.inputs import as_covariates, as_positions
from .._engine.memory import require_memory
from .._engine.options import check_count, check_number
from .._engine.panels import observed_against_null, pip_histogram, pvalue_histogram
from .._engine.result import Result
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from .._engine.workers import Workers
from .._linalg.columns import Columns, as_any_table, centred_columns
from .factor_models import refitted_statistics
from .model import RESOLUTION, Model
from .pooling import scaled_pvalues
from .spectrum import Spectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NULLS_PER_COLUMN = 10
_FEWEST_NULLS = 10_000
# Each resample of another model is a whole fit, so few columns get fewer null values.
_MOST_REFITS = 1000
_FEWEST_FOR_PI0 = 100
_CELLS_PER_BATCH = 2**19


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FeatureResult(Result):
    """What `feature_test` found. Its arrays have one value for each column of `X`.

    Attributes
    ----------
    columns : pandas.Index
        The names of the columns.
    statistic : ndarray
        The F statistic for the tested components.
    pvalue : ndarray
        The p-value, which allows for the column's part in making the components.
    qvalue : ndarray
        The least false discovery rate at which the column is a discovery.
    pip : ndarray
        The probability that the column is associated with the tested components.
    pi0 : float
        The share of the columns that are associated with none of them.
    null_distribution : ndarray
        The F statistics of all the permuted columns.
    null_scale : ndarray
        The size of the column's null values, relative to an ordinary F. It is above 1 for a column
        that can pull the components towards itself.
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

    def summary(self) -> str:
        count, tested = self.settings["n_components"], self.settings["components"]
        target = "the first component" if count == 1 else f"the first {count} components"
        if (model := self.settings.get("model")) is not None:
            target = " ".join(f"the {count}-component fit of {model!r}".split())
        if len(tested) < count:
            which = ", ".join(map(str, tested))
            target = f"component{'s' * (len(tested) > 1)} {which} (from 0) of {target}"
        return (
            f"{np.count_nonzero(self.qvalue < 0.05):,} of {len(self.columns):,} columns are "
            f"associated with {target} at q < 0.05 (pi0 = {self.pi0:.2f})."
        )

    def to_frame(self) -> pd.DataFrame:
        fields = {name: getattr(self, name) for name in ("statistic", "pvalue", "qvalue", "pip")}
        return pd.DataFrame(fields, index=self.columns)

    def plot(self) -> "Figure":
        figure, axes = new_figure(1, 3)
        pvalue_histogram(axes[0, 0], self.pvalue)
        pip_histogram(axes[0, 1], self.pip)
        observed_against_null(axes[0, 2], self.statistic, self.null_distribution)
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
    pi0: float | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FeatureResult:
    """Test each column of `X` for association with the principal components, or other factors.

    The components were fitted to the columns, so an ordinary F test finds too much. The jackstraw
    allows for that: it permutes columns, finds the components again, and takes the F statistics of
    the permuted columns as null values.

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
        The number of columns that each resample permutes. By default a tenth, and at least 1.
    n_resamples : int, optional
        By default, enough for 10 null values for each column and 10,000 in all. With `model`, the
        default is at most 1,000.
    covariates : array-like or data frame, optional
        One value, or one row of values, for each row of `X`, to adjust for.
    model : scikit-learn transformer or pipeline, optional
        A factor model to use in place of PCA, such as `NMF()` or `FastICA()`. Every resample fits
        a copy with `n_components` factors. If it is fitted already, its own factors are tested.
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
    table = as_any_table(X, min_rows=3, min_columns=2)
    n_components = check_count("n_components", n_components)
    if pi0 is not None:
        pi0 = check_number("pi0", pi0, low=np.finfo(float).eps, high=1)
    known = as_covariates(covariates, table, axis=0)
    columns, varying = centred_columns(table.values, known, run.workers)
    design = _model(columns, n_components, components)
    # A column that the covariates explain in full has nothing left to test or to permute.
    testable = np.flatnonzero(columns.unfitted > RESOLUTION * columns.sums_of_squares)
    n_synthetic, n_resamples = _amounts(testable.size, n_synthetic, n_resamples, model is not None)
    # All columns get their turn before any gets another.
    sources = np.resize(run.generator(0).permutation(testable), n_synthetic * n_resamples)

    if model is None:
        sources.sort()
        spectrum = Spectrum.of(columns, n_components, run.workers)
        observed = _observed(columns, spectrum, design)
        task = _Swaps(columns, spectrum, design, sources, run.child(1))
        batches = run.map(task, sources.size, label="feature test", batch_size=task.batch_size)
        null = np.concatenate(list(batches))
    else:
        picks = sources.reshape(n_resamples, n_synthetic)
        observed, null, sources = refitted_statistics(
            model, table, columns, varying, design, picks, run.child(2)
        )
    statistic = np.zeros(columns.n_columns)
    statistic[testable] = observed[testable]

    pvalue, scale = scaled_pvalues(statistic, null, sources, columns, design.n_tested, run.n_jobs)
    pvalue = pvalue[testable]
    share = pi0 or (fdr.cautious_pi0(pvalue) if pvalue.size >= _FEWEST_FOR_PI0 else 1.0)

    def for_all(values: Floats, otherwise: float) -> Floats:
        filled = np.full(table.shape[1], otherwise)
        filled[varying[testable]] = values
        return filled

    return FeatureResult(
        columns=table.columns,
        statistic=for_all(statistic[testable], 0.0),
        pvalue=for_all(pvalue, 1.0),
        qvalue=for_all(fdr.qvalue(pvalue, pi0=share), 1.0),
        pip=for_all(fdr.pip(pvalue, pi0=share), 0.0),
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
    n_testable: int, n_synthetic: int | None, n_resamples: int | None, refits: bool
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
        n_resamples = -(-max(_FEWEST_NULLS, _NULLS_PER_COLUMN * n_testable) // n_synthetic)
        n_resamples = min(n_resamples, _MOST_REFITS) if refits else n_resamples
    n_resamples = check_count("n_resamples", n_resamples)
    require_memory(64 * n_resamples * n_synthetic, "the null values", "lower n_resamples")
    return n_synthetic, n_resamples


def _observed(columns: Columns, spectrum: Spectrum, model: Model) -> Floats:
    overlaps = spectrum.covariates.T[: model.n_components]
    if overlaps.size and np.linalg.norm(overlaps, ord=2) > 1 - 1e-10:
        raise ValueError(
            "the covariates reproduce a principal component, so its effect cannot be told from "
            "theirs; leave out the covariate, or adjust for a component with `components`"
        )
    products = spectrum.products[: model.n_components].T
    return model.f_statistics(products, overlaps, columns.fits[:, 1:], columns.unfitted)


@dataclass(frozen=True)
class _Swaps:
    """A task for `Run.map`: the null F for a permuted copy of each column in `sources`."""

    columns: Columns
    spectrum: Spectrum
    model: Model
    sources: Ints
    run: Run

    @property
    def batch_size(self) -> int:
        """A batch shares a random stream, so its size depends on the data alone."""
        entries = self.columns.body.size // self.columns.n_columns
        return max(16, _CELLS_PER_BATCH // (entries + 16 * len(self.spectrum.scores)))

    def __call__(self, batch: range, workers: Workers) -> Floats:
        sources = self.sources[batch.start : batch.stop]
        synthetic = self.columns.permuted(sources, self.run.kernel_seed(batch.start), workers)
        swapped = self.spectrum.after_swaps(sources, synthetic, self.model.n_components, workers)
        workers.advance(len(batch))
        return self.model.f_statistics(*swapped, synthetic.fits[:, 1:], synthetic.unfitted)
