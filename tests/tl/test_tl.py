import io

import anndata
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from scipy import sparse
from sklearn.cluster import KMeans

import nullstraw as ns
from nullstraw.cli.main import main
from testbed.data import blobs
from tests.strategies import matrices

RUN = {"rng": 0, "n_resamples": 20}


@pytest.fixture
def adata():
    """As scanpy 1.11 leaves it after pca, neighbors(n_neighbors=12, n_pcs=6) and leiden."""
    pcs, truth = blobs(180, 8, 3, distance=14)
    rng = np.random.default_rng(1)
    X = rng.poisson(1.0, size=(180, 60)).astype(np.float32)
    X[:, :8] += 6 * (truth == 0)[:, None]
    adata = anndata.AnnData(sparse.csr_matrix(X), obsm={"X_pca": pcs.astype(np.float32)})
    adata.obs["leiden"] = pd.Categorical(truth.astype(str))
    adata.obs["kmeans"] = pd.Categorical(np.array(["B", "T", "NK"])[truth])
    adata.obs["donor"] = pd.Categorical(rng.choice(["a", "b"], 180))
    adata.uns["neighbors"] = {
        "connectivities_key": "connectivities",
        "distances_key": "distances",
        "params": {"n_neighbors": 12, "method": "umap", "metric": "euclidean", "n_pcs": 6},
    }
    adata.uns["leiden"] = {"params": {"resolution": 0.4, "random_state": 0, "n_iterations": 2}}
    return adata


def by_leiden(adata, resolution=0.4):
    algorithm = ns.Leiden(n_neighbors=12, resolution=resolution)
    X = adata.obsm["X_pca"][:, :6]
    return ns.membership_test(X, adata.obs["leiden"], algorithm=algorithm, **RUN)


def test_leiden_labels_need_no_further_argument(adata):
    assert ns.tl.membership(adata, "leiden", **RUN) is None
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
    ns.tl.membership(adata, "louvain", **RUN)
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
    options = ["--labels", "leiden", "--seed", "0", "--resamples", "20"]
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
def test_any_matrix_gives_a_record_or_a_clear_error(tool, X):
    adata = anndata.AnnData(X if sparse.issparse(X) else np.asarray(X))
    adata.obs["half"] = np.arange(adata.n_obs) % 2
    options = {"n_pcs": 1} if tool == "features" else {"groupby": "half", "algorithm": alternate}
    try:
        getattr(ns.tl, tool)(adata, key_added="out", n_resamples=5, rng=0, **options)
    except ValueError:
        assert "out" not in adata.uns
    else:
        assert adata.uns["out"]["params"]["rng"] == 0


def alternate(X):
    return np.arange(len(X)) % 2
