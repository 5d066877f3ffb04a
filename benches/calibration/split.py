"""Error rates of the split test, and how often each method chooses the right k."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import nullstraw as ns
from benches.calibration.features import over_seeds
from benches.harness import Row
from testbed.rates import rate
from testbed.scenarios import clouds


def _arguments(X: np.ndarray, algorithm: str, k: int, seed: int) -> dict[str, Any]:
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.mixture import GaussianMixture

    if algorithm == "leiden":
        return {"clusters": None, "algorithm": algorithm}
    if algorithm in ("ward", "average"):
        return {"clusters": AgglomerativeClustering(k, linkage=algorithm).fit_predict(X)}
    if algorithm == "mixture":
        return {"clusters": GaussianMixture(k, tol=0.01, random_state=seed).fit_predict(X)}
    return {"clusters": k, "algorithm": algorithm}


def _rates(case: tuple[Any, ...], seed: int) -> tuple[float, ...]:
    sizes, n_columns, distance, kind, algorithm, ks = case
    rng = np.random.default_rng(seed)
    X, truth = clouds(rng, sizes, n_columns, distance, kind)
    k = ks[seed % len(ks)]
    arguments = {"clusters": truth} if algorithm == "truth" else _arguments(X, algorithm, k, seed)
    result = ns.split_test(X, **arguments, rng=rng, n_jobs=1)
    groups = pd.crosstab(result.merged_labels(), truth).to_numpy()
    groups = groups[groups.sum(axis=1) >= 5]
    n_found = len(set(groups.argmax(axis=1)))
    return len(groups) > n_found, n_found == len(sizes) if len(sizes) > 1 else np.nan


ANY_K = range(2, 11)
# ((rows in each cloud, columns, distance, kind, algorithm, numbers of clusters), data sets)
CASES = [
    (([300], 1, 0, "normal", "kmeans", ANY_K), 90),
    (([300], 2, 0, "normal", "kmeans", ANY_K), 90),
    (([50], 5, 0, "normal", "kmeans", ANY_K), 90),
    (([500], 20, 0, "normal", "kmeans", ANY_K), 90),
    (([500], 10, 0, "elongated", "kmeans", ANY_K), 90),
    (([100], 500, 0, "normal", "kmeans", ANY_K), 90),
    (([100], 500, 0, "elongated", "kmeans", ANY_K), 45),
    (([20_000], 10, 0, "normal", "kmeans", ANY_K), 27),
    (([2000], 10, 0, "normal", "kmeans", [20]), 12),
    (([300], 2, 0, "normal", "leiden", [0]), 60),
    (([1000], 20, 0, "normal", "leiden", [0]), 30),
    *(
        (([300], 3, 0, "normal", name, ANY_K), 45)
        for name in ("pam", "minibatch", "ward", "average")
    ),
    (([300], 3, 0, "normal", "mixture", ANY_K), 45),
    *(
        (([1000], 5, 0, kind, "kmeans", ANY_K), 27)
        for kind in ("t5", "exponential", "uniform", "counts")
    ),
    (([5000], 30, 0, "exponential", "kmeans", [50]), 20),
    (([20_000], 3, 0, "counts", "kmeans", [60]), 20),
    (([300] * 3, 10, 10, "normal", "kmeans", range(5, 13)), 32),
    (([300] * 3, 5, 10, "normal", "leiden", [0]), 20),
    (([500] * 2, 5, 5, "normal", "kmeans", range(3, 7)), 20),
    (([25] * 2, 2, 5, "normal", "kmeans", [2]), 30),
    (([100] * 2, 20, 5, "normal", "kmeans", [2]), 30),
    (([100] * 2, 500, 5, "normal", "kmeans", [2]), 20),
    (([950, 50], 5, 5, "normal", "truth", [2]), 20),
    (([100] * 8, 20, 5, "normal", "kmeans", [8]), 10),
    (([500] * 2, 5, 3, "normal", "kmeans", [2]), 20),
]


def _describe(sizes: list[int], n_columns: int, distance: float, kind: str) -> str:
    columns = f"{n_columns} column{'s' * (n_columns > 1)}"
    if len(sizes) == 1:
        return f"one cloud{f' ({kind})' if kind != 'normal' else ''}, {sizes[0]:,} rows, {columns}"
    rows = f"{len(sizes)} × {sizes[0]}" if len(set(sizes)) == 1 else " + ".join(map(str, sizes))
    return f"{rows} rows, {distance} apart, {columns}"


def split_test() -> Iterable[Row]:
    for case, count in CASES:
        *data, algorithm, ks = case
        false_splits, power = over_seeds(partial(_rates, case), count)
        yield {
            "data": _describe(*data),
            "cut by": algorithm,
            "K": "its own" if ks == [0] else "–".join(map(str, sorted({ks[0], ks[-1]}))),
            "a false split": rate(false_splits),
            "all clouds found": rate(power, error=False),
        }


METHODS = ("silhouette", "slope", "gap")


def _right_k(sizes: list[int], n_columns: int, distance: float, seed: int) -> tuple[float, ...]:
    rng = np.random.default_rng(seed)
    X, _ = clouds(rng, sizes, n_columns, distance)
    return tuple(ns.choose_k(X, method=m, rng=rng, n_jobs=1).k == len(sizes) for m in METHODS)


def choose_k() -> Iterable[Row]:
    for case in [([200], 5, 0), ([60] * 3, 5, 5), ([30] * 7, 10, 8), ([150, 40, 10], 5, 8)]:
        right = over_seeds(partial(_right_k, *case), 20)
        shares = (rate(values, error=False) for values in right)
        yield {"data": _describe(*case, "normal"), **dict(zip(METHODS, shares, strict=True))}


TABLES = [split_test, choose_k]
