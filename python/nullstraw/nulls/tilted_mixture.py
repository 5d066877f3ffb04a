"""A mixture in which columns are independent given the cluster, and may have any distribution.

Each column keeps its own distribution, and a cluster tilts it by the exponential of a few smooth
functions of the value. That is a logistic regression of the cluster on each column, combined as in
naive Bayes. Unlike a Gaussian mixture, it spends no clusters on skew, heavy tails or counts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtri

from .._engine.types import Bools, Floats, Ints

_BINS_BY_RANK = 28
_BINS_BY_VALUE = 20
_N_BINS = _BINS_BY_RANK + _BINS_BY_VALUE + 1
_RIDGE = 1e-2
_LONGEST_MOVE = 2.0

#: A location and a spread for each cluster and column: enough for Gaussian, Poisson, lognormal.
PLAIN = 2
#: Cosines of the rank as well, for shapes such as a shifted exponential.
FLEXIBLE = 6


@dataclass(frozen=True)
class Terms:
    """The functions of each column that the regressions use. They are constant within bins."""

    bins: Ints  # columns × rows
    counts: Floats  # columns × bins
    by_bin: Floats  # columns × (1 + FLEXIBLE) × bins; the first term is 1
    by_row: Floats  # columns × terms in use × rows

    @property
    def tolerance(self) -> float:
        """A gain in log likelihood that is too small to go on for."""
        return self.bins.size / 200

    @classmethod
    def of(cls, columns: Floats) -> Self:
        """For columns that are not constant, one a line."""
        bins = np.empty(columns.shape, dtype=np.int64)
        counts = np.zeros((len(columns), _N_BINS))
        by_bin = np.zeros((len(columns), 1 + FLEXIBLE, _N_BINS))
        for position, column in enumerate(columns):
            bins[position], sizes, terms = _bin(column)
            counts[position, : len(sizes)], by_bin[position, :, : len(sizes)] = sizes, terms
        used = bins.max() + 1
        return cls(bins, counts[:, :used], by_bin[:, :, :used], np.empty(0)).using(PLAIN)

    def using(self, n_terms: int) -> Self:
        by_row = np.empty((len(self.bins), n_terms, self.bins.shape[1]))
        for terms, bins, out in zip(self.by_bin, self.bins, by_row, strict=True):
            terms[1 : 1 + n_terms].take(bins, axis=1, out=out, mode="clip")
        return type(self)(self.bins, self.counts, self.by_bin, by_row)


def _bin(column: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's bin, and each bin's size and terms."""
    distinct, inverse, ties = np.unique(column, return_inverse=True, return_counts=True)
    normal = ndtri((ties.cumsum() - ties / 2) / len(column))
    plain = (distinct - distinct[0]) / np.ptp(distinct)
    # Steps in rank resolve the bulk, and steps in value the gaps. The odd offset keeps edges off
    # evenly spaced values, which rounding would put on either side.
    steps = np.floor(_BINS_BY_RANK * (normal - normal[0]) / np.ptp(normal) + 0.137)
    steps += np.floor(_BINS_BY_VALUE * plain + 0.137)
    bins = np.unique(steps, return_inverse=True)[1][inverse]
    # Ranks tame the tails, and values keep the gaps between clusters.
    scale = _standard(_standard(normal[inverse]) + _standard(plain[inverse]).clip(-4, 4))
    sizes = np.bincount(bins).astype(np.float64)
    u = np.bincount(bins, scale) / sizes
    angle = np.pi * (sizes.cumsum() - sizes / 2) / len(column)
    waves = np.cos(np.arange(1, 1 + FLEXIBLE - PLAIN)[:, None] * angle)
    return bins, sizes, np.vstack([np.ones_like(u), u, (u**2 - 1) / 2, waves])


def _standard(values: Floats) -> Floats:
    return (values - float(values.mean())) / float(values.std())


@dataclass(frozen=True)
class Fit:
    chances: Floats  # clusters × rows: the posterior
    slopes: Floats  # columns × clusters × (1 + terms)
    barred: Bools  # clusters × rows: where a row may not go
    #: Columns that may be correlated inside the clusters. Allowing for that keeps a correlation
    #: from bending the clusters, which would hide it and make other pairs look dependent.
    linked: tuple[int, ...] = ()
    gain: float = 0.0  # the log likelihood, less that of independent columns

    @classmethod
    def starting_at(cls, chances: Floats, terms: Terms) -> Self:
        """A row is barred from the clusters in which it has no chance."""
        n_columns, n_terms, _ = terms.by_row.shape
        return cls(chances, np.zeros((n_columns, len(chances), 1 + n_terms)), chances == 0)


