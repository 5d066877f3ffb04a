import io
import re
import warnings
from functools import partial

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from click.testing import CliRunner
from hypothesis import given
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.neighbors import kneighbors_graph

import nullstraw as ns
from nullstraw.cli.main import main
from nullstraw.io.label_fit import label_fit
from tests.strategies import matrices

RUN = {"rng": 0, "n_resamples": 20}
FLAT = {"baseline": "flat", **RUN}


def by_leiden(adata, resolution=0.4):
    algorithm = ns.Leiden(n_neighbors=12, resolution=resolution)
    X = adata.obsm["X_pca"][:, :6]
    return ns.membership_test(X, adata.obs["leiden"], algorithm=algorithm, **FLAT)


def test_leiden_labels_need_no_further_argument(adata):
    ns.tl.membership(adata, "leiden", **RUN)
    expected = ns.membership_test(adata.obsm["X_pca"][:, :6], adata.obs["leiden"], **RUN)
    np.testing.assert_array_equal(adata.obs["membership_pvalue"], expected.pvalue)
    assert "Leiden" not in str(adata.uns["membership"]["params"])


def test_membership_stores_every_column_for_labels_from_any_source(adata):
    adata.obsm["X_pca"][0, :6] += 40
    adata.obs["type"] = adata.obs["kmeans"].astype(str)
    adata.obs.loc[adata.obs_names[1:40:2], "type"] += " subtype"
    ns.tl.membership(adata, "type", rng=0)
    expected = ns.membership_test(adata.obsm["X_pca"][:, :6], adata.obs["type"], rng=0).to_frame()
    for name in "pvalue", "qvalue", "pip", "confidence", "runner_up", "outlier", "keep":
        np.testing.assert_array_equal(adata.obs[f"membership_{name}"], expected[name])
    assert adata.obs["membership_outlier"].iloc[0]


def test_a_shift_between_batches_is_no_split(adata):
    adata.obsm["X_pca"][adata.obs["donor"] == "b", 0] += 12
    adata.obs["six"] = adata.obs["kmeans"].astype(str) + adata.obs["donor"].astype(str)
    ns.tl.split(adata, "six")
    assert adata.obs["split_merged"].nunique() == 6
    ns.tl.split(adata, "six", batch_key="donor")
    assert list(adata.obs["split_merged"]) == list(adata.obs["kmeans"].astype(str) + "a")
    assert adata.uns["split"]["params"]["batch_key"] == "donor"
    assert "strata" not in adata.uns["split"]["params"]


def test_the_flat_baseline_clusters_as_uns_records(adata):
    assert ns.tl.membership(adata, "leiden", **FLAT) is None
    expected = by_leiden(adata)
    np.testing.assert_array_equal(adata.obs["membership_pvalue"], expected.pvalue)
    np.testing.assert_array_equal(adata.obs["membership_pip"], expected.pip)
    assert list(adata.obs["membership_runner_up"]) == list(expected.runner_up)
    assert adata.obs["membership_runner_up"].dtype == adata.obs["leiden"].dtype
    params = adata.uns["membership"]["params"]
    assert (params["use_rep"], params["n_pcs"], params["rng"]) == ("X_pca", 6, 0)
    assert "0.4" in params["algorithm"]


@pytest.mark.parametrize("params", [{"resolution": None, "random_state": 0}, {"random_state": 0}])
def test_louvain_at_its_default_resolution(adata, params):
    adata.obs["louvain"], adata.uns["louvain"] = adata.obs["leiden"], {"params": params}
    ns.tl.membership(adata, "louvain", **FLAT)
    np.testing.assert_array_equal(adata.obs["membership_pvalue"], by_leiden(adata, 1.0).pvalue)


def test_several_graphs_need_a_key(adata):
    adata.uns["other"] = {"connectivities_key": "c", "params": {"n_neighbors": 9, "n_pcs": 5}}
    with pytest.raises(ValueError, match="neighbors_key"):
        ns.tl.membership(adata, "leiden")
    ns.tl.membership(adata, "leiden", neighbors_key="other", **RUN)
    assert adata.uns["membership"]["params"]["n_pcs"] == 5


