"""What must hold for each null model in each test."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import nullstraw as ns
from testbed.data import blobs
from tests.reference import correlation as reference
from tests.strategies import LAYOUTS, matrices, seeds

X, LABELS = blobs(61, 5, 2, distance=5)


class Rotate(ns.NullModel):
    """A user's own: each column is rolled by a random amount."""

    def draw(self, X, rng):
        return np.column_stack([np.roll(column, rng.integers(len(X))) for column in X.T])

    def __repr__(self):
        return "Rotate()"


NULLS = [
    ns.Permutation(),
    ns.Permutation(1),
    ns.Permutation(None),
    ns.WithinClusters(),
    ns.WithinClusters(2),
    ns.Mixture(max_k=2),
    ns.PreserveComponents(1),
    ns.InBasis(PCA(2, svd_solver="full"), ns.Permutation()),
    ns.InBasis("fourier", ns.Permutation(1)),
    ns.InBasis(ns.Wavelet("haar"), ns.WithinClusters()),
    ns.Margins(sweeps=3),
    Rotate(),
]
every_null = pytest.mark.parametrize("null", [*NULLS, ns.WithinClusters(LABELS)], ids=repr)


@every_null
@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlation_test_agrees_with_numpy_on_the_same_samples(null, method):
    data = X.round(1)
    result = ns.correlation_test(data, null, method=method, n_resamples=40, rng=3)
    expected = reference.correlation_test(data, null.sample(data, 40, rng=3), method)
    np.testing.assert_allclose([result.null_mean, result.p_low, result.p_high], expected, atol=1e-9)
    np.testing.assert_allclose(abs(result.correlation), reference.abs_correlations(data, method))


@every_null
def test_one_seed_gives_the_same_bits_for_any_jobs_and_vector_width(null, on_every_width):
    def run(n_jobs=1):
        options = {"n_resamples": 21, "rng": 1, "n_jobs": n_jobs}
        return (
            ns.correlation_test(X, null, **options).null_mean.tobytes(),
            ns.randomization_test(X, np.ravel, null, **options).null_distribution.tobytes(),
        )

    assert len({run(2), run(5), *on_every_width(run)}) == 1
    assert run()[1] == null.sample(X, 21, rng=1).tobytes()
    assert run()[1] == np.array(list(null.stream(X, 21, rng=1))).tobytes()


@every_null
def test_only_the_chosen_columns_change(null):
    if isinstance(null, ns.Mixture):
        with pytest.raises(ValueError, match="only some columns"):
            null.sample(X, 3, columns=[1, 3, 4])
        return
    samples = null.sample(X, 3, columns=[1, 3, 4], rng=0)
    assert (samples != X).any(axis=(0, 1)).tolist() == [False, True, False, True, True]


@every_null
def test_scaling_changes_no_pvalue(null):
    expected = ns.correlation_test(X, null, n_resamples=30, rng=0).pvalue
    for scale in (1e-12, 1e12):
        found = ns.correlation_test(X * scale, null, n_resamples=30, rng=0).pvalue
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("null", NULLS[:7], ids=repr)
def test_shifting_changes_no_pvalue(null):
    found, expected = (
        ns.correlation_test(data, null, n_resamples=30, rng=0).pvalue for data in (X + 1e9, X)
    )
    np.testing.assert_array_equal(found, expected)


@every_null
def test_classification_test_takes_it(null):
    result = ns.classification_test(X, LABELS, ns.KMeansClassifier(), null, n_resamples=3, rng=0)
    plain = ns.classification_test(X, LABELS, ns.KMeansClassifier(), NULLS[0], n_resamples=1, rng=0)
    assert result.statistic == plain.statistic
    assert result.pvalue == (1 + (result.null_distribution >= result.statistic).sum()) / 4


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_dtype_and_layout_do_not_matter(layout, dtype):
    data = (10 * X).astype(dtype)
    found, expected = (
        ns.correlation_test(form, ns.WithinClusters(), n_resamples=20, rng=0).null_mean
        for form in (layout(data), data.astype(float))
    )
    np.testing.assert_array_equal(found, expected)


def null_means(null):
    return ns.correlation_test(X, null, n_resamples=30, rng=0, n_jobs=2).null_mean.tolist()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_forks_and_worker_processes_give_the_same_results():
    nulls = [NULLS[3], NULLS[6], NULLS[8]]
    expected = [null_means(null) for null in nulls]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(null_means, nulls)) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(null_means, nulls).get(60) == expected
    with joblib.parallel_config("loky", n_jobs=2):
        assert [null_means(null) for null in nulls] == expected


CALLS = {
    "correlation": lambda X, null, **options: ns.correlation_test(X, null, **options),
    "randomization": lambda X, null, **options: ns.randomization_test(X, np.max, null, **options),
    "classification": lambda X, null, **options: ns.classification_test(
        X, np.arange(X.shape[0]) % 2, ns.KMeansClassifier(), null, **options
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_results_pickle_plot_and_say_how_to_repeat_them(call):
    result = pickle.loads(pickle.dumps(call(X, ns.WithinClusters(), n_resamples=9)))
    assert call(X, **result.settings, rng=result.seed).to_frame().equals(result.to_frame())
    assert "WithinClusters()" in repr(result)
    result.plot().canvas.draw()


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_nan_and_a_class_for_a_null_are_refused(call):
    data = X.copy()
    data[4, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 4, column 2"):
        call(data, ns.Permutation())
    with pytest.raises(TypeError, match="null must be"):
        call(X, ns.Permutation)


CLEAR = (
    "at least|not constant|distinct|has rank|allow 0 levels|must be between|two classes|"
    "scale it|largest value"
)


@pytest.mark.parametrize("null", NULLS, ids=repr)
# scikit-learn's PCA divides by the total variance, even when the data is constant.
@pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning:sklearn.decomposition._pca")
@given(data=matrices(), name=st.sampled_from(sorted(CALLS)), seed=seeds)
def test_awkward_input_gives_a_valid_result_or_a_clear_error(null, data, name, seed):
    try:
        result = CALLS[name](data, null, n_resamples=3, rng=seed, n_jobs=1)
    except ValueError as error:
        pytest.ExceptionInfo.from_exception(error).match(CLEAR)
        return
    frame = result.to_frame()
    if name == "correlation":
        frame = frame[result.n_resamples > 0]
    assert frame.pvalue.between(0.25, 1).all()
    assert np.isfinite(frame.null_mean).all()
