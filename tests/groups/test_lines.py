"""The kernels of the pair line, against plain NumPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nullstraw import _core
from nullstraw._engine.workers import Workers
from tests.reference import lines as naive


def cloud(n_rows, n_columns):
    rng = np.random.default_rng(n_columns)
    mixing = np.eye(n_columns) + rng.normal(size=(n_columns, n_columns)) / n_columns**0.5
    return rng.standard_t(5, size=(n_rows, n_columns)) @ mixing + 100


@pytest.mark.parametrize("reach", [1.0, 3.0])
@pytest.mark.parametrize("n_columns", [2, 8, 13, 64])
def test_a_line_agrees_with_numpy(n_columns, reach):
    X = cloud(333, n_columns)
    # A cut through one cloud, so that every EM step moves the line.
    labels = (X[:, 0] + X[:, 1] > 201).astype(np.uint32)
    step = _core.Lines(X, labels, 2, [([0, 1], True)], reach, Workers()).steps()
    np.testing.assert_allclose(step, naive.line_step([X[labels == 0], X[labels == 1]], reach), 1e-7)


@pytest.mark.parametrize("n_columns", [2, 13, 64])
def test_remoteness_agrees_with_numpy(n_columns):
    X, labels = cloud(203, n_columns), np.zeros(203, dtype=np.uint32)
    radii = naive.log_radii(X, _core.REACH)
    median, upper = np.sort(radii)[[101, 152]]
    deviation = max((upper - median) / 0.6744897502, (2 * n_columns) ** -0.5)
    found = _core.remoteness(X, labels, labels, 1, Workers())
    np.testing.assert_allclose(found, (radii - median) / deviation, atol=1e-8)


@pytest.mark.parametrize("levels", [3, 1000])
def test_neighbours_have_no_third_centre_nearer_to_both(levels):
    centres = np.random.default_rng(0).integers(levels, size=(60, 4)).astype(float)
    gaps = cdist(centres, centres, "sqeuclidean")
    wanted = [
        [a, b]
        for a, b in combinations(range(60), 2)
        if gaps[[a, b]].max(axis=0).min() >= gaps[a, b]
    ]
    assert sorted(_core.Adjacency().pairs(centres, Workers()).reshape(-1, 2).tolist()) == wanted
