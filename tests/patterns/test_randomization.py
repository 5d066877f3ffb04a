import itertools
import tracemalloc

import joblib
import numpy as np
import pytest
from scipy import stats

import nullstraw as ns

X = np.random.default_rng(0).normal(size=(8, 2))
NULL = ns.Permutation()


def dot(X):
    return X[:, 0] @ X[:, 1]


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
def test_it_agrees_with_an_exact_permutation_test(alternative):
    exact = stats.permutation_test(
        (X[:, 0],),
        lambda x, axis: x @ X[:, 1],
        permutation_type="pairings",
        n_resamples=np.inf,
        alternative=alternative,
    )
    result = ns.randomization_test(X, dot, NULL, n_resamples=9999, alternative=alternative, rng=0)
    assert result.statistic == pytest.approx(exact.statistic)
    assert result.pvalue == pytest.approx(exact.pvalue, abs=0.03)


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
@pytest.mark.parametrize("statistic", [np.sum, lambda X: -X.sum(), lambda X: 0, lambda X: np.inf])
def test_a_statistic_that_never_changes_has_p_of_one(statistic, alternative):
    result = ns.randomization_test(X, statistic, NULL, n_resamples=50, alternative=alternative)
    assert result.pvalue == 1


def test_a_statistic_beyond_every_null_value_has_the_smallest_p():
    assert ns.randomization_test(X, lambda Y: (Y == X).all(), NULL, rng=0).pvalue == 1 / 1000


def test_an_array_statistic_gets_one_test_for_each_entry():
    result = ns.randomization_test(X, lambda X: X[:3], NULL, n_resamples=99, rng=0)
    assert result.null_distribution.shape == (99, 3, 2)
    np.testing.assert_allclose(
        result.pvalue, (1 + (result.null_distribution >= X[:3]).sum(0)) / 100
    )
    np.testing.assert_allclose(
        result.qvalue.ravel(), stats.false_discovery_control(result.pvalue, axis=None)
    )
    assert result.to_frame().statistic[2, 1] == X[2, 1]
    result.plot().canvas.draw()


def test_columns_are_chosen_by_name():
    glass = ns.datasets.glass()
    result = ns.randomization_test(glass, lambda X: X[0], NULL, columns=["Na"], rng=0)
    assert np.flatnonzero(np.ptp(result.null_distribution, axis=0)).tolist() == [1]


@pytest.mark.parametrize(
    "by_name",
    [lambda X: X["Na"] @ X["Ba"], lambda X: X.Na.dot(X.Ba), lambda X: X.eval("Na * Ba").sum()],
)
def test_a_statistic_may_pick_columns_by_name(by_name):
    found, expected = (
        ns.randomization_test(ns.datasets.glass(), statistic, NULL, n_resamples=20, rng=0)
        for statistic in (by_name, lambda X: X[:, 1] @ X[:, 7])
    )
    np.testing.assert_allclose(found.null_distribution, expected.null_distribution)


def test_a_misspelt_column_is_named_beside_the_arrays_error():
    with pytest.raises(IndexError, match=r"data frame, it raised KeyError\('Sodium'\)"):
        ns.randomization_test(ns.datasets.glass(), lambda X: X["Sodium"].sum(), NULL)


def test_a_statistic_may_overwrite_its_argument():
    def spoil(X):
        value, X[:] = dot(X), 0
        return value

    found, expected = (ns.randomization_test(X, f, NULL, rng=0) for f in (spoil, dot))
    np.testing.assert_array_equal(found.null_distribution, expected.null_distribution)


@pytest.mark.parametrize(
    ("later", "message"),
    [(np.nan, "NaN for resample 4"), ([1, 2], r"\(2,\) for resample 4"), (None, "real numbers")],
)
def test_a_bad_value_is_refused_with_its_resample(later, message):
    calls = itertools.count()
    with pytest.raises((ValueError, TypeError), match=message):
        ns.randomization_test(X, lambda _: 1 if next(calls) < 5 else later, NULL, n_jobs=1)


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 1), ("threading", 3), ("loky", 2)])
def test_an_exception_in_the_statistic_comes_through(backend, n_jobs):
    data = X

    def fail(sample):
        if (sample != data).any():
            raise KeyError("mine", 7)
        return 0

    with joblib.parallel_config(backend, n_jobs=n_jobs), pytest.raises(KeyError) as caught:
        ns.randomization_test(X, fail, NULL, n_jobs=n_jobs)
    assert caught.value.args == ("mine", 7)


def test_memory_does_not_grow_with_the_resamples():
    data = np.random.default_rng(0).normal(size=(1000, 10))

    def peak(n_resamples):
        tracemalloc.start()
        ns.randomization_test(data, np.max, NULL, n_resamples=n_resamples, n_jobs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(5000) - peak(1000) < 2 * data.nbytes


def test_too_many_null_values_are_refused_at_once():
    with pytest.raises(ValueError, match=r"GB of memory.*lower n_resamples"):
        ns.randomization_test(X, np.ravel, NULL, n_resamples=10**12)
