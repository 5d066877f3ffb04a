import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import nullstraw as ns
from nullstraw._engine.workers import Workers
from nullstraw.auditing.gaps import Filling
from testbed.data import DIRECTORY, blobs
from testbed.scenarios import in_a_row
from testbed.scoreboard import cases, lines
from tests.strategies import matrices, seeds

RAW = pd.read_csv(DIRECTORY / "penguins.csv").drop(columns="year")
MEASURED = RAW.select_dtypes("number").columns.tolist()
PENGUINS = RAW.assign(**dict(zip(MEASURED, scale(RAW[MEASURED]).T, strict=True)))


def test_it_gives_the_answers_of_the_three_tests():
    X, _ = blobs(600, 6, 3, 9)
    labels, strata = KMeans(7, n_init=2, random_state=0).fit_predict(X), np.arange(600) % 2
    result = ns.audit(X, labels, strata=strata, rng=1)
    parts = {
        ns.split_test: result.split,
        ns.membership_test: result.membership,
        ns.marker_test: result.markers,
    }
    for test, part in parts.items():
        alone = test(X, labels, **part.settings, rng=part.seed)
        pd.testing.assert_frame_equal(part.to_frame(), alone.to_frame(), check_exact=True)
    rows = result.to_frame()
    assert rows.cluster.tolist() == labels.tolist()
    assert rows.group.tolist() == result.labels.tolist() == result.split.merged_labels().tolist()
    assert result.summary().startswith("The 7 clusters hold 3 distinct groups. Clusters ")


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_penguins_come_as_they_are_and_are_three_species(form):
    result = ns.audit(form(PENGUINS), rng=0)
    assert adjusted_rand_score(PENGUINS.species, result.labels) > 0.9
    assert np.bincount(result.labels).tolist() == sorted(np.bincount(result.labels), reverse=True)
    best = set(result.markers.top(2, only_higher=True).column)
    assert best >= {"species=Adelie", "species=Chinstrap", "species=Gentoo"}
    assert not result.keep()[PENGUINS[MEASURED].isna().all(axis=1)].any()
    assert result.summary().startswith("The rows form 3 distinct groups.")


def test_a_pipeline_sees_the_frame_as_it_is():
    steps = make_pipeline(SimpleImputer(), StandardScaler())
    pipeline = make_pipeline(make_column_transformer((steps, MEASURED)), KMeans(6, n_init=3))
    result = ns.audit(RAW, pipeline, rng=0)
    assert adjusted_rand_score(RAW.species, result.labels) > 0.85
    assert "island=Dream" in result.markers.columns


def test_features_are_tested_in_place_of_x():
    X, truth = in_a_row([200, 200], distance=8)
    genes = sparse.csr_array(np.random.default_rng(0).poisson(0.3 + np.outer(truth, [0, 2, 0])))
    result = ns.audit(X, features=genes, feature_names=["a", "b", "c"], rng=0)
    assert set(result.markers.top(fdr=0.001).column) == {"b"}


