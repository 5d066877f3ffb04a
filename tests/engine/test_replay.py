"""Every result says how to repeat it."""

import numpy as np
import pandas as pd
import pytest

import nullstraw as ns

from .calls import LABELS, X, first_correlation

NULL = {"null": ns.Permutation(), "n_resamples": 19}
# function: (the data that go with X, other arguments)
CALLS = {
    ns.membership_test: ((3,), {"pool": False}),
    ns.split_test: ((4,), {}),
    ns.marker_test: ((4,), {"against": "nearest"}),
    ns.audit: ((4,), {}),
    ns.feature_test: ((), {"n_components": 2}),
    ns.choose_k: ((), {"method": "gap"}),
    ns.choose_components: ((), {}),
    ns.correlation_test: ((), NULL),
    ns.randomization_test: ((first_correlation,), NULL),
    ns.classification_test: ((LABELS, ns.KMeansClassifier()), NULL),
    ns.diagnose: ((), {"null": ns.Permutation(), "n_samples": 8}),
}


@pytest.mark.parametrize("function", CALLS)
def test_the_settings_and_the_seed_give_the_result_again(function):
    data, options = CALLS[function]
    first = function(X, *data, **options, rng=np.random.default_rng(0))
    again = function(X, *data, **first.settings, rng=first.seed)
    pd.testing.assert_frame_equal(again.to_frame(), first.to_frame(), check_exact=True)


@pytest.mark.parametrize("null", [ns.PCARand(sweeps=5), ns.Permutation(), ns.Mixture(2)], ids=repr)
def test_a_built_in_null_draws_one_sample(null):
    drawn = null.draw(X, np.random.default_rng(0))
    np.testing.assert_array_equal(drawn, null.sample(X, 1, rng=np.random.default_rng(0))[0])
    assert not np.array_equal(drawn, X)
