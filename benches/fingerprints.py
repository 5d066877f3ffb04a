"""Prints a digest of every public call's seeded output, to compare two commits bit for bit.

The digests depend on the BLAS build and the CPU, so compare them on one machine.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import PCA

import nullstraw as ns
from testbed.data import blobs, cars

GLASS = ns.datasets.glass(with_type=True)
TYPES = GLASS.pop("Type")
X, LABELS = blobs(300, 8, 3, distance=7)
TALL, WIDE = blobs(2500, 12, 4, distance=7)[0], blobs(90, 1500, 3, distance=20)[0]
LARGE = blobs(1300, 1200, 4, distance=15)[0]
BATCHES = np.arange(300) % 2
PVALUES = np.random.default_rng(0).beta(0.4, 1, 1000)


class Jitter(ns.NullModel):
    def draw(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return X + rng.normal(size=X.shape)


NULLS = {
    "PCARand": ns.PCARand(sweeps=20),
    "PCARand, published": ns.PCARand(exact=False, sweeps=20),
    "Margins": ns.Margins(sweeps=20),
    "PreserveComponents": ns.PreserveComponents(2),
    "Permutation": ns.Permutation(),
    "Permutation of cells": ns.Permutation(None),
    "WithinClusters": ns.WithinClusters(),
    "WithinClusters(3)": ns.WithinClusters(3, strata=np.arange(214) % 2),
    "WithinClusters(labels)": ns.WithinClusters(TYPES),
    "InBasis(PCA)": ns.InBasis(PCA(), ns.Margins(sweeps=5), components=[1, 2]),
    "InBasis(fourier)": ns.InBasis("fourier", ns.Permutation()),
    "InBasis(wavelet)": ns.InBasis(ns.Wavelet("haar"), ns.Permutation()),
    "a user's null": Jitter(),
}


def seeded_calls() -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, null in NULLS.items():
        yield name, partial(null.sample, GLASS, 3)
        yield f"{name}, some columns", partial(null.sample, GLASS, 3, columns=[0, 2, 3, 5])
        correlate = partial(ns.correlation_test, method="spearman", n_resamples=99)
        yield f"{name}, correlations", partial(correlate, GLASS, null)
    yield "Mixture", partial(ns.Mixture().sample, GLASS, 3)
    spectrum = ns.statistics.spectrum
    yield "randomization", partial(ns.randomization_test, GLASS, spectrum, ns.Permutation())
    classify = partial(ns.classification_test, GLASS, TYPES, ns.KMeansClassifier(), n_resamples=9)
    yield "classification", partial(classify, ns.WithinClusters(3))
    yield "diagnose", partial(ns.diagnose, GLASS, NULLS["PCARand"], n_samples=8, columns=[0, 1, 2])
    yield "kmeans_error", partial(ns.statistics.kmeans_error, GLASS, [2, 3])
    for baseline in ("flat", "average", "either"):
        test = partial(ns.membership_test, baseline=baseline, n_resamples=20)
        for algorithm in ("kmeans", "pam", "minibatch"):
            yield f"{baseline} {algorithm}", partial(test, X, 3, algorithm=algorithm)
        yield f"{baseline} leiden", partial(test, X, None, algorithm="leiden")
        yield f"{baseline} estimator", partial(test, X, AgglomerativeClustering(3))
        yield f"{baseline} KMeans", partial(test, X, KMeans(3, random_state=0))
        yield f"{baseline} tall", partial(test, TALL, 4)
        yield f"{baseline} strata", partial(test, X, LABELS, strata=BATCHES, pool=False)
        yield f"{baseline} covariates", partial(test, cars(), 2, covariates=np.arange(9))
    for name, data in {"tall": X, "wide": WIDE, "large": LARGE}.items():
        yield f"split {name}", partial(ns.split_test, data, 5)
        yield f"features {name}", partial(ns.feature_test, data, 2)
        yield f"components {name}", partial(ns.choose_components, data)
    yield "features sparse", partial(ns.feature_test, sparse.csr_array(X.clip(0)), 2)
    yield "features covariates", partial(ns.feature_test, X, 2, covariates=BATCHES, components=1)
    for method in ("silhouette", "gap", "slope"):
        yield f"choose_k {method}", partial(ns.choose_k, X, method=method)


def plain_calls() -> Iterator[tuple[str, Callable[[], Any]]]:
    for name in ("bh", "pi0", "qvalue", "lfdr", "pip"):
        yield f"fdr.{name}", partial(getattr(ns.fdr, name), PVALUES)
    yield "fdr.pip by group", partial(ns.fdr.pip, PVALUES, groups=np.arange(1000) % 13)
    yield "abs_correlations", partial(ns.statistics.abs_correlations, GLASS)
    yield "histogram_error", partial(ns.statistics.histogram_error, X[::-1], X)


def numbers(value: Any) -> Iterator[bytes]:
    if is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "settings"}
    if isinstance(value, dict):
        for item in value.values():
            yield from numbers(item)
    elif isinstance(value, np.ndarray | pd.Series | float | int):
        array = np.asarray(value)
        yield repr(array.tolist()).encode() if array.dtype == object else array.tobytes()


def main() -> None:
    seeded = ((name, partial(call, rng=1)) for name, call in seeded_calls())
    for name, call in (*seeded, *plain_calls()):
        print(hashlib.sha256(b"".join(numbers(call()))).hexdigest()[:16], name, flush=True)


if __name__ == "__main__":
    main()
