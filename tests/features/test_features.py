import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import nullstraw as ns
from nullstraw._linalg import eigen
from testbed.data import loud_counts
from tests.reference.pca import f_statistics, held_out_f
from tests.strategies import LAYOUTS, matrices

IN_R = pd.read_csv(Path(__file__).parents[1] / "data" / "glass_pca.csv", index_col=0)


def planted(n_rows=60, n_columns=100, seed=0):
    """The first fifth of the columns follow one hidden variable."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, : n_columns // 5] += rng.normal(size=(n_rows, 1))
    return X


def quick(X, n_components=1, **options):
    return ns.feature_test(X, n_components, **{"n_resamples": 50, "rng": 0, **options})


@pytest.mark.parametrize(("components", "name"), [(None, "f_components_0_1"), (1, "f_component_1")])
@pytest.mark.parametrize("method", ["held-out", "published"])
def test_f_agrees_with_r(components, name, method):
    glass = pd.read_csv(Path(ns.__file__).parent / "datasets" / "glass.csv")[IN_R.index]
    frame = quick(
        (glass - glass.mean()) / glass.std(), 2, components=components, method=method
    ).to_frame()
    assert frame.index.tolist() == IN_R.index.tolist()
    np.testing.assert_allclose(frame.statistic, IN_R[name], rtol=1e-8)


@pytest.mark.parametrize("shape", [(40, 200), (200, 90)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("largest_gram", [0, 4096])
def test_f_agrees_with_least_squares(shape, store, largest_gram, monkeypatch):
    monkeypatch.setattr(eigen, "LARGEST_GRAM", largest_gram)
    X = planted(*shape).clip(0)
    covariates = np.column_stack([np.arange(shape[0]), X[:, 0] > 0])
    result = quick(store(X), 3, components=[0, 2], covariates=covariates, n_resamples=2)
    np.testing.assert_allclose(result.statistic, f_statistics(X, 3, [0, 2], covariates), rtol=1e-8)


def test_null_values_follow_those_of_a_plain_loop():
    X, rng, plain = planted(30, 12), np.random.default_rng(1), []
    for column in np.arange(1200) % 12:
        hybrid = X.copy()
        rng.shuffle(hybrid[:, column])
        plain.append(held_out_f(hybrid, column, 2))
    result = ns.feature_test(X, 2, rng=0)
    assert stats.ks_2samp(result.null_distribution, plain).pvalue > 0.001
    np.testing.assert_allclose(result.held_out_statistic, [held_out_f(X, j, 2) for j in range(12)])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_the_published_method_is_a_plain_jackstraw(store):
    X, rng, plain = planted(30, 12), np.random.default_rng(1), []
    for _ in range(300):
        hybrid, picked = X.copy(), rng.choice(12, 4, replace=False)
        hybrid[:, picked] = rng.permuted(X[:, picked], axis=0)
        plain.extend(f_statistics(hybrid, 2, [1])[picked])
    options = {"components": [1], "n_synthetic": 4, "n_resamples": 300}
    result = quick(store(X), 2, method="published", **options)
    assert stats.ks_2samp(result.null_distribution, plain).pvalue > 0.001
    n_extreme = (result.null_distribution >= result.statistic[:, None]).sum(axis=1)
    np.testing.assert_array_equal(result.pvalue, (1 + n_extreme) / 1201)


@pytest.mark.parametrize("n_components", [1, 2, 5])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_loud_driver_is_found_and_loud_noise_is_not(n_components, store):
    data = [loud_counts(np.random.default_rng(seed), (200, 60)) for seed in range(10)]
    p = np.array([quick(store(X), n_components, n_resamples=200).pvalue for X in data])
    assert (p[:, 0] < 0.01).all()
    assert (p[:, -1] < 0.05).sum() <= 2


@pytest.mark.parametrize("component", [0, 1])
def test_a_column_keeps_its_component_though_the_order_changes_without_it(component):
    rng = np.random.default_rng(0)
    hidden = np.linalg.qr(stats.zscore(rng.normal(size=(400, 10))))[0] * 20
    X = hidden[:, 2:] + np.repeat(hidden[:, :2] * [1.05, 1], 4, axis=1)
    found = ns.feature_test(X, 2, components=[component], rng=0).qvalue < 0.05
    assert found.tolist() == [component == 0] * 4 + [component == 1] * 4


def test_the_summary_gives_no_pi0_that_would_deny_its_discoveries():
    X = planted(200, 5) + np.random.default_rng(1).normal(size=(200, 1))
    assert ns.feature_test(X, 1, rng=0).summary().endswith("at q < 0.05.")
    assert "(pi0 = 0.50)" in quick(X, pi0=0.5).summary()


@pytest.mark.parametrize("shape", [(40, 400), (400, 100)])
def test_planted_columns_are_found(shape):
    result = ns.feature_test(planted(*shape), 1, rng=0)
    found = result.qvalue < 0.05
    assert found[: shape[1] // 5].mean() > 0.9
    assert found[shape[1] // 5 :].mean() < 0.05
    assert result.pip[: shape[1] // 5].mean() > 0.85
    assert result.null_distribution.size == 10_000
    assert f"{found.sum()} of {shape[1]} columns" in repr(result)


@pytest.mark.parametrize("shape", [(30, 300), (300, 100)])
@pytest.mark.parametrize("spread", [1, 10])
def test_noise_columns_are_not_found_however_loud(shape, spread):
    rng = np.random.default_rng(0)
    scales = np.geomspace(1, spread, shape[1])
    results = [quick(rng.normal(size=shape) * scales, 3, n_resamples=100) for _ in range(10)]
    small = np.array([result.pvalue < 0.05 for result in results])
    assert 0.02 < small.mean() < 0.07
    assert small[:, -shape[1] // 10 :].mean() < 0.11


def test_chance_correlations_among_few_columns_are_not_found():
    noise = np.random.default_rng(0).normal(size=(150, 40, 12))
    results = [quick(X, 2, n_resamples=1200, n_jobs=1) for X in noise]
    assert np.mean([result.pvalue < 0.05 for result in results]) < 0.06


def test_among_standardized_columns_a_larger_f_has_no_larger_p():
    result = quick(stats.zscore(planted()), 3)
    assert (np.diff(result.pvalue[np.argsort(result.held_out_statistic)]) <= 0).all()


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_columns_that_follow_a_covariate_alone_are_not_found(store):
    rng, batch, small = np.random.default_rng(0), np.arange(300) % 2, []
    for _ in range(8):
        X = rng.poisson(1 + np.outer(batch, np.arange(100) < 30))
        small.append(quick(store(X), covariates=batch, n_resamples=100).pvalue < 0.05)
    assert np.mean(small) < 0.07
    assert np.mean(np.array(small)[:, :30]) < 0.11


def test_components_are_adjusted_for_the_others():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    X[:, :40] += 2 * rng.normal(size=(100, 1))
    X[:, 40:70] += rng.normal(size=(100, 1))
    second = ns.feature_test(X, 2, components=[1], rng=0)
    assert np.flatnonzero(second.pvalue < 0.001).tolist() == list(range(40, 70))
    assert "component 1 (from 0) of the first 2" in second.summary()


def test_sparse_data_is_never_made_dense():
    X = sparse.random_array((40_000, 500), density=0.005, rng=0, format="csr")
    tracemalloc.start()
    quick(X, n_synthetic=500, n_resamples=1, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 8 * 40_000 * 500


def test_one_seed_gives_one_result():
    X = planted()
    first = ns.feature_test(X, 2, n_resamples=300, n_jobs=1)
    copy = pickle.loads(pickle.dumps(first))
    with ThreadPoolExecutor(2) as pool:
        calls = [
            pool.submit(ns.feature_test, X, **copy.settings, rng=copy.seed, n_jobs=n_jobs)
            for n_jobs in (2, 5)
        ]
    with joblib.parallel_config("loky", n_jobs=2):
        remote = ns.feature_test(X, **copy.settings, rng=copy.seed)
    for again in (remote, *(call.result() for call in calls)):
        np.testing.assert_array_equal(again.null_distribution, first.null_distribution)
        pd.testing.assert_frame_equal(again.to_frame(), first.to_frame(), check_exact=True)


@pytest.mark.parametrize("layout", sorted(set(LAYOUTS) - {"sparse"}))
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_layouts_and_dtypes_change_nothing(layout, dtype):
    X = (10 * planted(20, 30)).astype(dtype)
    np.testing.assert_array_equal(quick(LAYOUTS[layout](X)).pvalue, quick(X.astype(float)).pvalue)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("factor", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_scaling_and_shifting_change_no_pvalue(store, factor, shift):
    X = (1024 * planted()).round() / 1024 + 0.5**11
    data = store(X * factor + shift)
    before = data.copy()
    np.testing.assert_array_equal(quick(data, 2).pvalue, quick(store(X), 2).pvalue)
    assert abs(data - before).max() == 0


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_constant_columns_are_no_tests(store):
    X = planted()
    padded = quick(store(np.column_stack([np.zeros(60), X, np.full(60, 0.1)]))).to_frame()
    assert padded.iloc[[0, -1]].to_numpy().tolist() == [[0, 1, 1, 0]] * 2
    np.testing.assert_array_equal(padded.iloc[1:-1], quick(store(X)).to_frame())


def test_a_column_that_is_a_covariate_is_no_test():
    X = planted()
    assert quick(X, covariates=X[:, [0, 0]]).to_frame().iloc[0].tolist() == [0, 1, 1, 0]


def test_the_extremes_of_p():
    X = planted(200, 20)
    X[:, :4] += 3 * X[:, :1]
    assert quick(X).pvalue.min() == 1 / 101
    assert (quick(X[:, :3], 3, method="published").pvalue == 1).all()
    assert (quick(X[:, :3], 3).pvalue == 1 / 51).all()


def test_four_columns_get_one_synthetic_column():
    assert quick(planted(20, 4)).settings["n_synthetic"] == 1


def test_a_given_pi0_is_used():
    result = quick(planted(), pi0=1)
    np.testing.assert_array_equal(result.qvalue, ns.fdr.bh(result.pvalue))


def with_nan():
    X = planted()
    X[3, 7] = np.nan
    return X


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (with_nan(), {}, "row 3, column 7"),
        (sparse.csr_array(with_nan()), {}, "row 3, column 7"),
        (np.ones((9, 9)), {}, "constant"),
        (np.tile(planted(30, 2), 5), {"n_components": 3}, "rank of X is 2"),
        (planted(), {"n_components": 60}, "rank of X is at most 59"),
        (planted(), {"n_components": 59}, "degrees of freedom"),
        (planted(), {"n_components": 1.5}, "whole number"),
        (planted(), {"components": [1]}, "components"),
        (planted(), {"n_synthetic": 101}, "only 100 columns"),
        (planted(), {"n_resamples": 10**14}, "GB"),
        (planted(), {"covariates": np.ones(100)}, r"\(100,\).*\(60, 100\)"),
        (planted(), {"method": "jackknife"}, "held-out"),
        (np.tile(planted(30, 2), 5), {"n_components": 3, "method": "published"}, "rank of X is 2"),
        (planted(), {"pi0": 0}, "pi0"),
        (planted(9, 2), {"covariates": planted(9, 2)}, "explain every column"),
        (
            planted(),
            {"covariates": np.linalg.svd(planted() - planted().mean(axis=0))[0][:, 0]},
            "reproduce a principal component",
        ),
    ],
)
def test_bad_input_is_refused(X, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        quick(X, **options)


def test_the_plot_counts_every_column():
    figure = quick(planted()).plot()
    assert [axis.patches[0].get_data().values.sum() for axis in figure.axes] == pytest.approx(
        [100, 100, 1]
    )


@given(matrices(max_columns=12), st.integers(1, 3), st.booleans())
def test_awkward_matrices_give_a_valid_result_or_a_clear_error(X, n_components, adjust):
    covariates = np.arange(X.shape[0]) % 2 if adjust else None
    try:
        frame = quick(X, n_components, covariates=covariates).to_frame()
    except ValueError as error:
        assert type(error) is ValueError  # noqa: PT017
        assert any(cause in str(error) for cause in ("X", "covariates"))  # noqa: PT017
    else:
        assert len(frame) == X.shape[1]
        assert np.isfinite(frame).all(axis=None)
        assert (frame >= 0).all(axis=None)
        assert frame.pvalue.between(1e-9, 1).all()
