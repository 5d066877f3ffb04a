"""A quick share of the calibration benchmark."""

import numpy as np
import pytest

import nullstraw as ns
from testbed import membership as bench
from testbed import scenarios


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.name}, K={case.k}")


@named([case for case in bench.NOISE_CASES if case.repeats >= 60])
def test_noise_rarely_passes(case):
    assert bench.measure(case, repeats=5)[0].mean() < 0.07


@named(bench.MIXED_CASES[:3] + bench.MIXED_CASES[-4:-2])
def test_the_default_keeps_the_published_power_where_that_is_valid(case):
    false_positives, *_, power = bench.measure(case, repeats=8).mean(axis=1)
    assert false_positives < 0.07
    assert power > 0.8 * bench.measure(case, repeats=8, **bench.PUBLISHED)[3].mean()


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
def test_noise_rarely_passes_with_other_algorithms(name):
    case = bench.Case("noise", lambda rng: scenarios.noise(rng, n=400), 3, 3)
    assert bench.measure(case, n_resamples=20, **bench.ALGORITHMS[name](3))[0].mean() <= 0.1
