import numpy as np
import pytest

import nullstraw as ns


@pytest.mark.parametrize(
    "null", [ns.Mixture(2), ns.Mixture(max_k=4), ns.Mixture(selection="cv", max_k=3)], ids=repr
)
def test_samples_follow_the_fitted_clusters(null):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) * [1, 2, 1e-6]
    X[:150] += [20, 10, 1e-5]
    X = np.column_stack([X, np.full(600, 0.1)])
    rows = null.sample(X, 30, rng=0).reshape(-1, 4)
    upper = rows[:, 0] > 10
    assert upper.mean() == pytest.approx(0.25, abs=0.02)
    assert (rows[:, 3] == 0.1).all()
    for drawn, real in [(rows[upper, :3], X[:150, :3]), (rows[~upper, :3], X[150:, :3])]:
        assert (abs(drawn.mean(axis=0) - real.mean(axis=0)) < 0.1 * real.std(axis=0)).all()
        np.testing.assert_allclose(drawn.std(axis=0), real.std(axis=0), rtol=0.05)


def test_one_component_has_independent_columns():
    rows = ns.Mixture(1).sample(ns.datasets.glass(), 50, rng=0).reshape(-1, 9)
    np.testing.assert_allclose(np.corrcoef(rows.T), np.eye(9), atol=0.04)


def test_impossible_requests_are_refused():
    X = np.eye(3).repeat(2, axis=0)
    with pytest.raises(ValueError, match="which row is which"):
        ns.Mixture().sample(X, 1, columns=[0])
    with pytest.raises(ValueError, match="only 3 distinct rows"):
        ns.Mixture(4).sample(X, 1)
    with pytest.raises(ValueError, match="needs 5 rows"):
        ns.Mixture(selection="cv").sample(X[:4], 1)
    with pytest.raises(ValueError, match="selection"):
        ns.Mixture(selection="aic")
