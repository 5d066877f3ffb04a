"""The Fourier basis."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._engine.types import Floats
from . import Decomposition, SignalBasis


@dataclass(frozen=True, kw_only=True)
class Fourier(SignalBasis):
    """The Fourier basis, for `InBasis`. Each row is a signal.

    A row has as many coefficients as values, by rising frequency. They are named "constant", then
    "cosine" and "sine" for each frequency, and "alternating" last if the length is even.

    Parameters
    ----------
    polar : bool, default False
        Whether "amplitude" and "phase" take the place of "cosine" and "sine".

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).normal(size=(20, 32)).cumsum(axis=1)
    >>> null = ns.InBasis(ns.Fourier(polar=True), ns.Permutation(), components="phase")
    >>> sample = null.sample(X, 1, rng=0)[0]
    >>> np.allclose(abs(np.fft.rfft(sample)), abs(np.fft.rfft(X)))
    True
    """

    polar: bool = False

    @property
    def is_linear(self) -> bool:
        return not self.polar

    def decompose(self, values: Floats) -> Decomposition:
        from scipy import fft

        n = values.shape[1]
        spectrum = fft.rfft(values, norm="ortho")
        # Each complex coefficient stands for two, so √2 makes the basis orthonormal.
        waves = np.sqrt(2) * spectrum[:, 1 : (n + 1) // 2]
        parts = (np.abs(waves), np.angle(waves)) if self.polar else (waves.real, -waves.imag)
        coefficients = np.empty_like(values)
        coefficients[:, 0], coefficients[:, -1] = spectrum[:, 0].real, spectrum[:, -1].real
        coefficients[:, 1 : n - 1 : 2], coefficients[:, 2::2] = parts
        pair = ["amplitude", "phase"] if self.polar else ["cosine", "sine"]
        names = ["constant", *pair * waves.shape[1], "alternating"][:n]
        return Decomposition(coefficients, names, partial(_reconstruct, self.polar))


def _reconstruct(polar: bool, coefficients: Floats) -> Floats:
    from scipy import fft

    n = coefficients.shape[1]
    first, second = coefficients[:, 1 : n - 1 : 2] / np.sqrt(2), coefficients[:, 2::2]
    spectrum = np.empty((len(coefficients), n // 2 + 1), dtype=np.complex128)
    spectrum[:, 0], spectrum[:, -1] = coefficients[:, 0], coefficients[:, -1]
    waves = first * np.exp(1j * second) if polar else first - second * (1j / np.sqrt(2))
    spectrum[:, 1 : (n + 1) // 2] = waves
    values: Floats = fft.irfft(spectrum, n, norm="ortho")
    return values
