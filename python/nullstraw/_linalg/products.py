"""Large matrix products on the caller's threads.

BLAS keeps to one thread, and the strips are the same for any number of ours, so the bits are too.
"""

import numpy as np

from .._engine.types import Floats
from .._engine.workers import Workers, in_strips

_STRIP = 256
_FEWEST_STRIPS = 4
# About half a millisecond, which hides the cost of handing a strip to a thread.
_PRODUCTS_PER_STRIP = 2**23
_PRODUCTS_BETWEEN_CHECKS = 2**31


def product(left: Floats, right: Floats, workers: Workers) -> Floats:
    """`left @ right`, where `left` has few rows."""
    (height, inner), width = left.shape, right.shape[1]
    if height * inner * width <= 2 * _PRODUCTS_PER_STRIP:
        return left @ right
    if width < min(inner, _FEWEST_STRIPS * _STRIP):
        total = np.zeros((height, width))
        step = max(_STRIP, _PRODUCTS_PER_STRIP // total.size)
        for part in in_strips(lambda strip: left[:, strip] @ right[strip], inner, step, workers):
            total += part
        return total
    out = np.empty((height, width))

    def fill(strip: slice) -> None:
        np.matmul(left, right[:, strip], out=out[:, strip])

    list(in_strips(fill, width, max(_STRIP, _PRODUCTS_PER_STRIP // left.size), workers))
    return out


def gram_of_lines(lines: Floats, workers: Workers) -> Floats:
    """`lines @ lines.T`, in pieces short enough for Ctrl-C."""
    size, length = lines.shape
    if size < _FEWEST_STRIPS * _STRIP:
        step = max(16 * _STRIP, _PRODUCTS_PER_STRIP // max(1, size**2))
        parts = in_strips(lambda strip: lines[:, strip] @ lines[:, strip].T, length, step, workers)
        return sum(parts, np.zeros((size, size)))
    total = np.zeros((size, size))
    step = _PRODUCTS_BETWEEN_CHECKS // (size * _STRIP)
    # Of a triangle, the longest go first.
    strips = [slice(start, start + _STRIP) for start in range(0, size, _STRIP)][::-1]
    for start in range(0, length, step):
        piece = lines[:, start : start + step]

        def add(strip: slice, _: Workers, piece: Floats = piece) -> None:
            total[strip, strip] += piece[strip] @ piece[strip].T
            total[strip, : strip.start] += piece[strip] @ piece[: strip.start].T
            total[: strip.start, strip] = total[strip, : strip.start].T

        list(workers.map(add, strips))
    return total


def left_singular(lines: Floats, workers: Workers) -> tuple[Floats, Floats]:
    """All the left singular vectors of a few long lines, as columns, and the singular values."""
    step = max(16 * len(lines), _PRODUCTS_PER_STRIP // len(lines) ** 2)
    triangles = in_strips(
        lambda strip: np.linalg.qr(lines[:, strip].T, mode="r"), lines.shape[1], step, workers
    )
    reduced = np.vstack(list(triangles)).T
    return np.linalg.svd(reduced, full_matrices=len(lines) > reduced.shape[1])[:2]
