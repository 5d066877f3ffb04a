"""Clusterings that break other tools."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import nullstraw as ns
from testbed.data import blobs
from testbed.scenarios import clouds, in_a_row


@pytest.mark.parametrize("n_columns", [2, 10])
@pytest.mark.parametrize("bridge", [1, 5, 16, 40])
@pytest.mark.parametrize("spread", [False, True])
def test_a_bridge_does_not_join_two_large_clusters(bridge, spread, n_columns):
    X, labels = in_a_row([500, bridge, 500], n_columns)
    if spread:
        X[labels == 1, 0] = np.linspace(2, 8, bridge)
    groups = ns.split_test(X, labels).merged_labels()
    assert groups[0] != groups[-1]


@pytest.mark.parametrize("n_columns", [4, 20])
@pytest.mark.parametrize("k", [50, 80])
def test_four_clusters_cut_into_many_are_four_groups(k, n_columns):
    X, truth = clouds(np.random.default_rng(0), [300] * 4, n_columns, 8)
    result = ns.split_test(X, k, rng=0)
    assert result.n_groups == 4
    assert adjusted_rand_score(truth, result.merged_labels()) > 0.98


def test_300_clusters_are_300_groups():
    assert ns.split_test(*blobs(10_000, 20, 300, 30)).n_groups == 300


@pytest.mark.parametrize("seed", range(3))
def test_a_union_of_crowded_clusters_takes_in_none_that_stands_clear(seed):
    X, labels = blobs(20_000, 5, 100, 8, seed)
    centres = np.array([X[labels == label].mean(axis=0) for label in range(100)])
    clear = np.flatnonzero(np.sort(cdist(centres, centres))[:, 1] > 5)
    result = ns.split_test(X, labels)
    assert len(clear) > 0
    assert not set(clear) & {label for merged in result.merges() for label in merged}
    assert result.n_groups > 20


def test_twenty_large_clusters_four_deviations_apart_are_not_one_group():
    X, _ = blobs(100_000, 50, 20, 4)
    assert 18 <= ns.split_test(X, 20, rng=0).n_groups <= 20


def test_the_shoulders_between_many_slices_of_a_skewed_cloud_make_no_islands():
    for seed in range(12):
        X, _ = clouds(np.random.default_rng(seed), [5000], 30, 0, "exponential")
        assert ns.split_test(X, KMeans(50, n_init=1, random_state=0).fit_predict(X)).n_groups == 1


def test_one_far_row_is_an_outlier_and_is_merged_with_nothing():
    X, labels = in_a_row([200, 200, 1], distance=8)
    X[-1, 1] = 999
    split, rows = ns.split_test(X, labels), ns.membership_test(X, labels, rng=0)
    assert (split.merges(), split.n_groups, rows.n_groups) == ([], 2, 2)
    assert "A few outlying rows stand alone as 2." in split.summary()
    assert np.flatnonzero(rows.outlier).tolist() == [400]
    assert (rows.pvalue[-1], rows.pip[-1], rows.keep()[-1]) == (1, 0, False)
    assert rows.keep()[:-1].mean() > 0.98
    X[-1] = X[0]
    assert (rows.confidence[-1], ns.membership_test(X, labels, rng=0).confidence[-1]) == (1, 0.5)


def test_the_middle_one_of_three_clusters_has_pips_as_high_as_the_others():
    labels = np.repeat([0, 1, 2], 300)
    X = np.random.default_rng(0).normal(size=(900, 6)) + 3 * labels[:, None]
    result = ns.membership_test(X, 3, rng=0)
    pips = [result.pip[labels == label].mean() for label in range(3)]
    assert min(pips) > 0.98
    assert result.testable.all()


@pytest.mark.parametrize("k", [3, 4])
def test_rows_at_the_mean_of_three_clusters_are_no_members_of_them(k):
    truth = np.repeat([0, 1, 2, 3], [300, 300, 300, 120])
    X = (
        np.random.default_rng(0).normal(size=(1020, 3))
        + np.vstack([8 * np.eye(3), [8 / 3] * 3])[truth]
    )
    result = ns.audit(X, k, rng=0)
    kept_in_three = result.keep() & np.isin(result.labels, result.labels[[0, 300, 600]])
    assert kept_in_three[truth == 3].mean() < 0.1
    assert kept_in_three[truth < 3].mean() > 0.95


@pytest.mark.parametrize("clusters", [2, 3, 6, np.arange(600) % 2])
def test_rows_of_minus_999_make_no_structure_in_noise(clusters):
    X = np.random.default_rng(0).normal(size=(600, 8))
    X[:6] = -999
    result = ns.audit(X, clusters, rng=0)
    assert len(set(result.labels[6:])) == 1
    named = result.labels[0] != result.labels[6] and "2 distinct groups" in result.summary()
    assert named or result.membership.outlier[:6].all()
    assert result.keep()[6:].mean() > 0.99


def test_the_order_sign_and_rotation_of_the_columns_do_not_matter():
    X = scale(datasets.load_breast_cancer().data)
    labels = KMeans(6, n_init=3, random_state=0).fit_predict(X)
    first = ns.audit(X, labels, rng=0)
    assert first.split.n_groups > 1
    for changed in (X[:, ::-1], X * (-1) ** np.arange(30), X @ ortho_group.rvs(30, random_state=0)):
        again = ns.audit(changed, labels, rng=0)
        np.testing.assert_array_equal(again.labels, first.labels)
        np.testing.assert_allclose(again.membership.pip, first.membership.pip, atol=0.01)
        np.testing.assert_allclose(again.membership.pvalue, first.membership.pvalue, atol=0.01)


def test_the_order_and_sign_of_rounded_columns_do_not_matter():
    X, labels = in_a_row([150, 150], 4, distance=4.5)
    X = X.round()
    first, again = (ns.split_test(data, labels).statistic for data in (X, -X[:, ::-1]))
    np.testing.assert_allclose(again, first, rtol=1e-6)
