import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA, FastICA, TruncatedSVD
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import nullstraw as ns
from testbed.data import factor_counts, loud_counts

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = factor_counts(np.random.default_rng(0), (60, 50), 2)


def quick(data=X, n_components=2, **options):
    return ns.feature_test(data, n_components, **{"n_resamples": 10, "rng": 0} | options)


def plain_f(data, tested, others=None):
    known = np.column_stack([np.ones(len(data)), *([] if others is None else [others])])
    full = np.column_stack([known, tested])
    before, after = (((data - D @ np.linalg.lstsq(D, data)[0]) ** 2).sum(0) for D in (known, full))
    return (before - after) / tested.shape[1] / (after / (len(data) - full.shape[1]))


def test_f_is_that_of_a_regression_on_a_fitted_models_own_factors():
    model, dose = NMF(3, init="random", random_state=1).fit(X), np.arange(60) % 7
    scores = model.transform(X)
    result = quick(X, 3, model=model, components=[1], covariates=dose)
    expected = plain_f(X, scores[:, [1]], np.column_stack([scores[:, [0, 2]], dose]))
    np.testing.assert_allclose(result.statistic, expected, rtol=1e-6, atol=1e-9)


def test_pca_as_a_model_agrees_with_the_built_in_one():
    refitted, built_in = quick(model=PCA(), n_resamples=400), ns.feature_test(X, 2, rng=0)
    np.testing.assert_allclose(refitted.statistic, built_in.statistic, rtol=1e-6)
    assert np.abs(refitted.pvalue - built_in.pvalue).mean() < 0.03


def test_published_null_values_follow_those_of_a_plain_loop():
    noise, rng, plain = (
        factor_counts(np.random.default_rng(1), (20, 30), 0),
        np.random.default_rng(2),
        [],
    )
    for _ in range(200):
        hybrid, picked = noise.copy(), rng.choice(30, 3, replace=False)
        hybrid[:, picked] = rng.permuted(noise[:, picked], axis=0)
        plain.extend(plain_f(hybrid[:, picked], NMF(2, random_state=0).fit_transform(hybrid)))
    null = quick(noise, model=NMF(), method="published", n_resamples=200).null_distribution
    assert stats.ks_2samp(null, plain).pvalue > 0.001
    assert stats.kstest(null, stats.f(2, 17).cdf).pvalue < 0.001  # an ordinary F test would not do


@pytest.mark.parametrize(
    ("model", "dose"),
    [
        (NMF(), None),
        (make_pipeline(StandardScaler(), FastICA()), None),
        (NMF(), np.arange(80) % 2),
        (NMF(), np.linspace(0, 1, 80)),
    ],
)
def test_planted_columns_are_found_and_the_others_are_not(model, dose):
    data = [factor_counts(np.random.default_rng(seed), (80, 150), 1, dose) for seed in range(4)]
    p = np.array([quick(d, model=model, covariates=dose, n_resamples=40).pvalue for d in data])
    assert (p[:, :30] < 0.05).mean() > 0.9
    assert 0.02 < (p[:, 30:] < 0.05).mean() < 0.08
    assert (p[:, -37:] < 0.05).mean() < 0.1


def test_each_column_is_held_out_of_five_fits():
    muted = []

    def watched(data):
        muted.append(data.std(axis=0) < X.std(axis=0) / 100)
        return PCA(2).fit_transform(data)

    ns.feature_test(X, 2, model=FunctionTransformer(watched), rng=0, n_jobs=1)
    assert np.sum(muted, axis=0).tolist() == [5] * 50
    assert np.sum(muted, axis=1).tolist() == [0] + [5] * 50


@pytest.mark.parametrize(
    ("model", "n_components"), [(NMF(), 2), (NMF(), 4), (FastICA(), 1), (FastICA(), 3)]
)
def test_a_loud_driver_is_found_and_loud_noise_is_not(model, n_components):
    data = loud_counts(np.random.default_rng(0), (100, 60))
    result = ns.feature_test(data, n_components, model=model, rng=0)
    assert result.qvalue[0] < 0.01
    assert result.qvalue[-1] > 0.05


def test_a_factor_that_only_refits_find_makes_no_discovery():
    rng = np.random.default_rng(0)
    hidden = np.linalg.qr(stats.zscore(rng.normal(size=(400, 42))))[0] * 20
    data = hidden[:, 2:] + np.repeat(hidden[:, :2] * [1.02, 1], 20, axis=1)
    found = ns.feature_test(data, 1, model=PCA(), rng=0).qvalue < 0.05
    assert found[:20].mean() > 0.7
    assert not found[20:].any()


def test_too_few_refits_to_hold_out_every_column_are_refused():
    with pytest.raises(ValueError, match="use at least 10"):
        quick(model=NMF(), n_resamples=9)


def test_factors_that_change_places_in_refits_are_matched():
    def top_two(data):
        return PCA(2).fit_transform(data)

    def reversed_in_refits(data):
        return top_two(data)[:, :: 1 if (data == X).all() else -1]

    steady, swapped = (
        quick(model=FunctionTransformer(function), components=[1]).null_distribution
        for function in (top_two, reversed_in_refits)
    )
    np.testing.assert_allclose(swapped, steady)


def test_sparse_data_stays_sparse_and_constant_columns_are_no_tests():
    def only_sparse(data):
        assert sparse.issparse(data)
        return data

    data, svd = np.insert(X, 3, 0, axis=1), TruncatedSVD(algorithm="arpack")
    found = quick(
        sparse.csc_matrix(data), model=make_pipeline(FunctionTransformer(only_sparse), svd)
    )
    dense = quick(model=svd)
    np.testing.assert_allclose(
        np.delete(found.held_out_statistic, 3), dense.held_out_statistic, rtol=1e-6
    )
    assert stats.ks_2samp(found.null_distribution, dense.null_distribution).pvalue > 0.001
    assert found.pvalue[3] == 1


def test_a_pipeline_may_pick_columns_by_name_and_work_in_place():
    frame = pd.DataFrame(X.copy()).add_prefix("gene")
    picker = make_column_transformer(("drop", ["gene49"]), remainder="passthrough")
    result = quick(frame, model=make_pipeline(picker, StandardScaler(copy=False), PCA()))
    expected = plain_f(X, PCA(2).fit_transform(stats.zscore(X[:, :49])))
    np.testing.assert_allclose(result.statistic, expected, rtol=1e-6)
    np.testing.assert_array_equal(frame, X)


def test_one_seed_gives_one_result_and_the_model_is_left_alone():
    model = NMF(init="random")
    result = quick(model=model, n_jobs=1)
    again = ns.feature_test(X, **result.settings, rng=result.seed, n_jobs=3)
    np.testing.assert_array_equal(again.null_distribution, result.null_distribution)
    assert vars(model) == vars(NMF(init="random"))
    assert "2-component fit of NMF(init='random')" in result.summary()


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (NMF, TypeError, "model must be"),
        ("nmf", TypeError, "model must be"),
        (DBSCAN(), TypeError, "model must be"),
        (NMF(5), ValueError, "model has n_components=5"),
        (StandardScaler(), ValueError, r"shape \(60, 50\)"),
        (FunctionTransformer(lambda data: np.ones((60, 2))), ValueError, "are constant"),
        (FunctionTransformer(lambda data: data[:, :2] * np.nan), ValueError, "model has NaN"),
    ],
)
def test_a_bad_model_is_refused(model, error, message):
    with pytest.raises(error, match=message):
        quick(model=model)
