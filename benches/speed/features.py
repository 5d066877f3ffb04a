"""The feature test, and the choice of components."""

import subprocess
import sys
from collections.abc import Iterable
from functools import partial

import anndata
import numpy as np
from scipy import sparse
from sklearn.preprocessing import scale

import nullstraw as ns
from benches.baselines.features_sklearn import feature_null
from benches.harness import Row
from benches.timing import duration, median_seconds, serial_share
from testbed.data import DIRECTORY
from testbed.many_cells import many_cells
from testbed.markers import genes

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
            runs=3,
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


def _large() -> Iterable[tuple[str, object]]:
    yield "dense 20,000 × 2,000", planted(20_000, 2000, 20)
    yield "dense 500 × 30,000", planted(500, 30_000, 20)
    yield "100,000 cells × 2,000 sparse genes", many_cells(100_000).X


def serial() -> Iterable[Row]:
    for name, X in _large():
        wall, share = serial_share(partial(ns.feature_test, X, 20, n_jobs=2, **QUIET), runs=1)
        yield {
            "feature_test, 20 components": name,
            "time": duration(wall),
            "serial share": f"{share:.1%}",
        }


def _scaled_cells() -> np.ndarray:
    logs = genes(anndata.read_h5ad(DIRECTORY / "cells" / "pbmc3k.h5ad"))
    return np.minimum(scale(logs), 10)


def components() -> Iterable[Row]:
    """Against parallel analysis, which forms a Gram matrix for each of 39 permutations."""
    for name, X in [
        ("dense 3,000 × 2,000, rank 5 plus noise", planted(3000, 2000)),
        ("20,000 cells × 2,000 sparse genes", many_cells(20_000).X),
        ("sparse 20,000 × 2,000, pure noise", counts(20_000, 2000)),
        ("2,638 real cells × 1,918 genes, scaled", _scaled_cells()),
    ]:
        call = partial(ns.choose_components, X, **QUIET)
        count = call().n_components
        default, published = median_seconds(call, partial(call, method="published"), runs=1)
        yield {
            "choose_components": name,
            "components": str(count),
            "time": duration(default),
            "against the published method": f"{published / default:.0f}×",
        }


TABLES = [against_randomized_pca, components, serial, sparse_memory]
