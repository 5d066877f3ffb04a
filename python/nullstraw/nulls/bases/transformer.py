"""Bases that scikit-learn learns from the data."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._engine.estimators import is_fitted, seeded_clone, steps_of
from ..._engine.inputs import Table, as_groups, as_table
from ..._engine.memory import require_memory
from ..._engine.saving import refuse_name
from ..._engine.types import Floats
from . import Decomposition


def check_transformer(basis: Any) -> None:
    invertible = hasattr(basis, "inverse_transform") or _is_discriminant(basis)
    if isinstance(basis, type) or not (invertible and hasattr(basis, "transform")):
        raise TypeError(
            'basis must be "fourier", "wavelet", LinearDiscriminantAnalysis(), or a scikit-learn '
            f"transformer with inverse_transform, such as PCA(); got {basis!r}"
        )


def is_complete_and_linear(basis: Any) -> bool:
    from sklearn.decomposition import PCA, FastICA

    return isinstance(basis, PCA | FastICA) and basis.n_components is None


def decompose(basis: Any, table: Table[Floats], labels: Any, seed: int) -> Decomposition:
    """A fitted transformer is used as it is. Any other is cloned and fitted to the table."""
    from sklearn.decomposition import NMF, MiniBatchNMF

    refuse_name(basis)
    X: Any = table.values.copy()  # a transformer may work in place
    if is_fitted(basis):
        named = hasattr(basis, "feature_names_in_")
        if named:
            unnamed = isinstance(table.columns, pd.RangeIndex)
            X = pd.DataFrame(X, columns=basis.feature_names_in_ if unnamed else table.columns)
        transformed = basis.transform(X)
    else:
        basis = _ready_to_fit(basis, len(X), labels, seed)
        y = None
        if labels is not None:
            y = as_groups(labels, table, name="labels", noise=False).codes
        transformed = basis.fit_transform(X, y)
    coefficients = as_table(transformed, name="the coefficients of X in this basis")
    if _is_discriminant(basis):
        reconstruct = partial(_multiply, _discriminant_patterns(coefficients.values, table.values))
    else:
        names = coefficients.columns if isinstance(transformed, pd.DataFrame) else None
        reconstruct = partial(_invert, basis, names)
    nonnegative = any(isinstance(step, NMF | MiniBatchNMF) for step in steps_of(basis))
    return Decomposition(
        coefficients.values,
        coefficients.columns,
        reconstruct,
        nonnegative and bool(table.values.min() >= 0),
    )


def _is_discriminant(basis: Any) -> bool:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return isinstance(steps_of(basis)[-1], LinearDiscriminantAnalysis)


def _ready_to_fit(basis: Any, n_rows: int, labels: Any, seed: int) -> Any:
    from sklearn.decomposition import KernelPCA

    if labels is None and _is_discriminant(basis):
        raise ValueError("linear discriminants need classes: pass labels=, with one for each row")
    basis = seeded_clone(basis, seed)
    for step in steps_of(basis):
        if isinstance(step, KernelPCA):
            require_memory(32 * n_rows**2, f"kernel PCA of {n_rows:,} rows", "pass fewer rows")
            step.set_params(fit_inverse_transform=True)
    return basis


def _discriminant_patterns(coefficients: Floats, values: Floats) -> Floats:
    """The least-squares way back: it leaves what is uncorrelated with the discriminants alone."""
    centred = coefficients - coefficients.mean(axis=0)
    patterns: Floats = np.linalg.lstsq(centred, values - values.mean(axis=0))[0]
    return patterns


def _multiply(patterns: Floats, coefficients: Floats) -> Floats:
    return coefficients @ patterns


def _invert(basis: Any, names: Any, coefficients: Floats) -> Floats:
    given = coefficients if names is None else pd.DataFrame(coefficients, columns=names)
    return np.asarray(basis.inverse_transform(given), dtype=np.float64)
