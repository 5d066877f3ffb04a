"""Decompose, randomize, reconstruct: section IV-B of Vuokko and Kaski, ICDM 2010."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._engine.inputs import Table, as_positions, as_table
from .._engine.options import check_choice
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import NullModel, check_null
from .bases import Decomposition, SignalBasis, transformer
from .bases.fourier import Fourier
from .bases.wavelet import Wavelet
from .sampler import Sampler, Wrapper, on_columns

_NAMED: dict[str, Callable[[], SignalBasis]] = {"fourier": Fourier, "wavelet": Wavelet}


@dataclass(frozen=True, repr=False, eq=False)
class InBasis(NullModel):
    """Expresses the rows in a basis, randomizes the coefficients with `null`, and goes back.

    What the basis leaves out is added back, so a null model that changes nothing gives the data.
    With a Fourier or wavelet basis, the data may be a single time series, given as a vector.

    Parameters
    ----------
    basis : scikit-learn transformer, Fourier, Wavelet or str
        A transformer or pipeline with `inverse_transform` (PCA, KernelPCA, FastICA, NMF),
        `LinearDiscriminantAnalysis()`, `Fourier()` or "fourier", `Wavelet()` or "wavelet".
        A transformer is fitted to the data, unless it is fitted already. Samples from NMF are
        clipped at zero.
    null : NullModel
        Any null model. Its data are the coefficients, one column each.
    components : str or list, optional
        The coefficients to randomize, by position (from 0) or name. By default, all of them.
    labels : array-like, optional
        A class for each row, for a basis that needs them, as linear discriminants do.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> from sklearn.decomposition import PCA
    >>> null = ns.InBasis(PCA(), ns.Permutation(), components=range(3, 9))
    >>> null.sample(ns.datasets.glass(), 2, rng=0).shape
    (2, 214, 9)
    """

    basis: Any
    null: NullModel
    components: Any = None
    _: KW_ONLY
    labels: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.basis, str):
            object.__setattr__(self, "basis", _NAMED[check_choice("basis", self.basis, _NAMED)]())
        if isinstance(self.components, Iterator):
            object.__setattr__(self, "components", list(self.components))
        if not isinstance(self.basis, SignalBasis):
            transformer.check_transformer(self.basis)
        check_null(self.null)

    def __repr__(self) -> str:
        chosen = "" if self.components is None else f", components={self.components!r}"
        return f"InBasis({self.basis!r}, {self.null!r}{chosen})"

    @property
    def keeps_covariance(self) -> bool:
        if self.components is not None or not self.null.keeps_covariance:
            return False
        if isinstance(self.basis, SignalBasis):
            return self.basis.is_linear
        return transformer.is_complete_and_linear(self.basis)

    @property
    def takes_signals(self) -> bool:
        return isinstance(self.basis, SignalBasis)

    @property
    def takes_one_row(self) -> bool:
        return self.takes_signals and self.null.takes_one_row

    def with_outcome(self, outcome: Ints) -> NullModel:
        return replace(self, null=self.null.with_outcome(outcome))

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        names = table.columns if columns is None else table.columns[columns]
        return on_columns(table.values, columns, partial(self._fit, table, names, run))

    def _fit(self, whole: Table[Floats], names: Any, run: Run, values: Floats) -> Sampler:
        if isinstance(self.basis, SignalBasis):
            if values.shape[1] == 1:
                raise ValueError(
                    f"{self.basis!r} takes each row for a signal, so X needs at least 2 columns; "
                    "pass a single time series as a vector or as one row"
                )
            parts = self.basis.decompose(values)
        else:
            table = replace(whole, values=values, columns=names)
            parts = transformer.decompose(self.basis, table, self.labels, run.library_seed(0))
        checked = as_table(parts.coefficients, min_rows=1).values
        coefficients = replace(whole, values=checked, columns=pd.Index(parts.names))
        chosen = None
        if self.components is not None:
            chosen = as_positions(self.components, coefficients.columns, name="components")
        return _BasisSampler(self.null.prepare(coefficients, chosen, run.child(1)), parts, values)


class _BasisSampler(Wrapper):
    def __init__(self, inner: Sampler, parts: Decomposition, values: Floats) -> None:
        super().__init__(inner)
        self.values = values
        self.reconstruct, self.nonnegative = parts.reconstruct, parts.nonnegative
        self.unchanged = self._rebuild(parts.coefficients.copy())

    def _rebuild(self, coefficients: Floats) -> Floats:
        rebuilt = self.reconstruct(coefficients)
        if rebuilt.shape != self.values.shape:
            raise ValueError(f"basis inverts to shape {rebuilt.shape}, not {self.values.shape}")
        if not np.isfinite(rebuilt).all():
            raise ValueError("basis inverts some coefficients to NaN or infinity; use another")
        return rebuilt

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for coefficients in self.inner.samples(indices, workers):
            sample = np.subtract(self._rebuild(coefficients), self.unchanged, order="C")
            sample += self.values
            yield np.maximum(sample, 0, out=sample) if self.nonnegative else sample
