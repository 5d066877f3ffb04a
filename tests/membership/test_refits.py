import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from nullstraw import _core
from nullstraw._engine.run import Run
from nullstraw._engine.workers import Workers
from nullstraw.clustering.builtin import KMeans as Lloyd
from nullstraw.clustering.builtin import MiniBatch, Pam
from nullstraw.clustering.kmeans import fit_kmeans
from nullstraw.membership.flat import flat_frame
from nullstraw.membership.plan import Moves, Plan
from nullstraw.membership.resampling import UNMATCHED, KernelRefits, match_clusters
from testbed.data import blobs
from tests.reference import jackstraw as naive
from tests.strategies import seeds

CLUSTERERS = {c.name: c for c in (Lloyd(), MiniBatch(), Pam())}
RUN = Run.start(0, 2, False)


def flat_plan(X, n_synthetic, seed=0, **recipe):
    frame = flat_frame(np.full((1, X.shape[1]), X.shape[1] ** -0.5))
    keeps = {"keeps_clusters": True, "keeps_rows": True}
    return Plan(values=X, n_synthetic=n_synthetic, seed=seed, frame=frame, **keeps, **recipe)


def refits(X, k, algorithm, n_synthetic, seed, count=3):
    """For each resample: hybrid data, replaced rows, their F and labels, and the centres."""
    fit = CLUSTERERS[algorithm].fit(X, k, RUN)
    medoids = [] if fit.medoids is None else fit.medoids.tolist()
    plan, start = flat_plan(X, n_synthetic, seed), KernelRefits(fit.clusterer, fit.centres, medoids)
    statistics, labels, rows, centres = _core.jackstraw_null(plan, start, 0, count, RUN.workers)
    for index in range(count):
        picked, synthetic = _core.synthetic_rows(plan, index, Workers())
        hybrid = X.copy()
        hybrid[picked] = synthetic.reshape(n_synthetic, -1)
        own = slice(index * n_synthetic, (index + 1) * n_synthetic)
        np.testing.assert_array_equal(rows[own], picked)
        yield hybrid, picked, statistics[own], labels[own], centres.reshape(count, k, -1)[index]


@given(
    n=st.sampled_from([12, 90, 700, 2500]),
    p=st.sampled_from([3, 9, 70]),
    k=st.integers(1, 11),
    distance=st.sampled_from([0, 3, 10]),
    share=st.sampled_from([0.1, 0.5, 1]),
    scale=st.sampled_from([1, 1e-12, 1e60]),
    seed=seeds,
)
def test_each_refit_ends_at_a_fixed_point_of_lloyd(n, p, k, distance, share, scale, seed):
    X = blobs(n, p, k, distance, seed)[0] * scale
    for hybrid, picked, _, labels, centres in refits(X, k, "kmeans", int(share * n), seed):
        nearest, moved = naive.lloyd_step(hybrid, centres)
        np.testing.assert_allclose(moved, centres, rtol=0, atol=1e-10 * scale)
        np.testing.assert_array_equal(labels, nearest[picked])


def test_a_refit_in_many_pieces_ends_at_a_fixed_point():
    X = blobs(40_000, 40, 4, 3)[0]
    ((hybrid, *_, centres),) = refits(X, 4, "kmeans", 5000, 0, count=1)
    np.testing.assert_allclose(naive.lloyd_step(hybrid, centres)[1], centres, rtol=0, atol=1e-10)


@pytest.mark.parametrize("algorithm", ["kmeans", "minibatch", "pam"])
def test_null_values_are_the_f_of_synthetic_rows(algorithm):
    X = blobs(60, 12, 3, 1)[0]
    n_medoids = 0
    for hybrid, picked, statistics, labels, centres in refits(X, 3, algorithm, 30, 1, count=8):
        nearest = naive.distances(hybrid, centres).argmin(axis=1)
        np.testing.assert_array_equal(labels, nearest[picked])
        for row, statistic, label in zip(picked, statistics, labels, strict=True):
            centre, others = centres[label], (nearest == label) & (np.arange(60) != row)
            if (hybrid[row] == centre).all():
                centre, n_medoids = hybrid[others].mean(axis=0), n_medoids + 1
            assert statistic == pytest.approx(naive.signed_f(hybrid[row], centre), rel=1e-7)
    assert n_medoids > 0 or algorithm != "pam"


