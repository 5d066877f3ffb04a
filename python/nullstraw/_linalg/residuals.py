"""What a few components leave of centred columns, kept only where the columns have entries."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .. import _core
from .._engine.types import Floats
from .._engine.workers import Workers
from .columns import Columns, SparseColumns, compressed_arrays, over_lines


@dataclass(frozen=True)
class Residuals:
    """`entries` has the layout of the columns' body: one line for each column.

    At the zeros of a sparse body, the residual is minus the fit, `weights @ span`. `fitted` has the
    squares of that fit at the entries, so that its squares at the zeros can be summed unseen.
    """

    entries: Any
    squares: Any
    fitted: Any
    weights: Floats
    span: Floats

    @classmethod
    def of(
        cls, columns: Columns, scores: Floats, loadings: Floats, dtype: type, workers: Workers
    ) -> Self:
        """The fit is `loadings.T @ scores`."""
        body, weights = columns.body, loadings.T
        if not isinstance(columns, SparseColumns):
            entries, squares = np.empty((2, *body.shape), dtype)

            def subtract(lines: slice) -> None:
                entries[lines] = body[lines] - weights[lines] @ scores
                np.square(entries[lines], out=squares[lines])

            over_lines(subtract, body, workers)
            return cls(entries, squares, None, weights, scores)
        weights, span = np.hstack([-columns.offsets, weights]), np.vstack([columns.basis, scores])
        fits = np.empty(body.nnz)
        of_lines, of_positions = map(np.ascontiguousarray, (weights, span.T))
        _core.fit_entries(compressed_arrays(body), of_lines, of_positions, fits, workers)
        left = np.subtract(body.data, fits, out=np.empty(body.nnz, dtype), casting="same_kind")

        def like_body(values: Any) -> Any:
            return sparse.csr_array((values, body.indices, body.indptr), shape=body.shape)

        fitted = like_body(np.square(fits, out=fits))
        return cls(like_body(left), like_body(np.square(left, dtype=float)), fitted, weights, span)

    def in_rows(self) -> tuple[Floats, Floats]:
        """Each row's sum of squares: in all, and at the entries alone."""
        stored = np.asarray(self.squares.sum(axis=0, dtype=float))
        if self.fitted is None:
            return stored, stored
        whole = ((self.weights.T @ self.weights) @ self.span * self.span).sum(axis=0)
        return stored + _at_zeros(whole, self.fitted.sum(axis=0)), stored

    def in_columns(
        self, in_all: Floats, at_entries: Floats, workers: Workers
    ) -> tuple[Floats, Floats]:
        """Each column's sum of squares under each weighting of the rows: whole, and at entries."""
        both = np.column_stack([in_all, at_entries])
        if self.fitted is None:
            sums = np.vstack(
                over_lines(lambda lines: self.squares[lines] @ both, self.squares, workers)
            )
            return sums[:, 0], sums[:, 1]
        whole = np.vecdot(self.weights @ ((self.span * in_all) @ self.span.T), self.weights)
        first, second = (self.squares @ both).T
        return first + _at_zeros(whole, self.fitted @ in_all), second


def _at_zeros(whole: Floats, at_entries: Floats) -> Floats:
    return np.maximum(0, whole - at_entries)
