"""What the leading components leave of the data, and the largest eigenvalue that it has by chance.

Flipping the signs of the residuals at random destroys their correlations, but keeps each one's size
and place. So loud rows, loud columns and outliers are as loud in the null as in the data.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _core
from .._engine.inputs import is_sparse
from .._engine.types import Floats
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.eigen import orthonormal
from .._linalg.residuals import Residuals

#: The kernel makes this many draws of the signs at once.
LANES = 8
# Single precision resolves a null whose eigenvalue exceeds the loudest column's by this share.
_SINGLE_RESOLVES = 1e-5
_STEPS_BETWEEN_CHECKS = 4
_MAX_STEPS = 1000


@dataclass(frozen=True)
class Rival:
    """An eigenvalue of the data, from which null values need only be told apart.

    They may err by `leeway` times their distance from it. If it `must_lead`, nothing more is asked
    once one of them exceeds it.
    """

    value: float
    leeway: float
    must_lead: bool


@dataclass(frozen=True)
class Noise:
    """The residuals, with the sizes that the noise had before the components absorbed some of it.

    A null matrix is their flipped copy, with its rows times `row_scales`, and its columns centred
    and brought to the sums of squares in `sizes`. The `scores` and `loadings` are then projected
    out of it, as they were out of the data.
    """

    entries: Any
    scores: Floats
    loadings: Floats
    row_scales: Floats
    sizes: Floats
    #: The columns' sums of squares in `entries`, once the rows are scaled.
    stored: Floats
    #: The loudest row's sum of squares beyond the mean row's, and the loudest column's in full.
    loudest: tuple[float, float]

    @classmethod
    def of(cls, columns: Columns, scores: Floats, loadings: Floats, workers: Workers) -> Self:
        """Each has a row for each component, and `loadings.T @ scores` is their fit."""
        n_rows, totals = columns.n_rows, columns.sums_of_squares
        is_single = totals.sum() - totals.max() > _SINGLE_RESOLVES * n_rows * totals.max()
        left = Residuals.of(columns, scores, loadings, np.float32 if is_single else float, workers)
        if len(scores):
            scores, loadings = orthonormal(scores, workers), orthonormal(loadings, workers)
        # A residual over one less its leverage is the error of a fit that left its line out.
        row_weights = _unabsorbed(scores, 1 - 1 / n_rows) ** -2
        in_rows, stored_in_rows = left.in_rows()
        # Centring lends each row a part of the others' noise, which evens out loud and quiet rows.
        own = np.maximum(in_rows - in_rows.mean() / (n_rows - 1), in_rows / 4)
        # The stored entries of a sparse row stand in for its zeros too.
        shape = row_weights * _ratio(own, stored_in_rows)
        in_columns, stored = left.in_columns(row_weights, shape, workers)
        sizes = np.minimum(
            in_columns / _unabsorbed(loadings, 1) ** 2, np.maximum(in_columns, totals)
        )
        if is_sparse(left.entries):
            # A few entries stand in poorly for many zeros, which would meet more of the other
            # columns. Two more entries' worth of the zeros' squares make up for that.
            at_zeros = np.maximum(0, in_columns - left.squares @ row_weights)
            sizes += 2 * at_zeros / np.diff(left.entries.indptr)
        loudest = in_rows.max() - in_rows.mean(), (sizes * _unabsorbed(loadings, 1)).max()
        span = np.vstack([columns.basis, scores])
        return cls(left.entries, span, loadings, np.sqrt(shape), sizes, stored, loudest)

    def largest_eigenvalues(
        self, seeds: list[int], rival: Rival | None, workers: Workers
    ) -> tuple[Floats, float]:
        """That of `LANES` null matrices for each seed, by Lanczos steps, and their likely error.

        The error is small beside their spread, or else small enough for the `rival`.
        """
        matrices = _Flipped.of(self, seeds, workers)
        size = min(self.entries.shape)
        current = _unit(np.array([_start(seed, size) for seed in seeds]))[0]
        previous, length = np.zeros_like(current), np.zeros((len(seeds), 1, LANES))
        diagonal, beside, before = [], [], np.zeros(0)
        for step in range(1, _MAX_STEPS + 1):
            image = matrices.gram_times(current) - length * previous
            diagonal.append(_dots(image, current))
            previous, (current, length) = current, _unit(image - diagonal[-1] * current)
            beside.append(length)
            if step % _STEPS_BETWEEN_CHECKS:
                continue
            values = _largest_of_tridiagonal(diagonal, beside[:-1])
            if rival and rival.must_lead and values.max() > rival.value:
                return values, 0.0
            if before.size:
                error = max(0.0, float(np.mean(values - before)))
                allowed = rival.leeway * np.abs(rival.value - values).min() if rival else 0
                if error <= max(values.std() / 10, allowed, 1e-14 * values.max()):
                    # Lanczos values rise to their limit, and about their last gain remains.
                    return values + error + self._lost_in_centring(values), error
            before = values
        raise np.linalg.LinAlgError(f"the null values did not converge in {_MAX_STEPS} steps")

    def _lost_in_centring(self, values: Floats) -> Floats:
        """Flips scatter the nth part of a loud row that centring put into the other rows.

        The rows' scales restore it, but for up to a third that the columns' sizes take back.
        """
        row, column = self.loudest
        lost: Floats = np.clip(values - column, 0, row) / (2 * self.entries.shape[1])
        return lost


@dataclass(frozen=True)
class _Flipped:
    """Null matrices. Vectors for them are held as groups × length × `LANES`."""

    noise: Noise
    signs: Any
    column_scales: Floats
    workers: Workers

    @classmethod
    def of(cls, noise: Noise, seeds: list[int], workers: Workers) -> Self:
        n_words = math.ceil(noise.entries.size / 8)
        words = np.array([np.random.SFC64(seed).random_raw(n_words) for seed in seeds], "<u8")
        signs = np.ascontiguousarray(words.view(np.uint8)[:, : noise.entries.size])
        n_rows = noise.entries.shape[1]
        ones = np.tile(noise.row_scales[:, None], (len(seeds), 1, LANES))
        sums = _product(noise.entries, signs, ones, workers, combines=False)
        stored = noise.stored[:, None]
        centred = np.maximum(stored - sums**2 / n_rows, 1e-6 * stored)
        return cls(noise, signs, np.sqrt(_ratio(noise.sizes[:, None], centred)), workers)

    def gram_times(self, vectors: Floats) -> Floats:
        """The product with the Gram matrix of the shorter side."""
        noise = self.noise
        sides = [
            (noise.loadings, self.column_scales, True),
            (noise.scores, noise.row_scales[:, None], False),
        ]
        n_columns, n_rows = noise.entries.shape
        short, long = sides if n_columns <= n_rows else sides[::-1]
        vectors = _without(vectors, short[0])
        for (_, scales, combines), (span, other_scales, _) in [(short, long), (long, short)]:
            moved = _product(
                noise.entries, self.signs, vectors * scales, self.workers, combines=combines
            )
            moved *= other_scales
            vectors = _without(moved, span)
        return vectors


def _product(
    entries: Any, signs: Any, vectors: Floats, workers: Workers, *, combines: bool
) -> Floats:
    """Weighted sums of the columns if it `combines`, or else inner products with them."""
    n_columns, n_rows = entries.shape
    if is_sparse(entries):
        layout = entries.indptr.astype(np.int64), entries.indices.astype(np.int32, copy=False)
        values = entries.data
    else:
        layout, values = (np.arange(n_columns + 1) * n_rows, None), entries.reshape(-1)
    out = np.empty((len(signs), n_rows if combines else n_columns, LANES))
    _core.flipped_product(layout, values, signs, combines, vectors, out, workers)
    return out


def _unabsorbed(span: Floats, whole: float) -> Floats:
    """One less each line's leverage in the orthonormal `span`, which can reach `whole`."""
    share: Floats = np.maximum(1 - (span**2).sum(axis=0) / whole, 1e-12)
    return share


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero where there is nothing to scale."""
    ratio: Floats = top / np.where(bottom > 0, bottom, np.inf)
    return ratio


def _without(vectors: Floats, span: Floats) -> Floats:
    return vectors - span.T @ (span @ vectors)


def _start(seed: int, size: int) -> Floats:
    return np.random.default_rng(seed).standard_normal((size, LANES))


def _dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("gil,gil->gl", left, right)[:, None]
    return dots


def _unit(vectors: Floats) -> tuple[Floats, Floats]:
    lengths = np.sqrt(_dots(vectors, vectors))
    return _ratio(vectors, lengths), lengths


def _largest_of_tridiagonal(diagonal: list[Floats], beside: list[Floats]) -> Floats:
    size = len(diagonal)
    matrices, at = np.zeros((diagonal[0].size, size, size)), np.arange(size)
    matrices[:, at, at] = np.reshape(diagonal, (size, -1)).T
    matrices[:, at[1:], at[:-1]] = np.reshape(beside, (size - 1, -1)).T
    return np.linalg.eigvalsh(matrices)[:, -1].astype(float)
