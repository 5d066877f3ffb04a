"""The membership test, against the scikit-learn loop."""

import multiprocessing
import re
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
from sklearn.cluster import KMeans, MiniBatchKMeans

import nullstraw as ns
from benches.baselines.jackstraw_loops import leiden_null, minibatch_null, pam_null
from benches.baselines.jackstraw_sklearn import membership_pvalues
from benches.harness import Row
from benches.timing import RUNS, duration, loop_seconds, median_seconds, serial_share
from testbed import data

SEPARATE, OVERLAPPING = 12, 4


def _blobs(n_rows: int, n_columns: int, k: int, distance: float) -> np.ndarray:
    return data.blobs(n_rows, n_columns, k, distance)[0]


def _jurkat() -> np.ndarray:
    return np.ascontiguousarray(ns.datasets.jurkat())


# name: (data, K, resamples)
INPUTS = {
    "mtcars": (data.cars, 2, 1000),
    "Jurkat": (_jurkat, 2, 1000),
    "Letter": (lambda: data.zscore(data.letter()[0]), 26, 100),
    "2,000 × 500, separate": (partial(_blobs, 2000, 500, 10, SEPARATE), 10, 100),
    "2,000 × 500, overlapping": (partial(_blobs, 2000, 500, 10, OVERLAPPING), 10, 100),
    "100,000 × 50, separate": (partial(_blobs, 100_000, 50, 20, SEPARATE), 20, 100),
    "100,000 × 50, overlapping": (partial(_blobs, 100_000, 50, 20, OVERLAPPING), 20, 100),
}


@cache
def fitted(name: str) -> tuple[np.ndarray, KMeans, int]:
    load, k, n_resamples = INPUTS[name]
    X = load()
    return X, KMeans(k, n_init=3, random_state=0).fit(X), n_resamples


def kmeans() -> Iterable[Row]:
    ratios = []
    for name in INPUTS:
        X, fit, n_resamples = fitted(name)
        test = partial(ns.membership_test, X, fit, n_resamples=n_resamples, rng=0, progress=False)
        plain = partial(membership_pvalues, X, fit, len(X) // 10, seed=0)
        loop = loop_seconds(plain, n_resamples, n_resamples // 10)
        default, flat = median_seconds(test, partial(test, baseline="flat"), runs=3)
        ratios.append([loop / default, loop / flat])
        yield {
            "data": name,
            "K": str(fit.n_clusters),
            "resamples": f"{n_resamples:,}",
            "scikit-learn loop": duration(loop),
            "default": f"{loop / default:.0f}×",
            "flat": f"{loop / flat:.0f}×",
        }
    default, flat = np.exp(np.log(ratios).mean(axis=0))
    print(f"| geometric mean | | | | {default:.0f}× | {flat:.0f}× |")


def algorithms() -> Iterable[Row]:
    """The other built-in algorithms with the flat baseline, against plain loops."""
    letter = INPUTS["Letter"][0]()
    for algorithm, name, X, k, n_resamples, timed in (
        ("minibatch", "Jurkat", _jurkat(), 2, 100, 20),
        ("minibatch", "Letter", letter, 26, 100, 10),
        ("pam", "mtcars", data.cars(), 2, 1000, 1000),
        ("pam", "1,500 rows of Letter", letter[:1500], 8, 10, 9),
        ("pam", "1,500 rows of Letter", letter[:1500], 8, 100, 20),
        ("leiden", "20,000 × 20", _blobs(20_000, 20, 5, 6), None, 50, 1),
    ):
        options = {"algorithm": algorithm, "baseline": "flat", "rng": 0, "progress": False}
        if algorithm == "minibatch":
            clusters = MiniBatchKMeans(k, random_state=0).fit(X)
            loop = partial(minibatch_null, X, clusters.cluster_centers_)
        else:
            clusters = ns.membership_test(X, k, n_resamples=1, **options).labels
            loop = partial(pam_null, X, clusters) if k else partial(leiden_null, X)
        test = partial(ns.membership_test, X, clusters, n_resamples=n_resamples, **options)
        plain, (ours,) = loop_seconds(loop, n_resamples, timed), median_seconds(test, runs=3)
        yield {
            "algorithm": algorithm,
            "data": name,
            "resamples": f"{n_resamples:,}",
            "plain loop": duration(plain),
            "nullstraw": duration(ours),
            "speed-up": f"{plain / ours:.0f}×",
        }


def _measure_alone(n_rows: int) -> tuple[float, float, float]:
    """Wall time, serial share, and peak memory over the input's size. For a fresh process."""
    rng = np.random.default_rng(0)
    X, centres = rng.normal(size=(n_rows, 50)), rng.normal(size=(20, 50)) * 0.6
    for cluster, centre in enumerate(centres):
        X[cluster::20] += centre
    ns.membership_test(X[:1000], 2, rng=0)  # imports
    before = psutil.Process().memory_info().rss
    runs = 3 if n_rows > 200_000 else RUNS
    wall, serial = serial_share(lambda: ns.membership_test(X, 20, rng=0, n_jobs=2), runs)
    # Linux only. The portable ru_maxrss would include the peak of the parent process.
    peak = 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    return wall, serial, 1 + (peak - before) / X.nbytes


def scale() -> Iterable[Row]:
    """Default settings, first fit included, on 50 columns and 20 clusters six deviations apart."""
    for n_rows in (100_000, 1_000_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            wall, serial, memory = process.submit(_measure_alone, n_rows).result()
        yield {
            "rows": f"{n_rows:,}",
            "time": duration(wall),
            "peak memory ÷ input (included)": f"{memory:.2f}",
            "serial share": f"{serial:.1%}",
            "projected for 64 cores": f"{1 / (serial + (1 - serial) / 64):.0f}×",
        }


TABLES = [kmeans, algorithms, scale]
