"""A span that holds the leading components, at a cost that is linear in the size of the data.

This is subspace iteration (Halko, Martinsson and Tropp, SIAM Review 53, 2011).
"""

from typing import Any

import numpy as np

from .._engine.types import Floats
from .._engine.workers import Workers, in_strips
from .columns import Columns
from .eigen import orthonormal
from .pca import axes_by, leading_axes
from .products import gram_of_lines, product

# These find the line between two groups as soon as it stands out far enough for a valley.
_ITERATIONS = 3
# Up to this size, a Gram matrix is quicker.
_SHORTEST_SIDE = 400
_CELLS_PER_STRIP = 2**18


def leading_span(values: Any, count: int, workers: Workers) -> Floats:
    """Up to `count` orthonormal rows. They do not depend on the order or rotation of columns."""
    if min(values.shape) <= _SHORTEST_SIDE:
        return leading_axes(values, count, workers)
    return axes_by(lambda columns: _iterated(columns, count, workers), values, workers)


def _iterated(columns: Columns, count: int, workers: Workers) -> Floats:
    scores = np.random.default_rng(0).standard_normal((count, columns.n_rows))
    span = orthonormal(columns.project(scores, workers), workers)
    for _ in range(_ITERATIONS):
        scores = columns.combine(span, workers)
        # Turning to the Ritz vectors keeps a loud component from drowning the others. The shift
        # centres the unwanted eigenvalues on zero, so that they fade sooner.
        variances, turn = np.linalg.eigh(gram_of_lines(scores, workers))
        image = columns.project(scores, workers) - variances[0] / 2 * span
        span = orthonormal(product(turn.T, image, workers), workers)
    return span


def on_axes(values: Any, axes: Floats, workers: Workers) -> Floats:
    """`values @ axes.T`, for dense or sparse values."""
    (n_rows, n_columns), columns = values.shape, np.ascontiguousarray(axes.T)
    out = np.empty((n_rows, len(axes)))

    def fill(rows: slice) -> None:
        out[rows] = values[rows] @ columns

    list(in_strips(fill, n_rows, max(256, _CELLS_PER_STRIP // n_columns), workers))
    return out
