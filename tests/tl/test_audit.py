"""`tl.audit` and `tl.markers`, and scanpy's reading of what they store."""

import tracemalloc
import warnings

import anndata
import dask.array
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import nullstraw as ns

TOOLS = pytest.mark.parametrize(
    ("tool", "key"), [("audit", "audit_markers"), ("markers", "markers")]
)


def scanpys_table(adata, key, group=None):
    return sc.get.rank_genes_groups_df(adata, group, key=key)


def through_a_file(adata, folder):
    adata.write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad")


@pytest.mark.parametrize("batch_key", [None, "donor"])
def test_the_audit_stores_the_librarys_answers(cells, batch_key):
    assert ns.tl.audit(cells, "four", batch_key=batch_key, rng=0) is None
    obs, strata = cells.obs, cells.obs.get(batch_key)
    expected = ns.audit(
        cells.obsm["X_pca"][:, :6], obs["four"], features=cells.X, strata=strata, rng=0
    )
    for name, column in expected.to_frame().drop(columns="cluster").items():
        np.testing.assert_array_equal(obs[f"audit_{name}"], column)
    assert list(obs["audit_group"]) == list(obs["kmeans"])
    assert cells.uns["audit"]["summary"] == expected.summary()
    assert cells.uns["audit"]["merges"].to_numpy().tolist() == [["B", "B"], ["B2", "B"]]
    found = scanpys_table(cells, "audit_markers").set_index(["group", "names"])
    found = found.loc[pd.MultiIndex.from_product([expected.markers.groups, cells.var_names])]
    np.testing.assert_array_equal(found["pvals"], expected.markers.pvalue.ravel())
    np.testing.assert_array_equal(found["pvals_adj"], expected.markers.qvalue.ravel())


def test_the_audit_finds_the_groups_without_labels(cells):
    ns.tl.audit(cells, rng=0)
    assert list(cells.obs["audit_group"].cat.categories) == ["0", "1", "2"]
    assert len(cells.obs.groupby(["kmeans", "audit_group"], observed=True)) == 3
    assert cells.obs["audit_runner_up"].dtype == cells.obs["audit_group"].dtype


def test_the_audits_map_is_never_taken_for_the_clustered_matrix(cells):
    del cells.uns["neighbors"]
    for _ in range(2):
        ns.tl.audit(cells, "four", rng=0)
        assert cells.uns["audit"]["params"]["use_rep"] == "X_pca"


@TOOLS
@pytest.mark.parametrize("base", [None, 2])
def test_scores_and_fold_changes_are_scanpys_where_the_groups_are_clear(cells, tool, key, base):
    cells.uns["log1p"] = {"base": base}
    getattr(ns.tl, tool)(cells, "kmeans")
    sc.tl.rank_genes_groups(cells, "kmeans", method="wilcoxon", tie_correct=True)
    ours, theirs = (scanpys_table(cells, name) for name in (key, "rank_genes_groups"))
    assert list(ours) == list(theirs)
    assert ours.groupby("group", observed=True)["scores"].is_monotonic_decreasing.all()
    ours, theirs = (table.set_index(["group", "names"]).sort_index() for table in (ours, theirs))
    np.testing.assert_allclose(ours["logfoldchanges"], theirs["logfoldchanges"], atol=1e-4)
    np.testing.assert_allclose(ours["scores"], theirs["scores"], rtol=0.01, atol=0.02)


