"""The membership test, against the scikit-learn loop."""

import multiprocessing
import re
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.cluster import KMeans, MiniBatchKMeans

import nullstraw as ns
from benches.baselines.jackstraw_loops import minibatch_null, pam_null
from benches.baselines.jackstraw_sklearn import membership_pvalues
from benches.harness import Row
from benches.timing import RUNS, duration, median_seconds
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
        loop, flat, default, one_core = median_seconds(
            partial(membership_pvalues, X, fit, len(X) // 10, n_resamples, 0),
            partial(test, baseline="flat"),
            test,
            partial(test, baseline="flat", n_jobs=1),
        )
        ratios.append(loop / flat)
        yield {
            "data": name,
            "K": str(fit.n_clusters),
            "resamples": f"{n_resamples:,}",
            "scikit-learn loop": duration(loop),
            "flat baseline": duration(flat),
            "speed-up": f"{loop / flat:.1f}",
            "default ÷ flat": f"{default / flat:.1f}",
            "all cores against one": f"{one_core / flat:.2f}",
        }
    print(f"\nGeometric mean of the speed-ups: {np.exp(np.log(ratios).mean()):.1f}")


def algorithms() -> Iterable[Row]:
    """The other built-in algorithms, against plain loops."""
    letter = INPUTS["Letter"][0]()
    for algorithm, name, X, k, n_resamples in (
        ("minibatch", "Jurkat", _jurkat(), 2, 100),
        ("minibatch", "Letter", letter, 26, 30),
        ("pam", "mtcars", data.cars(), 2, 1000),
        ("pam", "1,500 rows of Letter", letter[:1500], 8, 10),
    ):
        options = {"algorithm": algorithm, "baseline": "flat", "rng": 0, "progress": False}
        if algorithm == "pam":
            clusters = ns.membership_test(X, k, n_resamples=1, **options).labels
            loop = partial(pam_null, X, clusters, n_resamples)
        else:
            clusters = MiniBatchKMeans(k, random_state=0).fit(X)
            loop = partial(minibatch_null, X, clusters.cluster_centers_, n_resamples)
        test = partial(ns.membership_test, X, clusters, n_resamples=n_resamples, **options)
        plain, ours = median_seconds(loop, test)
        yield {
            "algorithm": algorithm,
            "data": name,
            "K": str(k),
            "resamples": f"{n_resamples:,}",
            "plain loop": duration(plain),
            "nullstraw": duration(ours),
            "speed-up": f"{plain / ours:.1f}",
        }


def _measure_alone(n_rows: int) -> tuple[float, float, float]:
    """Wall time, serial share, and peak memory over the input's size. For a fresh process."""
    rng = np.random.default_rng(0)
    X, centres = rng.normal(size=(n_rows, 50)), rng.normal(size=(20, 50)) * 0.6
    for cluster, centre in enumerate(centres):
        X[cluster::20] += centre
    ns.membership_test(X[:1000], 2, rng=0)  # imports
    before, cpu = psutil.Process().memory_info().rss, time.process_time()
    runs = 3 if n_rows > 200_000 else RUNS
    start = time.perf_counter()
    (wall,) = median_seconds(lambda: ns.membership_test(X, 20, rng=0, n_jobs=2), runs=runs)
    elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu
    # Linux only. The portable ru_maxrss would include the peak of the parent process.
    peak = 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    # On two threads, the time in which one of them is idle is the serial time.
    return wall, (2 * elapsed - cpu) / cpu, 1 + (peak - before) / X.nbytes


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


def other_inputs() -> Iterable[Row]:
    """Default settings on inputs of other kinds, at one size and at ten times that."""
    kinds = {
        "float32 frame, 20 columns": (
            lambda n: pd.DataFrame(_blobs(n, 20, 5, 6), dtype="f4"),
            5,
            {},
        ),
        "ratings from 0 to 2, 10 columns": (
            lambda n: _blobs(n, 10, 5, 6).round().clip(0, 2),
            5,
            {},
        ),
        "200 clusters, 20 columns": (lambda n: _blobs(n, 20, 200, 10), 200, {}),
        "300 rows, this many columns": (lambda n: _blobs(300, n, 5, 30), 5, {}),
        "mini-batch, 20 columns": (lambda n: _blobs(n, 20, 5, 6), 5, {"algorithm": "minibatch"}),
        "PAM, 20 columns": (lambda n: _blobs(n, 20, 5, 6), 5, {"algorithm": "pam"}),
        "Leiden, 20 columns": (lambda n: _blobs(n, 20, 5, 6), None, {"algorithm": "leiden"}),
    }
    for name, (make, k, options) in kinds.items():
        test = partial(ns.membership_test, clusters=k, rng=0, progress=False, **options)
        times = median_seconds(*(partial(test, make(n)) for n in (2000, 20_000)), runs=1)
        yield {"data": name, "2,000": duration(times[0]), "20,000": duration(times[1])}


TABLES = [kmeans, algorithms, scale, other_inputs]
