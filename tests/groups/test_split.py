import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.cluster import AgglomerativeClustering

import nullstraw as ns
from nullstraw import _core
from nullstraw._engine.workers import Workers
from testbed.scenarios import clouds, in_a_row
from tests.reference import groups as naive
from tests.strategies import LAYOUTS, matrices


@pytest.mark.parametrize(("sizes", "distance"), [([600, 600], 4), ([1500, 400], 5), ([800] * 2, 2)])
def test_the_depth_agrees_with_plain_numpy(sizes, distance):
    X, labels = in_a_row(sizes, 3, distance)
    expected, dip = naive.valley_depths(naive.positions(X, labels == 0), np.random.default_rng(0))
    result = ns.split_test(X, labels)
    assert result.statistic[0] == pytest.approx(expected, rel=0.1, abs=0.5)
    places = sum(sizes) / (2 * min(sizes))
    assert result.pvalue[0] == pytest.approx(min(1, 3 * places * norm.sf(result.statistic[0])))
    sides = tuple(np.flatnonzero(labels == side).astype(np.uint32) for side in (0, 1))
    centres = np.array([X[rows].mean(axis=0) for rows in sides])
    depths, _ = _core.valleys(X, [sides], centres, [[0, 1]], Workers())
    assert depths[1] == pytest.approx(dip, rel=0.1, abs=0.5)


@pytest.mark.parametrize(("n_columns", "stretch"), [(1, 1), (2, 1), (5, 5), (50, 1), (120, 1)])
@pytest.mark.parametrize("k", [2, 4, 10])
def test_slices_of_one_cloud_are_one_group(n_columns, stretch, k):
    shape, rng = (200, n_columns), np.random.default_rng(k)
    draws = (rng.normal(size=shape) * np.geomspace(1, stretch, n_columns) for _ in range(12))
    results = [ns.split_test(X, k, rng=rng, n_jobs=1) for X in draws]
    assert sum(result.pvalue.min() < 0.05 for result in results) <= 1


@pytest.mark.parametrize(("n_columns", "k"), [(3, 50), (5, 30)])
def test_many_slices_of_a_large_cloud_are_one_group(n_columns, k):
    X = np.random.default_rng(0).normal(size=(30_000, n_columns))
    result = ns.split_test(X, k, algorithm="minibatch", rng=0)
    assert result.merges() == [list(range(k))]
    assert result.summary() == f"The {k} clusters are only one group: no valley divides them."


@pytest.mark.parametrize("kind", ["t5", "exponential", "uniform"])
@pytest.mark.parametrize("n_columns", [1, 3])
def test_a_large_cloud_that_is_not_gaussian_is_one_group(kind, n_columns):
    X, _ = clouds(np.random.default_rng(0), [40_000], n_columns, 0, kind)
    assert [ns.split_test(X, k, rng=0).n_groups for k in (2, 3, 6)] == [1, 1, 1]


def test_a_tail_that_falls_as_a_power_is_no_shoulder():
    X = np.random.default_rng(0).pareto(5, size=(100_000, 1))
    assert [ns.split_test(X, k, rng=0).n_groups for k in (2, 3, 6)] == [1, 1, 1]


@pytest.mark.parametrize("transform", [np.asarray, np.log1p])
def test_the_steps_between_counts_are_no_valleys(transform):
    counts = np.random.default_rng(0).poisson(1.5, size=(5000, 3))
    assert ns.split_test(transform(counts), 12, rng=0).n_groups == 1
    counts[:2000, 0] += 20
    assert ns.split_test(transform(counts), 12, rng=0).n_groups == 2


@pytest.mark.parametrize(
    ("sizes", "n_columns"), [([50, 50], 1), ([100, 100], 20), ([100, 100], 300), ([950, 50], 5)]
)
def test_clusters_five_deviations_apart_are_found(sizes, n_columns):
    found = [ns.split_test(*in_a_row(sizes, n_columns, seed=seed)).n_groups for seed in range(20)]
    assert np.mean(np.equal(found, 2)) >= 0.75


def test_long_clusters_side_by_side_are_found_from_a_cut_that_crosses_them():
    X, truth = in_a_row([500, 500], 2, distance=5)
    X[:, 1] *= 8
    slanted = X[:, 0] + 0.4 * X[:, 1] > 2.5
    assert np.mean(slanted == truth) < 0.8
    assert ns.split_test(X, slanted).n_groups == 2


@pytest.mark.parametrize("algorithm", ["kmeans", "leiden", "ward"])
def test_merges_put_sliced_clouds_together_again(algorithm):
    X, truth = in_a_row([300, 300, 300], distance=9)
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
    X, labels = in_a_row([4000] * 15, 3, distance=9)
    halves = 2 * labels + (labels == 7) * (X[:, 1] > 0)
    result = ns.split_test(X, halves, rng=0)
    assert result.merges() == [[14, 15]]
    assert (result.pvalue > 0).all()
    assert len(result.pairs) < 20


def test_wild_rows_inside_a_cluster_hide_no_valley_and_cost_no_member():
    X, labels = in_a_row([300, 300, 300], distance=7)
    X[300:340] = -1e6
    result = ns.audit(X, labels, rng=0)
    assert result.split.n_groups == 3
    assert np.flatnonzero(result.membership.outlier).tolist() == list(range(300, 340))
    assert result.keep()[340:600].mean() > 0.95


def test_labels_that_ignore_the_data_are_not_apart():
    X, _ = in_a_row([200, 200], distance=10)
    assert ns.split_test(X, np.arange(400) % 2, rng=0).merges() == [[0, 1]]