def test_the_fold_change_of_a_few_counts_is_the_ratio_of_their_means(cells):
    cells = cells[:, :50].copy()
    ns.tl.markers(cells, "four", layer="counts")
    counts, is_b = cells.to_df("counts"), cells.obs["kmeans"] == "B"
    found = scanpys_table(cells, "markers", "B").set_index("names")["logfoldchanges"]
    expected = np.log2(counts[is_b].mean() / counts[~is_b].mean())
    np.testing.assert_allclose(found[cells.var_names], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("tool", "key", "names", "options"),
    [
        ("audit", "audit_markers", ["B", "B2", "NK", "T"], {}),
        ("audit", "audit_markers", [3, 10, 1, 2], {"values_to_plot": "logfoldchanges"}),
        ("markers", "markers", [3, 10, 1, 2], {}),
        ("markers", "markers", ["B/1", "é", "$", " "], {"values_to_plot": "scores"}),
    ],
)
def test_scanpy_plots_the_markers_from_a_file(cells, tmp_path, tool, key, names, options):
    cells.obs["four"] = np.array(names)[cells.obs["four"].cat.codes]
    getattr(ns.tl, tool)(cells, "four")
    cells = through_a_file(cells, tmp_path)
    options = {"key": key, "n_genes": 8, "return_fig": True, **options}
    with warnings.catch_warnings(action="ignore"):  # scanpy's own, of pandas and matplotlib
        plot = sc.pl.rank_genes_groups_dotplot(cells, **options)
        plot.make_figure()
    groups = [str(name) for name in plot.categories_order]
    assert set(groups) == {str(names[0]), *map(str, names[2:])}
    start = 8 * cells.uns[key]["names"].dtype.names.index(str(names[0]))
    assert set(plot.var_names[start : start + 8]) == set(cells.var_names[:8])


def test_a_second_run_does_not_meet_the_first_ones_dendrogram(cells):
    for groupby in "four", "leiden":
        ns.tl.markers(cells, groupby)
        with warnings.catch_warnings(action="ignore"):
            plot = sc.pl.rank_genes_groups_dotplot(cells, key="markers", return_fig=True)
    assert set(plot.categories_order) == {"0", "1", "2"}


@TOOLS
def test_genes_come_from_raw_as_in_scanpy(cells, tool, key):
    cells.raw = cells
    cells = cells[:, 20:].copy()
    for options, n_genes in ({}, 60), ({"use_raw": False}, 40), ({"layer": "counts"}, 40):
        getattr(ns.tl, tool)(cells, "four", **options)
        assert len(cells.uns[key]["names"]) == n_genes
        assert cells.uns[key]["params"]["use_raw"] == (n_genes == 60)
        assert cells.uns[key]["params"]["use_rep"] == "X_pca"


def test_without_an_embedding_the_layer_is_what_was_clustered(cells):
    bare = anndata.AnnData(obs=cells.obs, var=cells.var[:8], layers={"scaled": cells.obsm["X_pca"]})
    ns.tl.audit(bare, "four", layer="scaled", rng=0)
    assert list(bare.obs["audit_group"]) == list(bare.obs["kmeans"])


def test_without_genes_the_components_are_the_markers(cells):
    bare = anndata.AnnData(obs=cells.obs, obsm=dict(cells.obsm))
    ns.tl.audit(bare, "four", rng=0)
    assert set(bare.uns["audit_markers"]["names"]["T"]) == {f"X_pca{i}" for i in range(1, 9)}


