"""The shortcuts of the PCA code, against the long way round."""

import numpy as np
import pytest
from scipy import sparse

from nullstraw._engine.threads import single_threaded_libraries
from nullstraw._engine.workers import Workers
from nullstraw._linalg import eigen, products
from nullstraw._linalg.columns import centred_columns
from nullstraw.features.held_out import Updates
from nullstraw.features.model import Model
from nullstraw.features.spectrum import Spectrum
from tests.reference.pca import held_out_f


def planted(shape, rank, seed=0):
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(rank, shape[1])) * (rng.random(shape[1]) < 0.3)
    return rng.normal(size=shape) + rng.normal(size=(shape[0], rank)) @ loadings


def written_out(columns):
    return columns.combine(np.eye(columns.n_columns), Workers()).T


@single_threaded_libraries()
def swapped_f(X, n_components, components=None, covariates=None, n_swaps=25, permuted=True):
    """The held-out F of some columns or of their copies, by the update and by fresh SVDs."""
    known = np.empty((X.shape[0], 0)) if covariates is None else covariates
    columns, _ = centred_columns(X, known, Workers())
    sources = np.sort(np.random.default_rng(1).integers(X.shape[1], size=n_swaps))
    synthetic = columns.permuted(sources, 2, Workers()) if permuted else columns.take(sources)
    adjusted = np.delete(np.arange(n_components), components or slice(None))
    model = Model(n_components, adjusted, X.shape[0] - 1 - known.shape[1] - n_components)
    spectrum = Spectrum.of(columns, n_components, Workers())
    copies = synthetic if permuted else None
    quick = Updates(columns, spectrum, model).f_statistics(sources, copies, Workers())
    exact, data = [], written_out(columns)
    for source, column in zip(sources, written_out(synthetic).T, strict=True):
        hybrid = data.copy()
        hybrid[:, source] = column
        exact.append(held_out_f(hybrid, source, n_components, components, covariates))
    return quick, np.array(exact)


