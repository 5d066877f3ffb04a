"""The kernel and the tails, for given labels, against SciPy and against every permutation."""

from dataclasses import astuple
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse, stats

from nullstraw._engine.inputs import unnamed_table
from nullstraw._engine.workers import Workers
from nullstraw.markers.columns import as_columns
from nullstraw.markers.rank_sums import Design, rank_sums
from nullstraw.markers.tails import pvalues, z_scores
from testbed.markers import shuffled_columns
from tests.strategies import matrices, seeds


def sums_of(X, labels, *, tested=None, strata=None, rivals=None, n_threads=2):
    workers, tested = Workers(n_threads), labels if tested is None else tested
    columns = as_columns(X, None, unnamed_table(labels[:, None]), workers)
    return rank_sums(columns, Design.of(labels, tested, strata, labels.max() + 1, rivals), workers)


def counts(n_rows, n_columns):
    rng = np.random.default_rng(0)
    shape = n_rows, n_columns
    X = rng.poisson(np.geomspace(0.01, 3, n_columns), shape) * rng.integers(-9, 40, shape)
    return X.astype(float), rng.integers(-1, 4, n_rows)


@pytest.mark.parametrize("rivals", [None, np.array([1, 0, 0, 2])])
def test_auc_follows_the_described_rows_and_z_the_tested_ones(rivals):
    X, labels = counts(3000, 12)
    X[:, 6:] *= np.random.default_rng(1).lognormal(size=(3000, 6))
    X[::7, 4:8], X[::11, 5] = np.nan, -np.nan
    tested = np.where((np.arange(3000) % 9 == 0) & (labels >= 0), 3 - labels, labels)
    sums = sums_of(X, labels, tested=tested, rivals=rivals)

    def sides(labels, group):
        other = (labels >= 0) & (labels != group) if rivals is None else labels == rivals[group]
        return X[labels == group], X[other]

    for group in range(4):
        own, other = sides(labels, group)
        u = stats.mannwhitneyu(own, other, nan_policy="omit").statistic
        pairs = np.isfinite(own).sum(axis=0) * np.isfinite(other).sum(axis=0)
        weight = sums.weight[group]
        np.testing.assert_allclose(0.5 + sums.weighted_excess_auc[group] / weight, u / pairs, 1e-13)
        difference = np.nanmean(own, axis=0) - np.nanmean(other, axis=0)
        np.testing.assert_allclose(sums.weighted_difference[group] / weight, difference, 1e-9)
        test = stats.mannwhitneyu(*sides(tested, group), use_continuity=False, nan_policy="omit")
        np.testing.assert_allclose(
            2 * stats.norm.sf(abs(z_scores(sums)[group])), test.pvalue, 1e-10
        )


@pytest.mark.parametrize("chosen", [(1, 1), (2, 3), (6, 2), (4, 0)])
def test_the_cumulants_are_those_of_all_permutations_within_strata(chosen):
    parts = [np.array([0, 0, 0, 0, 1, 5, 5, -2.0]), np.array([3, 0, 0, 7, 7, 8.0])]
    scores = [stats.rankdata(part) / (len(part) + 1) - 0.5 for part in parts]
    draws = [map(sum, combinations(score, n)) for score, n in zip(scores, chosen, strict=True)]
    totals = np.sum(list(product(*draws)), axis=1)
    labels = np.r_[np.arange(8) >= chosen[0], np.arange(6) >= chosen[1]].astype(int)
    sums = sums_of(np.concatenate(parts)[:, None], labels, strata=np.repeat([0, 1], [8, 6]))
    second, third, fourth = stats.moment(totals, [2, 3, 4])
    np.testing.assert_allclose(
        np.array([sums.score, sums.variance, sums.third_cumulant, sums.fourth_cumulant])[:, 0, 0],
        [totals[0], second, third, fourth - 3 * second**2],
        atol=1e-14,
    )


def _unsorted(X):
    return sparse.csr_array(X[:, ::-1])[:, np.arange(X.shape[1])[::-1]]


def _with_each_cell_twice(X):
    half = sparse.csr_array(X / 2)
    return sparse.csr_array((half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr), X.shape)


def _with_stored_zeros(X):
    matrix = sparse.csc_array(X + (X == 0) * 0.5)
    matrix.data[matrix.data == 0.5] = -0.0
    return matrix


def _with_wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = [np.asfortranarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array, _unsorted]


