import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import nullstraw as ns
from testbed.data import blobs
from tests.reference.margins import histogram_error
from tests.strategies import matrices, seeds

X, _ = blobs(200, 5, 3, distance=12)


@pytest.mark.parametrize("shift", [0, 1e9])
def test_statistics_match_scikit_learn_and_scipy(shift):
    statistics, moved = ns.statistics, X + shift
    np.testing.assert_allclose(statistics.spectrum(moved), PCA().fit(X).singular_values_, 1e-6)
    inertias = [KMeans(k, n_init=10, random_state=0).fit(X).inertia_ for k in (1, 2, 3)]
    np.testing.assert_allclose(statistics.kmeans_error(moved, range(1, 4)), inertias, 1e-6)
    assert statistics.kmeans_error(moved, 3) == pytest.approx(inertias[2])
    for method, matrix in [("pearson", np.corrcoef(X.T)), ("spearman", stats.spearmanr(X)[0])]:
        found = statistics.abs_correlations(moved, method=method)
        np.testing.assert_allclose(found, np.abs(matrix[np.triu_indices(5, 1)]), atol=1e-6)


@given(seed=seeds, bins=st.integers(2, 20), axis=st.sampled_from([0, 1, None]))
def test_histogram_error_matches_plain_counting(seed, bins, axis):
    rng = np.random.default_rng(seed)
    data, sample = rng.integers(0, 102, (9, 6)), rng.integers(-20, 120, (9, 6))
    data[0, :2] = 0, 101
    state, target = (np.clip(each * bins // 101, 0, bins - 1) for each in (sample, data))
    expected = histogram_error(state, target, bins, (0, 1) if axis is None else (axis,))
    assert ns.statistics.histogram_error(sample, data, axis=axis, bins=bins) == expected


def test_a_constant_column_has_no_correlations():
    found = ns.statistics.abs_correlations(np.column_stack([X[:, :2], np.full(200, 0.1)]))
    assert np.isnan(found).tolist() == [False, True, True]


@given(X=matrices())
def test_any_matrix_gives_valid_statistics(X):
    assert ns.statistics.histogram_error(X, X) == 0
    if min(X.shape) < 2:
        with pytest.raises(ValueError, match="needs at least"):
            ns.statistics.abs_correlations(X)
        return
    total = (ns.statistics.spectrum(X) ** 2).sum()
    one, two = ns.statistics.kmeans_error(X, [1, 2])
    assert one == pytest.approx(total, rel=1e-9, abs=0)
    assert 0 <= two <= one
    assert not (ns.statistics.abs_correlations(X, method="spearman") > 1).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ns.statistics.kmeans_error(X, 201), "k must be from 1 to 200"),
        (lambda: ns.statistics.histogram_error(X.T, X), r"\(5, 200\).*\(200, 5\)"),
        (lambda: ns.statistics.histogram_error(X, X, axis=2), "axis"),
        (lambda: ns.statistics.abs_correlations(X, method="kendall"), "method"),
        (lambda: ns.statistics.spectrum(X * np.inf), "row 0, column 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
