import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nullstraw.groups.cloud import Cloud, Space
from nullstraw.groups.valleys import BANDWIDTH, Axes
from sklearn.cluster import AgglomerativeClustering

import nullstraw as ns
from nullstraw._engine.run import Run
from nullstraw._engine.workers import Workers
from tests.strategies import LAYOUTS, matrices


def clouds(sizes, n_columns=5, distance=5.0, seed=0):
    """Unit Gaussian clouds in a row, and their labels."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(labels.size, n_columns))
    X[:, 0] += distance * labels
    return X, labels


def test_valleys_agree_with_a_plain_count():
    X, labels = clouds([30, 12], distance=3)
    margins = np.empty(42)
    for row, label in enumerate(labels):
        others = np.arange(42) != row
        own, other = (X[others & (labels == c)].mean(axis=0) for c in (label, 1 - label))
        margins[row] = ((X[row] - other) ** 2).sum() - ((X[row] - own) ** 2).sum()
    along = margins * (2 * labels - 1)
    along = (along - along[:30].mean()) / (along[30:].mean() - along[:30].mean())
    counts = [np.exp(-0.5 * ((along - at) / BANDWIDTH) ** 2).sum() for at in (0, 0.5, 1)]
    valleys = Axes.of(X, [np.arange(30), np.arange(30, 42)]).valleys(100, Workers())
    np.testing.assert_allclose(
        [valleys.ends[0, 1], valleys.middle[0, 1], valleys.ends[1, 0]], counts
    )


@pytest.mark.parametrize("shape", [(200, 4), (15, 80)])
def test_simulated_clouds_have_the_mean_and_covariance_of_the_data(shape):
    X, seen = clouds([shape[0] // 2] * 2, shape[1], distance=20)[0] + 7, []

    def spy(values):
        seen.append(values.copy())
        return values[:, 0] > np.median(values[:, 0])

    ns.split_test(X, X[:, 0] > 17, algorithm=spy, n_resamples=2, rng=0)
    assert len(seen) == 2
    for cloud in seen:
        np.testing.assert_allclose(cloud.mean(axis=0), X.mean(axis=0))
        np.testing.assert_allclose(np.cov(cloud.T), np.cov(X.T), atol=1e-7)
        assert not np.allclose(cloud, X)


@pytest.mark.parametrize(("n_columns", "stretch"), [(2, 1), (5, 5), (120, 1)])
@pytest.mark.parametrize("k", [2, 4, 10])
def test_slices_of_one_cloud_are_not_apart(n_columns, stretch, k):
    shape, rng = (200, n_columns), np.random.default_rng(k)
    draws = (rng.normal(size=shape) * np.geomspace(1, stretch, n_columns) for _ in range(12))
    results = [ns.split_test(X, k, n_resamples=24, rng=rng, n_jobs=1) for X in draws]
    assert sum(result.pvalue.min() < 0.05 for result in results) <= 1


@pytest.mark.parametrize(
    ("sizes", "n_columns"), [([50, 50], 1), ([100, 100], 20), ([100, 100], 300), ([950, 50], 5)]
)
def test_clusters_five_deviations_apart_are_found(sizes, n_columns):
    result = ns.split_test(*clouds(sizes, n_columns), rng=0)
    assert result.pvalue[0] < 0.01
    assert result.merges() == []
    assert "No merge" in result.summary()


@pytest.mark.parametrize("algorithm", ["kmeans", "leiden", "ward"])
def test_merges_put_sliced_clouds_together_again(algorithm):
    X, truth = clouds([300, 300, 300], distance=9)
    options = {
        "kmeans": {"clusters": 8},
        "leiden": {"clusters": None, "algorithm": ns.Leiden()},
        "ward": {"clusters": AgglomerativeClustering(8).fit_predict(X)},
    }
    result = ns.split_test(X, **options[algorithm], rng=0)
    assert len(result.groups.names) > 5
    table = pd.crosstab(result.merged_labels(), truth).to_numpy()
    assert table.shape == (3, 3)
    assert table.max(axis=0).sum() >= 897


def test_many_clusters_and_many_rows():
    X, labels = clouds([4000] * 15, 3, distance=9)
    halves = 2 * labels + (labels == 7) * (X[:, 1] > 0)
    result = ns.split_test(X, halves, rng=0)
    assert result.merges() == [[14, 15]]
    assert (result.pvalue > 0).all()
    assert len(result.pairs) < 20


def test_a_tiny_cluster_does_not_join_its_neighbours():
    X, labels = clouds([100, 1, 100], distance=6)
    result = ns.split_test(X, labels, rng=0)
    (merge,) = result.merges()
    assert merge in ([0, 1], [1, 2])
    assert result.to_frame().set_index(["a", "b"]).pvalue[tuple(merge)] == 1


def test_labels_that_ignore_the_data_are_not_apart():
    X, _ = clouds([200, 200], distance=10)
    assert ns.split_test(X, np.arange(400) % 2, rng=0).merges() == [[0, 1]]


@pytest.mark.parametrize(
    ("names", "merged"),
    [([7, 3, 5, -1], [7, 3, 3, -1]), (["c", "a", "b", None], ["c", "a", "a", None])],
)
def test_names_are_kept_and_noise_forms_no_cluster(names, merged):
    X, cloud = clouds([100, 200, 9], distance=9)
    codes = np.where(cloud == 1, 1 + (X[:, 1] > 0), np.where(cloud == 2, 3, 0))
    result = ns.split_test(X, [names[code] for code in codes], rng=0)
    assert result.to_frame().columns.tolist() == ["a", "b", "statistic", "pvalue", "qvalue"]
    assert result.merges() == [names[1:3]]
    assert result.merged_labels().tolist() == [merged[code] for code in codes]


def test_one_seed_gives_one_result():
    X, labels = clouds([60, 60, 60], distance=3.8)
    X = (16 * X).round()
    first = pickle.loads(pickle.dumps(ns.split_test(X, labels, n_resamples=24, rng=1, n_jobs=1)))
    assert 1e-12 < first.pvalue.min() < 0.1
    for layout, n_jobs in zip(LAYOUTS.values(), [2, 5] * 4, strict=False):
        again = ns.split_test(layout(X.astype(int)), labels, **first.settings, rng=1, n_jobs=n_jobs)
        pd.testing.assert_frame_equal(again.to_frame(), first.to_frame(), check_exact=True)
    with joblib.parallel_config("loky", n_jobs=2):
        np.testing.assert_array_equal(
            ns.split_test(X, labels, **first.settings, rng=1).pvalue, first.pvalue
        )
    for changed in (X * 1e-12, X * 1e12, X + 1e9):
        again = ns.split_test(changed, labels, **first.settings, rng=1)
        np.testing.assert_allclose(again.pvalue, first.pvalue, rtol=1e-5)


def test_few_resamples_give_the_plain_monte_carlo_floor():
    assert ns.split_test(*clouds([100, 100], distance=9), n_resamples=9).pvalue.tolist() == [0.1]


def test_the_fitted_tail_is_no_smaller_than_the_counted_one():
    run, X = Run.start(0, 1, False), clouds([150], 3)[0]
    cloud = Cloud.of(Space.of(X, 4, run), np.arange(150), 4, 100, None, run)
    score = np.quantile(cloud(range(1000, 1500), Workers()), 0.99)
    assert cloud.pvalue(score, 12) > 0.01


def test_an_error_in_the_algorithm_comes_through():
    def broken(values):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        ns.split_test(*clouds([50, 50]), algorithm=broken)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": np.zeros(40)}, "2 to 1000 clusters, got 1"),
        ({"clusters": np.full(40, -1)}, "got 0"),
        ({"clusters": np.arange(5)}, r"\(5,\).*\(40, 5\)"),
        ({"X": np.tile(np.eye(2), (9, 1)), "clusters": 3}, "distinct rows"),
        ({"X": [[1], [np.inf], [0]]}, "row 1, column 0"),
        ({"n_resamples": 0}, "n_resamples"),
        ({"algorithm": "louvain"}, "algorithm"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ns.split_test(**{"X": clouds([20, 20])[0], "clusters": 2, **options})


def test_the_plot_shows_the_rows_of_each_pair_under_their_names():
    X, labels = clouds([80, 40], distance=9)
    figure = ns.split_test(X, np.array([r"$\a$", "b"])[labels], rng=0).plot()
    figure.canvas.draw()
    (axis,) = figure.axes
    assert [patch.get_data().values.sum() for patch in axis.patches] == [80, 120]
    assert axis.get_title().startswith("apart")


@given(matrices(max_columns=70), st.integers(2, 5), st.booleans())
def test_awkward_matrices_give_a_valid_result_or_a_clear_error(X, k, given_labels):
    clusters = np.arange(X.shape[0]) * k // X.shape[0] if given_labels else k
    try:
        result = ns.split_test(X, clusters, n_resamples=5, rng=0)
    except ValueError as error:
        assert "X needs at least" in str(error) or "clusters " in str(error)  # noqa: PT017
    else:
        assert np.isfinite(result.statistic).all()
        assert ((result.pvalue > 0) & (result.pvalue <= result.qvalue) & (result.qvalue <= 1)).all()
        assert len(result.merged_labels()) == X.shape[0]