def test_one_cluster_is_one_group():
    result = ns.split_test(in_a_row([50])[0], np.zeros(50, int))
    assert (result.n_groups, len(result.to_frame()), len(result.tree())) == (1, 0, 0)
    assert "only one" in result.summary()


@pytest.mark.parametrize(
    ("names", "merged"),
    [([7, 3, 5, -1], [7, 3, 3, -1]), (["c", "a", "b", None], ["c", "a", "a", None])],
)
def test_names_are_kept_and_noise_forms_no_cluster(names, merged):
    X, cloud = in_a_row([100, 200, 9], distance=9)
    codes = np.where(cloud == 1, 1 + (X[:, 1] > 0), np.where(cloud == 2, 3, 0))
    result = ns.split_test(X, [names[code] for code in codes], rng=0)
    assert result.to_frame().columns.tolist() == ["a", "b", "statistic", "pvalue", "qvalue"]
    assert result.merges() == [names[1:3]]
    assert result.merged_labels().tolist() == [merged[code] for code in codes]
    assert f"hold 2 distinct groups. Clusters {names[1]} and {names[2]} are one." in repr(result)


def test_the_tree_joins_slices_first_and_far_groups_last():
    X, cloud = in_a_row([400, 400, 0, 400], distance=4.5)
    labels = np.where(cloud == 0, np.where(X[:, 1] > 0, "a1", "a2"), np.where(cloud == 1, "b", "c"))
    tree = ns.split_test(X, labels).tree()
    assert tree[["left", "right", "size", "distinct"]].to_numpy().tolist() == [
        [["a1"], ["a2"], 400, False],
        [["a1", "a2"], ["b"], 800, True],
        [["a1", "a2", "b"], ["c"], 1200, True],
    ]


def test_a_stricter_fdr_joins_more():
    X, labels = in_a_row([100, 100, 0, 100], distance=4.5)
    result = ns.split_test(X, labels)
    assert result.merges() == []
    assert result.merges(fdr=result.qvalue.max() / 2) == [[0, 1]]


def test_the_result_is_the_same_on_any_threads_widths_layouts_and_scales(on_every_width):
    X, labels = in_a_row([60, 60, 60], distance=4.5)
    X = (1024 * X).round()
    first = pickle.loads(pickle.dumps(ns.split_test(X, labels, n_jobs=1)))
    assert 1e-20 < first.pvalue.min() < 0.05
    others = on_every_width(lambda: ns.split_test(X, labels))
    for layout, n_jobs in zip(LAYOUTS.values(), [2, 5] * 4, strict=False):
        others.append(ns.split_test(layout(X.astype(int)), labels, **first.settings, n_jobs=n_jobs))
    for again in others:
        pd.testing.assert_frame_equal(again.to_frame(), first.to_frame(), check_exact=True)
    for changed in (X * 1e-90, X * 1e90, X + 1e9):
        np.testing.assert_allclose(ns.split_test(changed, labels).pvalue, first.pvalue, rtol=1e-5)


def test_the_order_of_the_rows_hardly_matters():
    X, labels = in_a_row([40, 40], 20, distance=6)
    orders = [np.random.default_rng(seed).permutation(80) for seed in range(60)]
    depths = [ns.split_test(X[order], labels[order]).statistic[0] for order in orders]
    assert np.std(depths) < 0.12


def test_an_error_in_the_algorithm_comes_through():
    def broken(values):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        ns.split_test(in_a_row([50, 50])[0], None, algorithm=broken)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.eye(1001, 2), "clusters": np.arange(1001)}, "1,001 different labels"),
        ({"clusters": np.full(40, -1)}, "no row in a cluster"),
        ({"clusters": np.arange(5)}, r"\(5,\).*\(40, 5\)"),
        ({"X": np.tile(np.eye(2), (9, 1)), "clusters": 3}, "distinct rows"),
        ({"X": [[1], [np.inf], [0]]}, "row 1, column 0"),
        ({"strata": np.arange(40) < 2}, "stratum True has 2 clustered rows"),
        ({"algorithm": "louvain"}, "algorithm"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ns.split_test(**{"X": in_a_row([20, 20])[0], "clusters": 2, **options})


def test_the_plots_show_the_clusters_under_their_names():
    X, labels = in_a_row([80, 40], distance=9)
    result = ns.split_test(X, np.array([r"$\a$", "b"])[labels])
    tree, valleys = result.plot(), result.plot_valleys()
    for figure in (tree, valleys):
        figure.canvas.draw()
    assert [name.get_text() for name in tree.axes[0].get_yticklabels()] == [
        r"\$\a\$ (80)",
        "b (40)",
    ]
    (axis,) = valleys.axes
    assert [patch.get_data().values.sum() for patch in axis.patches] == [80, 120]
    assert axis.get_title().startswith("apart")


@given(matrices(max_rows=60, max_columns=70), st.integers(1, 5), st.booleans())
def test_awkward_matrices_give_a_valid_result(X, k, stratified):
    n = X.shape[0]
    if n < 2:
        with pytest.raises(ValueError, match="X needs at least 2 rows"):
            ns.split_test(X, k)
        return
    strata = np.arange(n) % 2 if stratified and n >= 10 else None
    result = ns.split_test(X, np.arange(n) * k // n, strata=strata)
    assert np.isfinite(result.statistic).all()
    assert ((result.pvalue > 0) & (result.pvalue <= result.qvalue) & (result.qvalue <= 1)).all()
    assert len(result.tree()) == len(result.groups.names) - 1
    assert len(set(result.merged_labels())) == 1 + result.tree().distinct.sum()
    assert "group" in result.summary()
