"""Error rates of the feature test and of the choice of components."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.decomposition import NMF, FactorAnalysis, FastICA
from sklearn.exceptions import ConvergenceWarning

import nullstraw as ns
from benches.harness import Row
from testbed.data import factor_counts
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
        result = ns.feature_test(
            X, n_components, model=model, covariates=dose, n_resamples=100, rng=rng, n_jobs=1
        )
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


COMPONENT_CASES = {
    "noise": (gaussian, (200, 20), 0),
    "noise, wide": (gaussian, (20, 200), 0),
    "noise, variances from 1 to 100": (unequal, (100, 30), 0),
    "noise, heavy tails": (heavy, (100, 30), 0),
    "rank 3": (gaussian, (500, 100), 3),
    "rank 3, wide": (gaussian, (50, 1000), 3),
}


def _component_errors(name: str, seed: int) -> tuple[float, ...]:
    noise, shape, rank = COMPONENT_CASES[name]
    rng = np.random.default_rng(seed)
    X = planted(rng, noise, shape, rank)
    found = ns.choose_components(X, n_resamples=39, rng=rng, n_jobs=1).n_components
    return found > rank, found == rank


def choose_components() -> Iterable[Row]:
    for name, (_, (n_rows, n_columns), rank) in COMPONENT_CASES.items():
        too_many, right = over_seeds(partial(_component_errors, name), 40 if rank else 200)
        yield {
            "case": name,
            "shape": f"{n_rows} × {n_columns}",
            "too many": rate(too_many),
            "exactly right": rate(right, error=False),
        }


TABLES = [feature_test, factor_models, choose_components]
