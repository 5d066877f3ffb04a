"""Large matrix products on the caller's threads.

BLAS keeps to one thread, and the strips are the same for any number of ours, so the bits are too.
"""

from collections.abc import Callable

import numpy as np

from .._engine.types import Floats
from .._engine.workers import Workers

_STRIP = 256
_PRODUCTS_BETWEEN_CHECKS = 2**31


def gram_of_lines(lines: Floats, workers: Workers) -> Floats:
    """`lines @ lines.T`, in pieces short enough for Ctrl-C."""
    size, length = lines.shape
    total = np.zeros((size, size))
    step = _PRODUCTS_BETWEEN_CHECKS // (size * min(size, _STRIP))
    for start in range(0, length, step):
        piece = lines[:, start : start + step]

        def add(strip: slice, piece: Floats = piece) -> None:
            total[strip, strip] += piece[strip] @ piece[strip].T
            total[strip, : strip.start] += piece[strip] @ piece[: strip.start].T
            total[: strip.start, strip] = total[strip, : strip.start].T

        _for_strips(add, size, workers)
    return total


def times_symmetric(vectors: Floats, matrix: Floats, workers: Workers) -> Floats:
    product = np.empty_like(vectors)

    def fill(strip: slice) -> None:
        product[:, strip] = vectors @ matrix[strip].T

    _for_strips(fill, len(matrix), workers)
    return product


def _for_strips(work: Callable[[slice], None], size: int, workers: Workers) -> None:
    strips = [slice(start, start + _STRIP) for start in range(0, size, _STRIP)]
    # Of a triangle, the longest go first.
    list(workers.map(lambda strip, _: work(strip), strips[::-1]))
