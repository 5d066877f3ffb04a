import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from scipy import sparse, stats

import nullstraw as ns
from testbed.data import DIRECTORY
from testbed.markers import far_apart
from tests.strategies import matrices, seeds

X, LABELS = far_apart([60, 40, 30])
NOISE = np.random.default_rng(1).normal(size=(len(X), 4))
FEATURES = NOISE + np.outer(LABELS == 1, [3, -1.5, 0, 0])


def markers(features=FEATURES, clusters=LABELS, **options):
    return ns.marker_test(X, clusters, features=features, rng=0, **options)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame(), check_exact=True)


@pytest.mark.parametrize("against", ["rest", "nearest"])
def test_distinct_clusters_get_the_mann_whitney_test(against):
    features = FEATURES * (NOISE[:, ::-1] > -1)
    result = markers(features, against=against)
    for group, nearest in enumerate([1, 0, 1]):
        own = features[group == LABELS]
        other = features[group != LABELS if against == "rest" else nearest == LABELS]
        test = stats.mannwhitneyu(own, other, use_continuity=False)
        expected = {
            "auc": test.statistic / len(own) / len(other),
            "effect": own.mean(axis=0) - other.mean(axis=0),
            "mean": own.mean(axis=0),
            "other_mean": other.mean(axis=0),
            "nonzero": (own != 0).mean(axis=0),
            "other_nonzero": (other != 0).mean(axis=0),
        }
        for name, values in expected.items():
            np.testing.assert_allclose(getattr(result, name)[group], values, rtol=1e-10)
        z = np.sign(expected["auc"] - 0.5) * stats.norm.isf(test.pvalue / 2)
        np.testing.assert_allclose(result.statistic[group], z, rtol=1e-4)
    frame = result.to_frame()
    assert frame.columns.tolist() == ["group", "column", "effect", "auc", "pvalue", "qvalue"]
    np.testing.assert_allclose(frame["qvalue"], stats.false_discovery_control(frame["pvalue"]))


def test_slices_of_a_group_are_compared_as_one():
    names = np.array(["left", "middle", "right"], dtype=object)[LABELS]
    names[(LABELS == 0) & (X[:, 1] > 0)] = "upper left"
    result = markers(clusters=names)
    assert result.groups.tolist() == ["left", "middle", "right"]
    assert result.clusters == [["left", "upper left"], ["middle"], ["right"]]
    assert result.sizes.tolist() == [60, 40, 30]
    assert "left + upper left" in result.summary()
    np.testing.assert_array_equal(result.auc, markers().auc)


@pytest.mark.parametrize("against", ["rest", "nearest"])
@pytest.mark.parametrize("clusters", [3, np.zeros(len(X))])
def test_one_population_has_no_markers(clusters, against):
    result = ns.marker_test(NOISE, clusters, against=against, rng=0)
    assert result.pvalue.tolist() == result.qvalue.tolist() == [[1, 1, 1, 1]]
    assert np.isnan([result.effect, result.auc]).all()
    assert result.top().empty
    assert "no markers" in result.summary()
    assert "no markers" in result.plot().axes[0].texts[0].get_text().replace("\n", " ")


def test_a_column_that_alone_separates_two_groups_is_their_marker():
    data = NOISE + np.outer(LABELS == 0, [0, 0, 9, 0])
    assert ns.marker_test(data, 2, rng=0).top()["column"].tolist() == [2, 2]


def test_rows_with_no_label_and_a_few_outlying_rows_are_left_out():
    extra = np.array([[0, 999], [0, 998], [3, 0], [50, 1]])
    features = np.vstack([FEATURES, np.full((4, 4), 1e6)])
    result = ns.marker_test(np.vstack([X, extra]), [*LABELS, 7, 7, -1, -1], features=features)
    assert result.left_out == [7]
    assert "outlying rows: 7" in result.summary()
    np.testing.assert_array_equal(result.effect, markers().effect)


