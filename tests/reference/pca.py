"""The feature test's F statistic, by a full SVD and least squares."""

import numpy as np


def f_statistics(X, n_components, components=None, covariates=None):
    scores = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, :n_components]
    return f_against(X, scores, components, covariates)


def held_out_f(X, column, n_components, components=None, covariates=None):
    """The column's F against those components of the others that lie nearest to the data's."""
    X = X - X.mean(axis=0)
    ours = np.linalg.svd(X, full_matrices=False)[0][:, :n_components]
    theirs, lengths, _ = np.linalg.svd(np.delete(X, column, axis=1), full_matrices=False)
    theirs = theirs[:, lengths > 1e-7 * lengths[0]]
    tested = list(range(n_components)) if components is None else components
    shares = (theirs.T @ ours) ** 2
    nearest = np.argsort(-shares.sum(axis=1))[:n_components]
    leaning = 2 * shares[:, tested].sum(axis=1) - shares.sum(axis=1)
    scores = theirs[:, nearest[np.argsort(-leaning[nearest])]]
    return f_against(X[:, [column]], scores, list(range(len(tested))), covariates)[0]


def f_against(X, scores, components=None, covariates=None):
    n_components = scores.shape[1]
    tested = list(range(n_components)) if components is None else components
    known = [np.ones(len(X))] + ([] if covariates is None else [covariates])
    null = np.column_stack([*known, np.delete(scores, tested, axis=1)])
    full = np.column_stack([null, scores[:, tested]])
    without, with_ = (((X - D @ np.linalg.lstsq(D, X)[0]) ** 2).sum(axis=0) for D in (null, full))
    return (without - with_) / len(tested) / (with_ / (len(X) - full.shape[1]))
