"""The correlation test, from whole samples."""

import numpy as np
from scipy.stats import rankdata


def abs_correlations(X, method):
    X = rankdata(X, axis=0) if method == "spearman" else X
    with np.errstate(invalid="ignore"):
        matrix = np.corrcoef(X, rowvar=False)
    return np.nan_to_num(np.abs(matrix[np.triu_indices(X.shape[1], 1)]))


def correlation_test(X, samples, method):
    """The null mean, p_low and p_high of each pair."""
    observed = abs_correlations(X, method)
    null = np.array([abs_correlations(sample, method) for sample in samples])
    n_low, n_high = (null <= observed + 1e-10).sum(axis=0), (null >= observed - 1e-10).sum(axis=0)
    return null.mean(axis=0), (1 + n_low) / (1 + len(null)), (1 + n_high) / (1 + len(null))