def test_options_reach_the_test_and_a_copy_leaves_the_original(adata):
    options = {"n_pcs": 5, "batch_key": "donor", "key_added": "fit", "copy": True}
    copy = ns.tl.membership(adata, "kmeans", **options, **RUN)
    X, obs = adata.obsm["X_pca"][:, :5], adata.obs
    expected = ns.membership_test(X, obs["kmeans"], strata=obs["donor"], **RUN)
    np.testing.assert_array_equal(copy.obs["fit_pvalue"], expected.pvalue)
    assert "fit_pvalue" not in adata.obs
    assert "fit" not in adata.uns


def test_cells_without_a_label_get_nan(adata):
    adata.obs.loc[adata.obs_names[:3], "kmeans"] = None
    ns.tl.membership(adata, "kmeans", **RUN)
    gaps = adata.obs[["membership_pip", "membership_runner_up"]].isna()
    assert gaps[:3].all(axis=None)
    assert not gaps[3:].any(axis=None)


def test_features_uses_the_layer_and_the_highly_variable_genes(adata):
    adata.layers["counts"], adata.X = adata.X, None
    adata.var["highly_variable"] = np.arange(60) < 50
    ns.tl.features(adata, layer="counts", rng=0)
    assert adata.uns["jackstraw"]["params"]["n_pcs"] == 1
    assert (adata.var["jackstraw_qvalue"][:8] < 0.01).all()
    assert list(adata.var["jackstraw_pvalue"].notna()) == list(adata.var["highly_variable"])


def test_split_merges_the_halves_of_one_cloud(adata):
    adata.obs["four"] = KMeans(4, n_init=5, random_state=0).fit_predict(adata.obsm["X_pca"])
    ns.tl.split(adata, "four", rng=0)
    assert len(adata.obs.groupby(["kmeans", "split_merged"], observed=True)) == 3
    assert adata.obs["split_merged"].nunique() == 3
    assert len(adata.uns["split"]["merges"]) == 2


def annotate(adata):
    ns.tl.membership(adata, "leiden", batch_key="donor", **RUN)
    ns.tl.split(adata, "kmeans", rng=0)
    ns.tl.features(adata, n_pcs=1, **RUN)


@pytest.mark.parametrize("is_sparse", [True, False])
def test_backed_data_and_writing(adata, tmp_path, is_sparse):
    if not is_sparse:
        adata.X = adata.X.toarray()
    adata.write_h5ad(tmp_path / "before.h5ad")
    annotate(adata)
    adata.write_h5ad(tmp_path / "after.h5ad")
    backed = anndata.read_h5ad(tmp_path / "before.h5ad", backed="r")
    annotate(backed)
    assert not ns.tl.features(backed, n_pcs=1, copy=True, **RUN).isbacked
    backed.file.close()
    for other in backed, anndata.read_h5ad(tmp_path / "after.h5ad"):
        for name in "obs", "var":
            found, expected = getattr(other, name), getattr(adata, name)
            assert found.to_csv() == expected.to_csv()
        assert other.uns["split"]["pairs"].to_csv() == adata.uns["split"]["pairs"].to_csv()
        np.testing.assert_equal(other.uns["jackstraw"], adata.uns["jackstraw"])


def test_the_command_line_reads_how_the_labels_were_made(adata, tmp_path):
    adata.write_h5ad(path := tmp_path / "cells.h5ad")
    options = ["--labels", "leiden", "--seed", "0", "--resamples", "20", "--baseline", "flat"]
    result = CliRunner().invoke(main, ["membership", str(path), *options], catch_exceptions=False)
    found = pd.read_csv(io.StringIO(result.stdout))
    np.testing.assert_allclose(found["pvalue"], by_leiden(adata).pvalue, rtol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "type"}, "groupby 'type' is not a column of obs"),
        ({"batch_key": "lab"}, "batch_key 'lab' is not a column of obs"),
        ({"use_rep": "X_umap"}, "'X_umap' is not in obsm"),
        ({"n_pcs": 9}, "n_pcs must be from 1 to 8"),
        ({"layer": "raw"}, "layer 'raw' is not in layers"),
        ({"key_added": "leiden"}, "would replace"),
    ],
)
def test_a_refusal_leaves_the_data_alone(adata, options, message):
    before = list(adata.obs), list(adata.uns)
    with pytest.raises(ValueError, match=message):
        ns.tl.membership(adata, **{"groupby": "leiden"} | options)
    assert (list(adata.obs), list(adata.uns)) == before


