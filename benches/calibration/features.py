"""Error rates of the feature test and of the choice of components."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import anndata
import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.decomposition import NMF, FactorAnalysis, FastICA
from sklearn.exceptions import ConvergenceWarning

import nullstraw as ns
from benches.harness import Row
from testbed.data import DIRECTORY, factor_counts, loud_counts, with_components
from testbed.markers import genes
from testbed.rates import false_discovery_share, rate, share

Noise = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def over_seeds(function: Callable[[int], tuple[float, ...]], count: int) -> np.ndarray:
    """One line for each of the function's results, with a value for each seed."""
    return np.array(Parallel(-1)(delayed(function)(seed) for seed in range(count))).T


def gaussian(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape)


def unequal(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape) * np.geomspace(1, 10, shape[1])


def few_loud(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape) * np.where(np.arange(shape[1]) < 0.95 * shape[1], 1, 10)


def heavy(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_t(3, size=shape) / np.sqrt(3)


def skewed(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.exponential(size=shape)


def counts(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.poisson(np.geomspace(0.02, 2, shape[1]), size=shape).astype(float)


def planted(
    rng: np.random.Generator, noise: Noise, shape: tuple[int, int], rank: int
) -> np.ndarray:
    """Each of the first fifth of the columns follows one of `rank` hidden variables."""
    X, n_signal = noise(rng, shape), shape[1] // 5
    if rank:
        X[:, :n_signal] += 0.7 * rng.normal(size=(shape[0], rank))[:, np.arange(n_signal) % rank]
    return X


# name: (noise, shape, true rank, n_components, how the test is called)
FEATURE_CASES = {
    "noise": (gaussian, (50, 500), 0, 2, ""),
    "noise, tall": (gaussian, (500, 150), 0, 5, ""),
    "noise, few columns": (gaussian, (200, 10), 0, 2, ""),
    "noise, variances from 1 to 100": (unequal, (100, 300), 0, 3, ""),
    "noise, a twentieth at variance 100": (few_loud, (100, 300), 0, 3, ""),
    "noise, heavy tails (t, 3 df)": (heavy, (100, 300), 0, 3, ""),
    "noise, sparse counts": (counts, (500, 200), 0, 3, "sparse"),
    "rank 2": (gaussian, (50, 500), 2, 2, ""),
    "rank 2, tall": (gaussian, (500, 100), 2, 2, ""),
    "rank 2, skewed noise": (skewed, (100, 300), 2, 2, ""),
    "rank 2, heavy tails": (heavy, (100, 300), 2, 2, ""),
    "rank 2, tested as 8": (gaussian, (100, 300), 2, 8, ""),
    "rank 1, tested for a second alone": (gaussian, (100, 300), 1, 2, "second"),
    "rank 1 and a batch, as a covariate": (gaussian, (200, 200), 1, 2, "batch"),
}


def _feature_rates(name: str, seed: int) -> tuple[float, ...]:
    noise, shape, rank, n_components, how = FEATURE_CASES[name]
    rng = np.random.default_rng(seed)
    X, options = planted(rng, noise, shape, rank), {}
    is_null = np.arange(shape[1]) >= (shape[1] // 5 if rank and how != "second" else 0)
    if how == "batch":
        options["covariates"] = np.arange(shape[0]) % 2
        X[:, -shape[1] // 4 :] += 2 * options["covariates"][:, None]
    elif how == "second":
        options["components"] = [1]
    data = sparse.csr_array(X) if how == "sparse" else X
    result = ns.feature_test(data, n_components, **options, rng=rng, n_jobs=1)
    p = result.pvalue
    return (
        share(p[is_null] < 0.05),
        share(p[is_null] < 0.01),
        share(p[-max(1, shape[1] // 20) :] < 0.05),
        false_discovery_share(result.qvalue, is_null),
        share(p[~is_null] < 0.05),
    )


def feature_test() -> Iterable[Row]:
    """The last columns are the loudest, or those with a batch effect, where a case has such."""
    for name, (_, (n_rows, n_columns), *_) in FEATURE_CASES.items():
        count = 150 if n_columns <= 10 else 30
        *rates, power = over_seeds(partial(_feature_rates, name), count)
        titles = ["p < 0.05", "p < 0.01", "p < 0.05, last twentieth", "FDR at q < 0.1"]
        yield {
            "case": name,
            "shape": f"{n_rows} × {n_columns}",
            **dict(zip(titles, map(rate, rates), strict=True)),
            "power": rate(power, error=False),
        }


# name: (model, true rank, n_components, covariate)
MODEL_CASES = {
    "NMF, noise": (NMF(), 0, 2, ""),
    "NMF, rank 2": (NMF(), 2, 2, ""),
    "NMF, rank 2, tested as 4": (NMF(), 2, 4, ""),
    "NMF, rank 1 and a batch, as a covariate": (NMF(), 1, 2, "batch"),
    "NMF, rank 1 and a dose, as a covariate": (NMF(), 1, 2, "dose"),
    "ICA, rank 2": (FastICA(), 2, 2, ""),
    "factor analysis, rank 2": (FactorAnalysis(), 2, 2, ""),
}


def _model_rates(name: str, seed: int) -> tuple[float, ...]:
    model, rank, n_components, covariate = MODEL_CASES[name]
    rng = np.random.default_rng(seed)
    dose = {"": None, "batch": np.arange(80) % 2, "dose": rng.random(80)}[covariate]
    X, is_null = factor_counts(rng, (80, 150), rank, dose), np.arange(150) >= (30 if rank else 0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = ns.feature_test(X, n_components, model=model, covariates=dose, rng=rng, n_jobs=1)
    p = result.pvalue
    return (
        share(p[is_null] < 0.05),
        share(p[is_null] < 0.01),
        false_discovery_share(result.qvalue, is_null),
        share(p[~is_null] < 0.05),
    )


def factor_models() -> Iterable[Row]:
    for name in MODEL_CASES:
        *rates, power = over_seeds(partial(_model_rates, name), 30)
        titles = ["p < 0.05", "p < 0.01", "FDR at q < 0.1"]
        yield {
            "case": name,
            **dict(zip(titles, map(rate, rates), strict=True)),
            "power": rate(power, error=False),
        }


def loud_driver() -> Iterable[Row]:
    """The share of data sets in which the loud driver, and the loud noise column, get p < 0.05."""
    for n_components in (1, 2, 5):
        row = {"n_components": str(n_components)}
        for method in ("held-out", "published"):
            driver, noise = over_seeds(partial(_loud_pvalues, n_components, method), 40) < 0.05
            row[f"driver, {method}"] = rate(driver, error=False)
            row[f"noise, {method}"] = rate(noise, error=False)
        yield row


def _loud_pvalues(n_components: int, method: str, seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng(seed)
    X = loud_counts(rng, (200, 100))
    result = ns.feature_test(X, n_components, method=method, n_resamples=100, rng=rng, n_jobs=1)
    return tuple(result.pvalue[[0, -1]])


def _real_cells() -> Iterable[tuple[str, dict[str, sparse.csr_array]]]:
    for name in ("rna_mixes", "five_lines", "pbmc3k", "pbmc_sorted"):
        cells = anndata.read_h5ad(DIRECTORY / "cells" / f"{name}.h5ad")
        counts, logs = (sparse.csr_array(X, dtype=float) for X in (cells.X, genes(cells)))
        spread = logs.toarray().std(axis=0)
        scaled = logs @ sparse.diags_array(1 / np.where(spread > 0, spread, 1))
        yield name, {"counts": counts, "logs": logs, "scaled": scaled.minimum(10)}


def real_genes() -> Iterable[Row]:
    """Ten components of real cells, of whose genes two fifths are permuted."""
    for name, forms in _real_cells():
        for form, stored in forms.items():
            X, rng = stored.toarray(), np.random.default_rng(0)
            is_null = rng.random(X.shape[1]) < 0.4
            X[:, is_null] = rng.permuted(X[:, is_null], axis=0)
            result = ns.feature_test(sparse.csr_array(X), 10, rng=0)
            loudest = np.argsort(-X.var(axis=0) * ~is_null)[:20]
            yield {
                "cells": name,
                "values": form,
                "p < 0.05": f"{share(result.pvalue[is_null] < 0.05):.3f}",
                "FDR at q < 0.1": f"{false_discovery_share(result.qvalue, is_null):.3f}",
                "20 loudest found": f"{share(result.qvalue[loudest] < 0.05):.2f}",
            }


def uneven_rows(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape) * np.geomspace(1, 2, shape[0])[:, None]


def loud_row(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape) * np.where(np.arange(shape[0]), 1, 5)[:, None]


# name: (noise, shape, the components' variances in units of the noise's mean variance)
COMPONENT_CASES = {
    "noise": (gaussian, (200, 20), []),
    "noise, wide": (gaussian, (20, 200), []),
    "noise, large": (gaussian, (600, 200), []),
    "noise, variances from 1 to 100": (unequal, (100, 30), []),
    "noise, heavy tails": (heavy, (100, 30), []),
    "noise, sparse counts": (counts, (600, 200), []),
    "noise, rows' variances from 1 to 4": (uneven_rows, (20, 1000), []),
    "noise, one row at variance 25": (loud_row, (30, 300), []),
    "10, 10, 10": (gaussian, (500, 100), [10, 10, 10]),
    "100, 100, 100, wide": (gaussian, (50, 1000), [100, 100, 100]),
    "2, 2": (gaussian, (500, 100), [2, 2]),
    "1,000, 300, 2, 2": (gaussian, (500, 100), [1000, 300, 2, 2]),
    "3,000, 1,000, 12, 12, wide": (gaussian, (50, 300), [3000, 1000, 12, 12]),
    "30, 3, few columns": (gaussian, (1000, 10), [30, 3]),
    "30, 15, variances from 1 to 100": (unequal, (300, 40), [30, 15]),
    "30, variances from 1 to 100, few columns": (unequal, (2000, 8), [30]),
    "300, 150, rows' variances from 1 to 4": (uneven_rows, (20, 1000), [300, 150]),
}


def _component_errors(name: str, method: str, seed: int) -> tuple[float, ...]:
    noise, shape, strengths = COMPONENT_CASES[name]
    rng = np.random.default_rng(seed)
    X = with_components(rng, noise(rng, shape), strengths)
    data = sparse.csr_array(X) if noise is counts else X
    n_resamples = None if X.size > 100_000 else 39
    result = ns.choose_components(data, method=method, n_resamples=n_resamples, rng=rng, n_jobs=1)
    return result.n_components > len(strengths), result.n_components == len(strengths)


def choose_components() -> Iterable[Row]:
    for name, (_, (n_rows, n_columns), strengths) in COMPONENT_CASES.items():
        (too_many, right), published = (
            over_seeds(partial(_component_errors, name, method), 40 if strengths else 200)
            for method in ("deflation", "published")
        )
        yield {
            "case": name,
            "shape": f"{n_rows} × {n_columns}",
            "too many": rate(too_many),
            "exactly right": rate(right, error=False),
            "published: too many": rate(published[0], error=False),
            "published: exactly right": rate(published[1], error=False),
        }


def real_components() -> Iterable[Row]:
    for name, forms in _real_cells():
        found = {form: ns.choose_components(X, rng=0) for form, X in forms.items()}
        found["logs, published"] = ns.choose_components(
            forms["logs"], method="published", n_resamples=19, rng=0
        )
        yield {"cells": name} | {form: str(result.n_components) for form, result in found.items()}


TABLES = [feature_test, loud_driver, real_genes, factor_models, choose_components, real_components]
