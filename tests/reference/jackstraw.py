"""The pieces of the membership test, one row at a time."""

import numpy as np


def signed_f(row, centre, covariates=None):
    reduced = np.column_stack([np.ones(len(row)), *([] if covariates is None else [covariates])])
    full = np.column_stack([reduced, centre])
    coefficients = np.linalg.lstsq(full, row)[0]
    rss_full = ((row - full @ coefficients) ** 2).sum()
    rss_reduced = ((row - reduced @ np.linalg.lstsq(reduced, row)[0]) ** 2).sum()
    f = (rss_reduced - rss_full) / (rss_full / (len(row) - full.shape[1]))
    return f * np.sign(coefficients[-1])


def distances(rows, centres):
    return np.sqrt(((rows[:, None] - centres) ** 2).sum(axis=2))


def lloyd_step(rows, centres):
    labels = distances(rows, centres).argmin(axis=1)
    moved = centres.copy()
    for label in np.unique(labels):
        moved[label] = rows[labels == label].mean(axis=0)
    return labels, moved


def best_swap_cost(rows, medoids):
    """The least cost that replacing one medoid by any row gives."""
    to_rows, to_medoids = distances(rows, rows), distances(rows, medoids)
    costs = []
    for label in range(len(medoids)):
        others = np.delete(to_medoids, label, axis=1).min(axis=1, initial=np.inf)
        costs.append(np.minimum(to_rows, others).sum(axis=1).min())
    return min(costs)