def improve(
    terms: Terms,
    fit: Fit,
    *,
    n_steps: int,
    floor: float,
    share: float = 0,
    outcome: Ints | None = None,
) -> Fit:
    """EM, until a step gains less than `floor`, or than `share` of what all steps have gained.

    `outcome` is a class for each row, modelled as one more column, of categories.
    """
    n_columns, n_terms, n_rows = terms.by_row.shape
    by_row = terms.by_row.reshape(-1, n_rows)
    by_bin = np.ascontiguousarray(terms.by_bin[:, : 1 + n_terms])
    products = np.einsum("csb,ctb->cbst", by_bin, by_bin).reshape(n_columns, by_bin.shape[2], -1)
    counts = terms.counts[:, None, :]
    chances, gain, k = fit.chances, -np.inf, len(fit.chances)
    slopes = np.zeros((n_columns, k, 1 + n_terms))
    slopes[:, :, : fit.slopes.shape[2]] = fit.slopes
    given_bin, _ = _softmax(slopes @ by_bin)
    for step in range(n_steps):
        sizes = chances.sum(axis=1) + 1e-9
        gradient = -_RIDGE * slopes - (given_bin * counts) @ by_bin.swapaxes(1, 2)
        gradient[:, :, 0] += sizes
        gradient[:, :, 1:] += (by_row @ chances.T).reshape(n_columns, n_terms, k).swapaxes(1, 2)
        slopes += _newton_move(gradient, (given_bin * (1 - given_bin) * counts) @ products)

        given_bin, log_sums = _softmax(slopes @ by_bin)
        shares = (given_bin * counts).sum(axis=2) / n_rows
        offsets = np.log(sizes / n_rows) + (slopes[:, :, 0] - np.log(shares)).sum(axis=0)
        logits = slopes[:, :, 1:].swapaxes(0, 1).reshape(k, -1) @ by_row
        logits += offsets[:, None]
        if fit.linked:
            logits += _log_copula(terms.by_row[fit.linked, 0], chances, sizes)
        if outcome is not None:
            table = np.array([np.bincount(outcome, weights) for weights in chances]) + 1e-9
            logits += np.log(table / table.sum(axis=1, keepdims=True)).take(outcome, axis=1)
        logits[fit.barred] = -np.inf
        chances, log_evidence = _softmax(logits)
        before, gain = gain, float(log_evidence.sum() - (log_sums * counts).sum())
        if step >= 3 and abs(gain - before) < max(floor, share * (gain - fit.gain)):
            break
    return replace(fit, chances=chances, slopes=slopes, gain=gain)


def converged(terms: Terms, fit: Fit, outcome: Ints | None) -> Fit:
    return improve(terms, fit, n_steps=100, floor=terms.tolerance / 10, outcome=outcome)


def _newton_move(gradient: Floats, curvature: Floats) -> Floats:
    """One damped step of every regression, each cluster on its own.

    Twice the diagonal blocks bound the whole Hessian, and for two clusters the step is exact.
    """
    width = gradient.shape[2]
    blocks = 2 * curvature.reshape(*gradient.shape, width) + _RIDGE * np.eye(width)
    move = np.linalg.solve(blocks, gradient[..., None])[..., 0]
    damped: Floats = move / np.maximum(1, np.abs(move).max(axis=2, keepdims=True) / _LONGEST_MOVE)
    return damped


def _log_copula(columns: Floats, chances: Floats, sizes: Floats) -> Floats:
    """A Gaussian copula that all clusters share.

    Its correlations are shrunk by James and Stein's rule, so independent columns get almost none.
    """
    n_columns, n_rows = columns.shape
    scores = columns - (chances @ columns.T / sizes[:, None])[:, :, None]
    scores /= np.sqrt(scores**2 @ chances[:, :, None] / sizes[:, None, None] + 1e-3)
    links = ((scores * chances[:, None]) @ scores.swapaxes(1, 2)).sum(axis=0) / n_rows
    np.fill_diagonal(links, 0)
    noise = n_columns * (n_columns - 1) / n_rows
    matrix = np.eye(n_columns) + links * (1 - noise / max(noise, float((links**2).sum())))
    excess = (np.linalg.inv(matrix) - np.eye(n_columns)) @ scores
    density: Floats = -(np.einsum("kcr,kcr->kr", excess, scores) + np.linalg.slogdet(matrix)[1]) / 2
    return density


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """Chances along the second last axis, in place, and the log of what they were divided by."""
    top = logits.max(axis=-2, keepdims=True)
    logits -= top
    # The floor keeps clear of zeros and of subnormal numbers, which are slow.
    weights = np.exp(np.maximum(logits, -60, out=logits), out=logits)
    sums = weights.sum(axis=-2, keepdims=True)
    weights /= sums
    return weights, top + np.log(sums)
