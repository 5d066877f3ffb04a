"""A small run of each kind of resampling, through the public calls. Each returns an array."""

import numpy as np

import nullstraw as ns
from testbed.data import blobs

X, LABELS = blobs(120, 6, 3, distance=8)


def first_correlation(sample):
    return np.corrcoef(sample[:, 0], sample[:, 1])[0, 1]


def halves(sample):
    return sample[:, 0] > np.median(sample[:, 0])


def _nulls(result):
    return np.concatenate([np.ravel(b.null_distribution) for b in result.baselines.values()])


CALLS = {
    "margins": lambda **run: ns.Margins(sweeps=5).sample(X, 40, **run),
    "randomization": lambda **run: (
        ns.randomization_test(
            X, first_correlation, ns.PCARand(sweeps=5), n_resamples=40, **run
        ).null_distribution
    ),
    "correlation": lambda **run: (
        ns.correlation_test(X, ns.WithinClusters(LABELS), n_resamples=99, **run).null_mean
    ),
    "membership": lambda **run: _nulls(ns.membership_test(X, 3, n_resamples=40, **run)),
    "membership by a function": lambda **run: _nulls(
        ns.membership_test(X, halves(X), algorithm=halves, n_resamples=20, **run)
    ),
    "markers": lambda **run: ns.marker_test(X, 5, **run).pvalue,
    "features": lambda **run: ns.feature_test(X, 2, n_resamples=40, **run).null_distribution,
    "split": lambda **run: ns.split_test(X, 3, **run).to_frame()["pvalue"].array,
}


class UsersError(Exception):
    pass


def failing_statistic(sample):
    """Fails on every sample, and not on the data."""
    if not np.array_equal(sample, X):
        raise UsersError("not today", 42)
    return 0.0


def failing_clusterer(sample):
    failing_statistic(sample)
    return halves(sample)


FAILING = {
    "statistic": lambda **run: ns.randomization_test(X, failing_statistic, ns.Permutation(), **run),
    "clusterer": lambda **run: ns.membership_test(X, halves(X), algorithm=failing_clusterer, **run),
}


def call(name):
    return CALLS[name](rng=5, n_jobs=2)
