"""The command line, each run a new process, against the library call on data in memory."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import nullstraw as ns
from benches.harness import Row
from benches.timing import duration, median_seconds
from testbed.data import blobs, zscore


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


_nullstraw = partial(_python, "-m", "nullstraw")


def start_up() -> Iterator[Row]:
    for name, call, runs in [
        ("`python -c pass`", partial(_python, "-c", "pass"), 5),
        ("`import nullstraw`", partial(_python, "-c", "import nullstraw"), 5),
        ("`nullstraw --help`", partial(_nullstraw, "--help"), 5),
        ("`nullstraw demo`", partial(_nullstraw, "demo"), 1),
    ]:
        yield {"command": name, "time": duration(*median_seconds(call, runs=runs))}


def commands() -> Iterator[Row]:
    X, labels = blobs(100_000, 50, 5, distance=8)
    frame, Z = pd.DataFrame(X).add_prefix("x"), zscore(X)
    with tempfile.TemporaryDirectory() as folder:
        parquet, csv, labelled = (
            f"{folder}/{name}" for name in ("X.parquet", "X.csv", "y.parquet")
        )
        frame.to_parquet(parquet)
        frame.round(4).to_csv(csv, index=False)
        frame.assign(kind=labels).to_parquet(labelled)
        membership = partial(ns.membership_test, Z, 5, rng=0)
        correlations = partial(ns.correlation_test, X, ns.WithinClusters(labels), n_resamples=19)
        features = partial(ns.feature_test, Z, 4, n_resamples=20, rng=0)
        audit = partial(ns.audit, Z, labels, features=X, rng=0)
        split = partial(ns.split_test, Z, labels)
        markers = partial(ns.marker_test, Z, labels, features=X)
        for file, words, library in [
            (labelled, "audit --labels kind", audit),
            (parquet, "audit", partial(ns.audit, Z, features=X, rng=0)),
            (labelled, "split --labels kind", split),
            (labelled, "markers --labels kind", markers),
            (parquet, "membership --k 5", membership),
            (csv, "membership --k 5", membership),
            (labelled, "correlations --labels kind --resamples 19", correlations),
            (parquet, "features --components 4 --resamples 20", features),
        ]:
            command = partial(_nullstraw, *words.split(), file, "--seed", "0", "--quiet")
            alone, whole = median_seconds(library, command, runs=3)
            yield {
                "command, on 100,000 × 50": f"`{words}`",
                "file": Path(file).suffix,
                "library call": duration(alone),
                "command": duration(whole),
                "difference": f"{whole - alone:.2f} s",
            }


def report() -> Iterator[Row]:
    X, labels = blobs(100_000, 30, 12, distance=5)
    result = ns.audit(X, labels, rng=0)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        (seconds,) = median_seconds(partial(ns.write_report, result, page), runs=3)
        yield {
            "report": "an audit of 100,000 rows in 12 clusters",
            "time": duration(seconds),
            "size": f"{page.stat().st_size / 1e6:.1f} MB",
        }


TABLES = [start_up, commands, report]
