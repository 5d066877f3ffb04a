"""Data with columns that mark nothing, and the error rates of marker tests on them."""

import numpy as np
from scipy import sparse, stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import nullstraw as ns

from .scoreboard.cases import log_normalized


def genes(adata) -> np.ndarray:
    return log_normalized(adata.X, adata.obs.total_counts)


def components(X, scaled: bool = False) -> np.ndarray:
    return PCA(30, random_state=0).fit_transform(np.minimum(scale(X), 10) if scaled else X)


def permuted(X, rng) -> tuple[np.ndarray, np.ndarray]:
    """`X` with 30% of its columns each in a random order, and which those are."""
    is_null = rng.permutation(X.shape[1]) < round(0.3 * X.shape[1])
    return np.where(is_null, rng.permuted(X, axis=0), X), is_null


def null_rates(pvalue, is_null) -> tuple[float, float, float]:
    """The null tests' shares with p < 0.05 and p < 0.001, and their share of the findings.

    `pvalue` is groups × columns. One group makes no test, and so has no rates.
    """
    if len(pvalue) < 2:
        return np.nan, np.nan, np.nan
    found, null = ns.fdr.bh(pvalue) < 0.05, pvalue[:, is_null]
    return (
        np.mean(null < 0.05),
        np.mean(null < 0.001),
        found[:, is_null].sum() / max(1, found.sum()),
    )


def plain_pvalues(X, labels) -> np.ndarray:
    """Each label against the rest by the usual Wilcoxon test, as labels × columns."""
    tests = [stats.mannwhitneyu(X[labels == own], X[labels != own]) for own in np.unique(labels)]
    return np.nan_to_num([test.pvalue for test in tests], nan=1)


def shuffled_columns(values, n_rows: int, count: int, rng) -> sparse.csc_array:
    """`count` columns that each hold `values` in random rows, and zeros elsewhere."""
    rows = rng.permuted(np.tile(np.arange(n_rows, dtype=np.int16), (count, 1)), axis=1)
    stored = np.tile(np.float32(values), count), rows[:, : len(values)].ravel()
    return sparse.csc_array((*stored, np.arange(count + 1) * len(values)), (n_rows, count))


def far_apart(sizes) -> tuple[np.ndarray, np.ndarray]:
    """Groups so distinct that no label is in doubt, and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    centres = np.column_stack([np.arange(len(sizes)) ** 1.5, np.zeros(len(sizes))])
    return 50 * centres[labels] + np.random.default_rng(0).normal(size=(len(labels), 2)), labels
