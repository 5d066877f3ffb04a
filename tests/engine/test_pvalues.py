import numpy as np
import pytest

from nullstraw._engine.pvalues import pooled_pvalues


@pytest.mark.parametrize("n_threads", [1, 3])
def test_pooled_pvalues_count_ties_to_within_rounding(n_threads):
    rng = np.random.default_rng(0)
    null, observed = rng.integers(-20, 20, size=200_000), rng.permutation(np.arange(-22, 22))
    expected = (1 + (null >= observed[:, None]).sum(axis=1)) / 200_001
    found = pooled_pvalues(observed * 0.1, null / 10, n_threads)
    np.testing.assert_array_equal(found, expected)
