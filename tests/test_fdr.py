import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import interpolate, optimize, stats

from nullstraw import fdr
from tests.strategies import seeds

HEDENFALK = pd.read_csv(Path(__file__).parent / "data" / "hedenfalk_qvalue.csv")
ELEMENTWISE = [fdr.bh, fdr.qvalue, fdr.lfdr, fdr.pip]


def mixture(n_null, n_signal, shift=3.0, seed=0):
    z = np.random.default_rng(seed).normal(size=n_null + n_signal)
    z[n_null:] += shift
    return stats.norm.sf(z)


@pytest.mark.parametrize(("method", "in_r"), [("smoother", 0.66992603), ("bootstrap", 0.67634069)])
def test_pi0_agrees_with_r(method, in_r):
    estimate = fdr.pi0(HEDENFALK.p, method=method)
    assert estimate == pytest.approx(in_r, abs=1e-4)
    assert estimate.method == method


def test_qvalues_and_local_fdr_agree_with_r():
    np.testing.assert_allclose(fdr.qvalue(HEDENFALK.p), HEDENFALK.qvalue, atol=1e-4)
    np.testing.assert_allclose(fdr.lfdr(HEDENFALK.p), HEDENFALK.lfdr, atol=0.01)


def test_bh_agrees_with_scipy():
    p = mixture(300, 100).round(3)
    np.testing.assert_allclose(fdr.bh(p), stats.false_discovery_control(p), rtol=1e-12)


def test_the_smoother_agrees_with_scipys_spline_on_uneven_lambdas():
    p, lambdas = mixture(700, 300, 2), np.array([0, 0.1, 0.15, 0.4, 0.5, 0.8, 0.85])

    def fit(y, log_penalty):
        return interpolate.make_smoothing_spline(lambdas, y, lam=np.exp(log_penalty))(lambdas)

    penalty = optimize.brentq(lambda x: sum(fit(y, x) @ y for y in np.eye(7)) - 3, -15, 5)
    curve = (p[:, None] >= lambdas).mean(axis=0) / (1 - lambdas)
    assert fdr.pi0(p, lambdas=lambdas) == pytest.approx(fit(curve, penalty)[-1], rel=1e-8)


def test_one_lambda_is_used_as_it_is():
    p = mixture(500, 500)
    estimate = fdr.pi0(p, lambdas=0.6)
    assert (estimate, estimate.method) == (pytest.approx((p >= 0.6).mean() / 0.4), "fixed")


def test_pi0_is_a_float_that_pickles():
    copy = pickle.loads(pickle.dumps(fdr.pi0([0.1, 0.2, 0.3, 0.4])))
    assert isinstance(copy, float)
    assert (copy, copy.method) == (0.5, "conservative")


@pytest.mark.parametrize(("repeats", "method"), [(1, "conservative"), (5, "truncated")])
def test_no_large_pvalues(repeats, method):
    p = np.tile(np.arange(95) / 100, repeats)
    assert 0.8 <= fdr.pi0(p) <= 1
    assert fdr.pi0(p).method == method
    assert np.isfinite([fdr.qvalue(p), fdr.pip(p)]).all()


@pytest.mark.parametrize("method", ["smoother", "bootstrap"])
@pytest.mark.parametrize(
    ("m", "largest"), [(1000, 0.1), (1000, 0.5), (1000, 0.7), (1000, 0.96), (30, 0.5)]
)
def test_uniform_pvalues_that_were_cut_off_are_no_discoveries(m, largest, method):
    p = np.linspace(0, largest, m + 1)[1:]
    assert fdr.pi0(p, method=method) == 1
    assert fdr.qvalue(p).min() == pytest.approx(largest)


def test_equal_middling_pvalues_are_no_discoveries():
    np.testing.assert_allclose(fdr.qvalue(np.full(500, 0.4)), 0.4)
    assert fdr.pip(np.full(500, 0.4)).max() < 0.8


def test_effects_are_still_found_among_pvalues_that_were_cut_off():
    p = mixture(800, 200, shift=4)
    assert (fdr.qvalue(p[p < 0.5])[-200:] < 0.05).mean() > 0.9


@pytest.mark.parametrize(("n_null", "n_signal"), [(200, 0), (100, 400), (20, 500)])
def test_complete_pvalues_are_seldom_taken_for_truncated(n_null, n_signal):
    methods = [fdr.pi0(mixture(n_null, n_signal, seed=seed)).method for seed in range(300)]
    assert methods.count("truncated") <= 3


@pytest.mark.parametrize(
    ("p", "expected"), [([0.3, 0.3, 0.15, 0.8, 0.02, 0.07], 2 / 3), ([0.01], 1), ([], 1)]
)
def test_few_pvalues(p, expected):
    assert fdr.pi0(p) == pytest.approx(expected)
    assert np.isfinite(fdr.pip(p)).sum() == len(p)