@pytest.mark.parametrize("shape", [(60, 12), (15, 80), (30, 30), (30, 29)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("components", "n_covariates"), [(None, 0), ([1], 0), ([0, 2], 2)])
@pytest.mark.parametrize("permuted", [False, True])
def test_swaps_are_exact_when_all_components_are_kept(
    shape, store, components, n_covariates, permuted
):
    X = planted(shape, 2).clip(0) * np.geomspace(1, 10, shape[1])
    noise = np.random.default_rng(5).normal(size=(shape[0], n_covariates))
    covariates = X[:, :n_covariates] + noise if n_covariates else None
    np.testing.assert_allclose(
        *swapped_f(store(X), 3, components, covariates, permuted=permuted), rtol=1e-6
    )


def test_swaps_are_exact_with_duplicated_columns():
    X = np.tile(planted((40, 5), 1), 3)
    np.testing.assert_allclose(*swapped_f(X, 2), rtol=1e-6)


@pytest.mark.parametrize("shape", [(300, 150), (120, 300)])
@pytest.mark.parametrize(("rank", "spread", "error"), [(5, 1, 0.002), (0, 1, 0.05), (0, 10, 0.05)])
@pytest.mark.parametrize("permuted", [False, True])
def test_swaps_are_close_and_unbiased_with_the_rest_in_bulk(shape, rank, spread, error, permuted):
    X = planted(shape, rank) * np.geomspace(1, spread, shape[1])
    # An F near 0 has no relative precision, and needs none.
    errors = np.subtract(*np.log1p(swapped_f(X, 5, n_swaps=40, permuted=permuted)))
    assert np.median(np.abs(errors)) < error
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(errors.size) + (0 if permuted else 1e-3)


@pytest.mark.parametrize("shape", [(260, 200), (200, 260)])
@pytest.mark.parametrize("largest_gram", [0, 4096])
def test_the_iterative_solver_finds_components_of_noise(shape, largest_gram, monkeypatch):
    monkeypatch.setattr(eigen, "LARGEST_GRAM", largest_gram)
    monkeypatch.setattr(eigen, "_LARGEST_DIRECT", 0)
    columns, _ = centred_columns(planted(shape, 1), np.empty((shape[0], 0)), Workers())
    gram = eigen.Gram.of(columns, Workers())
    exact = np.linalg.svd(written_out(columns), compute_uv=False) ** 2
    values, vectors = gram.leading(8, lambda values: 1e-12 * values)
    np.testing.assert_allclose(values, exact[:8], rtol=1e-11)
    np.testing.assert_allclose(gram.eigenvalues(6), exact[:6], rtol=3e-4)
    levels, counts = gram.remainder(vectors)
    above = 1.3 * values[-1]
    assert counts @ (1 / (above - levels)) == pytest.approx((1 / (above - exact[8:])).sum(), 0.01)


def test_the_iterative_solver_says_when_it_has_not_converged(monkeypatch):
    monkeypatch.setattr(eigen, "_LARGEST_DIRECT", 0)
    monkeypatch.setattr(eigen, "_MAX_STEPS", 3)
    with pytest.raises(ValueError, match="did not converge in 3 steps"):
        Spectrum.of(
            centred_columns(planted((900, 700), 0), np.empty((900, 0)), Workers())[0], 2, Workers()
        )


@pytest.mark.parametrize("shape", [(50, 20), (20, 50)])
def test_the_sparse_gram_matrix_of_permuted_columns(shape):
    X = sparse.csr_array(planted(shape, 1).clip(0))
    columns, _ = centred_columns(X, np.empty((shape[0], 0)), Workers())
    permuted = columns.permuted(np.arange(shape[1]), 0, Workers())
    data = written_out(permuted)
    np.testing.assert_allclose(np.sort(data, 0), np.sort(written_out(columns), 0), atol=1e-14)
    expected = data.T @ data if shape[0] > shape[1] else data @ data.T
    np.testing.assert_allclose(permuted.gram(Workers(3)), expected, atol=1e-13)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_permutations_are_uniform(store):
    columns, _ = centred_columns(
        store(np.array([[0.0], [0], [1], [2]])), np.empty((4, 0)), Workers()
    )
    copies = columns.permuted(np.zeros(6000, int), 0, Workers())
    _, counts = np.unique(copies.project(np.eye(4), Workers()).round(6), axis=1, return_counts=True)
    assert counts.size == 12
    assert ((counts - 500) ** 2 / 500).sum() < 37  # χ² with 11 degrees of freedom, at 1e-4


@pytest.mark.parametrize("order", ["C", "F"])
def test_products_in_strips_are_right_and_the_same_on_any_threads(order, monkeypatch):
    monkeypatch.setattr(products, "_FEWEST_STRIPS", 1)
    monkeypatch.setattr(products, "_PRODUCTS_BETWEEN_CHECKS", 2**22)
    lines = np.asarray(planted((600, 70), 1), order=order)
    gram = products.gram_of_lines(lines, Workers(1))
    np.testing.assert_allclose(gram, lines @ lines.T, atol=1e-11)
    np.testing.assert_array_equal(products.gram_of_lines(lines, Workers(3)), gram)
    image = products.product(lines.T, gram, Workers(1))
    np.testing.assert_allclose(image, lines.T @ gram, atol=1e-8)
    np.testing.assert_array_equal(products.product(lines.T, gram, Workers(3)), image)


@pytest.mark.parametrize("shape", [(70, 9000, 90), (40, 300, 3000), (3, 4, 5)])
def test_products_of_any_shape_are_cut_alike_on_any_threads(shape):
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=shape[:2]), rng.normal(size=shape[1:])
    for compute, expected in [
        (lambda workers: products.product(left, right, workers), left @ right),
        (lambda workers: products.gram_of_lines(right.T, workers), right.T @ right),
        (lambda workers: products.left_singular(left, workers)[1], np.linalg.svdvals(left)),
    ]:
        with single_threaded_libraries():
            one, three = compute(Workers(1)), compute(Workers(3))
        np.testing.assert_allclose(one, expected, atol=1e-9)
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("shape", [(90, 20), (20, 90), (3, 2)])
@pytest.mark.parametrize("n_threads", [2, 7])
def test_threads_give_scipys_transpose(shape, n_threads):
    X = sparse.csr_array((planted(shape, 1) - 0.5).clip(0) + np.eye(*shape))
    one, more = (centred_columns(X, np.empty((shape[0], 0)), Workers(n))[0] for n in (1, n_threads))
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(more.body, part), getattr(one.body, part))
    np.testing.assert_array_equal(more.gram(Workers(n_threads)), one.gram(Workers()))
