"""The jackstraw for any scikit-learn factor model, which is fitted afresh in every resample."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import fdtrc

from .._engine.estimators import is_fitted, seeded_clone, steps_of
from .._engine.inputs import Table, as_table, is_sparse
from .._engine.memory import require_memory
from .._engine.run import Run
from .._engine.saving import refuse_name
from .._engine.types import Bools, Floats, Ints
from .._engine.workers import Workers
from .._linalg.columns import Columns, centred_columns
from .._linalg.covariates import covariate_basis
from .._linalg.pca import centre
from .model import RESOLUTION, Model


def refitted_statistics(
    estimator: Any,
    table: Table[Any],
    columns: Columns,
    positions: Ints,
    design: Model,
    picks: Ints,
    run: Run,
) -> tuple[Floats, Floats, Ints]:
    """The F of each of `columns`, the null values, and the column behind each null value.

    `positions` says where in `table` the columns are. A line of `picks` holds those that one
    resample permutes.
    """
    sized = _with_size(estimator, design.n_components)
    stored = 8 * table.values.size + 32 * picks.shape[1] * table.shape[0]
    require_memory(2 * stored * run.n_jobs, "the copies of X for refits", "lower n_jobs")
    given = _as_input(table.values.copy(), table)
    if hasattr(estimator, "transform") and is_fitted(estimator):
        scores = _checked(estimator.transform(given), table, design)
    else:
        scores = _checked(
            seeded_clone(sized, run.library_seed(0)).fit_transform(given), table, design
        )
    without, full = _bases(scores, columns, design)
    if len(full) == len(without):
        raise ValueError(
            "the tested components of model are constant, or follow from the covariates and the "
            "other components; ask for fewer components, or leave out a covariate"
        )
    observed = _f_statistics(columns, without, full)
    picks, counted = _drivers_apart(picks, observed, design)
    task = _Refits(
        sized, table, columns.basis[1:].T, design, scores, positions[picks], run.child(1)
    )
    null = np.concatenate(list(run.map(task, len(picks), label="feature test")))
    return observed, null[counted.ravel()], picks[counted]


def _drivers_apart(picks: Ints, observed: Floats, design: Model) -> tuple[Ints, Bools]:
    """The picks with no driver in their second half, and which of their null values count.

    A permuted driver is loud noise. It takes over a spare factor, and leaves the columns that were
    permuted with it less overfitted than they are in the data. So in the first half only the
    drivers count: the columns that an ordinary F test finds, with Bonferroni's correction.
    """
    drives = fdtrc(design.n_tested, design.residual_freedom, observed) < 0.05 / observed.size
    others = pd.unique(picks[~drives[picks]])
    half, counted = len(picks) // 2, np.ones(picks.shape, dtype=bool)
    if drives.any() and others.size >= picks.shape[1]:
        picks = np.vstack([picks[:half], np.resize(others, picks[half:].shape)])
        counted[:half] = drives[picks[:half]]
    return picks, counted


def shuffled_alike(column: Floats, covariates: Floats, rng: np.random.Generator) -> Floats:
    """The column's values, exchanged among rows that the orthonormal `covariates` predict alike.

    So it keeps its fit on them. Shuffled residuals would too, but they would turn counts into
    fractions and zeros into negative numbers, which many models refuse.
    """
    n_rows = len(column)
    predicted = covariates @ ((column - column[0]) @ covariates)
    levels = (predicted / (np.abs(predicted).max() or 1)).round(9)
    # Rows that tie share a bin. The number of bins grows as a histogram's does.
    bins = np.searchsorted(np.sort(levels), levels) * round(n_rows ** (1 / 3)) // n_rows
    shuffled = np.empty(n_rows)
    shuffled[np.argsort(bins, kind="stable")] = column[np.argsort(bins + rng.random(n_rows))]
    return shuffled


@dataclass(frozen=True)
class _Refits:
    """A task for `Run.map`: the F of the columns that each resample permutes."""

    estimator: Any
    table: Table[Any]
    covariates: Floats
    design: Model
    scores: Floats
    picks: Ints
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        null = []
        for index in batch:
            null.append(self._resample(index))
            workers.advance(1)
        return np.concatenate(null)

    def _resample(self, index: int) -> Floats:
        values, picked, rng = self.table.values, self.picks[index], self.run.generator(index)
        real = values[:, picked].toarray() if is_sparse(values) else values[:, picked]
        synthetic = np.column_stack([shuffled_alike(c, self.covariates, rng) for c in real.T])
        hybrid = _as_input(_replaced(values, picked, synthetic), self.table)
        refit = seeded_clone(self.estimator, int(rng.integers(2**31)))
        scores = _checked(refit.fit_transform(hybrid), self.table, self.design)
        columns, _ = centred_columns(synthetic, self.covariates, Workers())
        return _f_statistics(columns, *_bases(_matched(scores, self.scores), columns, self.design))


def _with_size(estimator: Any, n_components: int) -> Any:
    """An unfitted copy of the estimator, whose last step has `n_components`."""
    from sklearn.base import clone

    refuse_name(estimator)
    if isinstance(estimator, type) or not all(
        hasattr(estimator, name) for name in ("fit_transform", "get_params")
    ):
        raise TypeError(
            "model must be a scikit-learn transformer, such as NMF() or FastICA(); "
            f"got {estimator!r}"
        )
    copy = clone(estimator)
    last = steps_of(copy)[-1]
    if (parameter := inspect.signature(type(last)).parameters.get("n_components")) is not None:
        if last.n_components not in (parameter.default, n_components):
            raise ValueError(
                f"n_components is {n_components}, but model has n_components={last.n_components}; "
                "make them agree"
            )
        last.set_params(n_components=n_components)
    return copy


def _as_input(values: Any, table: Table[Any]) -> Any:
    return (
        pd.DataFrame(values, columns=table.columns, copy=False)
        if table.has_text_columns
        else values
    )


def _replaced(values: Any, picked: Ints, synthetic: Floats) -> Any:
    if not is_sparse(values):
        hybrid = values.copy()
        hybrid[:, picked] = synthetic
        return hybrid
    n_columns = values.shape[1]
    sources = np.arange(n_columns)
    sources[picked] = n_columns + np.arange(picked.size)
    both: Any = sparse.hstack([values, sparse.csr_array(synthetic)], format="csr")
    return both[:, sources].sorted_indices()


def _checked(output: Any, table: Table[Any], design: Model) -> Floats:
    scores = as_table(output, name="the output of model").values
    if scores.shape != (table.shape[0], design.n_components):
        raise ValueError(
            f"model gives scores of shape {scores.shape}, but X has {table.shape[0]} rows and "
            f"n_components is {design.n_components}"
        )
    return scores


def _matched(scores: Floats, original: Floats) -> Floats:
    """The scores, each in the place of the original that it resembles. NMF's have no order."""
    a, b = (centre(each)[1] for each in (original, scores))
    lengths = np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0))
    _, order = linear_sum_assignment(np.abs(a.T @ b) / (lengths + 1e-300), maximize=True)
    return scores[:, order]


def _bases(scores: Floats, columns: Columns, design: Model) -> tuple[Floats, Floats]:
    """What the regression spans without the tested components, and with them."""
    covariates = columns.basis[1:].T
    return (
        covariate_basis(np.hstack([covariates, scores[:, design.adjusted]])),
        covariate_basis(np.hstack([covariates, scores])),
    )


def _f_statistics(columns: Columns, without: Floats, full: Floats) -> Floats:
    before, after = (
        (columns.project(basis, Workers()) ** 2).sum(axis=0) for basis in (without, full)
    )
    total = columns.sums_of_squares
    gain = np.maximum(0, after - before) / max(1, len(full) - len(without))
    residual = np.maximum(total - after, RESOLUTION * total) / (columns.n_rows - len(full))
    statistic: Floats = gain / residual
    return statistic