def test_a_batch_effect_is_no_marker_within_strata():
    batch = np.arange(len(X)) % 10 < np.array([2, 8, 5])[LABELS]
    features = FEATURES + np.outer(batch, [0, 0, 20, 0])
    assert markers(features).qvalue[1, 2] < 0.001
    result = markers(features, strata=batch)
    assert (result.qvalue[1] < 0.05).tolist() == [True, True, False, False]
    sides = [[features[(batch == b) & (own == (LABELS == 1))] for own in (1, 0)] for b in (0, 1)]
    weights = [len(a) * len(b) / (len(a) + len(b) + 1) for a, b in sides]
    aucs = [stats.mannwhitneyu(a, b).statistic / len(a) / len(b) for a, b in sides]
    effects = [a.mean(axis=0) - b.mean(axis=0) for a, b in sides]
    np.testing.assert_allclose(result.auc[1], np.average(aucs, axis=0, weights=weights))
    np.testing.assert_allclose(result.effect[1], np.average(effects, axis=0, weights=weights))


def test_a_group_of_one_batch_is_compared_within_it():
    batch = (np.arange(len(X)) % 2 == 0) | (LABELS == 1)
    own, other = FEATURES[LABELS == 1], FEATURES[batch & (LABELS != 1)]
    expected = stats.mannwhitneyu(own, other).statistic / len(own) / len(other)
    np.testing.assert_allclose(markers(strata=batch).auc[1], expected)


def test_a_group_with_no_rows_to_compare_is_named():
    result = markers(np.where((LABELS == 2)[:, None], np.nan, FEATURES))
    assert (result.pvalue[2] == 1).all()
    assert np.isnan(result.auc[2]).all()
    assert result.summary().endswith("compare them with: 2.")


def test_a_frame_is_tested_level_by_level_and_without_its_gaps():
    gaps = np.arange(len(X)) % 7 == 0
    colour = np.where(FEATURES[:, 0] > 1.5, "red", np.where(NOISE[:, 1] > 0, "blue", "green"))
    frame = pd.DataFrame(
        {
            "colour": pd.Series(colour).mask(gaps),
            "size": FEATURES[:, 1],
            "id": [f"row {row}" for row in range(len(X))],
            "flag": NOISE[:, 2] > 0,
            "count": pd.Series(LABELS, dtype="Int64").mask(gaps),
            "grade": pd.Categorical(LABELS > 0, [True, False]).rename_categories(["b", "a"]),
            "day": pd.Series(pd.to_datetime(LABELS, unit="D", utc=True)).mask(gaps),
            "answer": pd.Series(LABELS == 2, dtype=object).mask(gaps),
        }
    )
    blank = np.where(gaps, np.nan, 0)
    expected = {f"colour={c}": (colour == c) + blank for c in ("blue", "green", "red")} | {
        "size": FEATURES[:, 1],
        "flag": NOISE[:, 2] > 0,
        "count": LABELS + blank,
        "grade=b": LABELS > 0,
        "grade=a": LABELS == 0,
        "day": LABELS + blank,
        "answer": (LABELS == 2) + blank,
    }
    matrix = np.column_stack(list(expected.values()))
    assert_same(markers(frame), markers(matrix, feature_names=list(expected)))


@pytest.mark.parametrize("form", [pl.DataFrame, pa.table])
def test_other_frames_are_taken_in_order(form):
    columns = {"size": FEATURES[:, 0], "kind": [None, *map(str, LABELS[1:])]}
    named = pd.DataFrame(X, index=np.arange(len(X))[::-1])
    result = ns.marker_test(named, LABELS, features=form(columns), rng=0)
    assert_same(result, markers(pd.DataFrame(columns)))