@pytest.mark.parametrize("tool", ["membership", "split", "features"])
@given(X=matrices())
def test_any_matrix_gives_the_librarys_result_or_its_refusal(tool, X):
    X = X if sparse.issparse(X) else np.asarray(X)
    adata = anndata.AnnData(X)
    first = sparse.csr_array(X).toarray()[:, 0]
    adata.obs["half"] = labels = (first > np.median(first.astype(float))).astype(int)
    test, argument, options = {
        "membership": (ns.membership_test, labels, {"groupby": "half"}),
        "split": (ns.split_test, labels, {"groupby": "half"}),
        "features": (ns.feature_test, 1, {"n_pcs": 1}),
    }[tool]
    call = partial(getattr(ns.tl, tool), adata, key_added="out", rng=0, **options)
    fit, by_chance = label_fit(sparse.csr_array(X).toarray(), adata.obs["half"])
    try:
        expected = test(X, argument, rng=0)
    except ValueError as error:
        expected = str(error)
    if tool != "features" and fit <= by_chance:
        expected = "the labels in 'half' do not fit X"
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=re.escape(expected)):
            call()
        assert (list(adata.obs), list(adata.var), list(adata.uns)) == (["half"], [], [])
    else:
        call()
        stored = {
            "membership": lambda: adata.obs["out_pvalue"],
            "split": lambda: adata.uns["out"]["pairs"]["pvalue"],
            "features": lambda: adata.var["out_pvalue"],
        }[tool]()
        np.testing.assert_array_equal(stored, expected.to_frame()["pvalue"])


def used(adata, groupby="leiden", **options):
    ns.tl.split(adata, groupby, rng=0, **options)
    params = adata.uns["split"]["params"]
    return params["use_rep"], params.get("n_pcs")


def noise(columns):
    return np.random.default_rng(2).normal(size=(180, columns))


@pytest.mark.parametrize("store", [lambda v: [v], lambda v: np.array([v]), np.array])
@pytest.mark.parametrize("number", [int, float])
def test_settings_as_other_tools_store_them(adata, store, number):
    params = {"n_neighbors": number(12), "n_pcs": number(6), "use_rep": "X_pca", "metric": "l2"}
    adata.uns["neighbors"] = {"params": {key: store(value) for key, value in params.items()}}
    adata.uns["leiden"]["params"]["resolution"] = store(0.4)
    ns.tl.membership(adata, "leiden", **FLAT)
    np.testing.assert_array_equal(adata.obs["membership_pvalue"], by_leiden(adata).pvalue)


def test_renamed_and_merged_labels_stay_on_harmonys_embedding(adata):
    adata.obsm["X_pca_harmony"], adata.obsm["X_pca"] = adata.obsm["X_pca"], noise(8)
    adata.uns["neighbors"]["params"] |= {"use_rep": "X_pca_harmony", "bbknn": {"trim": 60}}
    adata.obs = adata.obs.rename(columns={"leiden": "type"})
    adata.obs["lineage"] = adata.obs["type"] == "0"
    assert used(adata, "lineage") == used(adata, "type") == ("X_pca_harmony", 6)
    assert adata.obs["split_merged"].nunique() == 3


@pytest.mark.parametrize("key", ["X_pca", "pca", "PCA"])
@pytest.mark.parametrize("has_distances", [True, False])
def test_the_embedding_is_used_after_genes_are_subset(adata, key, has_distances):
    adata.obsm[key] = adata.obsm.pop("X_pca")
    del adata.uns["neighbors"]["params"]["n_pcs"]
    if has_distances:
        adata.obsp["distances"] = kneighbors_graph(adata.obsm[key], 11, mode="distance")
    assert used(adata[:, :10].copy()) == (key, 8)


def test_a_graph_of_few_variables_was_built_on_x(adata):
    few = anndata.AnnData(adata.obsm["X_pca"], adata.obs)
    few.obsm["X_pca"] = few.X[:, :2]
    few.uns["neighbors"] = {"params": {"n_neighbors": 12}}
    few.obsp["distances"] = kneighbors_graph(few.X, 11, mode="distance")
    assert used(few) == ("X", None)


def test_scanpys_own_example():
    with warnings.catch_warnings(action="ignore"):  # of the file's age
        cells = sc.datasets.pbmc68k_reduced()
    assert used(cells, "louvain") == used(cells, "bulk_labels") == ("X_pca", 50)
    ns.tl.membership(cells, "louvain", baseline="flat", rng=0, n_resamples=2)
    assert "n_neighbors=10" in cells.uns["membership"]["params"]["algorithm"]
    ns.tl.membership(cells, "louvain", **RUN)
    assert cells.obs["membership_pvalue"].between(0, 1).all()


