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
from .model import RESOLUTION, Model
from .pooling import scaled_pvalues
from .spectrum import Spectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NULLS_PER_COLUMN = 10
_FEWEST_NULLS = 10_000
_FEWEST_FOR_PI0 = 100
_CELLS_PER_BATCH = 2**19


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class FeatureResult(Result):
    """One F statistic, p-value, q-value and PIP for each of `columns`.

    `null_distribution` holds the F statistics of the permuted columns. `null_scale` is the size of
    each column's null values relative to an ordinary F: above 1 for a column that can pull the
    components towards itself.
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
    pi0: float | None = None,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> FeatureResult:
    """Test each column of `X` for association with the leading principal components.

    The components were fitted to the columns, so an ordinary F test finds too much. For each null
    value, one column is permuted, the components are updated, and that column's F is recorded.
    Columns are centred but not scaled, and a sparse `X` stays sparse.

    Parameters
    ----------
    n_components
        How many components are real. `choose_components` estimates it.
    components
        Those to test, counted from 0 and adjusted for the others. By default, all together.
    n_synthetic
        Columns permuted, one at a time, in each resample. By default a tenth, and at least 1.
    n_resamples
        By default, enough for 10 null values for each column, and 10,000 in all.
    covariates
        One value, or one row of values, for each row of `X`, to adjust for.
    pi0
        The share of columns that are null, for q-values and PIPs. By default it is estimated.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 200))
    >>> X[:, :20] += rng.normal(size=(100, 1))
    >>> result = feature_test(X, 1, rng=0)
    >>> bool((result.qvalue[:20] < 0.05).all()), bool(np.median(result.pvalue[20:]) > 0.3)
    (True, True)
    """
    run = Run.start(rng, n_jobs, progress)
    table = as_any_table(X, min_rows=3, min_columns=2)
    n_components = check_count("n_components", n_components)
    if pi0 is not None:
        pi0 = check_number("pi0", pi0, low=np.finfo(float).eps, high=1)
    columns, varying = centred_columns(table.values, as_covariates(covariates, table, axis=0))
    model = _model(columns, n_components, components)
    # A column that the covariates explain in full has nothing left to test or to permute.
    testable = np.flatnonzero(columns.unfitted > RESOLUTION * columns.sums_of_squares)
    n_synthetic, n_resamples = _amounts(testable.size, n_synthetic, n_resamples)
    # All columns get their turn before any gets another.
    sources = np.sort(np.resize(run.generator(0).permutation(testable), n_synthetic * n_resamples))

    spectrum = Spectrum.of(columns, n_components, run.workers)
    statistic = np.zeros(columns.n_columns)
    statistic[testable] = _observed(columns, spectrum, model)[testable]
    task = _Swaps(columns, spectrum, model, sources, run.child(1))
    batches = run.map(task, sources.size, label="feature test", batch_size=task.batch_size)
    null = np.concatenate(list(batches))

    pvalue, scale = scaled_pvalues(statistic, null, sources, columns, model.n_tested, run.n_jobs)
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
            "components": np.delete(np.arange(n_components), model.adjusted).tolist(),
            "n_synthetic": n_synthetic,
            "n_resamples": n_resamples,
            "covariates": covariates,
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


def _amounts(n_testable: int, n_synthetic: int | None, n_resamples: int | None) -> tuple[int, int]:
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
