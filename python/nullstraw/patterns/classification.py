"""How much of a classifier's accuracy does a null model explain?"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._engine.estimators import seeded_clone
from .._engine.inputs import as_groups, as_table
from .._engine.options import check_count, check_number
from .._engine.result import Result
from .._engine.run import Run
from .._engine.types import Bools, Floats, Ints, MatrixLike, Rng
from ..nulls.base import NullModel, check_null
from .plots import plot_randomization
from .randomization import resample_statistic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ClassificationResult(Result):
    """What `classification_test` found.

    Attributes
    ----------
    statistic : float
        The accuracy on the held-out rows of the data.
    pvalue : float
        The p-value of that accuracy.
    null_distribution : ndarray
        The accuracy for each sample of the null model.
    test_rows : ndarray
        The positions of the held-out rows.
    settings : dict
        The options of the call. With `rng=seed`, they repeat it.
    seed : int
        The seed that was used.
    """

    statistic: float
    pvalue: float
    null_distribution: Floats
    test_rows: Ints

    def summary(self) -> str:
        return (
            f"Accuracy is {self.statistic:.1%} on {len(self.test_rows):,} held-out rows, against "
            f"a mean of {self.null_distribution.mean():.1%} in {len(self.null_distribution):,} "
            f"samples of {self.settings['null']!r}: p = {self.pvalue:.3g}."
        )

    def to_frame(self) -> pd.DataFrame:
        mean = self.null_distribution.mean()
        return pd.DataFrame(
            [{"statistic": self.statistic, "null_mean": mean, "pvalue": self.pvalue}]
        )

    def plot(self) -> "Figure":
        null = self.null_distribution
        return plot_randomization(self.statistic, null, self.pvalue, name="accuracy")


def classification_test(
    X: MatrixLike,
    y: Any,
    estimator: Any,
    null: NullModel,
    *,
    n_resamples: int = 99,
    test_size: float = 0.25,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ClassificationResult:
    """Test whether a classifier predicts `y` better from `X` than from samples of a null model.

    Each sample randomizes all of `X` and keeps `y`. The classifier is trained and scored on one
    fixed split of the rows.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    y : array-like
        The class of each row. A Series is matched to a frame `X` by its index.
    estimator : scikit-learn classifier or pipeline
        It is copied for each fit, and a `random_state` left as None is set from `rng`. It gets a
        pandas frame if `X` has text column names, and otherwise an array.
    null : NullModel
        What counts as already explained, such as `WithinClusters()` or `Permutation()`.
    n_resamples : int, default 99
        The number of samples from `null`, each of which costs one fit.
    test_size : float, default 0.25
        The share of each class that is held out for scoring.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    ClassificationResult
        The accuracy, its p-value and its null values.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> X = ns.datasets.glass(with_type=True)
    >>> y = X.pop("Type")
    >>> ns.classification_test(X, y, ns.KMeansClassifier(20), ns.Permutation(), rng=0).pvalue
    0.01
    """
    from sklearn.base import is_classifier

    table = as_table(X)
    classes = as_groups(y, table, name="y", noise=False)
    if not 2 <= len(classes.names) < table.shape[0]:
        raise ValueError(
            f"y must be classes, at least two and fewer than rows; it has {len(classes.names):,} "
            f"distinct values in {table.shape[0]:,} rows"
        )
    usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (usable and is_classifier(estimator)):
        raise TypeError(f"estimator must be a scikit-learn classifier, got {estimator!r}")
    n_resamples = check_count("n_resamples", n_resamples)
    test_size = check_number("test_size", test_size, low=0, high=1, closed=False)
    run = Run.start(rng, n_jobs, progress)

    held_out = _hold_out(classes.codes, test_size, run.generator(0))
    accuracy = _Accuracy(
        seeded_clone(estimator, run.library_seed(1)),
        classes.names.infer_objects().to_numpy()[classes.codes],
        held_out,
        table.columns if table.has_text_columns else None,
    )
    observed, null_values, _, pvalue = resample_statistic(
        table,
        accuracy,
        check_null(null).with_outcome(classes.codes),
        None,
        n_resamples,
        run.child(2),
    )
    return ClassificationResult(
        statistic=float(observed),
        pvalue=float(pvalue),
        null_distribution=null_values,
        test_rows=np.flatnonzero(held_out),
        settings={"null": null, "n_resamples": n_resamples, "test_size": test_size},
        seed=run.seed,
    )


def _hold_out(codes: Ints, test_size: float, rng: np.random.Generator) -> Bools:
    """Evenly spaced rows of a shuffled list by class. Unlike scikit-learn's stratified split,
    this works with a class of one row."""
    n_rows = len(codes)
    n_test = math.ceil(test_size * n_rows)
    order = np.lexsort((rng.random(n_rows), codes))
    held_out = np.zeros(n_rows, dtype=bool)
    held_out[order[(np.arange(n_test) * n_rows + rng.integers(n_rows)) // n_test]] = True
    if len(np.unique(codes[~held_out])) < 2:
        raise ValueError(f"test_size={test_size:g} leaves fewer than two classes to train on")
    return held_out


@dataclass(frozen=True)
class _Accuracy:
    estimator: Any
    y: Any
    held_out: Bools
    columns: "pd.Index[Any] | None"

    def __call__(self, values: Floats) -> float:
        from sklearn.base import clone

        train, test = (self._named(values[rows]) for rows in (~self.held_out, self.held_out))
        model = clone(self.estimator).fit(train, self.y[~self.held_out])
        return float(np.mean(np.ravel(model.predict(test)) == self.y[self.held_out]))

    def _named(self, values: Floats) -> Any:
        if self.columns is None:
            return values
        return pd.DataFrame(values, columns=self.columns, copy=False)
