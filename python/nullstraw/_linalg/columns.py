"""The centred columns of a matrix, dense or sparse, behind one interface.

Vectors are rows throughout: a set of p columns of length n is stored as p × n.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from .. import _core
from .._engine.inputs import Table, as_sparse_table, as_table
from .._engine.memory import require_memory
from .._engine.types import Floats, Ints, MatrixLike
from .._engine.workers import Workers, in_strips
from .covariates import covariate_basis
from .products import gram_of_lines, product

T = TypeVar("T")

_CELLS_PER_STRIP = 2**19


@dataclass(frozen=True)
class Columns(ABC):
    """Centred columns, with their fits on the covariates.

    `basis` is orthonormal: the constant vector, and then the covariates. `fits` holds each
    column's coordinates in it, and `unfitted` its sum of squares outside it.
    """

    body: Any
    basis: Floats
    fits: Floats
    unfitted: Floats

    @property
    def n_columns(self) -> int:
        return int(self.body.shape[0])

    @property
    def n_rows(self) -> int:
        return int(self.body.shape[1])

    @property
    def is_tall(self) -> bool:
        return self.n_rows >= self.n_columns

    @property
    def gram_size(self) -> int:
        return min(self.n_rows, self.n_columns)

    @property
    def sums_of_squares(self) -> Floats:
        total: Floats = self.unfitted + (self.fits**2).sum(axis=1)
        return total

    def gram_times(self, vectors: Floats, workers: Workers) -> Floats:
        """`vectors @ gram`, without the Gram matrix."""
        if self.is_tall:
            return self.project(self.combine(vectors, workers), workers)
        return self.combine(self.project(vectors, workers), workers)

    @abstractmethod
    def gram(self, workers: Workers) -> Floats:
        """The inner products of the columns, or of the rows if there are fewer of those."""

    @abstractmethod
    def combine(self, weights: Floats, workers: Workers) -> Floats:
        """A weighted sum of the columns for each row of `weights`."""

    @abstractmethod
    def project(self, vectors: Floats, workers: Workers) -> Floats:
        """The inner product of each vector with each column."""

    def arranged(self, vectors: Floats, workers: Workers) -> Floats:
        """`vectors` in the memory order that `project` takes without copying them."""
        return vectors

    def take(self, chosen: Ints) -> Self:
        parts = {name: getattr(self, name)[chosen] for name in ("body", "fits", "unfitted")}
        return replace(self, **parts)

    def permuted(self, chosen: Ints, seed: int, workers: Workers) -> Self:
        """Copies of the chosen columns, each shuffled on its own.

        Each keeps its sum of squares and its fit on the covariates: without that fit, it would be
        a null value for no real column.
        """
        copies = self.take(chosen)
        copies._shuffle(seed, workers)
        return copies

    @abstractmethod
    def _shuffle(self, seed: int, workers: Workers) -> None: ...

    def _stretch(self, unfitted: Floats) -> Floats:
        """The factors that bring these sums of squares back to `self.unfitted`."""
        return np.sqrt(self.unfitted / np.maximum(unfitted, 1e-6 * self.unfitted + 1e-300))


class DenseColumns(Columns):
    def gram(self, workers: Workers) -> Floats:
        return gram_of_lines(self.body if self.is_tall else self.body.T, workers)

    def combine(self, weights: Floats, workers: Workers) -> Floats:
        return product(weights, self.body, workers)

    def project(self, vectors: Floats, workers: Workers) -> Floats:
        return product(vectors, self.body.T, workers)

    def _shuffle(self, seed: int, workers: Workers) -> None:
        body = self.body
        if len(self.basis) == 1:
            _core.shuffle_lines(body, seed, workers)
            return
        fitted = self.fits @ self.basis
        body -= fitted
        _core.shuffle_lines(body, seed, workers)
        body -= (body @ self.basis.T) @ self.basis
        body *= self._stretch(np.vecdot(body, body))[:, None]
        body += fitted


class SparseColumns(Columns):
    """The columns are `body + offsets @ basis`: the second term does the centring."""

    @cached_property
    def offsets(self) -> Floats:
        offsets: Floats = self.fits - self.body @ self.basis.T
        return offsets

    def gram(self, workers: Workers) -> Floats:
        lines, across = self.body, _transposed(self.body, workers)
        ours, theirs = self.offsets, self.basis.T
        if not self.is_tall:
            lines, across = across, _transposed(across, workers)  # this also sorts a permuted body
            ours, theirs = theirs, ours
        total = np.zeros((self.gram_size, self.gram_size))
        _core.add_lower_gram(compressed_arrays(lines), compressed_arrays(across), total, workers)
        total[np.diag_indices_from(total)] /= 2
        shifts, whole = lines @ theirs + 0.5 * ours @ (theirs.T @ theirs), np.empty_like(total)

        def centre(rows: slice) -> None:
            total[rows] += shifts[rows] @ ours.T

        over_lines(centre, total, workers)
        over_lines(lambda rows: np.add(total[rows], total.T[rows], out=whole[rows]), total, workers)
        return whole

    def combine(self, weights: Floats, workers: Workers) -> Floats:
        sums = _times_sparse(weights, self.body, workers)
        shifts = (weights @ self.offsets).T

        def centre(rows: slice) -> None:
            sums.T[rows] += self.basis.T[rows] @ shifts

        over_lines(centre, sums.T, workers)
        return sums

    def project(self, vectors: Floats, workers: Workers) -> Floats:
        products = _times_sparse(vectors, self.body.T, workers)
        products += (vectors @ self.basis.T) @ self.offsets.T
        return products

    def arranged(self, vectors: Floats, workers: Workers) -> Floats:
        by_row = np.empty(vectors.shape[::-1])
        over_lines(lambda rows: np.copyto(by_row[rows], vectors.T[rows]), by_row, workers)
        return by_row.T

    def _shuffle(self, seed: int, workers: Workers) -> None:
        body = self.body
        starts, positions, _ = compressed_arrays(body)
        _core.scatter_lines(starts, positions, self.n_rows, seed, workers)
        body.indices = positions.astype(body.indptr.dtype, copy=False)
        body.has_sorted_indices = body.has_canonical_format = False
        if len(self.basis) > 1:
            # Residuals are dense, so the values themselves stand in for them.
            unfitted = _sparse_squares(body, workers) - ((body @ self.basis.T) ** 2).sum(axis=1)
            body.data *= np.repeat(self._stretch(unfitted), np.diff(starts))


def as_any_table(X: MatrixLike, workers: Workers, *, min_rows: int, min_columns: int) -> Table[Any]:
    """Check `X`, and leave it sparse if it is."""
    check = as_sparse_table if sparse.issparse(X) else as_table
    return check(X, min_rows=min_rows, min_columns=min_columns, workers=workers)


def centred_columns(values: Any, covariates: Floats, workers: Workers) -> tuple[Columns, Ints]:
    """The columns of `values` that are not constant, and their positions.

    They are all scaled alike, so that the largest entry of their `body` is ±1.
    """
    basis = covariate_basis(covariates)
    is_dense = isinstance(values, np.ndarray)
    body, varying = _centre_dense(values, workers) if is_dense else _centre_sparse(values, workers)
    if varying.size == 0:
        raise ValueError("every column of X is constant, so it has no principal components")
    if is_dense:
        fits, squares = _scale_dense(body, basis, workers)
    else:
        body.data /= _largest(body.data)
        fits, squares = body @ basis.T, _sparse_squares(body, workers)
    unfitted = np.maximum(0, squares - (fits**2).sum(axis=1))
    fits[:, 0] = 0
    return (DenseColumns if is_dense else SparseColumns)(body, basis, fits, unfitted), varying


def over_lines(work: Callable[[slice], T], lines: Floats, workers: Workers) -> list[T]:
    return list(
        in_strips(work, len(lines), max(1, _CELLS_PER_STRIP // max(1, lines.shape[1])), workers)
    )


def _largest(values: Floats) -> float:
    return float(max(values.max(), -values.min()))


def _centre_dense(values: Floats, workers: Workers) -> tuple[Any, Ints]:
    require_memory(values.nbytes, "a centred copy of X", "pass fewer rows or columns")
    differs = over_lines(lambda rows: (values[rows] != values[0]).any(axis=0), values, workers)
    varying = np.flatnonzero(np.any(differs, axis=0))
    body = np.empty((varying.size, len(values)))

    def transpose(rows: slice) -> None:  # in strips, which stay in the cache
        body[:, rows] = values[rows].take(varying, axis=1).T

    def centre(columns: slice) -> None:
        lines = body[columns]
        lines -= lines[:, :1].copy()  # exact for a large common shift, which would spoil the mean
        lines -= lines.mean(axis=1, keepdims=True)

    over_lines(transpose, values, workers)
    over_lines(centre, body, workers)
    return body, varying


def _scale_dense(body: Floats, basis: Floats, workers: Workers) -> tuple[Floats, Floats]:
    """Scales `body` in place, and gives each line's fits and sum of squares."""
    largest = max(over_lines(lambda columns: _largest(body[columns]), body, workers))

    def scale(columns: slice) -> tuple[Floats, Floats]:
        lines = body[columns]
        lines /= largest
        return lines @ basis.T, np.vecdot(lines, lines)

    fits, squares = zip(*over_lines(scale, body, workers), strict=True)
    return np.concatenate(fits), np.concatenate(squares)


