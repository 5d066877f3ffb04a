"""Fits a given number of clusters inside which columns are independent, one split at a time."""

import math
from dataclasses import replace

import numpy as np

from .._engine.grouping import members_of
from .._engine.memory import require_memory
from .._engine.types import Floats, Ints
from .sampler import Assignment
from .tilted_mixture import FLEXIBLE, PLAIN, Fit, Terms, converged, improve

_FEWEST_ROWS_TO_SPLIT = 4
_POWER_STEPS = 30
_TRIES = 2


def fit_classes(
    values: Floats, k: int, groups: Assignment, outcome: Ints | None, rng: np.random.Generator
) -> Assignment:
    """Each row's posterior over `k` clusters, or fewer where none is left to split.

    An `outcome` joins the last fit only, so it sharpens the clusters but adds none.
    """
    n_rows, varying = len(values), np.ptp(values, axis=0) > 0
    if varying.sum() < 2 or k == 1:
        return Assignment.certain(np.zeros(n_rows, dtype=np.int64))
    require_memory(
        8 * (12 * values.size + 6 * k * n_rows + (400 * k + 3000) * values.shape[1]),
        f"fitting {k} clusters",
        "pass labels, fewer clusters or fewer columns",
    )
    plain = Terms.of(values.T[varying])
    terms, fit = _grown(plain, np.ones((1, n_rows)), k, rng)
    found, codes = np.unique(groups.clusters, return_inverse=True)
    if 1 < len(found) <= k:
        # The mixture is blind to a gap in one column. So a fit that starts from the groups is
        # preferred, unless the other is better by the BIC of a cluster.
        start = np.zeros((len(found), n_rows))
        np.add.at(start, (codes.reshape(-1, n_rows), np.arange(n_rows)), groups.chances)
        grouped = _grown(plain, start, k, rng)
        if fit.gain - grouped[1].gain < (PLAIN * varying.sum() + 1) * math.log(n_rows) / 2:
            terms, fit = grouped
    chances = converged(terms, fit, outcome).chances
    return Assignment(np.indices(chances.shape)[0], chances)


def _grown(terms: Terms, start: Floats, k: int, rng: np.random.Generator) -> tuple[Terms, Fit]:
    """Splits clusters until there are `k`."""
    fit = Fit.starting_at(start, terms)
    if len(start) > 1:
        terms, fit = _settled(terms, fit)
    while len(fit.chances) < k and (splits := _splits(terms, fit, rng)):
        trials = [
            improve(terms, _divide(fit, *split), n_steps=60, floor=terms.tolerance, share=0.003)
            for split in splits
        ]
        terms, fit = _settled(terms, max(trials, key=lambda trial: trial.gain))
    return terms, fit


def _settled(terms: Terms, fit: Fit) -> tuple[Terms, Fit]:
    """Converges, and takes up the flexible terms if they gain more than their number."""
    fit, k = improve(terms, fit, n_steps=30, floor=terms.tolerance), len(fit.chances)
    if terms.by_row.shape[1] == PLAIN and k <= 4:
        flexible = terms.using(FLEXIBLE)
        richer = improve(flexible, fit, n_steps=20, floor=3 * terms.tolerance)
        if richer.gain - fit.gain > (FLEXIBLE - PLAIN) * len(terms.bins) * (k - 1):
            return flexible, richer
    return terms, fit


def _splits(terms: Terms, fit: Fit, rng: np.random.Generator) -> list[tuple[int, Ints, Floats]]:
    """The clusters whose columns are most dependent: each with its rows, and their scores along
    the direction of that dependence."""
    # Drawn labels leave no dependence behind if the fit is right. The likeliest ones would.
    below = fit.chances.cumsum(axis=0)[:-1]
    labels = (below < rng.random(below.shape[1])).sum(axis=0)
    splits, promises = [], []
    for cluster, rows in enumerate(members_of(labels)):
        if len(rows) >= _FEWEST_ROWS_TO_SPLIT:
            matrix = _whiten(terms.by_row[:, :PLAIN].take(rows, axis=2)).reshape(-1, len(rows))
            scores = _leading_direction(matrix, rng) @ matrix
            variance = max(1, float(np.mean(scores**2)))
            splits.append((cluster, rows, scores))
            promises.append(len(rows) * (variance - 1 - np.log(variance)))
    return [splits[i] for i in np.argsort(np.negative(promises), kind="stable")[:_TRIES]]


def _leading_direction(matrix: Floats, rng: np.random.Generator) -> Floats:
    """Roughly the first left singular vector. EM does the rest."""
    gram = matrix @ matrix.T if len(matrix) <= min(matrix.shape[1], 8 * _POWER_STEPS) else None
    direction = rng.normal(size=len(matrix))
    for _ in range(_POWER_STEPS):
        direction = matrix @ (direction @ matrix) if gram is None else gram @ direction
        direction /= np.linalg.norm(direction) + 1e-300
    return direction


def _whiten(terms: Floats) -> Floats:
    """Make each column's two terms uncorrelated and of unit variance, in place."""
    terms -= terms.mean(axis=2, keepdims=True)
    location, spread = terms[:, 0], terms[:, 1]
    location /= np.sqrt(np.mean(location**2, axis=1, keepdims=True) + 1e-6)
    spread -= location * np.mean(location * spread, axis=1, keepdims=True)
    spread /= np.sqrt(np.mean(spread**2, axis=1, keepdims=True) + 1e-3)
    return terms


def _divide(fit: Fit, cluster: int, rows: Ints, scores: Floats) -> Fit:
    """Rows with high scores stay in `cluster`, and those with low ones start a new cluster."""
    side = np.full(fit.chances.shape[1], 0.5)
    side[rows] = (1 + np.tanh(scores)) / 2
    order = [*range(len(fit.chances)), cluster]
    chances, slopes = fit.chances[order], fit.slopes[:, order]
    chances[cluster] *= side
    chances[-1] *= 1 - side
    slopes[:, [cluster, -1], 0] -= np.log(2)
    return replace(fit, chances=chances, slopes=slopes, barred=fit.barred[order])
