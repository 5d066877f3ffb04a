"""The leading eigenpairs of the Gram matrix of a set of columns, and a sketch of the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from .._engine.types import Floats
from .._engine.workers import Workers
from .columns import Columns
from .products import gram_of_lines, product

# A larger Gram matrix would take over 128 MB, and longer to form than to do without.
LARGEST_GRAM = 4096
# An eigenvalue with a smaller share of the first one is rounding error.
NEGLIGIBLE = 1e-13
_LARGEST_DIRECT = 1000
_MAX_STEPS = 1000
_ROUNDING = 30 * np.finfo(float).eps
_QUADRATURE_NODES = 6
_PROBE_CELLS = 30_000


@dataclass(frozen=True)
class Gram:
    """The Gram matrix of the shorter side of `columns`. `matrix` is None if it is too large."""

    columns: Columns
    matrix: Floats | None
    workers: Workers

    @classmethod
    def of(cls, columns: Columns, workers: Workers) -> Self:
        small = columns.gram_size <= LARGEST_GRAM
        return cls(columns, columns.gram(workers) if small else None, workers)

    @property
    def size(self) -> int:
        return self.columns.gram_size

    def times(self, vectors: Floats) -> Floats:
        self.workers.advance(0)
        if self.matrix is None:
            return self.columns.gram_times(vectors, self.workers)
        return product(vectors, self.matrix.T, self.workers)

    def leading(self, count: int, allowed: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The `count` largest eigenvalues, and their vectors as rows.

        `allowed(values)` gives the length that each pair's residual may have.
        """
        if self.matrix is not None and self.size <= max(_LARGEST_DIRECT, 15 * count):
            return _solve_directly(self.matrix, count)
        return self._solve_by_krylov(count, allowed)

    def eigenvalues(self, at_least: int, *, rough: bool = False) -> Floats:
        """The largest eigenvalues, to about four digits, or to a few percent if `rough`.

        Where it is as quick, all of them are found, and exactly.
        """
        if self.matrix is not None and self.size <= max(_LARGEST_DIRECT // 2, 25 * at_least):
            values: Floats = np.linalg.eigvalsh(self.matrix)[::-1].clip(0)
            return values
        return self._solve_by_krylov(at_least, lambda values: (0.05 if rough else 2e-3) * values)[0]

    def remainder(self, known: Floats) -> tuple[Floats, Floats]:
        """A few values, and how many eigenvalues each stands for, beyond the `known` vectors.

        They are the Gauss quadrature that Lanczos steps give for the spectrum, seen through random
        probes: a smooth function summed over it is close to that function's sum over all of it.
        """
        n_unknown = self.size - len(known)
        if n_unknown == 0:
            return np.empty(0), np.empty(0)
        probes = self._fixed_noise(max(4, _PROBE_CELLS // self.size))
        probes -= (probes @ known.T) @ known
        current, previous = probes / np.linalg.norm(probes), np.zeros_like(probes)
        diagonal, beside = [], [0.0]
        for _ in range(min(_QUADRATURE_NODES, n_unknown)):
            image = self.times(current)
            image -= (image @ known.T) @ known
            diagonal.append(np.vdot(image, current))
            image -= diagonal[-1] * current + beside[-1] * previous
            beside.append(float(np.linalg.norm(image)))
            if beside[-1] <= 1e-6 * abs(diagonal[-1]):
                break
            current, previous = image / beside[-1], current
        nodes, vectors = linalg.eigh_tridiagonal(diagonal, beside[1:-1])
        return np.maximum(nodes, 0), n_unknown * vectors[0] ** 2

    def _fixed_noise(self, count: int) -> Floats:
        # The components of the data must not depend on the caller's seed.
        return np.random.default_rng(count).standard_normal((count, self.size))

    def _solve_by_krylov(
        self, count: int, allowed: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Solve within a subspace, add the residuals that are too long to it, and repeat."""
        workers, kept = self.workers, 2 * count
        # The subspace, and its image. They restart from the best `kept` vectors when they are full.
        basis, images = np.empty((2, 2 * kept + count, self.size))
        fresh, reduced = orthonormal(self._fixed_noise(count), workers), np.empty((0, 0))
        for _ in range(_MAX_STEPS):
            old, end = len(reduced), len(reduced) + len(fresh)
            basis[old:end], images[old:end] = fresh, self.times(fresh)
            reduced = np.pad(reduced, (0, len(fresh)))
            reduced[old:] = product(images[old:end], basis[:end].T, workers)
            values, rotation = _solve_directly(reduced, min(kept, end))
            is_full = end > 2 * kept
            vectors, moved = (
                product(rotation[: kept if is_full else count], rows[:end], workers)
                for rows in (basis, images)
            )
            if is_full:
                basis[:kept], images[:kept], reduced = vectors, moved, np.diag(values)
            values, vectors = values[:count], vectors[:count]
            residuals = moved[:count] - values[:, None] * vectors
            too_long = _lengths(residuals) > allowed(values) + _ROUNDING * values[0]
            fresh = orthonormal(residuals[too_long], workers, against=basis[: len(reduced)])
            if len(fresh) == 0:
                return values, vectors
        raise np.linalg.LinAlgError(
            f"the {count} leading principal components did not converge in {_MAX_STEPS} steps; "
            "ask for fewer, or standardize the columns"
        )


def rank_among(values: Floats) -> int:
    """How many of these descending eigenvalues are more than rounding error."""
    return int(np.count_nonzero(values > NEGLIGIBLE * values[0]))


def require_rank(values: Floats, n_components: int) -> None:
    if (rank := rank_among(values)) < n_components:
        raise ValueError(
            f"n_components is {n_components}, but the rank of X is {rank}; ask for fewer, or "
            "standardize the columns if their scales differ a millionfold"
        )


def orthonormal(vectors: Floats, workers: Workers, against: Floats | None = None) -> Floats:
    """Orthonormal rows that span `vectors`, outside the span of the orthonormal `against`."""
    rows, scales = vectors, 1 / (_lengths(vectors) + 1e-150)
    for _ in range(2):  # the second pass removes what rounding left of the first
        if against is not None:
            rows = rows - product(product(rows, against.T, workers), against, workers)
        values, directions = np.linalg.eigh(gram_of_lines(rows, workers) * np.outer(scales, scales))
        real = values > 1e-13
        rows = product((directions[:, real] / np.sqrt(values[real])).T * scales, rows, workers)
        scales = np.ones(len(rows))
    return rows


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.vecdot(rows, rows))
    return lengths


def _solve_directly(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Only the lower triangle of `matrix` is read."""
    size = len(matrix)
    if size > 8 * count:
        values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    else:
        values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:count], np.ascontiguousarray(vectors.T[::-1][:count])
