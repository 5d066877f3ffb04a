import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from sklearn.cluster import KMeans
from sklearn.naive_bayes import GaussianNB

import nullstraw as ns
from nullstraw import _core
from nullstraw._engine.inputs import as_table
from nullstraw._engine.run import Run
from nullstraw.nulls.base import prepare_sampler
from testbed.correlations import Case, one_factor
from testbed.data import DIRECTORY, blobs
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
    "null", [ns.WithinClusters, lambda _: ns.WithinClusters(2)], ids=["labels", "number"]
)
def test_known_clusters_alone_give_few_findings(distance, null):
    assert (pvalues(Case(3000, 14, distance=distance), null, 8) < 0.05).mean() <= 0.07


@pytest.mark.parametrize(
    "case",
    [
        Case(3000, 14, distance=0),
        Case(3000, 14, distance=4),
        Case(3000, 14, distance=6),
        Case(2000, 14, k=5, distance=4, equidistant=True),
    ],
    ids=["one cloud", "4 SD", "6 SD", "five clusters"],
)
def test_groups_alone_give_few_findings(case):
    assert (pvalues(case, lambda _: ns.WithinClusters(), 8) < 0.05).mean() <= 0.06


@pytest.mark.parametrize(
    "case",
    [
        Case(3000, 14, distance=2),
        Case(1000, 14, distance=4, shares=(0.9, 0.1)),
        Case(1000, 14, distance=4, noise="counts"),
        Case(1000, 14, distance=2.5, noise="lognormal"),
        Case(1000, 14, k=3, distance=3, equidistant=True),
        Case(2000, 14, k=3, distance=2.7, in_a_row=True),
    ],
    ids=["2 SD", "a small one", "counts", "lognormal", "a triangle", "three in a row"],
)
def test_clusters_without_a_valley_give_few_findings(case):
    assert (pvalues(case, lambda _: ns.WithinClusters(), 6) < 0.05).mean() <= 0.07
    assert (pvalues(case, lambda _: ns.Permutation(), 1) < 0.05).mean() > 0.2


def test_many_rows_do_not_show_the_border_as_a_correlation():
    """Fixed labels give about 0.2 here. The bound is 0.05 and three standard errors."""
    case = Case(20_000, 8, distance=4)
    assert (pvalues(case, lambda _: ns.WithinClusters(), 4) < 0.05).mean() <= 0.11


@pytest.mark.parametrize(
    ("noise", "distance"), [("heavy tails", 4), ("exponential", 4), ("lognormal", 4), ("counts", 6)]
)
@pytest.mark.parametrize("clusters", [None, 2])
def test_columns_need_not_be_gaussian(noise, distance, clusters):
    case = Case(1500, 14, distance=3 if clusters else distance, noise=noise)
    assert (pvalues(case, lambda _: ns.WithinClusters(clusters), 6) < 0.05).mean() <= 0.07
    assert (pvalues(case, lambda _: ns.Permutation(), 1) < 0.05).mean() > 0.2


@pytest.mark.parametrize("correlation", [0.15, 0.3])
@pytest.mark.parametrize(
    ("distance", "clusters"), [(0, None), (2, 2), (2, None), (4, None), (6, None)]
)
def test_a_correlation_inside_clusters_is_found(distance, clusters, correlation):
    case = Case(3000, 6, distance=distance, correlation=correlation)
    assert (pvalues(case, lambda _: ns.WithinClusters(clusters), 10)[:, 0] < 0.05).mean() >= 0.9


def correlations(X, null=None, rng=0):
    return ns.correlation_test(X, null or ns.WithinClusters(), n_resamples=999, rng=rng)


@pytest.mark.parametrize("clusters", [None, 3])
def test_a_row_of_missing_value_codes_stays_put_and_makes_no_finding(clusters):
    results = []
    for seed in range(10):
        X = blobs(600, 6, 3, distance=8, seed=seed)[0]
        X[7] = -999
        results.append(correlations(X, ns.WithinClusters(clusters)))
    assert {result.n_clusters for result in results} == {3}
    # At an FDR of 0.05, one data set in twenty has a finding by chance.
    assert sum((result.verdict != "not significant").any() for result in results) <= 2
    assert (ns.WithinClusters(clusters).sample(X, 5, rng=0)[:, 7] == -999).all()


def test_forty_clusters_make_no_finding():
    result = correlations(blobs(2000, 8, 40, distance=20)[0])  # the nearest two are 6 SD apart
    assert result.n_clusters == 40
    assert (result.verdict == "not significant").all()


def test_a_shared_factor_is_no_row_of_clusters():
    rng = np.random.default_rng(0)
    result = correlations(rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 3)))
    assert result.n_clusters == 1
    assert (result.verdict == "high").all()


@pytest.mark.parametrize(
    ("factor", "noise", "loading"),
    [
        ("Gaussian", "Gaussian", 0.5),
        ("Gaussian", "exponential", 1),
        ("uniform", "Gaussian", 1),
        ("exponential", "Gaussian", 1),
        ("exponential", "exponential", 1),
        ("lognormal", "lognormal", 1),
        ("heavy tails", "heavy tails", 1),
    ],
)
def test_a_factor_of_any_shape_is_seldom_taken_for_classes(factor, noise, loading):
    rng = np.random.default_rng(0)
    results = [correlations(one_factor(rng, (1000, 3), factor, noise, loading)) for _ in range(10)]
    assert sum((result.verdict == "high").all() for result in results) >= 8