@given(
    n=st.sampled_from([10, 60, 250]),
    k=st.integers(1, 6),
    distance=st.sampled_from([0, 6]),
    seed=seeds,
)
def test_no_swap_improves_a_pam_refit(n, k, distance, seed):
    X = blobs(n, 4, k, distance, seed)[0]
    for hybrid, *_, medoids in refits(X, k, "pam", n // 3, seed):
        to_medoids = naive.distances(hybrid, medoids)
        assert (to_medoids.min(axis=0) == 0).all()
        assert naive.best_swap_cost(hybrid, medoids) >= to_medoids.min(axis=1).sum() * (1 - 1e-5)


@pytest.mark.parametrize("algorithm", ["kmeans", "minibatch", "pam"])
def test_large_data_are_clustered_from_subsamples(algorithm):
    X, truth = blobs(30_000, 6, 4, 20)
    assert adjusted_rand_score(truth, CLUSTERERS[algorithm].fit(X, 4, RUN).groups.codes) > 0.99


def test_kmeans_is_as_good_as_scikit_learns():
    X = blobs(2000, 8, 12, 5)[0]
    labels, centres, inertia = fit_kmeans(X, 12, 0, Workers())
    assert inertia == pytest.approx(((X - centres[labels]) ** 2).sum())
    assert inertia < 1.005 * KMeans(12, n_init=10, random_state=0).fit(X).inertia_


def test_synthetic_rows_draw_evenly_from_their_source():
    X = np.arange(4000.0 * 5).reshape(4000, 5)
    picked, values = _core.synthetic_rows(flat_plan(X, 2000), 0, Workers())
    columns = (values.reshape(2000, 5) - X[picked, :1]).astype(int)
    for drawn in columns.T:
        np.testing.assert_allclose(np.bincount(drawn), np.full(5, 400), atol=75)

    centred = _core.synthetic_rows(flat_plan(X, 2000, centred=True), 0, Workers())[1]
    drawn = values.reshape(2000, 5)
    np.testing.assert_allclose(
        centred.reshape(2000, 5), drawn - drawn.mean(axis=1)[:, None], atol=1e-9
    )


def test_synthetic_rows_take_the_rounds_of_moves_in_turn():
    rng = np.random.default_rng(0)
    X, steps, amounts = rng.normal(size=(50, 4)), rng.normal(size=(3, 4)), rng.normal(size=(2, 50))
    borders = rng.integers(3, size=(2, 50), dtype=np.uint32)
    plan = flat_plan(X, 20, moves=Moves(steps, borders.ravel(), amounts.ravel()))
    for index in range(3):
        picked, values = _core.synthetic_rows(plan, index, Workers())
        moved = X + amounts[index % 2, :, None] * steps[borders[index % 2]]
        np.testing.assert_allclose(values.reshape(20, 4), moved[picked])


def test_clusters_are_matched_one_to_one():
    originals = np.array([[0.0], [10.0]])
    assert match_clusters(np.array([[4.0], [1.0]]), originals).tolist() == [1, 0]
    assert match_clusters(np.array([[9.0], [5.0], [1.0]]), originals).tolist() == [1, UNMATCHED, 0]


@pytest.mark.parametrize("n", [40, 1500])
def test_the_medoid_of_given_labels_has_the_least_distance_to_its_cluster(n):
    X, labels = blobs(n, 3, 2, 4)
    X, labels[:5] = np.exp(X / 2), -1
    medoids = _core.central_rows(X, labels.astype(np.uint32), 2, 0, RUN.workers)
    for label, medoid in enumerate(medoids):
        rows = np.flatnonzero(labels == label)
        assert medoid == rows[naive.distances(X[rows], X[rows]).sum(axis=1).argmin()]
