"""The valley between two sets of clusters, and its p-value."""

import math
import sys
from dataclasses import dataclass

from scipy.special import ndtr, ndtri

from .. import _core
from .._engine.types import Ints

LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    """Two sets of clusters, and the valley between them."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    depth: float
    pvalue: float
    profile: Ints
    #: The p-value for a dip below both sides, which no shoulder has.
    dip_pvalue: float


def significance(depth: float, *sizes: int) -> tuple[float, float]:
    """A z-score and a p-value that allows for the search.

    The clustering could have cut the smaller side off at any of n / (2 · its size) places. For
    rows too few for a line, `depth` is the log of their distance over the cloud's median one.
    """
    places, tiny = sum(sizes) / (2 * min(sizes)), sys.float_info.min
    if min(sizes) >= _core.FOLDS:
        return depth, min(1.0, max(tiny, places * _core.VALLEY_LOOKS * float(ndtr(-depth))))
    pvalue = min(1.0, max(tiny, places * math.exp(-_core.CLOUD_TAIL * depth)))
    return max(0.0, -float(ndtri(pvalue))), pvalue