@pytest.mark.parametrize(
    "form", ["dense", "csc", "dask", "backed", "backed dense", "backed closed"]
)
def test_every_form_of_x_gives_the_same_markers(cells, tmp_path, form):
    expected = scanpys_table(ns.tl.audit(cells, "four", rng=0, copy=True), "audit_markers")
    assert "audit" not in cells.uns
    if "dense" in form or form == "csc":
        cells.X = cells.X.tocsc() if form == "csc" else cells.X.toarray()
    if form == "dask":
        cells.X = dask.array.from_array(cells.X, chunks=(50, 60), asarray=False)
    if "backed" in form:
        cells.write_h5ad(tmp_path / "cells.h5ad")
        cells = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    if "closed" in form:
        cells.file.close()
    ns.tl.audit(cells, "four", rng=0)
    cells.file.close()
    pd.testing.assert_frame_equal(scanpys_table(cells, "audit_markers"), expected)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_the_genes_are_not_copied(form):
    rng = np.random.default_rng(0)
    pcs = rng.normal(size=(4000, 3)) + 9 * (np.arange(4000) % 2)[:, None]
    X = rng.random((4000, 1500), dtype=np.float32)
    adata = anndata.AnnData(form(X), obsm={"X_pca": pcs})
    adata.obs["half"] = np.arange(4000) % 2
    ns.tl.audit(adata, "half", rng=0)  # loads the modules
    tracemalloc.start()
    ns.tl.audit(adata, "half", rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@TOOLS
@pytest.mark.parametrize("missing", [None, "-1"])
def test_cells_without_a_label_are_in_no_group(cells, tmp_path, tool, key, missing):
    cells.obs["four"] = cells.obs["four"].astype(object).mask(np.arange(180) < 6, missing)
    getattr(ns.tl, tool)(cells, "four")
    groups = through_a_file(cells, tmp_path).obs[f"{tool}_group"]
    assert groups[:6].isna().all()
    assert list(groups[6:]) == list(cells.obs["kmeans"][6:])
    assert cells.uns[key]["names"].dtype.names == ("B", "NK", "T")


@TOOLS
def test_one_population_has_no_marker(cells, tmp_path, tool, key):
    one = cells[cells.obs["kmeans"] == "B"].copy()
    getattr(ns.tl, tool)(one, "four")
    table = scanpys_table(through_a_file(one, tmp_path), key)
    assert len(table) == 60
    assert (table["pvals_adj"] == 1).all()


def test_markers_against_the_nearest_group(cells):
    ns.tl.markers(cells, "four", against="nearest", key_added="near")
    expected = ns.marker_test(
        cells.obsm["X_pca"][:, :6], cells.obs["four"], features=cells.X, against="nearest"
    )
    stored = cells.uns["near"]
    assert list(stored["groups"]["against"]) == list(expected.groups[expected.rivals])
    np.testing.assert_array_equal(np.sort(stored["aucs"]["T"]), np.sort(expected.auc[2]))


@pytest.mark.parametrize("tool", ["audit", "markers"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": "type"}, "groupby 'type' is not a column of obs"),
        ({"layer": "raw"}, "layer 'raw' is not in layers"),
        ({"use_raw": True}, "there is no raw"),
        ({"use_raw": True, "layer": "counts"}, "either layer or use_raw"),
        ({"groupby": "my_group", "key_added": "my"}, r"would replace obs\['my_group'\]"),
        ({"groupby": "donor"}, "do not fit"),
    ],
)
def test_a_refusal_leaves_the_data_alone(cells, tool, options, message):
    cells.obs["my_group"] = cells.obs["four"]
    before = repr(cells)
    with pytest.raises(ValueError, match=message):
        getattr(ns.tl, tool)(cells, **{"groupby": "four"} | options)
    assert repr(cells) == before


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_cells_may_share_their_names(cells):
    cells.obs_names = ["twin"] * 180
    ns.tl.audit(cells, "four", batch_key="donor", rng=0)
    assert list(cells.obs["audit_group"]) == list(cells.obs["kmeans"])


@TOOLS
def test_a_view_gets_the_result_and_its_parent_none(cells, tool, key):
    view, before = cells[10:], repr(cells)
    with pytest.warns(anndata.ImplicitModificationWarning):
        getattr(ns.tl, tool)(view, "four")
    assert key in view.uns
    assert repr(cells) == before


def test_depth_makes_no_marker_among_raw_counts():
    rng, kinds = np.random.default_rng(0), np.repeat([0, 1], 200)
    rates = np.outer(1 + kinds, np.full(100, 20.0))
    rates[kinds == 1, 0] *= 2
    cells = anndata.AnnData(rng.poisson(rates).astype(np.float32))
    cells.obsm["X_pca"] = rng.normal(size=(400, 3)) + np.outer(kinds, [9, 0, 0])
    cells.obs["kind"] = kinds
    counts = cells.X.copy()
    ns.tl.markers(cells, "kind")
    found = cells.uns["markers"]
    assert found["names"]["1"][0] == "0"
    assert (found["pvals_adj"]["1"] < 0.01).sum() < 5
    np.testing.assert_array_equal(cells.X, counts)
