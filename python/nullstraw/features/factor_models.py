"""Factor models that are fitted afresh, with some columns shuffled, in every resample."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from .._engine.estimators import is_fitted, seeded_clone, steps_of
from .._engine.inputs import Table, as_table, is_sparse
from .._engine.memory import require_memory
from .._engine.run import Run
from .._engine.saving import refuse_name
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.covariates import covariate_basis
from .._linalg.pca import centre, leading_scores
from .model import RESOLUTION, Model


@dataclass(frozen=True)
class Regression:
    """What the regression on some scores spans without the tested ones, and with them."""

    without: Floats
    full: Floats

    @classmethod
    def on(cls, scores: Floats, covariates: Floats, design: Model) -> Self:
        return cls(
            covariate_basis(np.hstack([covariates, scores[:, design.adjusted]])),
            covariate_basis(np.hstack([covariates, scores])),
        )

    def f_statistics(self, columns: Columns) -> Floats:
        before, after = (
            (columns.project(basis, Workers()) ** 2).sum(axis=0)
            for basis in (self.without, self.full)
        )
        total, n_tested = columns.sums_of_squares, len(self.full) - len(self.without)
        gain = np.maximum(0, after - before) / max(1, n_tested)
        residual = np.maximum(total - after, RESOLUTION * total) / (columns.n_rows - len(self.full))
        statistic: Floats = gain / residual
        return statistic


@dataclass(frozen=True)
class Factors:
    """A model of `table`, and its `scores`. Without an `estimator`, it is PCA."""

    estimator: Any
    table: Table[Any]
    covariates: Floats
    design: Model
    scores: Floats

    @classmethod
    def of(
        cls, model: Any, table: Table[Any], columns: Columns, design: Model, run: Run
    ) -> tuple[Self, Floats]:
        """The fitted model, and the F of each of `columns` against it."""
        sized = None if model is None else _with_size(model, design.n_components)
        if hasattr(model, "transform") and is_fitted(model):
            given = _as_input(table.values.copy(), table)
            scores = _checked(model.transform(given), table, design)
        else:
            scores = _fit(sized, table.values.copy(), table, design, run.library_seed(0))
        covariates = columns.basis[1:].T
        regression = Regression.on(scores, covariates, design)
        if len(regression.full) == len(regression.without):
            raise ValueError(
                "the tested components of model are constant, or follow from the covariates and "
                "the other components; ask for fewer components, or leave out a covariate"
            )
        return cls(sized, table, covariates, design, scores), regression.f_statistics(columns)

    def require_room(self, n_picked: int, n_jobs: int) -> None:
        stored = 8 * self.table.values.size + 32 * n_picked * self.table.shape[0]
        require_memory(2 * stored * n_jobs, "the copies of X for refits", "lower n_jobs")

    def shuffled(self, picked: Ints, rng: np.random.Generator) -> Floats:
        values = self.table.values
        real = values[:, picked].toarray() if is_sparse(values) else values[:, picked]
        return rng.permuted(real, axis=0)

    def refitted(self, picked: Ints, synthetic: Floats, rng: np.random.Generator) -> Regression:
        """The regression on a fit in which the `synthetic` columns replace the `picked` ones."""
        hybrid = _replaced(self.table.values, picked, synthetic)
        scores = _fit(self.estimator, hybrid, self.table, self.design, int(rng.integers(2**31)))
        in_order = scores if self.estimator is None else _matched(scores, self.scores)
        return Regression.on(in_order, self.covariates, self.design)


def _fit(estimator: Any, values: Any, table: Table[Any], design: Model, seed: int) -> Floats:
    if estimator is None:
        return leading_scores(values, design.n_components, Workers()).T
    output = seeded_clone(estimator, seed).fit_transform(_as_input(values, table))
    return _checked(output, table, design)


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
