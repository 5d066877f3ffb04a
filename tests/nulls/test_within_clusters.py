import numpy as np
import pytest
from hypothesis import given
from sklearn.cluster import KMeans

import nullstraw as ns
from testbed.correlations import Case
from tests.strategies import seeds


def assert_same_columns(a, b):
    np.testing.assert_array_equal(np.sort(a, axis=0), np.sort(b, axis=0))


@given(seeds)
def test_values_stay_in_their_cluster_and_stratum(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 3))
    labels, strata = rng.choice(["a", "b", "c"], 60), rng.integers(-1, 1, 60)
    sample = ns.WithinClusters(labels, strata).sample(X, 1, rng=seed)[0]
    assert (sample != X).mean() > 0.5
    for label, stratum in set(zip(labels, strata, strict=True)):
        rows = (labels == label) & (strata == stratum)
        assert_same_columns(sample[rows], X[rows])


@pytest.mark.parametrize("clusters", [None, 2])
def test_fitted_clusters_respect_strata(clusters):
    X, _ = Case(300, 4, distance=8).draw(np.random.default_rng(0))
    strata = np.r_[0, 1 + np.arange(299) % 2]
    sample = ns.WithinClusters(clusters, strata).sample(X, 1, rng=0)[0]
    for stratum in range(3):
        assert_same_columns(sample[strata == stratum], X[strata == stratum])


@pytest.mark.parametrize("missing", [-1, None, np.nan])
def test_rows_in_no_cluster_stay_as_they_are(missing):
    X = np.random.default_rng(0).normal(size=(30, 3))
    samples = ns.WithinClusters([missing] * 10 + [0] * 19 + [1]).sample(X, 5, rng=0)
    assert (samples[:, :10] == X[:10]).all()
    assert (samples[:, 29] == X[29]).all()
    assert (samples[:, 10:29] != X[10:29]).mean() > 0.8


@pytest.mark.parametrize("clusters", [None, 2])
@pytest.mark.parametrize("n_apart", [1, 2, 5])
def test_distinct_clusters_are_found_even_in_one_column(clusters, n_apart):
    X = np.random.default_rng(0).normal(size=(400, 5))
    X[:100, :n_apart] += 12
    samples = ns.WithinClusters(clusters).sample(X, 5, rng=0)
    assert ((samples[:, :, 0] > 6) == (X[:, 0] > 6)).mean() > 0.995


def pvalues(case, null, n_sets):
    found = []
    for seed in range(n_sets):
        X, labels = case.draw(np.random.default_rng(seed))
        found.append(ns.correlation_test(X, null(labels), n_resamples=199, rng=seed).pvalue)
    return np.array(found)


@pytest.mark.parametrize("distance", [0, 2, 3, 6])
@pytest.mark.parametrize(
    "null",
    [ns.WithinClusters, lambda _: ns.WithinClusters(2), lambda _: ns.WithinClusters()],
    ids=["labels", "k given", "k chosen"],
)
def test_clusters_alone_give_few_findings(distance, null):
    assert (pvalues(Case(3000, 14, distance=distance), null, 8) < 0.05).mean() <= 0.07


@pytest.mark.parametrize("noise", ["heavy tails", "exponential", "lognormal", "counts"])
def test_columns_need_not_be_gaussian(noise):
    case = Case(1500, 14, noise=noise)
    assert (pvalues(case, lambda _: ns.WithinClusters(), 6) < 0.05).mean() <= 0.07
    assert (pvalues(case, lambda _: ns.Permutation(), 1) < 0.05).mean() > 0.2


@pytest.mark.parametrize("correlation", [0.15, 0.3])
@pytest.mark.parametrize("distance", [0, 2, 6])
def test_a_correlation_inside_clusters_is_found(distance, correlation):
    case = Case(3000, 6, distance=distance, correlation=correlation)
    assert (pvalues(case, lambda _: ns.WithinClusters(), 10)[:, 0] < 0.05).mean() >= 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1],), r"\(2,\).*\(6, 2\)"),
        ((None, [0, 1]), r"strata.*\(2,\).*\(6, 2\)"),
        ((None, range(6)), "every row"),
        ((None, [0, 0, 0, 1, 1, None]), "strata is missing for row 5"),
        ((list("abcdef"),), "no two rows"),
        ((4,), "only 3 distinct rows"),
        ((0,), "at least 1"),
        ((2.5,), "whole number"),
        (("Type",), "a label for each row"),
        ((KMeans(2),), "a label for each row"),
    ],
)
def test_bad_clusters_and_strata_are_refused(arguments, message):
    X = np.arange(6).reshape(3, 2).repeat(2, axis=0)
    with pytest.raises((ValueError, TypeError), match=message):
        ns.WithinClusters(*arguments).sample(X, 1)
