"""Data with many rows and many columns, which subspace iteration reduces."""

import numpy as np
import pytest
from scipy import sparse

import nullstraw as ns
from nullstraw._engine.workers import Workers
from nullstraw._linalg.subspace import leading_span, on_axes

RNG = np.random.default_rng(0)
LABELS = np.arange(600) % 3
X = RNG.normal(size=(600, 500)) + 0.25 * RNG.normal(size=(3, 500))[LABELS]


@pytest.mark.parametrize("loudness", [1, 1e6])
def test_the_span_holds_the_leading_components(loudness):
    data = X * np.r_[loudness, np.ones(499)]
    leading = np.linalg.svd(data - data.mean(axis=0), full_matrices=False)[2][:2]
    span = leading_span(data, 64, Workers())
    np.testing.assert_allclose(span @ span.T, np.eye(64), atol=1e-9)
    assert (np.linalg.norm(leading @ span.T, axis=1) > 0.99).all()


def test_a_rotation_or_a_sparse_matrix_changes_nothing():
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(500, 500)))[0]
    plain, *others = (
        ns.split_test(data, LABELS) for data in (X, X @ rotation + 7, sparse.csr_array(X))
    )
    assert plain.n_groups == 3
    for other in others:
        np.testing.assert_allclose(other.statistic, plain.statistic, rtol=1e-5)


def test_threads_change_no_bit():
    one, three = (on_axes(X, leading_span(X, 64, w), w) for w in (Workers(1), Workers(3)))
    assert np.array_equal(one, three)


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_the_span_is_no_larger_than_the_rank(rank):
    assert len(leading_span(X[:, :rank] @ X[:rank] + 1, 64, Workers())) == rank
