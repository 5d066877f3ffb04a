"""The feature and split tests, the choice of components and of k, and FDR."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

import nullstraw as ns
from benches.baselines.features_sklearn import feature_null
from benches.harness import Row
from benches.timing import duration, median_seconds
from testbed import data

QUIET = {"rng": 0, "progress": False}
LOOP_RESAMPLES = 4


def planted(n_rows: int, n_columns: int, rank: int = 5) -> np.ndarray:
    rng = np.random.default_rng(0)
    loadings = 0.3 * rng.normal(size=(rank, n_columns)) * (rng.random(n_columns) < 0.3)
    return rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, rank)) @ loadings


def counts(n_rows: int, n_columns: int) -> sparse.csr_array:
    """Sparse at a density of 5%, made in strips so that making it takes little memory."""
    rng = np.random.default_rng(0)
    strips = (rng.random((500, n_columns), dtype=np.float32) for _ in range(n_rows // 500))
    return sparse.vstack([sparse.csr_array((0.05 - strip).clip(0)) for strip in strips])


def against_randomized_pca() -> Iterable[Row]:
    """All of a feature test, against 100 resamples of the loop as timed on a few of them."""
    for rank in (0, 20):
        X = planted(3000, 2000, rank)
        loop, ours = median_seconds(
            partial(feature_null, X, 20, 200, LOOP_RESAMPLES, 0),
            partial(ns.feature_test, X, 20, n_synthetic=200, n_resamples=100, **QUIET),
        )
        loop *= 100 / LOOP_RESAMPLES
        yield {
            "3,000 × 2,000, 20 components, 100 × 200 null values": f"rank {rank} plus noise",
            "scikit-learn loop": duration(loop),
            "feature_test": duration(ours),
            "ratio": f"{loop / ours:.1f}",
        }


_SPARSE_RUN = """
import resource, sys, time
import nullstraw as ns
from benches.speed.features import counts
X = counts(50_000, 2000)
start = time.perf_counter()
ns.feature_test(X, 20, rng=0, progress=False)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


def sparse_memory() -> Iterable[Row]:
    # A shell in between keeps this process's peak, which a child inherits, out of the figure.
    command = ["sh", "-c", '"$0" -c "$1"; exit $?', sys.executable, _SPARSE_RUN]
    seconds, peak = map(float, subprocess.check_output(command).split())
    yield {
        "feature_test": "sparse 50,000 × 2,000 at 5%, 20 components",
        "time": duration(seconds),
        "peak memory of the process": f"{peak / 1e9:.2f} GB",
    }


def _features(X: object) -> Callable[[], object]:
    return partial(ns.feature_test, X, 5, **QUIET)


def _components(X: object) -> Callable[[], object]:
    return partial(ns.choose_components, X, n_resamples=39, **QUIET)


def _k(n_rows: int, method: str) -> Callable[[], object]:
    return partial(ns.choose_k, data.blobs(n_rows, 50, 6, 8)[0], method=method, **QUIET)


def _split(n_rows: int, n_columns: int, k: int, distance: float) -> Callable[[], object]:
    return partial(ns.split_test, *data.blobs(n_rows, n_columns, k, distance), **QUIET)


def _pip(n: int) -> Callable[[], object]:
    return partial(ns.fdr.pip, np.random.default_rng(0).random(n) ** 3)


# name: (the smaller size, size -> call)
GROWING: dict[str, tuple[int, Callable[[int], Callable[[], object]]]] = {
    "feature_test, n × 100": (2000, lambda n: _features(planted(n, 100))),
    "feature_test, 100 × n frame": (1000, lambda n: _features(pd.DataFrame(planted(100, n)))),
    "feature_test, sparse n × 500": (5000, lambda n: _features(counts(n, 500))),
    "choose_components, n × 100": (2000, lambda n: _components(planted(n, 100))),
    "choose_components, 100 × n": (2000, lambda n: _components(planted(100, n))),
    "choose_components, sparse n × 500": (2000, lambda n: _components(counts(n, 500))),
    "choose_k, n × 50": (10_000, partial(_k, method="silhouette")),
    "choose_k by the gap, n × 50": (10_000, partial(_k, method="gap")),
    "split_test, n × 50, K = 10": (10_000, lambda n: _split(n, 50, 10, 6)),
    "split_test, n × 50, K = 30": (10_000, lambda n: _split(n, 50, 30, 8)),
    "split_test, 1,000 × n, K = 5": (500, lambda n: _split(1000, n, 5, 10)),
    "fdr.pip, n p-values": (100_000, _pip),
}


def scaling() -> Iterable[Row]:
    for name, (size, prepare) in GROWING.items():
        prepare(size)()  # imports stay out of the times
        small, large = median_seconds(prepare(size), prepare(10 * size), runs=1)
        yield {
            "call": name,
            "n": f"{size:,}",
            "time": duration(small),
            "at 10 n": duration(large),
            "growth": f"{large / small:.1f}",
        }


TABLES = [against_randomized_pca, sparse_memory, scaling]