def test_features_are_matched_by_index():
    names = [f"row {row}" for row in range(len(X))]
    named, frame = pd.DataFrame(X, names), pd.DataFrame(FEATURES, names)
    assert_same(ns.marker_test(named, LABELS, features=frame[::-1], rng=0), markers())
    assert_same(ns.marker_test(named, LABELS, features=frame[0][::-1], rng=0), markers(frame[[0]]))
    with pytest.raises(ValueError, match="features cannot be matched to X by its index"):
        ns.marker_test(named, LABELS, features=frame.reset_index(drop=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": FEATURES.T}, r"shape is \(4, 130\), and X's is \(130, 2\)"),
        ({"features": FEATURES[:, :0]}, "at least one column"),
        ({"features": FEATURES + 1j}, "real numbers"),
        ({"features": pd.DataFrame({"z": FEATURES[:, 0] + 1j})}, "column 'z' .* real numbers"),
        (
            {"features": pd.DataFrame({"tags": [[1]] * len(X)})},
            "column 'tags' .* no number or text",
        ),
        ({"features": pd.DataFrame({"id": map(str, range(len(X)))})}, "nothing to test"),
        ({"features": sparse.csr_array(FEATURES * [1, 1, np.inf, 1])}, "column 2 .* infinite"),
        ({"feature_names": ["a"]}, "must name 4 columns"),
        ({"against": "all"}, "against must be one of 'rest', 'nearest'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        markers(**options)


def test_a_constant_column_is_no_marker():
    result = markers(np.column_stack([np.zeros(len(X)), np.full(len(X), 2.5)]))
    assert (result.pvalue == 1).all()
    assert (result.auc == 0.5).all()


def test_the_top_markers_are_significant_and_the_best_comes_first():
    result = markers(feature_names=list("abcd"))
    of_middle = "group == 1"
    assert result.top().query(of_middle)["column"].tolist() == ["a", "b"]
    assert result.top(1)["group"].tolist() == [0, 1, 2]
    assert result.top(only_higher=True).query(of_middle)["column"].tolist() == ["a"]
    assert len(result.top(fdr=1)) == np.sum(result.qvalue < 1)
    assert result.summary().startswith("2 of 4 columns set one of the 3 distinct groups apart")


def test_penguins_are_told_by_their_measures_and_islands():
    penguins = pd.read_csv(DIRECTORY / "penguins.csv").dropna()
    measures = penguins.select_dtypes("number").drop(columns="year").apply(stats.zscore)
    result = ns.marker_test(
        measures, penguins["species"], features=penguins.drop(columns="species")
    )
    found = result.top(20, only_higher=True).groupby("group")["column"].agg(set)
    assert found["Gentoo"] >= {"flipper_length_mm", "body_mass_g", "island=Biscoe"}
    assert found["Chinstrap"] >= {"bill_length_mm", "island=Dream"}
    assert not {"year", "sex=male", "sex=female"} & set(result.top(20)["column"])


def test_the_plot_shows_each_group_s_best_markers_by_name():
    features = np.random.default_rng(0).normal(size=(len(X), 100))
    features[np.arange(len(X)), 70 + LABELS] += 5
    result = markers(features, feature_names=[f"${column}^$" for column in range(100)])
    figure = result.plot()
    figure.canvas.draw()
    shown = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert {rf"\${column}^\$" for column in (70, 71, 72)} <= set(shown)
    assert len(shown) <= 30


def test_a_result_is_saved_without_its_features(tmp_path):
    result = markers(sparse.csr_array(FEATURES), against="nearest", feature_names=list("abcd"))
    result.save(tmp_path / "markers.nullstraw")
    again = ns.load(tmp_path / "markers.nullstraw")
    assert_same(again, result)
    assert again.summary() == result.summary()
    assert_same(ns.marker_test(X, LABELS, features=FEATURES, **again.settings, rng=0), result)


@given(matrices(max_rows=60), seeds)
def test_any_matrix_gets_valid_p_values(data, seed):
    n_rows = data.shape[0]
    if n_rows < 3:
        data, n_rows = np.ones((3, 1)), 3
    labels = np.arange(n_rows) >= n_rows // 2
    strata = np.arange(n_rows) % 2 if n_rows >= 10 and seed % 2 else None
    result = ns.marker_test(data, labels, strata=strata, against=("rest", "nearest")[seed % 3 > 0])
    assert ((result.pvalue > 0) & (result.pvalue <= result.qvalue) & (result.qvalue <= 1)).all()
    assert len(result.to_frame()) == len(result.groups) * data.shape[1]
    assert result.sizes.sum() <= n_rows
    assert result.summary()
