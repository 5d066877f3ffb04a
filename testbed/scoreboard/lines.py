"""The scoreboard's lines, their targets, and how each is scored."""

from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import nullstraw as ns

from . import cases

#: line: how its cases are summed up, and the lowest and highest value that meet the target
TARGETS = {
    "over-cut tables: ARI after merging": ("mean", 0.7, 1),
    "cells: ARI after merging": ("mean", 0.76, 1),
    "cells: ARI lost by merging, at worst": ("max", -1, 0.12),
    "one population: left as one group": ("mean", 0.95, 1),
    "one population: rows with p < 0.05": ("mean", 0, 0.05),
    "misclustered rows: AUROC of confidence": ("mean", 0.94, 1),
    "well-clustered rows kept": ("mean", 0.92, 1),
    "well-clustered rows kept, at worst": ("min", 0.8, 1),
    "midway rows kept": ("mean", 0, 0.4),
    "typo rows kept": ("mean", 0, 0.15),
    "doublets: AUROC of p": ("mean", 0.85, 1),
    "doublets kept": ("mean", 0, 0.5),
    "ambient droplets kept": ("mean", 0, 0.5),
}


def merged(X, labels):
    return ns.split_test(X, labels, rng=0).merged_labels()


def judged_rows(X, labels):
    result = ns.membership_test(X, labels, rng=0)
    return result.pvalue, result.keep(), result.confidence


def well_clustered(truth, labels):
    """Real rows whose kind is the commonest real one in their cluster."""
    real = truth >= 0
    commonest = pd.crosstab(labels[real], truth[real]).idxmax(axis=1)
    return real & (commonest.reindex(labels).to_numpy() == truth)


def score(tables, cells, populations, seed: int) -> dict[str, dict[str, float]]:
    """Each line's value on each case."""
    rng, lines = np.random.default_rng(seed), defaultdict(dict)

    def judge_rows(name, data, labels):
        pvalue, keep, _ = judged_rows(data.X, labels)
        kept = keep[well_clustered(data.truth, labels)].mean()
        lines["well-clustered rows kept"][name] = lines["well-clustered rows kept, at worst"][
            name
        ] = kept
        return pvalue, keep

    for name, data in tables.items():
        k = data.truth.max() + 1
        for cut in (2 * k, 3 * k):
            groups = merged(data.X, cases.kmeans(data.X, cut, seed))
            lines["over-cut tables: ARI after merging"][f"{name}/{cut}"] = adjusted_rand_score(
                data.truth, groups
            )
        labels = cases.kmeans(data.X, k, seed)
        right = well_clustered(data.truth, labels)
        lines["misclustered rows: AUROC of confidence"][name] = roc_auc_score(
            right, judged_rows(data.X, labels)[2]
        )
        spoilt = cases.spoil_table(data, rng)
        keep = judge_rows(name, spoilt, cases.kmeans(spoilt.X, k, seed))[1]
        for kind in ("midway", "typo"):
            lines[f"{kind} rows kept"][name] = keep[spoilt.planted == kind].mean()

    for name, adata in cells.items():
        for scaled in (False, True):
            spoilt = cases.spoil_cells(adata, scaled, rng)
            real, case = spoilt.truth >= 0, name + "/scaled" * scaled
            for resolution in (2, 1):
                labels = cases.leiden(spoilt.X, resolution, seed)
                before, after = (
                    adjusted_rand_score(spoilt.truth[real], found[real])
                    for found in (labels, merged(spoilt.X, labels))
                )
                lines["cells: ARI after merging"][f"{case}/{resolution}"] = after
                lines["cells: ARI lost by merging, at worst"][f"{case}/{resolution}"] = (
                    before - after
                )
            pvalue, keep = judge_rows(case, spoilt, labels)
            if name != "rna_mixes":  # a blend of two mixes is another of the mixes
                doublet = spoilt.planted == "doublet"
                lines["doublets: AUROC of p"][case] = roc_auc_score(
                    doublet[real | doublet], pvalue[real | doublet]
                )
                lines["doublets kept"][case] = keep[doublet].mean()
                lines["ambient droplets kept"][case] = keep[spoilt.planted == "ambient"].mean()

    for name, X in populations.items():
        for k in (2, 5):
            labels = cases.kmeans(X, k, seed)
            lines["one population: left as one group"][f"{name}/{k}"] = float(
                len(set(merged(X, labels))) == 1
            )
            lines["one population: rows with p < 0.05"][f"{name}/{k}"] = np.mean(
                judged_rows(X, labels)[0] < 0.05
            )
    return lines


def summary(runs) -> dict[str, tuple[float, float, float]]:
    """Each line's value, as a mean over runs with different seeds, and its target's bounds."""
    return {
        line: (np.mean([getattr(np, how)(list(lines[line].values())) for lines in runs]), low, high)
        for line, (how, low, high) in TARGETS.items()
        if runs[0][line]
    }


def board():
    """The tables, the sets of cells, and the pure populations of cells."""
    return cases.tables(), cases.cells(), cases.pure_cells()


def run(data, seeds) -> list[dict[str, dict[str, float]]]:
    tables, cells, pure = data
    return [score(tables, cells, cases.populations(tables, pure, seed), seed) for seed in seeds]


def unclustered(tables, populations, blanked: float, rng) -> dict[str, list[float]]:
    """What `audit` finds on its own, with a share of the values blanked."""

    def audited(X):
        return ns.audit(np.where(rng.random(X.shape) < blanked, np.nan, X), rng=0)

    results = [(audited(data.X), data.truth) for data in tables.values()]
    return {
        "ARI": [adjusted_rand_score(truth, result.labels) for result, truth in results],
        "rows placed": [np.mean(result.labels >= 0) for result, _ in results],
        "one group": [len(set(audited(X).labels)) == 1 for X in populations.values()],
    }
