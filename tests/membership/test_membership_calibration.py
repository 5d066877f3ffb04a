"""A quick share of the calibration benchmark."""

import numpy as np
import pytest

import nullstraw as ns
from testbed import membership as bench
from testbed import scenarios


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.name}, K={case.k}")


@named([case for case in bench.NOISE_CASES if case.repeats >= 60])
def test_the_rows_of_one_cloud_rarely_pass(case):
    assert bench.measure(case, repeats=10)[0].mean() <= 0.06


@named(bench.NOISY_BORDER_CASES)
@pytest.mark.parametrize("measure", [bench.measure, bench.with_labels_only])
def test_non_members_rarely_pass_and_members_mostly_do(case, measure):
    false_positives, *_, power = measure(case, repeats=10).mean(axis=1)
    # 1,000 non-members leave a standard error of 0.007.
    assert 0.02 < false_positives < 0.075
    assert power > 0.85


def test_non_members_between_any_two_of_many_groups_rarely_pass():
    X, is_null = scenarios.borders(np.random.default_rng(0), 20, 0.1, 8, n=10_000, p=30)
    assert (ns.membership_test(X, 20, rng=0).pvalue[is_null] < 0.05).mean() < 0.07


def test_non_members_that_loosen_a_small_cluster_rarely_pass():
    (case,) = (case for case in bench.BORDER_CASES if case.name.startswith("sizes 80:15:5"))
    assert bench.measure(case)[0].mean() <= 0.06


def test_pips_are_the_chance_of_being_a_member():
    for pip, members in bench.members_by_pip(bench.NOISY_BORDER_CASES, repeats=15).items():
        assert members == pytest.approx(pip, abs=0.07)


@pytest.mark.parametrize("layout", ["row", "triangle"])
def test_members_of_groups_seven_deviations_apart_pass_wherever_they_lie(layout):
    X, truth = scenarios.in_a_row([1500] * 3, distance=7)
    if layout == "triangle":
        X, truth = scenarios.clouds(np.random.default_rng(0), [1500] * 3, 5, 7)
    passed = ns.membership_test(X, truth, rng=0).pvalue < 0.05
    assert min(passed[truth == group].mean() for group in range(3)) >= 0.85


def test_an_uneven_blend_of_two_far_groups_is_no_member():
    X, truth = scenarios.in_a_row([500, 500], distance=30)
    X[:20, 0] += 9
    result = ns.membership_test(X, truth, rng=0)
    assert (result.baselines["average"].signed_statistic[:20] < 0).all()
    assert (result.pvalue[20:] < 0.05).mean() > 0.97


def test_a_blend_with_a_group_that_is_no_neighbour_is_no_member():
    X, truth = scenarios.in_a_row([500] * 3, 30, distance=0)
    X[:, :2] += np.array([[0, 0], [12, 4], [0, 40]])[truth]
    X[:20, 1] += 6
    result = ns.membership_test(X, truth, rng=0)
    assert (result.pvalue[:20] < 0.05).mean() < 0.1


def test_a_tight_group_beside_a_loose_one_keeps_both_their_rows():
    X, truth = scenarios.in_a_row([1000, 1000], 3, distance=0)
    X[truth == 1] = 3 * X[truth == 1] + [16, 0, 0]
    kept = ns.membership_test(X, truth, rng=0).keep()
    assert min(kept[truth == 0].mean(), kept[truth == 1].mean()) > 0.97


@pytest.mark.parametrize("baseline", ["average", "flat"])
def test_confidence_is_the_chance_that_the_label_is_right(baseline):
    X, truth = scenarios.in_a_row([5000, 5000], 3, distance=2.5)
    labels = X[:, 0] > 1.25
    confidence = ns.membership_test(X, labels, baseline=baseline, rng=0).confidence
    exact = 1 / (1 + np.exp(-2.5 * np.abs(X[:, 0] - 1.25)))
    assert np.abs(confidence - exact).mean() < 0.02
    assert confidence.mean() == pytest.approx(np.mean(labels == truth), abs=0.02)


@named([case for case in bench.PROFILE_CASES if case.repeats >= 60])
def test_the_flat_baseline_is_valid_for_profiles(case):
    false_positives, *_, power = bench.measure(case, repeats=8, baseline="flat").mean(axis=1)
    assert false_positives < 0.07
    assert power > 0.8


def test_both_clusters_of_an_unequal_mixture_pass_and_its_doublets_do_not():
    passed = []
    for seed in range(20):
        data, is_null = bench.DOUBLETS(np.random.default_rng(seed))
        small = (np.arange(1000) >= 931) & ~is_null
        pvalue = ns.membership_test(data, 2, rng=seed).pvalue
        passed.append(
            [(pvalue[rows] < 0.05).mean() for rows in (~small & ~is_null, small, is_null)]
        )
    large, small, doublets = np.mean(passed, axis=0)
    assert min(large, small) >= 0.9
    assert doublets <= 0.1


def test_most_jurkat_cells_are_members():
    assert (ns.membership_test(ns.datasets.jurkat(), 2, rng=0).pvalue < 0.05).mean() >= 0.7


@pytest.mark.parametrize("name", ["PAM", "mini-batch", "Leiden", "Ward"])
@pytest.mark.parametrize("simulate", [scenarios.noise, bench.BORDERS])
def test_non_members_rarely_pass_with_other_algorithms(name, simulate):
    case = bench.Case("", lambda rng: simulate(rng, n=400), 3, 4)
    assert bench.measure(case, n_resamples=20, **bench.ALGORITHMS[name](3))[0].mean() <= 0.1


def test_wild_rows_do_not_spoil_the_confidence_of_the_others():
    X, truth = scenarios.in_a_row([300, 300], distance=4)
    clean = ns.membership_test(X, truth, rng=0).confidence
    X[:6] = -9999
    spoilt = ns.membership_test(X, truth, rng=0).confidence
    assert np.abs(spoilt - clean)[6:].mean() < 0.02
