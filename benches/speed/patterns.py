"""The null models without a chain, and the three pattern tests."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.decomposition import NMF, PCA, FastICA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import nullstraw as ns
from benches.harness import Row
from benches.timing import duration, median_seconds
from testbed import data

ONE_CORE = {"rng": 0, "n_jobs": 1, "progress": False}


def _glass() -> tuple[np.ndarray, np.ndarray]:
    frame = ns.datasets.glass(with_type=True)
    labels = frame.pop("Type").to_numpy()
    return np.ascontiguousarray(frame), labels


def _numpy_loop(X: np.ndarray, labels: np.ndarray | None, n: int) -> tuple[np.ndarray, ...]:
    """The same counts and sums from `Generator.permuted` and `corrcoef`."""
    rng = np.random.default_rng(0)
    groups = [] if labels is None else [np.flatnonzero(labels == k) for k in np.unique(labels)]
    observed = np.abs(np.corrcoef(X, rowvar=False))
    low, high, total = np.zeros((3, *observed.shape))
    for _ in range(n):
        sample = np.empty_like(X) if groups else rng.permuted(X, axis=0)
        for rows in groups:
            sample[rows] = rng.permuted(X[rows], axis=0)
        found = np.abs(np.corrcoef(sample, rowvar=False))
        low += found <= observed
        high += found >= observed
        total += found
    return low, high, total


def against_numpy() -> Iterator[Row]:
    """`correlation_test`. The slower loop runs a tenth of the resamples."""
    digits, digit = data.optdigits()
    for name, (X, labels), n in [
        ("Glass", _glass(), 10_000),
        ("blobs", data.blobs(3000, 10, 3, 4), 2000),
        ("Letter", data.letter(), 200),
        ("optdigits", (digits[:, np.ptp(digits, axis=0) > 0], digit), 200),
    ]:
        row = {"data": f"{name}, {len(X):,} × {X.shape[1]}"}
        for title, null, groups in [
            ("Permutation", ns.Permutation(), None),
            ("WithinClusters(labels)", ns.WithinClusters(labels), labels),
        ]:
            test = partial(ns.correlation_test, X, null, n_resamples=n, **ONE_CORE)
            one, every, loop = median_seconds(
                test, partial(test, n_jobs=None), partial(_numpy_loop, X, groups, n // 10)
            )
            row[title] = f"{10 * loop / every:.1f}× ({10 * loop / one:.1f}× on one core)"
        yield row


def _once(call: Callable[[], object]) -> float:
    return median_seconds(call, runs=1)[0]


def _nulls(labels: np.ndarray) -> dict[str, ns.NullModel]:
    shuffle = ns.Permutation()
    return {
        "Permutation()": shuffle,
        "Permutation(axis=1)": ns.Permutation(1),
        "Permutation(axis=None)": ns.Permutation(None),
        "WithinClusters(labels)": ns.WithinClusters(labels),
        "WithinClusters(5)": ns.WithinClusters(5),
        "WithinClusters()": ns.WithinClusters(),
        "Mixture(5)": ns.Mixture(5),
        "Mixture()": ns.Mixture(),
        "PreserveComponents(3)": ns.PreserveComponents(3),
        "Margins()": ns.Margins(),
        "PCARand()": ns.PCARand(),
        "InBasis, PCA": ns.InBasis(PCA(), shuffle),
        "InBasis, FastICA": ns.InBasis(FastICA(3, tol=1e-2), shuffle),
        "InBasis, NMF": ns.InBasis(NMF(3, tol=1e-2, max_iter=2000), shuffle),
        "InBasis, discriminants": ns.InBasis(LinearDiscriminantAnalysis(), shuffle, labels=labels),
        "InBasis, Fourier": ns.InBasis("fourier", shuffle),
        "InBasis, wavelet": ns.InBasis("wavelet", shuffle),
        "InBasis, kernel PCA (at most 1,000 rows)": ns.InBasis(KernelPCA(5, kernel="rbf"), shuffle),
    }


def null_models() -> Iterator[Row]:
    """The fit, and each further sample, on one core. The inner null of InBasis permutes."""
    inputs = {"Glass, 214 × 9": (*_glass(), 256), "Letter, 20,000 × 16": (*data.letter(), 8)}
    for name in _nulls(np.empty(0)):
        row = {"null": name}
        for title, (X, labels, n) in inputs.items():
            null, rows = _nulls(labels)[name], 1000 if "kernel" in name else None
            if n > 8:
                null.sample(X, 1, **ONE_CORE)  # imports
            start = time.perf_counter()
            samples = null.stream(X[:rows], n, **ONE_CORE)
            row[f"{title}: fit"] = duration(time.perf_counter() - start)
            row[f"{title}: a sample"] = duration(_once(partial(list, samples)) / n)
        yield row


def _column_maxima(X: np.ndarray) -> np.ndarray:
    return X[: len(X) // 2].max(axis=0)


def tests() -> Iterator[Row]:
    """Each test with `WithinClusters(labels)`, as time for each resample."""
    for name, (X, y), n in [("Glass", _glass(), 4000), ("Letter", data.letter(), 200)]:
        null = ns.WithinClusters(y)
        for title, test, count in [
            ("correlation_test", partial(ns.correlation_test, X, null), 2 * n),
            ("… Spearman", partial(ns.correlation_test, X, null, method="spearman"), 2 * n),
            ("randomization_test", partial(ns.randomization_test, X, _column_maxima, null), n // 2),
            (
                "classification_test, k-means",
                partial(ns.classification_test, X, y, ns.KMeansClassifier(n_init=1), null),
                n // 50,
            ),
        ]:
            calls = (partial(test, n_resamples=count, rng=0, n_jobs=n_jobs) for n_jobs in (1, 2))
            one, two = median_seconds(*calls, runs=3)
            yield {
                "data": name,
                "test": title,
                "one core": duration(one / count),
                "two cores": f"{one / two:.2f}× as fast",
            }


def scaling() -> Iterator[Row]:
    """Three clusters on one core: fitting `WithinClusters()`, and a resample of `correlation_test`
    with their labels."""
    for kind, n_rows, n_columns in [
        ("tall", 2_000, 10),
        ("tall", 20_000, 10),
        ("tall", 200_000, 10),
        ("tied", 20_000, 10),
        ("tied", 200_000, 10),
        ("wide", 100, 100),
        ("wide", 100, 1_000),
    ]:
        X, labels = data.blobs(n_rows, n_columns, 3, 6)
        X = X.round() if kind == "tied" else X
        n = min(2000, 4 * 10**8 // (X.size * (1 + n_columns // 20)))
        fit = _once(partial(ns.WithinClusters().stream, X, 1, **ONE_CORE))
        null = ns.WithinClusters(labels)
        test = _once(partial(ns.correlation_test, X, null, n_resamples=n, **ONE_CORE))
        yield {
            "data": f"{kind}, {n_rows:,} × {n_columns:,}",
            "fit": duration(fit),
            "a resample": duration(test / n),
        }


def memory() -> Iterator[Row]:
    """The peak that `randomization_test` allocates on optdigits (2.9 MB), on two cores."""
    X, labels = data.optdigits()
    for n in (100, 1000):
        tracemalloc.start()
        ns.randomization_test(X, np.max, ns.WithinClusters(labels), n_resamples=n, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"resamples": f"{n:,}", "peak": f"{peak / 1e6:.1f} MB"}


TABLES = [against_numpy, null_models, tests, scaling, memory]