def _centre_sparse(values: Any, workers: Workers) -> tuple[Any, Ints]:
    require_memory(40 * values.nnz, "copies of X's entries", "pass fewer rows or columns")
    body = _transposed(values, workers)
    # A column without zeros may have a mean that dwarfs its spread. Any other has a squared mean
    # below n times its variance, so centring it later loses few digits.
    for column in np.flatnonzero(np.diff(body.indptr) == body.shape[1]):
        entries = body.data[body.indptr[column] : body.indptr[column + 1]]
        entries -= entries[0]
        entries -= entries.mean()
    body.eliminate_zeros()
    varying = np.flatnonzero(np.diff(body.indptr))
    return (body if varying.size == body.shape[0] else body[varying]), varying


def _times_sparse(vectors: Floats, matrix: Any, workers: Workers) -> Floats:
    """SciPy gives a vector the same bits in any company, so each thread may take a share."""
    step = -(-len(vectors) // workers.n_threads)
    if step == len(vectors):
        whole: Floats = vectors @ matrix
        return whole
    out = np.empty((len(vectors), matrix.shape[1]), order="F")

    def fill(strip: slice) -> None:
        out[strip] = vectors[strip] @ matrix

    list(in_strips(fill, len(vectors), step, workers))
    return out


def _transposed(matrix: Any, workers: Workers) -> Any:
    if workers.n_threads == 1 or not matrix.has_sorted_indices:
        return matrix.T.tocsr(copy=True)
    starts = np.zeros(matrix.shape[1] + 1, dtype=np.int64)
    positions, values = np.empty(matrix.nnz, dtype=np.int32), np.empty(matrix.nnz)
    _core.transpose_sparse(compressed_arrays(matrix), starts, positions, values, workers)
    # With wide starts, SciPy would widen the positions too.
    pointers = starts.astype(np.int32) if matrix.nnz < 2**31 else starts
    return sparse.csr_array((values, positions, pointers), shape=matrix.shape[::-1])


def _sparse_squares(body: Any, workers: Workers) -> Floats:
    def squares(lines: slice) -> Floats:
        starts = body.indptr[lines.start : lines.stop + 1]
        entries = body.data[starts[0] : starts[-1]]
        sums: Floats = np.add.reduceat(entries**2, starts[:-1] - starts[0])
        return sums

    step = max(1, _CELLS_PER_STRIP * body.shape[0] // body.nnz)
    return np.concatenate(list(in_strips(squares, body.shape[0], step, workers)))


def compressed_arrays(matrix: Any) -> tuple[Ints, Any, Floats]:
    positions = np.ascontiguousarray(matrix.indices, dtype=np.int32)
    return matrix.indptr.astype(np.int64), positions, np.ascontiguousarray(matrix.data)