def test_a_factor_in_other_columns_does_not_hide_classes():
    rng, found = np.random.default_rng(0), []
    for _ in range(8):
        clustered = Case(2000, 6, distance=2.8).draw(rng)[0]
        X = np.c_[clustered, one_factor(rng, (2000, 3), "Gaussian", "Gaussian", 1.2)]
        result = correlations(X)
        assert (result.verdict[-3:] == "high").all()
        found.append(result.n_clusters)
    assert found.count(2) >= 6


@pytest.mark.parametrize("clusters", [None, 3])
def test_overlapping_classes_are_the_same_on_any_threads_and_vectors(clusters, monkeypatch):
    X = Case(1000, 7, k=3, distance=3, equidistant=True).draw(np.random.default_rng(0))[0]
    fits = []
    for n_jobs, level in enumerate(_core.simd_levels(), 1):
        monkeypatch.setenv("NULLSTRAW_SIMD", level)
        run = Run.start(0, n_jobs, False)
        fits.append(prepare_sampler(ns.WithinClusters(clusters), as_table(X), None, run))
    assert fits[0].n_clusters >= 3
    for fit in fits[1:]:
        np.testing.assert_array_equal(fit.assignment.chances, fits[0].assignment.chances)


@pytest.mark.parametrize("sex", [0, 1])
def test_body_measurements_get_the_same_verdicts_for_every_seed(sex):
    body = pd.read_csv(DIRECTORY / "body.csv").query("sex == @sex").drop(columns=["sex", "age"])
    verdicts = np.array([correlations(body, rng=seed).verdict for seed in range(4)])
    assert (verdicts == verdicts[0]).all(axis=0).mean() >= 0.95
    assert (verdicts == "high").mean() > 0.9


@pytest.mark.parametrize("signs", [[-1, 1], [-1.0, 1.0], ["-1", "+1"]])
def test_groups_coded_by_sign_are_two_groups(signs):
    X, labels = blobs(60, 3, 2, distance=8)
    found, expected = (
        ns.WithinClusters(coded).sample(X, 20, rng=0) for coded in (np.take(signs, labels), labels)
    )
    assert (found != X).any(axis=(0, 2)).all()
    assert_same_columns(found[0, labels == 0], expected[0, labels == 0])


@pytest.mark.parametrize("clusters", [None, 3])
def test_the_units_of_the_columns_do_not_matter(clusters):
    X = blobs(400, 5, 3, distance=5)[0]
    units, origins = np.array([1e-6, 1, 1e4, 3, 0.2]), np.array([0, 273, 0, -5, 1])
    plain, converted = (
        correlations(x, ns.WithinClusters(clusters)) for x in (X, X * units + origins)
    )
    np.testing.assert_array_equal(converted.pvalue, plain.pvalue)


def test_strata_too_small_to_show_a_valley_share_their_groups():
    rng = np.random.default_rng(0)
    X, _ = Case(1200, 14, distance=5).draw(rng)
    donors = np.r_[np.arange(1194) // 20, 60, 60, 60, 61, 61, 61]
    X += 0.5 * rng.normal(size=(62, 14))[donors]
    assert (correlations(X, ns.WithinClusters(strata=donors)).pvalue < 0.05).mean() <= 0.1


def test_one_stratum_does_not_fill_the_valley_of_another():
    rng = np.random.default_rng(0)
    X, strata = rng.normal(size=(2000, 4)), np.arange(2000) >= 400
    X[:400] += rng.choice([-1.3, 1.3], (400, 1))
    assert (correlations(X, ns.WithinClusters(strata=strata)).verdict == "not significant").all()


def test_samples_keep_the_tie_of_an_outcome_to_overlapping_groups():
    X, labels = Case(4000, 4, distance=4).draw(np.random.default_rng(0))
    model = GaussianNB().fit(X, labels)
    without, with_it = (
        np.mean([model.score(sample, labels) for sample in null.stream(X, 10, rng=0)])
        for null in (ns.WithinClusters(), ns.WithinClusters(outcome=labels))
    )
    assert with_it == pytest.approx(model.score(X, labels), abs=0.007)
    assert without < with_it - 0.015


def test_the_sampler_does_not_grow_with_the_number_of_groups():
    X = blobs(2000, 8, 40, distance=9)[0]
    sampler = prepare_sampler(ns.WithinClusters(), as_table(X), None, Run.start(0, 1, False))
    assert sampler.n_clusters > 25
    assert len(pickle.dumps(sampler)) < 2 * X.nbytes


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


def test_binary_columns_show_a_factor_and_not_their_two_classes():
    rng = np.random.default_rng(0)
    factor = 0.7 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 8)) > 0
    classes = rng.random((600, 8)) < rng.choice([0.15, 0.85], size=(600, 1))
    found, false = (
        (
            ns.correlation_test(X, ns.WithinClusters(), n_resamples=199, rng=0).to_frame().p_high
            < 0.05
        )
        for X in (factor, classes)
    )
    assert found.all()
    assert false.mean() <= 0.15