@pytest.mark.parametrize("key", ["X_umap", "UMAP", "X_tsne"])
def test_a_picture_is_used_only_if_named(adata, key):
    adata.obsm[key] = adata.obsm["X_pca"][:, :4]
    adata.uns["neighbors"]["params"] = {"n_neighbors": 12, "use_rep": key}
    with pytest.raises(ValueError, match=r"islands.*candidates are \['X_pca', 'X'\]"):
        used(adata)
    assert used(adata, use_rep=key) == (key, 4)
    del adata.uns["neighbors"]
    assert used(adata) == ("X_pca", 8)


def test_an_unknown_matrix_is_refused_with_the_candidates(adata):
    adata.obsm["X_scVI"] = adata.obsm.pop("X_pca")
    with pytest.raises(ValueError, match=r"is gone.*use_rep.*\['X_scVI', 'X'\]"):
        used(adata)
    adata.obsm["X_pca"] = adata.obsm["X_scVI"]
    del adata.uns["neighbors"]
    with pytest.raises(ValueError, match=r"no neighbour graph.*\['X_scVI', 'X_pca', 'X'\]"):
        used(adata)
    assert used(adata, use_rep="X_scVI") == ("X_scVI", 8)


@pytest.mark.parametrize(("signal", "options"), [(0, {}), (0, {"use_rep": "X_pca"}), (0.08, {})])
def test_labels_that_do_not_fit_are_refused(adata, signal, options):
    adata.obsm["X_scVI"] = adata.obsm["X_pca"]
    adata.obsm["X_pca"] = noise(8) + signal * adata.obsm["X_scVI"]
    with pytest.raises(ValueError, match=r"do not fit 6 columns of X_pca.*1.00 in X_scVI"):
        used(adata, **options)


@pytest.mark.parametrize("shape", [(100, 50), (300, 500), (2000, 30)])
@pytest.mark.parametrize("k", [2, 12])
def test_slices_of_noise_fit_and_shuffled_ones_do_not(shape, k):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    labels = pd.Series(KMeans(k, random_state=0).fit_predict(X))
    assert np.greater(*label_fit(X, labels))
    shuffled = [label_fit(X, pd.Series(rng.permutation(labels))) for _ in range(20)]
    assert sum(fit > by_chance for fit, by_chance in shuffled) <= 1


@pytest.mark.parametrize("groupby", ["leiden", "kmeans"])
def test_the_flat_baseline_refuses_labels_that_it_cannot_reproduce(adata, groupby):
    adata.uns["leiden"]["params"]["resolution"] = 20
    adata.obs.loc[adata.obs_names[::3], "kmeans"] = "B"
    with pytest.raises(ValueError, match=r"does not reproduce 'leiden'|not a k-?means solution"):
        ns.tl.membership(adata, groupby, **FLAT)


def test_a_mask_as_an_array_and_a_sparse_dask_matrix(adata):
    mask = np.arange(60) % 3 > 0
    expected = ns.feature_test(adata.X[:, mask], 1, **RUN)
    adata.X = dask.array.from_array(adata.X, chunks=(50, 60), asarray=False)
    ns.tl.features(adata, n_pcs=1, mask_var=mask, **RUN)
    np.testing.assert_array_equal(adata.var["jackstraw_pvalue"][mask], expected.pvalue)
    assert adata.var["jackstraw_pvalue"][~mask].isna().all()
    with pytest.raises(ValueError, match="each of the 60 variables"):
        ns.tl.features(adata, n_pcs=1, mask_var=mask[1:])


def test_the_command_lines_advice_names_its_own_options(adata, tmp_path):
    adata.obsm["X_scVI"] = adata.obsm.pop("X_pca")
    adata.write_h5ad(path := tmp_path / "cells.h5ad")
    command = ["membership", str(path), "--labels", "kmeans", "--batch", "donor"]
    assert (
        "with --use-rep. The candidates are ['X_scVI'" in CliRunner().invoke(main, command).stderr
    )
    assert CliRunner().invoke(main, [*command, "--use-rep", "X_scVI"]).exit_code == 0
