"""Ranks for columns whose ties hide a continuous score, as counts and ratings do."""

import numpy as np
from scipy.special import ndtr, ndtri

from .._engine.types import Floats

# Gibbs sampling forgets its start in this many rounds, even for binary columns.
_ROUNDS = 5
# These keep the normal scores finite.
_TINY = 1e-12
_STRONGEST_TIE = 0.999


def untied_quantiles(columns: Floats, rng: np.random.Generator) -> Floats:
    """Each value's place in its column (one a line), from 0 to 1, as rows × columns.

    A tied value gets a normal score within its tie, drawn given its row's other scores. Ties broken
    blindly would be noise, which weakens correlations once ranks move between columns.
    """
    n_rows = columns.shape[1]
    scores, tied = np.empty_like(columns), []
    for column, score in zip(columns, scores, strict=True):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        edges = np.append(0, counts.cumsum()) / n_rows
        score[:] = _between(edges[codes], edges[codes + 1], rng)
        if len(counts) < n_rows and len(columns) > 1:
            tied.append((score, codes, ndtri(edges)))
    total = scores.sum(axis=0)
    for score, codes, edges in tied * _ROUNDS:
        total -= score
        others = (total - total.mean()) / (total.std() + _TINY)
        slope = np.clip(np.mean(others * score), -_STRONGEST_TIE, _STRONGEST_TIE)
        mean, spread = slope * others, np.sqrt(1 - slope**2)
        low, high = edges[codes], edges[codes + 1]
        drawn = _between(ndtr((low - mean) / spread), ndtr((high - mean) / spread), rng)
        score[:] = np.clip(mean + spread * drawn, low, high)
        total += score
    quantiles: Floats = ndtr(scores.T, order="C")
    return quantiles


def _between(low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """Normal scores at random quantiles between these."""
    scores: Floats = ndtri((low + (high - low) * rng.random(len(low))).clip(_TINY, 1 - _TINY))
    return scores
