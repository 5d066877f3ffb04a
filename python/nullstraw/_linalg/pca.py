"""Principal components that keep every column accurate, whatever its scale."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine.memory import require_memory
from .._engine.types import Floats
from .._engine.workers import Workers
from .columns import Columns, centred_columns
from .eigen import Gram, orthonormal, require_rank
from .products import left_singular

# A skewness below this may be rounding noise.
_SYMMETRIC = 1e-6


@dataclass(frozen=True)
class Components:
    """The data is `mean + scores @ loadings`.

    `scores` (rows × rank) has centred, orthonormal columns, by falling variance. The length of a
    row of `loadings` (rank × columns) is that component's singular value.
    """

    mean: Floats
    scores: Floats
    loadings: Floats


def centre(values: Floats) -> tuple[Floats, Floats]:
    """The column means, and the values less them. A constant column becomes exactly zero."""
    # Going by the first row keeps a large offset out of the sums.
    centred = values - values[0]
    offset = centred.mean(axis=0)
    centred -= offset
    return values[0] + offset, centred


def principal_components(values: Floats) -> Components:
    """All the components whose variance is more than rounding noise."""
    # Two centred copies, LAPACK's own copy, its vectors and NumPy's, and its workspace.
    needed = 5 * values.nbytes + 48 * min(values.shape) ** 2
    require_memory(needed, "the principal components", "pass fewer rows or columns")
    mean, centred = centre(values)
    spread = np.abs(centred).max(axis=0)
    spread[spread == 0] = np.inf
    # The rank is judged with the columns on one scale, lest a large one hide the small ones.
    basis, lengths, directions = np.linalg.svd(centred / spread, full_matrices=False)
    eps = np.finfo(float).eps
    stored_noise = eps * np.sqrt(len(values)) * (np.abs(directions) @ (np.abs(mean) / spread))
    kept = lengths > np.maximum(eps * max(values.shape) * lengths[0], stored_noise)
    basis = basis[:, kept]
    weights = basis.T @ centred
    rotation, _, axes = np.linalg.svd(weights, full_matrices=False)
    scores = basis @ rotation
    signs = _signs(scores, axes)
    scores *= signs
    return Components(mean, scores, (rotation * signs).T @ weights)


def _is_constant(values: Any) -> bool:
    """Whether all rows are equal. The first two mostly settle it."""
    return all((rows.min(axis=0) != rows.max(axis=0)).sum() == 0 for rows in (values[:2], values))


def leading_axes(values: Any, count: int, workers: Workers) -> Floats:
    """The directions of up to `count` leading components, as orthonormal rows.

    They are found to about a percent, which is far quicker than all components exactly.
    `values` may be sparse.
    """

    def from_gram(columns: Columns) -> Floats:
        gram = Gram.of(columns, workers)
        _, vectors = gram.leading(min(count, gram.size), lambda values: 0.01 * values)
        if columns.is_tall:
            return vectors
        return orthonormal(columns.project(vectors, workers), workers)

    return axes_by(from_gram, values, workers)


def axes_by(find: Callable[[Columns], Floats], values: Any, workers: Workers) -> Floats:
    """The rows that `find` gives for the centred columns that vary, with zeros for the others."""
    if _is_constant(values):
        return np.empty((0, values.shape[1]))
    columns, varying = centred_columns(values, np.empty((values.shape[0], 0)), workers)
    found = find(columns)
    axes = np.zeros((len(found), values.shape[1]))
    axes[:, varying] = found
    return axes


def leading_scores(values: Any, count: int, workers: Workers) -> Floats:
    """The exact scores of the leading components of dense or sparse data, as orthonormal rows."""
    columns, _ = centred_columns(values, np.empty((values.shape[0], 0)), workers)
    eigenvalues, vectors = Gram.of(columns, workers).leading(count, lambda values: 1e-12 * values)
    require_rank(eigenvalues, count)
    span = orthonormal(scores_and_loadings(columns, vectors, workers)[0], workers)
    return left_singular(columns.project(span, workers), workers)[0].T @ span


def scores_and_loadings(
    columns: Columns, vectors: Floats, workers: Workers
) -> tuple[Floats, Floats]:
    """Both as rows, from eigenvectors of the Gram matrix. The fit is `loadings.T @ scores`."""
    if columns.is_tall:
        return columns.combine(vectors, workers), vectors
    return vectors, columns.project(vectors, workers)


def plane(values: Floats) -> Floats:
    """Two axes to draw the rows on: the leading components, or zeros where there are fewer."""
    axes = leading_axes(values, 2, Workers())
    return np.pad(axes, ((0, 2 - len(axes)), (0, 0)))


def _signs(scores: Floats, axes: Floats) -> Floats:
    """Points every long tail upward.

    Signs change the rows' histograms, so they must not depend on the order of the columns or on
    the linear algebra library. For a symmetric component, a direction that no data favours decides.
    """
    skewness = np.einsum("ij,ij,ij->j", scores, scores, scores) * np.sqrt(len(scores))
    leaning = axes @ np.sqrt(np.arange(axes.shape[1]) + np.pi)
    signs: Floats = np.copysign(1, np.where(np.abs(skewness) > _SYMMETRIC, skewness, leaning))
    return signs
