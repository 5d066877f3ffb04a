"""`pl` draws from what `tl` stored."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import nullstraw as ns

OLD_FILE = Path(__file__).parents[1] / "data" / "release-0.1.0" / "tl.h5ad"
PLOTS = [ns.pl.audit, ns.pl.split, ns.pl.membership, ns.pl.markers]


def pixels(figure):
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())


def ticks(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def points(figure):
    return np.sort(np.concatenate([dots.get_offsets() for dots in figure.axes[0].collections]), 0)


def stacked(axis):
    return [
        (patch.get_data().values - patch.get_data().baseline).tolist() for patch in axis.patches
    ]


def through_a_file(adata, folder):
    adata.write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad")


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("labels", ["text", "numbers", "found"])
def test_a_stored_audit_draws_as_the_result_does(cells, tmp_path, labels):
    cells.var_names = ["twin", *cells.var_names[1:-1], "twin"]
    if labels == "numbers":
        cells.obs["four"] = np.array([2, 10, 1, 30])[cells.obs["four"].cat.codes]
        cells.obs.loc[cells.obs_names[:4], "four"] = -1
    groupby = None if labels == "found" else "four"
    ns.tl.audit(cells, groupby, rng=0)
    X, genes = cells.obsm["X_pca"][:, :6], {"features": cells.X, "feature_names": cells.var_names}
    result = ns.audit(X, cells.obs.get(groupby), **genes, rng=0)
    cells = through_a_file(cells, tmp_path)
    np.testing.assert_array_equal(pixels(ns.pl.split(cells)), pixels(result.split.plot()))
    np.testing.assert_array_equal(pixels(ns.pl.markers(cells)), pixels(result.markers.plot()))
    np.testing.assert_allclose(points(ns.pl.audit(cells)), points(result.plot()), atol=1e-4)
    ours, theirs = ns.pl.membership(cells), result.membership.plot()
    assert list(map(stacked, ours.axes)) == list(map(stacked, theirs.axes[:2]))


def test_each_tools_own_result_comes_before_the_audits(cells):
    ns.tl.audit(cells, "four", rng=0)
    ns.tl.split(cells, "leiden")
    ns.tl.markers(cells, "leiden", against="nearest")
    ns.tl.membership(cells, "leiden", rng=0)
    assert sorted(name[0] for name in ticks(ns.pl.split(cells))) == ["0", "1", "2"]
    assert len(ticks(ns.pl.split(cells, key="audit"))) == 4
    assert ticks(figure := ns.pl.markers(cells)) == ["0", "1", "2"]
    assert "nearest" in figure.axes[0].get_title()
    assert ticks(ns.pl.markers(cells, key="audit_markers")) == ["B", "NK", "T"]
    assert len(ns.pl.membership(cells).axes[0].patches) == 3
    assert len(ns.pl.membership(cells, key="audit").axes[0].patches) == 4


def test_the_map_is_the_users_umap_and_follows_a_subset(cells):
    ns.tl.audit(cells, "four", key_added="check", rng=0)
    cells.obsm["X_umap"] = np.random.default_rng(0).normal(size=(180, 2))
    some = cells[::3]
    for basis, key in (None, "X_umap"), ("pca", "X_pca"):
        figure = ns.pl.audit(some, key="check", basis=basis)
        np.testing.assert_array_equal(points(figure), np.sort(some.obsm[key][:, :2], 0))
        assert figure.axes[0].get_xlabel() == f"{key[2:].upper()} 1"
    with pytest.raises(ValueError, match="obsm lacks 'tsne'"):
        ns.pl.audit(cells, key="check", basis="tsne")


def test_what_the_first_release_stored_is_drawn():
    old = anndata.read_h5ad(OLD_FILE)
    tree = ns.pl.split(old)
    sizes = old.obs["slice"].value_counts()
    assert sorted(ticks(tree)) == [f"{name} ({sizes[name]})" for name in "0123"]
    leaves = {
        name[0]: line.get_color()
        for name, line in zip(ticks(tree), tree.axes[0].lines[:4], strict=True)
    }
    assert [name for name in "0123" if (leaves[name] == leaves["0"]).all()] == ["0", "3"]
    for axis in ns.pl.membership(old).axes:
        assert np.sum(stacked(axis), axis=1).tolist() == [16, 16, 16]


def test_an_old_split_that_compared_only_some_neighbours_shows_every_cluster():
    old = anndata.read_h5ad(OLD_FILE)
    old.uns["split"]["pairs"] = old.uns["split"]["pairs"].iloc[[1, 2]]
    assert sorted(name[0] for name in ticks(ns.pl.split(old))) == list("0123")
    old.obs["slice"] = old.obs["slice"].cat.rename_categories(list("abcd"))
    with pytest.raises(ValueError, match="no longer those"):
        ns.pl.split(old)


@pytest.mark.parametrize("n_cells", [4, 60])
def test_one_group_or_none_is_drawn(cells, tmp_path, n_cells):
    one = cells[cells.obs["kmeans"] == "B"][:n_cells].copy()
    ns.tl.audit(one, rng=0)
    one = through_a_file(one, tmp_path)
    assert len(points(ns.pl.audit(one))) == one.n_obs
    assert ticks(ns.pl.split(one)) == [f"0 ({one.n_obs})"]
    assert np.sum(stacked(ns.pl.membership(one).axes[0])) == one.n_obs
    assert "no markers" in ns.pl.markers(one).axes[0].texts[0].get_text().replace("\n", " ")


@pytest.mark.parametrize("plot", PLOTS)
def test_a_missing_result_names_the_tool_and_the_other_keys(cells, plot):
    with pytest.raises(ValueError, match=rf"run ns.tl.{plot.__name__} first$"):
        plot(cells)
    ns.tl.audit(cells, "four", key_added="check", rng=0)
    with pytest.raises(ValueError, match=r"pass one of \['check"):
        plot(cells)
    with pytest.raises(TypeError, match="must be an AnnData"):
        plot(pd.DataFrame())
