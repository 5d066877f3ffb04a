from pathlib import Path

import numpy as np
import pytest
from graspologic_native import leiden_csr
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score, pairwise_distances

import nullstraw as ns
from nullstraw import _core
from nullstraw._engine.run import Run
from nullstraw._engine.workers import Workers
from nullstraw.clustering.neighbours import Neighbours
from testbed.data import blobs, letter, zscore
from tests.strategies import seeds

SCANPY = np.load(Path(__file__).parent.parent / "data" / "scanpy-graph" / "graph.npz")


def graph_of(X, count=14, metric="euclidean"):
    found = Neighbours.of(X, count, metric, Workers())
    arrays = _core.neighbour_graph(found.distances, found.rows, Workers())
    return sparse.csr_array(arrays, shape=(len(X), len(X)), dtype=float)


def modularity(graph, labels, resolution):
    links, total = graph.tocoo(), graph.sum()
    within = links.data[labels[links.row] == labels[links.col]].sum()
    return within / total - resolution * ((np.bincount(labels, graph.sum(1)) / total) ** 2).sum()


def assert_nearest(found, X, metric):
    if metric == "cosine":  # scikit-learn takes a tiny row for zeros
        X = X / np.abs(X).max()
    distances = pairwise_distances(X, metric="minkowski" if metric == "euclidean" else metric)
    np.fill_diagonal(distances, np.inf)
    expected = np.sort(distances, axis=1)[:, : found.rows.shape[1]]
    close = {"rtol": 1e-9, "atol": 1e-12 * (metric == "cosine")}
    np.testing.assert_allclose(found.distances, expected, **close)
    np.testing.assert_allclose(np.take_along_axis(distances, found.rows, 1), expected, **close)
    assert (np.diff(np.sort(found.rows.astype(int)), axis=1) > 0).all()


@given(
    n=st.sampled_from([8, 90, 900]),
    p=st.sampled_from([1, 3, 21]),
    metric=st.sampled_from(["euclidean", "cosine", "manhattan"]),
    share=st.sampled_from([0.2, 0.6, 1]),
    tied=st.booleans(),
    scale=st.sampled_from([1, 1e-12, 1e60]),
    seed=seeds,
)
def test_neighbours_are_exact_before_and_after_replacing(n, p, metric, share, tied, scale, seed):
    X, hybrid = (blobs(n, p, 3, 5, seed + i)[0] for i in (0, 1))
    X, hybrid = ((M.round() + 0.5 if tied else M) * scale for M in (X, hybrid))
    is_picked = np.random.default_rng(seed).permutation(n) < share * n
    hybrid[~is_picked] = X[~is_picked]
    listed = Neighbours.of(X, 7, metric, Workers(2))
    assert_nearest(listed, X, metric)
    found = listed.after_replacing(np.flatnonzero(is_picked), hybrid, 5, Workers(2))
    assert_nearest(found, hybrid, metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_weights_are_scanpys(metric):
    ours = graph_of(SCANPY["X"].astype(float), metric=metric)
    np.testing.assert_allclose(ours.toarray(), SCANPY[metric], atol=1e-4)


def test_the_clusters_are_scanpys():
    labels = ns.Leiden().cluster(SCANPY["X"].astype(float), 0, 0, Workers())
    assert adjusted_rand_score(SCANPY["labels"], labels) > 0.9


@pytest.mark.parametrize("resolution", [0.2, 1, 4])
def test_communities_are_connected_and_as_good_as_graspologics(resolution):
    X = zscore(letter()[0][:3000])
    graph = graph_of(X).sorted_indices()
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data
    found = leiden_csr(*arrays, len(X), resolution=float(resolution), iterations=2, seed=1)[1]
    theirs = np.array([found[row] for row in range(len(X))])
    ours = ns.Leiden(resolution=resolution).cluster(X, 0, 0, Workers())
    assert modularity(graph, ours, resolution) > modularity(graph, theirs, resolution) - 0.003
    for label in range(ours.max() + 1):
        assert connected_components(graph[ours == label][:, ours == label])[0] == 1


def test_a_refit_is_a_fit_of_the_hybrid_data():
    X, picked = blobs(600, 10, 3, 3)[0], np.arange(0, 600, 10)
    hybrid = X.copy()
    hybrid[picked] = blobs(60, 10, 1, 0)[0]
    refit = ns.Leiden().refitter(X, 0, Run.start(0, 1, False))
    np.testing.assert_array_equal(
        refit(picked, hybrid[picked], 5, Workers()), ns.Leiden().cluster(hybrid, 0, 5, Workers())
    )


def test_tied_rows_give_one_answer_on_any_threads_and_width(on_every_width):
    X = blobs(3000, 5, 4, 4)[0].round()
    runs = on_every_width(lambda: [ns.Leiden().cluster(X, 0, 0, Workers(n)) for n in (1, 3)])
    assert (np.array(runs) == runs[0][0]).all()


@pytest.mark.parametrize("n", [1, 2, 5, 40])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_equal_rows_are_one_cluster(n, metric):
    leiden = ns.Leiden(metric=metric, resolution=0.5)
    assert not leiden.cluster(np.zeros((n, 3)), 0, 0, Workers()).any()


def test_a_metric_without_a_value_is_named():
    X = np.vstack([blobs(30, 4, 2, 5)[0], np.ones(4)])
    with pytest.raises(ValueError, match="'correlation' gives no distance"):
        ns.Leiden(metric="correlation").cluster(X, 0, 0, Workers())


def test_a_fit_that_lists_spare_neighbours_is_the_plain_fit():
    X, run = blobs(600, 10, 3, 3)[0], Run.start(0, 1, False)
    found = ns.Leiden().discover(X, run)
    np.testing.assert_array_equal(found.groups.codes, ns.Leiden().find(X, run).codes)
