"""The feature test's F statistic, by a full SVD and least squares."""

import numpy as np


def f_statistics(X, n_components, components=None, covariates=None):
    scores = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0][:, :n_components]
    tested = list(range(n_components)) if components is None else components
    known = [np.ones(len(X))] + ([] if covariates is None else [covariates])
    null = np.column_stack([*known, np.delete(scores, tested, axis=1)])
    full = np.column_stack([null, scores[:, tested]])
    without, with_ = (((X - D @ np.linalg.lstsq(D, X)[0]) ** 2).sum(axis=0) for D in (null, full))
    return (without - with_) / len(tested) / (with_ / (len(X) - full.shape[1]))
