"""Quick parts of benches/calibration/markers.py."""

import numpy as np
import pytest

import nullstraw as ns
from testbed import markers
from testbed.scoreboard import cases, tuning


def found_by_wilcoxon(genes, labels):
    return (ns.fdr.bh(markers.plain_pvalues(genes, labels)) < 0.05).any(axis=0)


def test_slices_of_one_cell_type_have_no_markers():
    genes = markers.genes(tuning.simulated_cells([600], 0, seed=0, n_genes=300))
    X = markers.components(genes)
    for labels in (cases.leiden(X, 1, 0), cases.kmeans(X, 2, 0)):
        assert found_by_wilcoxon(genes, labels).sum() > 20
        assert ns.marker_test(X, labels, features=genes, rng=0).top().empty


def test_two_over_cut_types_keep_their_markers():
    cells = tuning.simulated_cells([400, 400], 0.15, seed=0, n_genes=500)
    genes = markers.genes(cells)
    X = markers.components(genes)
    labels = cases.leiden(X, 2, 0)
    assert labels.max() >= 4
    found = (ns.marker_test(X, labels, features=genes, rng=0).qvalue < 0.05).any(axis=0)
    true = found_by_wilcoxon(genes, cells.obs.truth.to_numpy())
    assert found[true].mean() >= 0.9
    assert true[found].mean() >= 0.95


def test_permuted_genes_are_not_markers():
    genes = markers.genes(cases.cells()["rna_mixes"])
    genes, is_null = markers.permuted(genes, np.random.default_rng(0))
    X = markers.components(genes)
    result = ns.marker_test(X, cases.leiden(X, 2, 0), features=genes, rng=0)
    assert np.all(np.array(markers.null_rates(result.pvalue, is_null)) <= [0.06, 0.002, 0.05])


@pytest.mark.parametrize("against", ["rest", "nearest"])
def test_columns_that_help_to_place_overlapping_groups_are_not_markers(against):
    """With no allowance for the missing information, more than 7% are."""
    pvalues = []
    for seed in range(40):
        X = np.random.default_rng(seed).normal(size=(1500, 24))
        X[:600, :4] += 1.75
        X[:, 4:] *= 1.3
        result = ns.marker_test(X, 2, against=against, rng=seed)
        if len(result.groups) == 2:
            assert (result.qvalue[:, :4] < 0.001).all()
            pvalues.extend(result.pvalue[0, 4:])
    assert len(pvalues) >= 600
    assert 0.02 <= np.mean(np.array(pvalues) < 0.05) <= 0.06


def test_a_noise_column_that_k_means_cuts_along_is_no_marker():
    """Tested on the merged clusters as they are, and not as the lines place the rows, it is."""
    penguins, rates = cases.tables()["penguins"].X, []
    for seed in range(60):
        X = np.column_stack([penguins[:, :3], np.random.default_rng(seed).normal(size=333)])
        result = ns.marker_test(X, 3 + seed % 4, rng=seed)
        rates.append(markers.null_rates(result.pvalue, np.arange(4) == 3)[0])
    assert np.mean(rates) <= 0.06