@pytest.mark.parametrize("call", [ns.audit, ns.split_test, ns.marker_test])
def test_a_wide_sparse_matrix_is_never_made_dense(call):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], 300)
    marked = rng.poisson(0.1 + 2 * (np.arange(30) % 3 == truth[:, None]))
    X = sparse.hstack([marked, sparse.random_array((900, 50_000), density=2e-4, rng=rng)], "csr")
    tracemalloc.start()
    result = call(X, 2 * truth + np.arange(900) % 2, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 900 * 50_000 / 3
    assert "3 distinct groups" in result.summary()
    assert call is ns.split_test or "of 50,030 columns" in result.summary()


@pytest.mark.parametrize(("n_rows", "k"), [(40, 2), (3000, 40)])
def test_the_number_of_groups_is_found(n_rows, k):
    X, truth = blobs(n_rows, 12, k, 20)
    assert adjusted_rand_score(truth, ns.audit(X, rng=0).labels) == 1


@pytest.mark.parametrize("blanked", [0, 0.1])
def test_real_tables_and_single_populations(blanked):
    rng, tables = np.random.default_rng(0), cases.tables()
    populations = cases.populations(tables, cases.pure_cells(), 0)
    found = lines.unclustered(tables, populations, blanked, rng)
    assert np.mean(found["ARI"]) >= 0.7
    assert np.mean(found["one group"]) >= 0.95
    assert np.min(found["rows placed"]) == 1


def test_a_gap_is_drawn_from_its_conditional_distribution():
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 100, 5], [[1, 8, 0], [8, 100, 0], [0, 0, 1]], 4000)
    gappy = X.copy()
    gappy[:200, 1], gappy[100:300, 2] = np.nan, np.nan
    draws = np.array(list(Filling.fit(gappy, Workers()).versions()))
    errors = draws[:, :200, 1] - (100 + 8 * X[:200, 0])
    assert np.abs(errors.mean(axis=0)).mean() < 1.6
    assert errors.std() == pytest.approx(6, rel=0.1)
    assert (draws == X)[:, ~np.isnan(gappy)].all()


@pytest.mark.parametrize("sizes", [[300, 300], [400, 200]])
@pytest.mark.parametrize("lacking", [[0], [0, 1, 2, 3]])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_row_that_lacks_the_deciding_value_is_doubtful(sizes, lacking, labelled):
    X, truth = in_a_row(sizes, 4, distance=8)
    X[::15, lacking], X[1::15, 1] = np.nan, np.nan
    result = ns.audit(np.c_[X, np.full(600, np.nan)], truth if labelled else None, rng=0)
    assert result.split.n_groups == 2
    assert result.keep()[::15].mean() < 0.3
    assert result.membership.pip[::15].mean() == pytest.approx(0.6, abs=0.12)
    assert result.keep()[1::15].mean() > 0.9
    assert not result.membership.outlier.any()


def test_one_seed_gives_the_same_bits(on_every_width):
    X, _ = blobs(6000, 20, 5, 6)
    X[::7, 3] = np.nan

    def run(n_jobs=2):
        result = ns.audit(X, rng=3, n_jobs=n_jobs)
        return np.r_[result.to_frame().to_numpy(float).ravel(), result.markers.pvalue.ravel()]

    first, *others = [run(1), run(5), *on_every_width(run)]
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_the_map_shows_every_row_once():
    result = ns.audit(PENGUINS, PENGUINS.species.where(PENGUINS.index >= 5), rng=0)
    figure = result.plot()
    figure.canvas.draw()
    (axis,) = figure.axes
    assert sum(len(dots.get_offsets()) for dots in axis.collections) == len(PENGUINS)
    assert {text.get_text() for text in axis.texts} == set(PENGUINS.species)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (PENGUINS[["species", "sex"]], r"no column of numbers among \['species', 'sex'\]"),
        (np.full((9, 2), np.nan), "every cell is NaN"),
        ([[np.nan, 1], [np.inf, 2]], "inf at row 1, column 0"),
    ],
)
def test_bad_input_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        ns.audit(X)


@given(
    matrices(max_rows=80, max_columns=70), st.integers(0, 4), st.booleans(), st.booleans(), seeds
)
def test_awkward_matrices_give_a_valid_result(X, k, gappy, stratified, seed):
    n = X.shape[0]
    if n < 2:
        with pytest.raises(ValueError, match="X needs at least 2 rows"):
            ns.audit(X)
        return
    if gappy and not sparse.issparse(X):
        gaps = np.random.default_rng(seed).random(X.shape) < 0.2
        gaps[0, 0] = False
        X = np.where(gaps, np.nan, X)
    strata = np.arange(n) % 2 if stratified and n >= 10 else None
    result = ns.audit(X, np.arange(n) * k // n if k else None, strata=strata, rng=seed)
    shares = result.to_frame()[["pip", "pvalue", "qvalue"]].to_numpy()
    assert ((shares >= 0) & (shares <= 1)).all()
    assert np.isfinite(result.coordinates).all()
    assert "group" in result.summary()
