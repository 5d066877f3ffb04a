import pickle
import warnings
from dataclasses import replace

import anndata
import joblib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import nullstraw as ns
from nullstraw import _core
from nullstraw._engine.workers import Workers
from nullstraw._linalg import eigen
from nullstraw._linalg.columns import centred_columns
from nullstraw.features import choose_components as choosing
from nullstraw.features.noise import Noise
from testbed.data import DIRECTORY, with_components
from testbed.markers import genes
from tests.strategies import matrices

METHODS = ["deflation", "published"]


def planted(shape, rank, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + rng.normal(size=(shape[0], rank)) @ rng.normal(
        size=(rank, shape[1])
    )


@pytest.mark.parametrize("shape", [(500, 40), (40, 500)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", METHODS)
def test_a_planted_rank_is_recovered(shape, store, method):
    X = planted(shape, 4)
    result = ns.choose_components(store(X), method=method, n_resamples=39, rng=0)
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    assert result.n_components == 4
    np.testing.assert_allclose(result.share[:25], variances[:25] / variances.sum(), rtol=1e-9)
    assert result.pvalue[0] == 1 / 40
    assert (np.diff(result.pvalue) >= 0).all()


@pytest.mark.parametrize("rank", [0, 23])
@pytest.mark.parametrize("method", METHODS)
def test_large_matrices_are_solved_only_as_far_as_needed(rank, method, monkeypatch):
    monkeypatch.setattr(eigen, "LARGEST_GRAM", 0)
    result = ns.choose_components(planted((400, 300), rank), method=method, n_resamples=19, rng=0)
    assert result.n_components == rank
    assert rank < result.share.size < 60


@pytest.mark.parametrize("shape", [(60, 8), (8, 60)])
@pytest.mark.parametrize("method", METHODS)
def test_noise_has_components_at_the_stated_rate(shape, method):
    rng = np.random.default_rng(0)
    noise = rng.exponential(size=(100, *shape)) * np.geomspace(1, 10, shape[1])
    results = [
        ns.choose_components(X, alpha=0.2, method=method, n_resamples=4, rng=rng, n_jobs=1)
        for X in noise
    ]
    assert 8 <= sum(result.n_components > 0 for result in results) <= 32


@pytest.mark.parametrize("shape", [(400, 60), (150, 300)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("strongest", [3e3, 1e10])
def test_weak_components_are_found_beside_strong_ones(shape, store, strongest):
    rng = np.random.default_rng(0)
    X = store(with_components(rng, rng.normal(size=shape), [strongest, 1000, 8, 8]))
    assert ns.choose_components(X, n_resamples=39, rng=0).n_components == 4
    assert ns.choose_components(X, method="published", n_resamples=39, rng=0).n_components <= 2


UNEVEN = {
    "columns": lambda rng: rng.normal(size=(1000, 10)) * np.geomspace(1, 3, 10),
    "one row": lambda rng: rng.normal(size=(20, 500)) * np.where(np.arange(20), 1, 2)[:, None],
    "rows": lambda rng: rng.normal(size=(20, 500)) * np.geomspace(1, 2, 20)[:, None],
}


@pytest.mark.parametrize("kind", UNEVEN)
@pytest.mark.parametrize("rank", [0, 2])
def test_uneven_noise_is_no_component(kind, rank):
    rng = np.random.default_rng(0)
    data = [with_components(rng, UNEVEN[kind](rng), [300, 200][:rank]) for _ in range(20)]
    counts = [ns.choose_components(X, n_resamples=19, rng=rng, n_jobs=1).n_components for X in data]
    assert counts.count(rank) >= 17


@pytest.mark.parametrize("axis", [0, 1])
def test_a_component_is_found_behind_a_loud_row_or_column(axis):
    rng = np.random.default_rng(0)
    X = with_components(rng, rng.normal(size=(100, 100)), [20])
    X.swapaxes(0, axis)[0] = 30 * rng.normal(size=100)
    result = ns.choose_components(X, rng=0)
    assert result.n_components == 2
    assert (result.pvalue[:3] <= 0.05).tolist() == [False, True, False]
    assert "1 of them could be" in result.summary()


def test_a_column_that_dwarfs_the_others_is_judged_by_its_correlations():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(40, 200, 3)) * [1e4, 1, 1]
    counts = [ns.choose_components(X, n_resamples=19, rng=0).n_components for X in noise]
    assert np.count_nonzero(counts) <= 6
    X = noise[0] + np.outer(noise[0, :, 0], [0, 1e-4, 0])
    assert ns.choose_components(X, rng=0).n_components == 1


def test_mixtures_of_three_cell_lines_have_few_components():
    cells = anndata.read_h5ad(DIRECTORY / "cells" / "rna_mixes.h5ad")
    # Two for the mixing shares, and one or two for the amount of RNA.
    assert 2 <= ns.choose_components(genes(cells), rng=0).n_components <= 4


@pytest.mark.parametrize("shape", [(70, 900), (1700, 30)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_null_values_are_the_largest_eigenvalues_of_flipped_residuals(shape, store):
    X = planted(shape, 2).clip(0)
    columns, _ = centred_columns(store(X), np.empty((shape[0], 0)), Workers())
    centred = columns.combine(np.eye(shape[1]), Workers())
    loadings, lengths, scores = np.linalg.svd(centred, full_matrices=False)
    noise = Noise.of(columns, scores[:2], (loadings * lengths).T[:2], Workers())
    noise = replace(noise, loudest=(0, 0))
    entries = sparse.csr_array(noise.entries)
    residuals = centred - centred @ scores[:2].T @ scores[:2]
    np.testing.assert_allclose(entries.data, residuals[entries.nonzero()], atol=1e-7)

    signs = np.random.SFC64(7).random_raw(entries.nnz // 8 + 1).astype("<u8").view(np.uint8)
    expected = []
    for lane in range(8):
        flipped = entries.astype(float)
        flipped.data *= 1.0 - 2 * (signs[: entries.nnz] >> lane & 1)
        null = flipped.toarray() * noise.row_scales
        null -= null.mean(axis=1, keepdims=True)
        null *= np.sqrt(noise.sizes / (null**2).sum(axis=1))[:, None]
        null -= null @ scores[:2].T @ scores[:2]
        null -= loadings[:, :2] @ loadings[:, :2].T @ null
        expected.append(np.linalg.norm(null, ord=2) ** 2)
    found, _ = noise.largest_eigenvalues([7], None, Workers())
    assert np.abs(found - expected).mean() < 0.2 * np.std(expected)
    for simd in _core.simd_levels():
        again, _ = noise.largest_eigenvalues([7], None, Workers(3, simd=simd))
        np.testing.assert_array_equal(again, found)


def test_a_large_matrix_is_resampled_until_the_count_is_clear():
    X = planted((2100, 50), 4)
    quick, full = ns.choose_components(X, rng=0), ns.choose_components(X, n_resamples=39, rng=0)
    assert (len(quick.null_distribution), len(full.null_distribution)) == (8, 39)
    assert quick.n_components == full.n_components == 4
    np.testing.assert_array_equal(quick.pvalue[:4], full.pvalue[:4])
    with joblib.parallel_config("loky"), warnings.catch_warnings(action="error"):
        again = ns.choose_components(X, **quick.settings, rng=0, n_jobs=5)
    np.testing.assert_array_equal(again.null_distribution, quick.null_distribution)


NOISE = {
    "two columns of signs": lambda rng: rng.choice([-1.0, 1.0], size=(200, 2)),
    "outliers that may meet": lambda rng: rng.standard_cauchy((5, 60)),
    "rare events": lambda rng: 1.0 * (rng.random((40, 30)) < 0.03),
}


@pytest.mark.parametrize("kind", NOISE)
def test_stopping_early_keeps_the_count_where_null_values_vary_most(kind, monkeypatch):
    monkeypatch.setattr(choosing, "_MANY_CELLS", 0)
    n_changed = n_made = 0
    for seed in range(60):
        X = NOISE[kind](np.random.default_rng(seed))
        quick, full = (
            ns.choose_components(X, n_resamples=n, rng=seed, n_jobs=1) for n in (None, 39)
        )
        n_changed += quick.n_components != full.n_components
        n_made += len(quick.null_distribution)
    assert n_changed <= 1
    assert n_made < 60 * 20


def test_max_components_is_a_limit_that_the_summary_admits():
    result = ns.choose_components(planted((100, 50), 4), max_components=2, rng=0)
    assert len(result.to_frame()) == result.n_components == 2
    assert result.summary().startswith("At least 2")


def test_a_statistic_that_cannot_change_has_p_one():
    X = np.column_stack([np.arange(9.0), np.ones(9)])
    assert ns.choose_components(X, rng=0).pvalue.tolist() == [1]


@pytest.mark.parametrize(("factor", "shift", "n_jobs"), [(1e-12, 0, 2), (1e12, 0, 5), (1, 1e9, 1)])
def test_one_seed_gives_one_result_at_any_scale(factor, shift, n_jobs):
    X = planted((40, 10), 0).round(2)
    first = pickle.loads(pickle.dumps(ns.choose_components(X, n_resamples=50, rng=3, n_jobs=1)))
    again = ns.choose_components(X * factor + shift, **first.settings, rng=3, n_jobs=n_jobs)
    np.testing.assert_array_equal(again.pvalue, first.pvalue)
    np.testing.assert_allclose(again.null_distribution, first.null_distribution, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"method": "scree"}, "deflation"),
        ({"alpha": 1e-15}, "GB"),
        ({"n_resamples": 10}, "at least 19"),
        ({"max_components": 0}, "max_components"),
        ({"X": [[1, 2], [3, np.inf], [0, 0]]}, "row 1, column 1"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ns.choose_components(**{"X": planted((20, 5), 1), **options})


def test_the_scree_plot_marks_the_kept_components():
    result = ns.choose_components(planted((100, 50), 3), rng=0)
    every, kept = result.plot().axes[0].lines
    np.testing.assert_allclose(every.get_ydata(), 100 * result.share[:20])
    assert kept.get_xdata().tolist() == [1, 2, 3]


@given(matrices(), st.sampled_from(METHODS))
def test_awkward_matrices_give_a_valid_result_or_a_clear_error(X, method):
    try:
        result = ns.choose_components(X, method=method, n_resamples=19, rng=0)
    except ValueError as error:
        assert "X needs at least" in str(error) or "constant" in str(error)  # noqa: PT017
    else:
        assert result.share.sum() == pytest.approx(1)
        assert np.isfinite(result.to_frame()).all(axis=None)
        count = result.n_components
        assert count == len(np.trim_zeros(1 * (result.pvalue <= 0.05), "b")) < min(X.shape)
