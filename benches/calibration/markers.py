"""Error rates and power of the marker test, beside the Wilcoxon test on the same clusters."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from scipy import sparse, stats

import nullstraw as ns
from benches.calibration.features import over_seeds
from benches.harness import Row
from testbed import markers
from testbed.scoreboard import cases, tuning

_tables, _cells, _pure_cells = cache(cases.tables), cache(cases.cells), cache(cases.pure_cells)
_SIMULATED = "simulated"


def _percent(values: np.ndarray, digits: int = 1) -> str:
    return f"{100 * np.nanmean(values):.{digits}f}%"


def _in_one_population(name: str, seed: int) -> tuple[float, ...]:
    cells = tuning.simulated_cells([1200], 0, seed) if name == _SIMULATED else _pure_cells()[name]
    genes = markers.genes(cells)
    X = markers.components(genes, scaled=seed % 2 == 1)
    labels = cases.leiden(X, 1, seed) if seed % 4 < 2 else cases.kmeans(X, 2 + seed % 5, seed)
    ours = ns.marker_test(X, labels, features=genes, rng=seed).qvalue
    plain = ns.fdr.bh(markers.plain_pvalues(genes, labels)) if labels.max() else np.ones((1, 1))
    return tuple((qvalue < 0.05).any(axis=0).sum() for qvalue in (ours, plain))


def one_population() -> Iterable[Row]:
    for name in [*_pure_cells(), _SIMULATED]:
        ours, plain = over_seeds(partial(_in_one_population, name), 20)
        yield {
            "one population, 20 runs": name,
            "runs with no marker": str(np.sum(ours == 0)),
            "the same for Wilcoxon": str(np.sum(plain == 0)),
            "Wilcoxon's median number of markers": f"{np.median(plain):.0f}",
        }


def _rates(X, labels, features, is_null, seed: int) -> tuple[float, ...]:
    ours = ns.marker_test(X, labels, features=features, rng=seed).pvalue
    plain = markers.plain_pvalues(features[:, is_null], labels)
    return *markers.null_rates(ours, is_null), np.mean(plain < 0.05)


def _in_table(name: str, as_noise: bool, seed: int) -> tuple[float, ...]:
    data, rng = _tables()[name], np.random.default_rng(seed)
    X, is_null = markers.permuted(data.X, rng)
    if as_noise:
        X = np.where(is_null, rng.normal(X.mean(axis=0), X.std(axis=0), X.shape), X)
    k = (data.truth.max() + 1) * (1 + seed % 2)
    return _rates(X, cases.kmeans(X, k, seed), X, is_null, seed)


def _in_cells(name: str, seed: int) -> tuple[float, ...]:
    genes, is_null = markers.permuted(markers.genes(_cells()[name]), np.random.default_rng(seed))
    X = markers.components(genes, scaled=seed % 2 == 1)
    return _rates(X, cases.leiden(X, 1 + seed // 2 % 2, seed), genes, is_null, seed)


def _row(name: str, rates: np.ndarray) -> Row:
    return {
        "data": name,
        "runs with two groups or more": f"{np.isfinite(rates[0]).sum()} of {rates.shape[1]}",
        "p < 0.05": _percent(rates[0]),
        "p < 0.001": _percent(rates[1], 2),
        "share of findings": _percent(rates[2]),
        "Wilcoxon, p < 0.05": _percent(rates[3], 0),
    }


def _table_rows(as_noise: bool) -> Iterable[Row]:
    for name, data in _tables().items():
        runs = 3200 // data.X.shape[1]
        yield _row(name, over_seeds(partial(_in_table, name, as_noise), runs))


def permuted_columns() -> Iterable[Row]:
    for name in _cells():
        yield _row(name, over_seeds(partial(_in_cells, name), 8))
    yield from _table_rows(as_noise=False)


def noise_columns() -> Iterable[Row]:
    """A permuted column keeps its modes, and so may make groups of its own. Normal noise cannot."""
    yield from _table_rows(as_noise=True)


def _in_two_types(sizes: list[int], changed: float, seed: int) -> tuple[float, ...]:
    cells = tuning.simulated_cells(sizes, changed, seed)
    genes = markers.genes(cells)
    X = markers.components(genes)
    labels = cases.leiden(X, 2, seed)
    result = ns.marker_test(X, labels, features=genes, rng=seed)
    true = (ns.fdr.bh(markers.plain_pvalues(genes, cells.obs.truth.to_numpy())) < 0.05).any(axis=0)
    found = (result.qvalue < 0.05).any(axis=0)
    return labels.max() + 1, len(result.groups), true.sum(), found[true].mean(), found[~true].sum()


def two_types() -> Iterable[Row]:
    for sizes, changed in (([600, 600], 0.15), ([600, 600], 0.05), ([1100, 100], 0.15)):
        clusters, groups, true, found, extra = over_seeds(
            partial(_in_two_types, sizes, changed), 10
        )
        yield {
            "cells, 10 runs": " and ".join(f"{size:,}" for size in sizes),
            "genes changed in each type": f"{changed:.0%}",
            "clusters": f"{clusters.mean():.0f}",
            "groups": f"{groups.mean():.1f}",
            "markers by the true labels": f"{true.mean():.0f}",
            "found": _percent(found),
            "other markers": f"{extra.mean():.1f}",
        }


def tails() -> Iterable[Row]:
    """Columns in random order, for a group whose rows are beyond doubt."""
    for size, nonzero in ((10, 3), (10, 20), (10, 200), (10, 500), (50, 10), (50, 100), (250, 10)):
        X, labels = markers.far_apart([size, 500 - size])
        values, rng = np.arange(1, nonzero + 1), np.random.default_rng(0)
        parts = [markers.shuffled_columns(values, 500, 10_000, rng) for _ in range(10)]
        result = ns.marker_test(X, labels, features=sparse.hstack(parts), rng=0)
        ours, normal = result.pvalue[0], 2 * stats.norm.sf(np.abs(result.statistic[0]))
        yield {
            "group, of 500 rows": str(size),
            "values that are not zero": str(nonzero),
            "p < 0.05": _percent(ours < 0.05),
            "p < 0.001": _percent(ours < 0.001, 3),
            "normal tail, p < 0.05": _percent(normal < 0.05),
            "normal tail, p < 0.001": _percent(normal < 0.001, 3),
        }


TABLES = [one_population, permuted_columns, noise_columns, two_types, tails]
