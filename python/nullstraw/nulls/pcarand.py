"""The null model that keeps the cluster structure: Vuokko and Kaski, ICDM 2010."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._engine.run import Workers
from .._engine.types import Floats
from .chain import ChainNull, Decoder, Levels, from_levels
from .components import principal_components

# Whitening through the Gram matrix loses as many digits as its condition number has.
_WORST_CONDITION = 1e4


@dataclass(frozen=True, kw_only=True)
class PCARand(ChainNull):
    """Random data sets with the data's cluster structure, as its principal components show it.

    The Margins chain randomizes the component scores, each scaled by its largest absolute value.
    The null hypothesis is that the components are independent.

    Parameters
    ----------
    exact
        After the chain, give each component its own values back by rank, and make the components
        exactly uncorrelated. Samples then have the data's mean and covariance. False gives the
        published algorithm, whose components spread out within their bins.
    sweeps, weight, bins
        The chain's settings, as for `Margins`.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).exponential(size=(100, 4)).cumsum(axis=1)
    >>> sample = ns.PCARand().sample(X, 1, rng=0)[0]
    >>> np.allclose(np.cov(sample.T), np.cov(X.T))
    True
    """

    sweeps: int = 400
    exact: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.exact, bool | np.bool_):
            raise TypeError(f"exact must be True or False, got {self.exact!r}")

    @property
    def keeps_covariance(self) -> bool:
        return bool(self.exact)

    def encode(self, values: Floats) -> tuple[Floats, Decoder]:
        pca = principal_components(values)
        extent = np.abs(pca.scores).max(axis=0)
        unit = pca.scores / (2 * extent)
        unit += 0.5
        if self.exact:
            ascending = np.array(pca.scores.T, order="C")
            ascending.sort()
            return unit, _Exact(pca.mean, pca.loadings, ascending)
        return unit, _Published(pca.mean, extent[:, None] * pca.loadings, self.bins)


@dataclass(frozen=True)
class _Published:
    mean: Floats
    loadings: Floats
    bins: int

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        scores = from_levels(states, self.bins, -1, 1, np.empty(states.shape))
        np.matmul(scores, self.loadings, out=out)
        out += self.mean


@dataclass(frozen=True)
class _Exact:
    mean: Floats
    loadings: Floats
    #: Each component's scores, sorted.
    ascending: Floats

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        components = np.empty((len(states), *self.ascending.shape))
        _core.assign_by_rank(states, self.ascending, components, workers)
        scores = components.mT
        # The nearest uncorrelated scores are the polar factor, scores @ gram^(−1/2).
        variances, axes = np.linalg.eigh(components @ scores)
        floor = variances[:, -1:] / _WORST_CONDITION
        whitening = (axes / np.sqrt(np.maximum(variances, floor))[:, None, :]) @ axes.mT
        np.matmul(scores, whitening @ self.loadings, out=out)
        for index in np.flatnonzero((variances < floor).any(axis=1)):
            out[index] = _centred_polar_factor(scores[index]) @ self.loadings
        out += self.mean


def _centred_polar_factor(scores: Floats) -> Floats:
    """For centred scores of any rank. The constant column keeps new directions centred too."""
    padded = np.column_stack([np.full(len(scores), len(scores) ** -0.5), scores])
    left, _, right = np.linalg.svd(padded, full_matrices=False)
    factor: Floats = left @ right[:, 1:]
    return factor
