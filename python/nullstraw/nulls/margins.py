"""The null model that keeps the histograms of rows and columns."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .chain import ChainNull, Decoder
from .ties import untied_quantiles
from .walks import Levels, from_levels


@dataclass(frozen=True, kw_only=True)
class Margins(ChainNull):
    """Random matrices whose rows and columns are as high or low as the data's.

    Each column keeps its values, and each row the histogram of its ranks in the columns, so units
    do not matter. The null hypothesis is that a row's ranks could be in its columns in any order.

    Parameters
    ----------
    sweeps : int, default 800
        The chain's steps for each cell, from the data to a hub and again from the hub to each
        sample. `diagnose` tells whether they are enough.
    weight : float, optional
        How strongly the histograms are held. A state's probability is proportional to
        exp(−weight × histogram error). Larger weights need more sweeps. The default is 0.5, or 0.7
        without `exact`.
    bins : int, default 20
        The histograms' number of bins, from 2 to 20.
    exact : bool, default True
        Whether the chain runs on each column's ranks; afterwards each row gets its own ranks back,
        and each column its own values. False gives the published algorithm, which bins all values
        over one range and lets them spread out. Use it only to compare with the paper.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    J. Besag and P. Clifford, "Generalized Monte Carlo significance tests", Biometrika 76(4), 1989.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).random((100, 8))
    >>> ns.Margins().sample(X, 3, rng=0).shape
    (3, 100, 8)
    """

    def encode(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Decoder]:
        if not self.exact:
            return to_unit(values, values), _Rescale(self.bins, values.min(), values.max())
        # A constant column says nothing of how high a row is.
        varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
        columns = np.array(values.T[varying], order="C")
        unit = untied_quantiles(columns, rng)
        columns.sort()
        by_row = np.sort((unit * np.iinfo(np.uint16).max).astype(np.uint16), axis=1)
        return unit, _Exact(values[0].copy(), varying, by_row, columns)


def to_unit(values: Floats, reference: Floats) -> Floats:
    """`values` on the scale on which `reference` runs from 0 to 1."""
    low = reference.min()
    unit: Floats = values - low
    unit /= (reference.max() - low) or np.inf
    return unit


@dataclass(frozen=True)
class _Rescale:
    bins: int
    low: float
    high: float

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        from_levels(states, self.bins, self.low, self.high, out)


@dataclass(frozen=True)
class _Exact:
    """The chain blurs each row's histogram, which alone would weaken every correlation."""

    first_row: Floats
    varying: Ints
    #: Each row's quantiles, and each column's values (one a line), sorted.
    by_row: Levels
    by_column: Floats

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        out[:] = self.first_row
        quantiles = states.copy()
        _core.assign_within_rows(quantiles, self.by_row, workers)
        columns = np.empty((len(states), *self.by_column.shape))
        _core.assign_by_rank(quantiles, self.by_column, columns, workers)
        out[:, :, self.varying] = columns.mT
