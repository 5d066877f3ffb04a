"""The null model that keeps the cluster structure: Vuokko and Kaski, ICDM 2010."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._engine.types import Floats
from .._engine.workers import Workers
from .._linalg.pca import principal_components
from .chain import ChainNull, Decoder
from .walks import Levels, from_levels

# Whitening through the Gram matrix loses as many digits as its condition number has.
_WORST_CONDITION = 1e4
_TIED = 1e-10


@dataclass(frozen=True, kw_only=True)
class PCARand(ChainNull):
    """Random data sets with the data's cluster structure, as its principal components show it.

    The Margins chain randomizes the component scores. The null hypothesis is that the components
    are independent.

    Parameters
    ----------
    sweeps : int, default 800
        The chain's steps for each cell, from the data to a hub and again from the hub to each
        sample. `diagnose` tells whether they are enough.
    weight : float, optional
        How strongly the histograms are held, as for `Margins`. The default is 0.5, or 0.7 without
        `exact`.
    bins : int, default 20
        The histograms' number of bins, from 2 to 20.
    exact : bool, default True
        Whether samples have exactly the data's mean and covariance. The chain then runs on the
        scores' ranks; afterwards each component gets its own values back by rank, and the
        components are made uncorrelated. False gives the published algorithm, which lets the
        scores spread out within their bins.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).exponential(size=(100, 4)).cumsum(axis=1)
    >>> sample = ns.PCARand().sample(X, 1, rng=0)[0]
    >>> np.allclose(np.cov(sample.T), np.cov(X.T))
    True
    """

    @property
    def keeps_covariance(self) -> bool:
        return bool(self.exact)

    def encode(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Decoder]:
        pca = principal_components(values)
        extent = np.abs(pca.scores).max(axis=0)
        if self.exact:
            ascending = np.array(pca.scores.T, order="C")
            ascending.sort()
            return _quantiles(pca.scores, extent), _Exact(pca.mean, pca.loadings, ascending)
        unit = pca.scores / (2 * extent)
        unit += 0.5
        return unit, _Published(pca.mean, extent[:, None] * pca.loadings, self.bins)


def _quantiles(scores: Floats, extent: Floats) -> Floats:
    """Each score's place in its component, from 0 to 1. Scores equal but for rounding share one.

    The chain's law is uniform but for the histograms. Quantiles are uniform too, so under the null
    hypothesis the data is like a draw from it. Scores are not: where components differ in shape,
    the chain would bias them, and false positives would grow with the number of rows.
    """
    unit = np.empty_like(scores)
    for column, out, size in zip(scores.T, unit.T, extent, strict=True):
        order = np.argsort(column)
        starts = np.flatnonzero(np.diff(column[order], prepend=-np.inf) > _TIED * size)
        counts = np.diff(starts, append=len(column))
        out[order] = np.repeat(starts + counts / 2, counts) / len(column)
    return unit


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
