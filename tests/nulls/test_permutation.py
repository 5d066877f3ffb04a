import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import nullstraw as ns
from tests.strategies import matrices, seeds


@given(matrices(), st.sampled_from([0, 1, None]), seeds)
def test_values_stay_in_their_column_row_or_matrix(X, axis, seed):
    if X.shape[0] < 2 and axis == 0:
        with pytest.raises(ValueError, match="at least 2 rows"):
            ns.Permutation(axis).sample(X, 2, rng=seed)
        return
    dense = X.toarray() if sparse.issparse(X) else np.asarray(X)
    for sample in ns.Permutation(axis).sample(X, 2, rng=seed):
        np.testing.assert_array_equal(np.sort(sample, axis), np.sort(dense, axis))


@pytest.mark.parametrize(("axis", "shape"), [(0, (3, 2)), (1, (2, 3)), (None, (2, 2))])
def test_all_arrangements_are_equally_likely(axis, shape):
    X = np.arange(np.prod(shape)).reshape(shape)
    samples = ns.Permutation(axis).sample(X, 7200, rng=0)
    _, counts = np.unique(samples, axis=0, return_counts=True)
    assert len(counts) == (24 if axis is None else 36)
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_long_column_is_mixed_throughout():
    n = 40_000  # long enough for two ways of drawing positions
    sample = ns.Permutation().sample(np.arange(n)[:, None], 1, rng=0).ravel()
    table = np.histogram2d(np.arange(n), sample, bins=20)[0]
    assert stats.chi2_contingency(table).pvalue > 1e-3


@pytest.mark.parametrize("axis", [2, -1, "rows", True])
def test_a_bad_axis_is_refused(axis):
    with pytest.raises((ValueError, TypeError), match="axis"):
        ns.Permutation(axis)
