"""The pair line and a group's spread, in plain NumPy, as docs/split.md describes them."""

import numpy as np
from scipy.special import expit

FOLDS = 5


def folds(count):
    def scramble(number):
        mixed = (number + 1) * 0x9E3779B97F4A7C15 % 2**64
        return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 % 2**64 >> 40

    return np.array([(i + scramble(i // FOLDS)) % FOLDS for i in range(count)])


def robust_weights(sides, reach):
    """Each side's weights, and the squared radii that they come from."""
    weights = [np.ones(len(rows)) for rows in sides]
    for _ in range(4):
        pairs = zip(sides, weights, strict=True)
        radii = [((rows - np.average(rows, axis=0, weights=w)) ** 2).sum(1) for rows, w in pairs]
        median = np.quantile(np.concatenate(radii), 0.5, method="higher")
        weights = [np.minimum(1, reach**2 * median / own) for own in radii]
    return weights, radii


def covariance(rows, weights):
    return np.cov(rows.T, aweights=weights, bias=True)


def shrinkage(sides, reach):
    """All rows' weights, Ledoit and Wolf's share, and the sphere that it shrinks to."""
    weights, radii = robust_weights(sides, reach)
    total = sum(map(np.sum, weights))
    within = sum(covariance(r, w) * w.sum() for r, w in zip(sides, weights, strict=True)) / total
    weights, radii = np.concatenate(weights) / total, np.concatenate(radii)
    sphere = np.eye(len(within)) * np.trace(within) / len(within)
    noise = weights**2 @ (radii**2 - (within**2).sum())
    return weights, np.clip(noise / ((within - sphere) ** 2).sum(), 0, 1), sphere


def line_step(sides, reach):
    """The move that takes the second centre to the first."""
    rows, fold_of = np.vstack(sides), np.concatenate([folds(len(rows)) for rows in sides])
    all_weights, share, sphere = shrinkage(sides, reach)
    gaps, directions = [], []
    for fold in range(FOLDS):
        weights = all_weights * (fold_of != fold)
        first = np.arange(len(rows)) < len(sides[0])
        for _ in range(6):
            a, b = (np.average(rows, axis=0, weights=weights * c) for c in (first, 1 - first))
            prior = np.average(first, weights=weights)
            within = covariance(rows, weights) - prior * (1 - prior) * np.outer(a - b, a - b)
            slope = np.linalg.solve((1 - share) * within + share * sphere, a - b)
            first = expit((rows - (a + b) / 2) @ slope + np.log(prior / (1 - prior)))
        gaps.append(a - b)
        directions.append(slope / (slope @ (a - b)))
    return np.mean(gaps, axis=0) / (np.mean(directions, axis=0) @ np.mean(gaps, axis=0))


def log_radii(rows, reach):
    """Each row's log Mahalanobis distance, by the fit to the other folds."""
    fold_of, found = folds(len(rows)), np.empty(len(rows))
    all_weights, share, sphere = shrinkage([rows], reach)
    for fold in range(FOLDS):
        weights = all_weights * (fold_of != fold)
        offsets = rows[fold_of == fold] - np.average(rows, axis=0, weights=weights)
        precision = np.linalg.inv((1 - share) * covariance(rows, weights) + share * sphere)
        found[fold_of == fold] = np.log(np.einsum("ij,jk,ik->i", offsets, precision, offsets)) / 2
    return found
