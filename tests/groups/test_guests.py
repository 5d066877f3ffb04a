"""Rows that a clustering left without a label."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.cluster import HDBSCAN, KMeans

import nullstraw as ns
from testbed.data import blobs
from testbed.membership import BORDERS
from tests.strategies import matrices, seeds


def sure_halves(X):
    distances = KMeans(2, n_init=1, random_state=0).fit_transform(X)
    margin = np.abs(distances[:, 0] - distances[:, 1])
    return np.where(margin < np.quantile(margin, 0.2), -1, distances.argmin(axis=1))


def dense_patches(X):
    leaves = HDBSCAN(20, min_samples=3, cluster_selection_method="leaf", copy=True)
    return leaves.fit_predict(X)


@pytest.mark.parametrize("labelled", [sure_halves, dense_patches])
def test_unlabelled_rows_dig_no_valley_in_one_cloud(labelled):
    without_them = []
    for seed in range(6):
        X = np.random.default_rng(seed).normal(size=(1000, 2))
        labels = labelled(X)
        result = ns.audit(X, labels, rng=0)
        assert result.split.n_groups == 1
        assert (result.markers.pvalue == 1).all()
        assert np.isnan(result.membership.pip[labels < 0]).all()
        without_them.append(ns.split_test(X[labels >= 0], labels[labels >= 0]).n_groups)
    assert max(without_them) > 1


def test_an_unlabelled_kind_far_away_changes_nothing():
    X, truth = blobs(600, 8, 2, 7)
    far = np.random.default_rng(0).normal(size=(900, 8)) + 30
    alone = ns.membership_test(X, truth, rng=0)
    beside = ns.membership_test(np.vstack([X, far]), np.r_[truth, np.full(900, -1)], rng=0)
    assert np.array_equal(beside.pvalue[:600], alone.pvalue)
    assert np.array_equal(beside.pip[:600], alone.pip)
    assert not beside.outlier[600:].any()


def test_a_batch_with_no_label_sends_no_guests():
    X, truth = blobs(300, 4, 2, 8)
    labels, batch = np.r_[-1, -1, truth[2:]], np.r_[9, 9, np.arange(298) // 149]
    assert ns.split_test(X, labels, strata=batch).n_groups == 2


def test_non_members_that_got_a_label_seldom_pass():
    passed, members = [], []
    for seed in range(20):
        X, is_null = BORDERS(np.random.default_rng(seed), n=300)
        labels = HDBSCAN(min_samples=2, copy=True).fit_predict(X)
        if labels.max() >= 2 and (result := ns.membership_test(X, labels, rng=0)).n_groups >= 3:
            passed += list(result.pvalue[is_null & (labels >= 0)] < 0.05)
            members += list(result.pvalue[~is_null & (labels >= 0)] < 0.05)
    assert len(passed) > 150
    assert np.mean(passed) <= 0.06
    assert np.mean(members) >= 0.8


@given(matrices(max_rows=80, max_columns=70), st.integers(1, 4), st.floats(0, 0.9), seeds)
def test_any_share_of_unlabelled_rows_gives_a_valid_result(X, k, share, seed):
    n = X.shape[0]
    assume(n >= 2)
    labelled = np.r_[True, np.random.default_rng(seed).random(n - 1) >= share]
    result = ns.audit(X, np.where(labelled, 2 * (np.arange(n) * k // n), -1), rng=seed)
    shares = result.to_frame()[["pip", "pvalue", "qvalue", "confidence"]].to_numpy()
    assert ((shares[labelled] >= 0) & (shares[labelled] <= 1)).all()
    assert np.isnan(shares[~labelled]).all()
