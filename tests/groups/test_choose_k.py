import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

import nullstraw as ns
from testbed.data import cars
from tests.strategies import LAYOUTS, matrices

METHODS = ["silhouette", "slope", "gap"]


def corners(n_rows, n_columns, k, seed=0):
    """Equal clusters, each out along its own axis."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    X[np.arange(n_rows), np.arange(n_rows) % k] += 10 + np.sqrt(n_columns)
    return X


@pytest.mark.parametrize("seed", range(5))
def test_the_cars_fall_in_two_clusters(seed):
    assert ns.choose_k(cars(), rng=seed).k == 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("shape", "k"), [((200, 5), 2), ((300, 8), 5), ((60, 200), 3)])
def test_planted_clusters_are_counted(method, shape, k):
    result = ns.choose_k(corners(*shape, k), method=method, max_k=7, n_resamples=10, rng=0)
    assert result.k == k
    assert result.to_frame().index.tolist() == list(range(1 if method == "gap" else 2, 8))


def test_many_rows_are_subsampled():
    assert ns.choose_k(corners(60_000, 4, 3), max_k=4, rng=0).k == 3


def test_the_gap_finds_one_cluster_in_noise_and_sees_past_an_early_stop():
    noise = np.random.default_rng(0).normal(size=(360, 2))
    grid = 12 * np.column_stack(np.divmod(np.arange(360) % 9, 3))
    assert ns.choose_k(noise, method="gap", rng=0).k == 1
    assert ns.choose_k(noise + grid, method="gap", rng=0).k == 9


@pytest.mark.parametrize("method", METHODS)
def test_noise_is_nearly_always_one_cluster(method):
    rng = np.random.default_rng(0)
    noises = [draw(size=(200, 5)) for draw in (rng.normal, rng.uniform, rng.exponential) * 4]
    results = [ns.choose_k(X, method=method, n_resamples=10, rng=0) for X in noises]
    single = [result for result in results if result.k == 1]
    assert len(single) >= 10
    assert single[0].scores.index[0] == 1
    assert single[0].summary().startswith("k = 1")


def test_a_small_cluster_that_the_gap_overlooks_is_counted():
    X = np.random.default_rng(0).normal(size=(400, 5))
    X[:20, 0] += 7
    assert [ns.choose_k(X, method=method, rng=0).k for method in ("gap", "silhouette")] == [1, 2]


def test_silhouettes_agree_with_scikit_learn():
    X = np.vstack([corners(290, 3, 2) + np.arange(290)[:, None] % 2, [[500, 0, 0]]])
    widths = [silhouette_samples(X, KMeans(k, n_init=5).fit_predict(X)) for k in (2, 3)]
    frame = ns.choose_k(X, max_k=3, rng=0).to_frame()
    np.testing.assert_allclose(frame.score, np.mean(widths, axis=1), rtol=1e-9)
    np.testing.assert_allclose(frame.standard_error, np.std(widths, 1, ddof=1) / 291**0.5)
    slope = ns.choose_k(X, max_k=2, method="slope", rng=0).scores[2]
    assert slope == pytest.approx(frame.score[2] * (frame.score[2] - frame.score[3]))


def test_the_gap_of_uniform_data_is_near_zero():
    X = np.random.default_rng(0).random((1000, 2)) * [3, 1]
    assert ns.choose_k(X, method="gap", max_k=4, rng=0).scores.abs().max() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_result(method):
    X = (10 * corners(200, 3, 1)).round()
    first = ns.choose_k(X, method=method, max_k=4, n_resamples=4, rng=1, n_jobs=1)
    first = pickle.loads(pickle.dumps(first))
    for layout, n_jobs in zip(LAYOUTS.values(), [2, 5] * 4, strict=False):
        again = ns.choose_k(layout(X.astype(int)), **first.settings, rng=first.seed, n_jobs=n_jobs)
        pd.testing.assert_frame_equal(again.to_frame(), first.to_frame(), check_exact=True)
    for changed in (X * 1e-12, X * 1e12, X + 1e9):
        again = ns.choose_k(changed, **first.settings, rng=1)
        np.testing.assert_allclose(again.scores, first.scores, atol=1e-7)


@pytest.mark.parametrize("method", ["silhouette", "gap"])
def test_no_more_clusters_than_distinct_rows_are_tried(method):
    result = ns.choose_k(np.tile(np.eye(3), (10, 1)), method=method, rng=0)
    assert result.k == result.scores.index.max() == 3


def test_the_summary_says_when_max_k_was_too_small():
    assert "larger max_k" in repr(ns.choose_k(corners(200, 6, 6), max_k=3, rng=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_k": 1}, "max_k"),
        ({"method": "elbow"}, "method"),
        ({"n_resamples": 10**14}, "GB"),
        ({"X": np.ones((9, 2))}, "all the same"),
        ({"X": [[1, 2], [np.nan, 0], [0, 0]]}, "row 1, column 0"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ns.choose_k(**{"X": corners(20, 2, 2), **options})


def test_the_plot_marks_the_choice():
    result = ns.choose_k(corners(90, 3, 3), rng=0)
    assert result.plot().axes[0].lines[-1].get_xydata().tolist() == [[3, result.scores[3]]]


@given(matrices(), st.sampled_from(METHODS))
def test_awkward_matrices_give_a_valid_result_or_a_clear_error(X, method):
    try:
        result = ns.choose_k(X, method=method, max_k=4, n_resamples=3, rng=0)
    except ValueError as error:
        assert "X needs at least" in str(error) or "all the same" in str(error)  # noqa: PT017
    else:
        assert result.k in result.scores.index
        assert np.isfinite(result.to_frame()).all(axis=None)
