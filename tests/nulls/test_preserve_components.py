import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

import nullstraw as ns
from tests.strategies import seeds


@given(seeds, st.integers(0, 5))
def test_leading_scores_stay_and_the_rest_are_noise_of_their_variance(seed, n):
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(200, 5)) @ rng.normal(size=(5, 5)) + 3
    pca = PCA(svd_solver="full").fit(X)
    real = pca.transform(X)
    scores = (ns.PreserveComponents(n).sample(X, 40, rng=seed) - pca.mean_) @ pca.components_.T
    assert np.allclose(scores[:, :, :n], real[:, :n], atol=1e-9)
    noise = scores[:, :, n:] / real[:, n:].std(axis=0)
    np.testing.assert_allclose(noise.std(axis=(0, 1)), 1, atol=0.05)
    assert (abs(noise.mean(axis=0)) < 1).all()


def test_more_components_than_the_rank_are_refused():
    X = np.random.default_rng(0).normal(size=(20, 2)).repeat(2, axis=1)
    with pytest.raises(ValueError, match="rank 2"):
        ns.PreserveComponents(3).sample(X, 1)
