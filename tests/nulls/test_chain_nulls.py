"""What Margins and PCARand keep, and their edge cases."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import nullstraw as ns
from nullstraw._engine.workers import Workers
from nullstraw.nulls.walks import Leg, to_levels, walk
from testbed.correlations import high_and_low_rows
from tests.strategies import LAYOUTS, matrices, seeds

NULLS = [
    model(sweeps=20, exact=exact) for model in (ns.Margins, ns.PCARand) for exact in (True, False)
]
every_null = pytest.mark.parametrize("null", NULLS, ids=repr)


def skewed(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.gamma(2, size=shape) @ rng.normal(size=(shape[1], shape[1]))


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def assert_same_moments(sample, X, tolerance=1e-9):
    spread = np.where(np.ptp(X, axis=0) > 0, (X - X[0]).std(axis=0), 1)
    # A sample is no more precise than the floats at its column's offset.
    tolerance += 20 * (np.spacing(np.abs(X).max(axis=0)) / spread)[np.ptp(X, axis=0) > 0].sum()
    sample, X = (sample - X[0]) / spread, (X - X[0]) / spread
    np.testing.assert_allclose(sample.mean(axis=0), X.mean(axis=0), atol=tolerance)
    np.testing.assert_allclose(np.cov(sample.T), np.cov(X.T), atol=tolerance)


@given(X=matrices(), null=st.sampled_from(NULLS), seed=seeds)
def test_any_matrix_gives_valid_samples_or_a_clear_error(X, null, seed):
    values = dense(X).copy()
    if len(values) < 2:
        with pytest.raises(ValueError, match="at least 2 rows"):
            null.sample(X, 2)
        return
    samples = null.sample(X, 2, rng=seed, n_jobs=1)
    assert samples.shape == (2, *values.shape)
    assert np.isfinite(samples).all()
    np.testing.assert_array_equal(dense(X), values)
    if isinstance(null, ns.Margins):
        assert values.min() <= samples.min() <= samples.max() <= values.max()
        assert not null.exact or (np.sort(samples[1], 0) == np.sort(values, 0)).all()
    elif null.exact:
        assert_same_moments(samples[1], values)


@given(seed=seeds, n_rows=st.integers(60, 200), n_columns=st.integers(8, 24))
def test_published_margins_keeps_the_histograms_of_rows_and_columns(seed, n_rows, n_columns):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    X += np.linspace(-2, 2, n_columns)
    sample = ns.Margins(sweeps=150, exact=False).sample(X, 1, rng=seed, n_jobs=1)[0]
    for axis in (0, 1):
        moved = np.abs(np.sort(sample, axis) - np.sort(X, axis)).mean()
        assert moved < np.ptp(X) / 20
    assert np.abs(sample - X).mean() > np.ptp(X) / 20


def test_margins_keeps_each_rows_ranks_whatever_the_units():
    X = np.c_[high_and_low_rows(np.random.default_rng(0), (400, 8), 1), np.ones(400)]
    sample = ns.Margins().sample(X, 1, rng=0)[0]
    before, after = (stats.rankdata(each[:, :8], axis=0) / 400 for each in (X, sample))
    assert np.abs(np.sort(after, 1) - np.sort(before, 1)).mean() < 0.02
    assert np.abs(after - before).mean() > 0.15
    np.testing.assert_array_equal(ns.Margins().sample(np.cbrt(X), 1, rng=0)[0], np.cbrt(sample))


@pytest.mark.parametrize("row_spread", [0, 1])
@pytest.mark.parametrize("tied", [False, True])
def test_margins_explains_what_the_levels_of_rows_cause(row_spread, tied):
    rng, found = np.random.default_rng(0), []
    for seed in range(6):
        X = high_and_low_rows(rng, (200, 8), row_spread)
        X = np.round(stats.zscore(X)) if tied else X
        found.append(
            ns.correlation_test(X, ns.Margins(sweeps=200), n_resamples=79, rng=seed).pvalue
        )
    assert (np.array(found) <= 0.05).mean() <= 0.1
    X[:, 1] += 2 * X[:, 1].std() * stats.zscore(X[:, 0])
    assert ns.correlation_test(X, ns.Margins(sweeps=200), n_resamples=79, rng=0).pvalue[0] <= 0.05


@given(seed=seeds, n_columns=st.integers(3, 10), exact=st.booleans())
def test_pcarand_keeps_the_histograms_of_components_and_rows(seed, n_columns, exact):
    X = skewed((300, n_columns), seed)
    samples = ns.PCARand(exact=exact, sweeps=100).sample(X, 4, rng=seed, n_jobs=1)
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2].T
    axes *= np.sign(stats.skew(X @ axes))
    axes /= np.abs((X - X.mean(axis=0)) @ axes).max(axis=0)
    before, after = ((each - X.mean(axis=0)) @ axes for each in (X, samples))
    bin_width = 2 / 20
    moved = [np.abs(np.sort(after, axis) - np.sort(before, axis)).mean() for axis in (-2, -1)]
    assert moved[0] < (0.15 if exact else 0.6) * bin_width
    # The weight allows each row about one misplaced value at each edge that it spans. Giving
    # the values back by rank moves them by up to another bin.
    assert moved[1] < (2.2 if exact else 1.2) * bin_width
    unrelated = np.random.default_rng(seed).permuted(after, axis=-2)
    assert moved[1] < 0.8 * np.abs(np.sort(unrelated, -1) - np.sort(before, -1)).mean()
    assert np.abs(after - before).mean() > 1.3 * moved[1]


def test_pcarand_keeps_two_clusters_and_margins_does_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8)) + np.outer(rng.choice([-1.5, 1.5], 400), np.resize([1, -1], 8))
    errors = [
        ns.statistics.kmeans_error(null.sample(X, 1, rng=0)[0], 2)
        / ns.statistics.kmeans_error(X, 2)
        for null in (ns.PCARand(), ns.Margins())
    ]
    assert errors[0] == pytest.approx(1, abs=0.02)
    assert errors[1] > 2


@pytest.mark.parametrize(
    "X",
    [
        skewed((5, 40)),
        skewed((2, 3)),
        skewed((3, 2)),
        skewed((60, 4)) * [1e30, 1, 1e-30, 1e-60],
        skewed((60, 3))[:, [0, 1, 1, 2, 0]] * [1, 1, -2, 0, 1] + 0.1,
        np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]),
    ],
    ids=["wide", "two rows", "three rows", "far scales", "copies and constants", "a square"],
)
def test_exact_samples_of_degenerate_data_keep_its_moments(X):
    for sample in ns.PCARand(sweeps=50).sample(X, 20, rng=0):
        assert_same_moments(sample, X)


@pytest.mark.parametrize("null", NULLS[2:], ids=repr)
def test_pcarand_keeps_constant_and_duplicated_columns(null):
    X = skewed((80, 3))[:, [0, 1, 2, 2, 0]]
    X[:, 4] = 0.1
    samples = null.sample(X, 3, rng=0)
    assert (samples[:, :, 4] == 0.1).all()
    np.testing.assert_allclose(samples[:, :, 2], samples[:, :, 3], atol=1e-10)


@pytest.mark.parametrize("null", NULLS[2:], ids=repr)
def test_pcarand_does_not_depend_on_the_order_or_sign_of_columns(null):
    X, order = skewed((80, 4)), [2, 0, 3, 1]
    expected = -null.sample(X, 2, rng=0)[:, :, order]
    np.testing.assert_allclose(null.sample(-X[:, order], 2, rng=0), expected, atol=1e-9)


@every_null
def test_constant_data_comes_back(null):
    assert (null.sample(np.full((5, 3), 0.1), 2, rng=0) == 0.1).all()


@every_null
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("decimals", [0, 10])
def test_samples_scale_and_shift_with_the_data(null, scale, shift, decimals):
    X = skewed((90, 4)).round(decimals)
    moved = null.sample(X * scale + shift, 3, rng=0)
    np.testing.assert_allclose((moved - shift) / scale, null.sample(X, 3, rng=0), atol=1e-5)


@every_null
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_the_form_of_the_input_changes_nothing(null, layout, dtype):
    X = (10 * skewed((30, 4))).astype(dtype)
    expected = null.sample(X.astype(float), 2, rng=0)
    np.testing.assert_array_equal(null.sample(LAYOUTS[layout](X), 2, rng=0), expected)


@every_null
def test_only_the_chosen_columns_move(null):
    frame = pd.DataFrame(skewed((50, 4)), columns=list("abcd"))
    samples = null.sample(frame, 3, columns=["d", 1], rng=0)
    assert (samples[:, :, [0, 2]] == frame[["a", "c"]].to_numpy()).all()
    np.testing.assert_allclose(samples[:, :, [1, 3]], null.sample(frame[["b", "d"]], 3, rng=0))
    np.testing.assert_array_equal(list(null.stream(frame, 3, columns=["b", "d"], rng=0)), samples)


@pytest.mark.parametrize("model", [ns.Margins, ns.PCARand])
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("sweeps", 0, ValueError),
        ("sweeps", 2**64, ValueError),
        ("sweeps", 1.5, TypeError),
        ("weight", -1, ValueError),
        ("weight", np.nan, ValueError),
        ("bins", 1, ValueError),
        ("bins", 21, ValueError),
        ("exact", "no", TypeError),
    ],
)
def test_bad_settings_are_refused(model, name, value, error):
    with pytest.raises(error, match=name):
        model(**{name: value})


@pytest.mark.parametrize("model", [ns.Margins, ns.PCARand])
def test_settings_may_be_numpy_numbers_at_their_extremes(model):
    X = skewed((20, 3))
    samples = model(sweeps=np.uint8(200), weight=np.float32(1e30), bins=np.int8(20)).sample(
        X, 2, rng=0
    )
    np.testing.assert_array_equal(samples, model(sweeps=200, weight=1e308).sample(X, 2, rng=0))


def test_a_blurred_target_makes_uniform_data_a_typical_state_of_the_chain():
    data = to_levels(np.random.default_rng(0).random((400, 6)), 20)
    leg = Leg(bins=20, weight=0.5, sweeps=1, order_seed=0, seed=1, blur_seed=2)
    short, long = (
        walk(replace(leg, sweeps=sweeps), data, data, range(1), Workers()).errors[0]
        for sweeps in (1, 400)
    )
    # The mean size of a two-sided geometric offset, at 19 edges of 406 rows and columns.
    expected = 19 * 406 / np.sinh(0.5)
    assert short == pytest.approx(expected, rel=0.04)
    assert long == pytest.approx(expected, rel=0.04)