@pytest.mark.parametrize(
    ("p", "expected"),
    [
        (np.linspace(1e-6, 4e-4, 500), 1),
        (np.full(500, 1e-4), 1),
        (np.zeros(500), 1),
        ([1] * 500, 0),
    ],
)
def test_pvalues_at_one_end(p, expected):
    assert fdr.pi0(p) > 0
    np.testing.assert_allclose(fdr.pip(p), expected, atol=0.01)


def test_pvalues_that_crowd_near_one_are_no_discoveries():
    assert fdr.pip(np.linspace(0.99, 1, 500)).max() < 0.01


@pytest.mark.parametrize("n_tied", [500, 740, 749, 900])
def test_ties_at_the_monte_carlo_floor(n_tied):
    n_null = 1000 - n_tied - 10
    p = np.r_[[1e-4] * n_tied, [1.001e-4] * 10, (np.arange(n_null) + 0.5) / n_null]
    pip = fdr.pip(p)
    assert pip[:n_tied].min() > 0.99
    assert pip[p > 0.1].max() < 0.15


def test_pips_are_the_share_of_true_signals():
    pip = fdr.pip(mixture(60_000, 40_000, 2.5))
    for low in (0.2, 0.5, 0.85):
        near = (low < pip) & (pip < low + 0.1)
        assert near[60_000:].sum() / near.sum() == pytest.approx(low + 0.05, abs=0.04)


@pytest.mark.parametrize("function", ELEMENTWISE)
def test_nan_is_no_test_and_shapes_are_kept(function):
    p = mixture(200, 100)
    padded = np.column_stack([p, np.full(300, np.nan)])
    np.testing.assert_array_equal(function(padded), np.column_stack([function(p), padded[:, 1]]))
    assert fdr.pi0(padded) == fdr.pi0(p)
    assert np.isnan(function(pd.Series([None, 0.5], dtype="Float64"))).tolist() == [True, False]
    assert np.isnan(function(np.ma.array([0.1, 0.5], mask=[1, 0]))).tolist() == [True, False]


def test_a_given_pi0_is_used():
    p = mixture(300, 700)
    np.testing.assert_array_equal(fdr.qvalue(p, pi0=1), fdr.bh(p))
    np.testing.assert_array_equal(fdr.pip(p, pi0=1), 1 - fdr.lfdr(p, pi0=1))
    assert fdr.pip(p, pi0=1).mean() < fdr.pip(p).mean() - 0.05


@pytest.mark.parametrize("names", [(0, 1), (7, 2), ("b", "a")])
def test_each_group_gets_its_own_pips(names):
    p = np.column_stack([mixture(270, 30), mixture(30, 270)])
    groups, given = list(names) * 300, dict(zip(names, (0.9, 0.1), strict=True))
    estimated = fdr.pip(p.ravel(), groups=groups).reshape(p.shape)
    told = fdr.pip(p.ravel(), groups=groups, pi0=given).reshape(p.shape)
    for column, name in enumerate(names):
        np.testing.assert_array_equal(estimated[:, column], fdr.pip(p[:, column]))
        np.testing.assert_array_equal(told[:, column], fdr.pip(p[:, column], pi0=given[name]))


def test_noise_labels_form_no_group():
    pip = fdr.pip([0.1, 0.2, 0.3, 0.4], groups=[0, -1, None, 0])
    assert np.isnan(pip).tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fdr.bh([0.1, 1.5]), "1.5 at position 1"),
        (lambda: fdr.qvalue([-np.inf]), "from 0 to 1"),
        (lambda: fdr.lfdr(["low"]), "array of numbers"),
        (lambda: fdr.lfdr([1j]), "real numbers"),
        (lambda: fdr.qvalue([0.1], pi0=0), "above 0"),
        (lambda: fdr.pip([0.1], pi0=1.2), "pi0"),
        (lambda: fdr.pip([0.1, 0.2], groups=[1]), r"\(1,\).*\(2,\)"),
        (lambda: fdr.pip([0.1], groups=["a"], pi0={"b": 1}), "group 'a'"),
        (lambda: fdr.pi0([0.1], method="spline"), "method"),
        (lambda: fdr.pi0([0.1], lambdas=[0.5, 1]), "below 1"),
        (lambda: fdr.pi0([0.1], lambdas=[0.2, 0.5]), "4 or more"),
        (lambda: fdr.pi0([0.1], lambdas=[]), "1 to 1000"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@given(seeds, st.integers(1, 400), st.sampled_from([0.01, 1, 5, 300]), st.sampled_from([0, 2, 17]))
def test_results_are_ordered_probabilities(seed, m, power, digits):
    p = np.sort(np.random.default_rng(seed).random(m) ** power).round(digits)
    q, local = fdr.qvalue(p), fdr.lfdr(p)
    assert 0 < fdr.pi0(p) <= 1
    assert ((q >= 0) & (q <= local) & (local <= 1)).all()
    assert (np.diff([q, local]) >= 0).all()
    assert (np.diff([q, local])[:, np.diff(p) == 0] == 0).all()
