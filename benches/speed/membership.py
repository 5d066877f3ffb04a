"""The membership test, against the scikit-learn loop."""

from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans

import nullstraw as ns
from benches import data
from benches.baselines.jackstraw_loops import minibatch_null, pam_null
from benches.baselines.jackstraw_sklearn import membership_pvalues
from benches.harness import Row
from benches.timing import duration, median_seconds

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


TABLES = [kmeans, algorithms]
