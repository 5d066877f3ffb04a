from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import nullstraw as ns
from testbed.data import DIRECTORY
from tests.cli.running import nullstraw, python_names, table
from tests.reports.pages import Page

COMMANDS = ["audit", "split", "markers", "membership"]
KINDS = np.arange(300) % 3


@pytest.fixture
def cells():
    """Three kinds in six clusters, with scaled genes in X and sparse ones in raw."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(1, size=(3, 70))[KINDS])
    adata = anndata.AnnData(sparse.csr_matrix(np.log1p(counts), dtype=np.float32))
    adata.var_names = [f"gene{i}" for i in range(70)]
    adata.raw = adata
    adata = anndata.AnnData(sc.pp.scale(adata.X[:, :60].toarray()), raw=adata.raw)
    adata.var_names = adata.raw.var_names[:60]
    sc.pp.pca(adata, 5)
    adata.obsm["X_umap"] = rng.normal(size=(300, 2))
    names = np.array(["9", "8", "10", "2", "1", "0"])
    adata.obs["cut"] = pd.Categorical(names[np.arange(300) % 6], names)
    adata.obs["plate"] = pd.Categorical(rng.choice(["p", "q"], 300))
    adata.write_h5ad("cells.h5ad")
    return adata


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            assert_same(found[key], value)
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected)
    else:
        np.testing.assert_equal(np.asarray(found).tolist(), np.asarray(expected).tolist())


@pytest.mark.parametrize("command", COMMANDS)
def test_the_annotated_file_has_what_the_tool_stores(cells, command):
    before = Path("cells.h5ad").read_bytes()
    options = "--labels cut --batch plate --seed 4 --out new.h5ad --report r.html"
    said = nullstraw(f"{command} cells.h5ad {options}")
    getattr(ns.tl, command)(cells, "cut", batch_key="plate", rng=4)
    cells.write_h5ad("expected.h5ad")
    found, expected = anndata.read_h5ad("new.h5ad"), anndata.read_h5ad("expected.h5ad")
    for part in "obs", "X":
        assert_same(getattr(found, part), getattr(expected, part))
    for part in "uns", "obsm":
        assert_same(dict(getattr(found, part)), dict(getattr(expected, part)))
    assert (found.raw.X != cells.raw.X).nnz == 0
    assert (Path("cells.h5ad").read_bytes(), said.stdout) == (before, "")
    assert python_names(said.stderr + Page("r.html").text) == []
    assert ("on the UMAP" in Page("r.html").text) == (command != "markers")


@pytest.mark.parametrize("options", ["", "--k 5"])
@pytest.mark.parametrize(
    ("command", "column"), [("audit", "group"), ("split", "merged"), ("markers", "group")]
)
def test_clusters_that_were_found_are_written_too(cells, command, column, options):
    nullstraw(f"{command} cells.h5ad {options} --out new.h5ad --seed 0")
    obs = anndata.read_h5ad("new.h5ad").obs
    assert obs[f"{command}_cluster"].nunique() == (5 if options else 3)
    assert adjusted_rand_score(obs[f"{command}_{column}"], KINDS) > 0.95


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_without_raw_the_markers_are_the_genes_of_x(cells, form):
    del cells.raw
    cells.X = form(cells.X)
    cells.write_h5ad("cells.h5ad")
    expected = ns.marker_test(cells.obsm["X_pca"], cells.obs["cut"].array, features=cells.to_df())
    found = table("markers cells.h5ad --labels cut")
    assert list(found["column"]) == 3 * list(cells.var_names)
    np.testing.assert_allclose(found["auc"], expected.auc.ravel())


def test_cells_without_a_label_or_a_batch(cells):
    cells.obs.loc[cells.obs_names[:2], "cut"] = None
    cells.obs.loc[cells.obs_names[-1], "plate"] = None
    cells.write_h5ad("cells.h5ad")
    nullstraw("audit cells.h5ad --labels cut --out all.h5ad")
    assert list(anndata.read_h5ad("all.h5ad").obs["audit_group"].isna()[:3]) == [True, True, False]
    options = "--labels cut --batch plate --drop-missing --report r.html"
    nullstraw(f"audit cells.h5ad {options} --out some.h5ad")
    some = anndata.read_h5ad("some.h5ad")
    assert list(some.obs_names) == list(cells.obs_names[2:-1])
    assert adjusted_rand_score(some.obs["audit_group"], KINDS[2:-1]) == 1


def test_the_input_is_never_replaced_and_a_failed_write_leaves_nothing(cells, monkeypatch):
    def fail(adata, path):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    Path("link.h5ad").symlink_to("cells.h5ad")
    Path("old.h5ad").write_bytes(b"old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(anndata.AnnData, "write_h5ad", fail)
    for command, message in [
        ("audit cells.h5ad --out link.h5ad", "would replace the input file"),
        ("audit cells.h5ad --out old.h5ad --report r.html", "No space left"),
        ("audit cells.h5ad --out new.h5ad.gz", "cannot be written as .h5ad"),
        ("features cells.h5ad --out new.h5ad", "cannot be written as .h5ad"),
    ]:
        assert message in nullstraw(command, status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_audit_of_its_own_groups_keeps_the_labels(cells):
    nullstraw("audit cells.h5ad --out once.h5ad")
    said = nullstraw("audit once.h5ad --labels audit_group --out twice.h5ad", status=2).stderr
    assert "would replace the column 'audit_group'" in said
    assert len(table("audit once.h5ad --labels audit_group")) == 300


def test_raw_counts_are_prepared_and_give_the_known_markers():
    file = DIRECTORY / "cells" / "pbmc3k.h5ad"
    said = nullstraw(f"audit {file} --labels truth --out new.h5ad").stderr
    assert "These are raw counts" in said
    found = anndata.read_h5ad("new.h5ad")
    assert (found.layers["counts"] != anndata.read_h5ad(file).X).nnz == 0
    for kind, gene in {"B": "CD79A", "NK": "GNLY", "CD14+ Mono": "S100A9"}.items():
        assert gene in list(sc.get.rank_genes_groups_df(found, kind, key="audit_markers").names[:6])


def test_counts_can_be_tested_as_they_are():
    counts = np.random.default_rng(0).poisson(3, size=(60, 55))
    anndata.AnnData(counts).write_h5ad("counts.h5ad")
    assert "raw counts" in nullstraw("membership counts.h5ad --k 2").stderr
    found = table("membership counts.h5ad --k 2 --use-rep X --seed 0")
    np.testing.assert_allclose(found["confidence"], ns.membership_test(counts, 2, rng=0).confidence)