@pytest.fixture(scope="module")
def large():
    """Enough values for several slabs and bands."""
    X, labels = counts(12_000, 150)
    options = {"labels": labels, "strata": np.arange(len(X)) % 3}
    return X, options, astuple(sums_of(X, **options, n_threads=1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4", "i2"])
def test_every_format_type_and_number_of_threads_gives_the_same_bits(large, form, dtype):
    X, options, expected = large
    found = sums_of(form(X.astype(dtype)), **options, n_threads=3)
    np.testing.assert_array_equal(astuple(found), expected)


@pytest.mark.parametrize("form", [_with_each_cell_twice, _with_stored_zeros, _with_wide_indices])
def test_an_untidy_sparse_matrix_is_read_and_left_as_it_was(large, form):
    X, options, expected = large
    matrix = form(X)
    before = matrix.data.copy(), matrix.indices.copy()
    np.testing.assert_array_equal(astuple(sums_of(matrix, **options)), expected)
    np.testing.assert_array_equal((matrix.data, matrix.indices), before)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, np.asarray])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i4"])
def test_the_usual_matrices_are_not_copied(form, dtype):
    matrix = form(counts(50, 5)[0].astype(dtype))
    (block,) = as_columns(matrix, None, unnamed_table(np.zeros((50, 1))), Workers()).blocks
    for part in ("data", "indices") if sparse.issparse(matrix) else ("T",):
        assert np.shares_memory(getattr(block, part), getattr(matrix, part))


def test_a_sparse_matrix_with_a_position_out_of_range_is_refused():
    X, labels = counts(50, 5)
    matrix = sparse.csr_array(X)
    matrix.indices[-1] = 5
    with pytest.raises(ValueError, match="must be < 5"):
        sums_of(matrix, labels)


@pytest.mark.parametrize("share", [0.002, 0.02, 0.1, 0.5, 0.97])
@pytest.mark.parametrize("ones", [1, 3, 10, 60, 400])
def test_the_tail_of_a_binary_column_is_close_to_the_exact_one(share, ones):
    n_rows, n = 1000, round(1000 * share)
    inside = np.arange(max(0, ones + n - n_rows), min(n, ones) + 1)
    rows = np.arange(n_rows)[:, None]
    X = (rows < inside) | ((rows >= n) & (rows < n + ones - inside))
    found = pvalues(sums_of(X, (rows[:, 0] >= n).astype(int)))[0]
    law = stats.hypergeom(n_rows, ones, n)
    exact = np.minimum(1, 2 * np.minimum(law.cdf(inside), law.sf(inside - 1)))
    small, moderate = exact < 0.1, (exact > 0.001) & (exact < 0.1)
    # For one rare value, the gamma's tail tends to 4 E₁(1) = 0.878 of the exact one.
    assert (found[small] >= 0.87 * exact[small]).all()
    assert (found[moderate] <= 15 * exact[moderate]).all()


@pytest.mark.parametrize(
    ("size", "values"),
    [(6, [1, 2, 3]), (6, range(1, 21)), (30, range(1, 11)), (6, [-2, -1, 1, 2]), (5, range(300))],
)
def test_shuffled_sparse_columns_are_not_found_too_often(size, values):
    X = shuffled_columns(values, 300, 20_000, np.random.default_rng(0))
    found = pvalues(sums_of(X, (np.arange(300) >= size).astype(int)))
    for level in (0.05, 0.01, 0.001):
        assert np.mean(found < level) <= 1.05 * level


def test_rare_values_on_both_sides_of_zero_get_a_long_tail():
    X = np.zeros((500, 1))
    X[[0, 1, 20, 21], 0] = 1, 1, -1, -1
    sums = sums_of(X, (np.arange(500) >= 10).astype(int))
    both_inside_and_neither_other = 10 * 9 * 490 * 489 / (500 * 499 * 498 * 497)
    assert sums.third_cumulant[0, 0] == 0
    assert 1 <= pvalues(sums)[0, 0] / (2 * both_inside_and_neither_other) < 20


@given(matrices(), seeds)
def test_any_matrix_gets_the_auc_of_counting_pairs(X, seed):
    dense = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
    labels = np.random.default_rng(seed).integers(2, size=len(dense))
    sums = sums_of(X, labels)
    signs = np.sign(dense[labels == 0][:, None] - dense[labels == 1]).sum(axis=(0, 1))
    np.testing.assert_allclose(2 * (len(dense) + 1) * sums.score[0], signs, atol=1e-9)
    assert ((pvalues(sums) > 0) & (pvalues(sums) <= 1)).all()
