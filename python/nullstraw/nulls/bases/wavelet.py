"""Wavelet bases, from PyWavelets."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from ..._engine.options import check_count
from ..._engine.types import Floats
from . import Decomposition, SignalBasis

# The only mode that gives no more coefficients than values, for lengths that halve evenly.
_MODE = "periodization"


@dataclass(frozen=True)
class Wavelet(SignalBasis):
    """A discrete wavelet basis, for `InBasis`. Each row is a signal.

    The coefficients run from coarse to fine. They are named "approximation", then "detail `level`"
    down to "detail 1", so one name chooses a whole scale.

    Parameters
    ----------
    name : str, default "db2"
        Any discrete wavelet of PyWavelets, such as "haar" or "db4".
    level : int, optional
        The number of scales of detail. By default, as many as the length of a row allows.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).normal(size=(20, 32)).cumsum(axis=1)
    >>> null = ns.InBasis(ns.Wavelet("haar"), ns.Permutation(axis=1), components="detail 1")
    >>> sample = null.sample(X, 1, rng=0)[0]
    >>> np.allclose(sample[:, :2].sum(axis=1), X[:, :2].sum(axis=1))
    True
    """

    name: str = "db2"
    _: KW_ONLY
    level: int | None = None

    def __post_init__(self) -> None:
        import pywt

        if self.name not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f'name must be a discrete wavelet, such as "haar" or "db4"; got {self.name!r}'
            )
        if self.level is not None:
            check_count("level", self.level)

    def decompose(self, values: Floats) -> Decomposition:
        import pywt

        n = values.shape[1]
        deepest = pywt.dwt_max_level(n, self.name)
        level = self.level or max(1, deepest)
        if level > deepest:
            raise ValueError(
                f"rows of {n} values allow {deepest} levels of the wavelet {self.name!r}, not "
                f'{level}; lower level, or use a shorter wavelet such as "haar"'
            )
        # PyWavelets does not take read-only arrays.
        scales = pywt.wavedec(values.copy(), self.name, _MODE, level)
        sizes = [scale.shape[1] for scale in scales]
        names = np.repeat(["approximation", *(f"detail {i}" for i in range(level, 0, -1))], sizes)
        return Decomposition(np.hstack(scales), names, partial(_reconstruct, self.name, sizes, n))


def _reconstruct(name: str, sizes: list[int], n: int, coefficients: Floats) -> Floats:
    import pywt

    scales = np.split(coefficients, np.cumsum(sizes)[:-1], axis=1)
    values: Floats = pywt.waverec(scales, name, _MODE)[:, :n]
    return values
