import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import nullstraw as ns
from nullstraw._linalg import eigen
from nullstraw.features import choose_components as choosing
from tests.strategies import matrices


def planted(shape, rank, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + rng.normal(size=(shape[0], rank)) @ rng.normal(
        size=(rank, shape[1])
    )


@pytest.mark.parametrize("shape", [(500, 40), (40, 500)])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_planted_rank_is_recovered(shape, store):
    X = planted(shape, 4)
    result = ns.choose_components(store(X), n_resamples=39, rng=0)
    variances = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    assert result.n_components == 4
    np.testing.assert_allclose(result.share[:30], variances[:30] / variances.sum(), rtol=1e-9)
    assert result.pvalue[0] == 1 / 40
    assert (np.diff(result.pvalue) >= 0).all()


@pytest.mark.parametrize("rank", [0, 23])
def test_large_matrices_are_solved_only_as_far_as_needed(rank, monkeypatch):
    monkeypatch.setattr(eigen, "LARGEST_GRAM", 0)
    result = ns.choose_components(planted((400, 300), rank), n_resamples=19, rng=0)
    assert result.n_components == rank
    assert rank < result.share.size < 50


@pytest.mark.parametrize("shape", [(60, 8), (8, 60)])
def test_noise_has_components_at_the_stated_rate(shape):
    rng = np.random.default_rng(0)
    noise = rng.exponential(size=(100, *shape)) * np.geomspace(1, 10, shape[1])
    results = [ns.choose_components(X, alpha=0.2, n_resamples=4, rng=rng, n_jobs=1) for X in noise]
    assert 8 <= sum(result.n_components > 0 for result in results) <= 32


def test_a_large_matrix_is_permuted_until_the_count_is_clear():
    X = planted((2100, 50), 4)
    quick, full = ns.choose_components(X, rng=0), ns.choose_components(X, n_resamples=39, rng=0)
    assert (len(quick.null_distribution), len(full.null_distribution)) == (2, 39)
    np.testing.assert_array_equal(quick.pvalue, full.pvalue)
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


@given(matrices())
def test_awkward_matrices_give_a_valid_result_or_a_clear_error(X):
    try:
        result = ns.choose_components(X, n_resamples=19, rng=0)
    except ValueError as error:
        assert "X needs at least" in str(error) or "constant" in str(error)  # noqa: PT017
    else:
        assert result.share.sum() == pytest.approx(1)
        assert result.n_components == (result.pvalue <= 0.05).sum() < min(X.shape)
