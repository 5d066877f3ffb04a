"""The null model that keeps the histograms of rows and columns."""

from dataclasses import dataclass

import numpy as np

from .._engine.types import Floats
from .._engine.workers import Workers
from .chain import ChainNull, Decoder
from .walks import Levels, from_levels


@dataclass(frozen=True, kw_only=True)
class Margins(ChainNull):
    """Random matrices whose rows and columns have nearly the histograms of the data's.

    All values are binned over one range, so the columns must be on one scale. Clusters and
    correlations are not kept, except as far as the histograms imply them.

    Parameters
    ----------
    sweeps : int, default 800
        The chain's steps for each cell, from the data to a hub and again from the hub to each
        sample. `diagnose` tells whether they are enough.
    weight : float, default 0.7
        How strongly the histograms are held. A state's probability is proportional to
        exp(−weight × histogram error). Larger weights need more sweeps.
    bins : int, default 20
        The histograms' number of bins, from 2 to 20.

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

    def encode(self, values: Floats) -> tuple[Floats, Decoder]:
        return to_unit(values, values), _Rescale(self.bins, values.min(), values.max())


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
