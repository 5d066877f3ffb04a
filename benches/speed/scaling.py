"""How the time of a call grows with ten times the rows, columns or clusters."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd

import nullstraw as ns
from benches.harness import Row
from benches.speed.features import QUIET, counts, planted
from benches.timing import duration, median_seconds
from testbed.data import blobs

Call = Callable[[], object]
#: name: (the smaller size, size -> call)
Growing = dict[str, tuple[int, Callable[[int], Call]]]


def _membership(n_rows: int, n_columns: int, k: int, distance: float = 10, **options: str) -> Call:
    X = blobs(n_rows, n_columns, k, distance)[0]
    clusters = None if options.get("algorithm") == "leiden" else k
    return partial(ns.membership_test, X, clusters, **options, **QUIET)


def _split(n_rows: int, n_columns: int, k: int) -> Call:
    return partial(ns.split_test, *blobs(n_rows, n_columns, k, 10), **QUIET)


def _features(X: object) -> Call:
    return partial(ns.feature_test, X, 5, **QUIET)


def _components(X: object) -> Call:
    return partial(ns.choose_components, X, **QUIET)


def _k(n_rows: int, method: str) -> Call:
    return partial(ns.choose_k, blobs(n_rows, 50, 6, 8)[0], method=method, **QUIET)


def _pip(n: int) -> Call:
    return partial(ns.fdr.pip, np.random.default_rng(0).random(n) ** 3)


def _rows(calls: Growing) -> Iterable[Row]:
    for name, (size, prepare) in calls.items():
        prepare(size)()  # imports stay out of the times
        small, large = median_seconds(prepare(size), prepare(10 * size), runs=1)
        yield {
            "call": name,
            "n": f"{size:,}",
            "time": duration(small),
            "at 10 n": f"{large / small:.1f}×",
        }


def clusters() -> Iterable[Row]:
    return _rows(
        {
            "membership_test, n × 20": (10_000, lambda n: _membership(n, 20, 5)),
            "membership_test, 300 × n": (2000, lambda n: _membership(300, n, 5, 30)),
            "… flat": (2000, lambda n: _membership(300, n, 5, 30, baseline="flat")),
            "membership_test, 20,000 × 20, n clusters": (30, lambda k: _membership(20_000, 20, k)),
            "… mini-batch": (30, lambda k: _membership(20_000, 20, k, algorithm="minibatch")),
            "membership_test, n × 20, PAM": (
                2000,
                lambda n: _membership(n, 20, 5, algorithm="pam"),
            ),
            "… Leiden": (2000, lambda n: _membership(n, 20, 5, algorithm="leiden")),
            "split_test, n × 50": (10_000, lambda n: _split(n, 50, 10)),
            "split_test, 1,000 × n": (500, lambda n: _split(1000, n, 5)),
            "split_test, 20,000 × 20, n clusters": (30, lambda k: _split(20_000, 20, k)),
            "choose_k, n × 50": (10_000, partial(_k, method="silhouette")),
            "… by the gap": (10_000, partial(_k, method="gap")),
        }
    )


def columns() -> Iterable[Row]:
    return _rows(
        {
            "feature_test, n × 100": (2000, lambda n: _features(planted(n, 100))),
            "feature_test, 100 × n": (1000, lambda n: _features(pd.DataFrame(planted(100, n)))),
            "feature_test, sparse n × 500": (5000, lambda n: _features(counts(n, 500))),
            "feature_test, 2,000 × n": (150, lambda n: _features(planted(2000, n))),
            "choose_components, n × 100": (5000, lambda n: _components(planted(n, 100))),
            "choose_components, 100 × n": (5000, lambda n: _components(planted(100, n))),
            "choose_components, 2,000 × n": (150, lambda n: _components(planted(2000, n))),
            "fdr.pip, n p-values": (100_000, _pip),
        }
    )


TABLES = [clusters, columns]
