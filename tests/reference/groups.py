"""The pair line and its valley in plain NumPy, for two clusters and with no folds."""

import numpy as np
from scipy import special
from sklearn.covariance import ledoit_wolf_shrinkage


def positions(X, first):
    """Where the rows lie on the line, with the first cluster's centre at 1/2."""
    noise = X - np.where(first[:, None], X[first].mean(axis=0), X[~first].mean(axis=0))
    shrinkage, chance = ledoit_wolf_shrinkage(noise), first.astype(float)
    sphere = shrinkage * noise.var(axis=0).mean() * np.eye(X.shape[1])
    for _ in range(6):
        a, b = (np.average(X, axis=0, weights=weights) for weights in (chance, 1 - chance))
        within = (chance * (X - a).T @ (X - a) + (1 - chance) * (X - b).T @ (X - b)) / len(X)
        direction = np.linalg.solve((1 - shrinkage) * within + sphere, a - b)
        odds = (X - (a + b) / 2) @ direction
        chance = special.expit(odds + special.logit(chance.mean()))
    return odds / ((a - b) @ direction)


def valley_depths(places, rng):
    """The largest z-scores of the three looks, for any valley and for a dip below both ends.

    Their standard errors come from a Poisson bootstrap.
    """
    start, end = np.median(places[places > 0]), np.median(places[places <= 0])
    along = (places - start) / (end - start)
    weights = np.vstack([np.ones(len(along)), rng.poisson(1, (2000, len(along)))])
    depths = []
    for at, bandwidth in ((1 / 2, 0.2), (1 / 3, 0.14), (2 / 3, 0.14)):
        kernels = np.exp(-0.5 * ((along[:, None] - [0, at, 1]) / bandwidth) ** 2)
        a, middle, b = (weights @ kernels + 0.5).T
        gaps = np.sqrt([((1 - at) * a**-0.2 + at * b**-0.2) ** -5, a, b]) - np.sqrt(middle)
        depth, *below_ends = gaps[:, 0] / gaps[:, 1:].std(axis=1)
        depths.append([depth, min(below_ends)])
    return np.max(depths, axis=0)
