"""The Margins chain against plain compiled code, and what surrounds it against the chain."""

from functools import partial

import numpy as np

import nullstraw as ns
from benches.timing import duration, median_seconds
from nullstraw._engine.inputs import as_table
from nullstraw._engine.run import Run
from nullstraw.nulls.base import prepare_sampler
from nullstraw.nulls.walks import walk
from testbed import data

# A step takes numba about 0.1 µs, so it is timed on this many steps, or on one sweep.
NUMBA_STEPS = 3_000_000
SAMPLES = 256
CORES = Run.start(0, None, False).n_jobs


def _glass():
    return np.ascontiguousarray(ns.datasets.glass(), dtype=float)


def _numba(null, X):
    """A call of the baseline on the matrix that `null` randomizes, and its number of steps."""
    from benches.baselines.margins_numba import run_chain

    start = np.ascontiguousarray(null.encode(X, np.random.default_rng(0))[0].clip(0, 1 - 1e-9))
    sweeps = max(1, NUMBA_STEPS // start.size)
    run_chain(start[:2], 1, null.weight, 0)
    return partial(run_chain, start, sweeps, null.weight, 0), sweeps * start.size, start.size


def _against_numba(name, null, X, n):
    """Only the samples' steps count as work: the hub's leg and the PCA count as time alone."""
    baseline, baseline_steps, cells = _numba(null, X)
    theirs, ours = median_seconds(
        baseline, lambda: null.sample(X, n, rng=0, progress=False), runs=3
    )
    # With one sample, the leg to the hub is half of the work, and a thread needs 16 columns.
    legs, cores = (2, min(CORES, -(-min(X.shape) // 16))) if n == 1 else (n, CORES)
    step, baseline_step = ours * cores / (legs * null.sweeps * cells), theirs / baseline_steps
    return {
        "data": name,
        "null": type(null).__name__,
        "samples × sweeps": f"{n} × {null.sweeps}",
        "time": duration(ours),
        "ns a step and core": f"{step * 1e9:.2f}",
        "numba": f"{baseline_step * 1e9:.0f}",
        "ratio": f"{baseline_step / step:.0f}×",
    }


def many_samples():
    """Fewer sweeps than the default keep the table short, and weigh fixed costs against us."""
    for name, X, sweeps in [
        ("Glass", _glass(), 400),
        ("optdigits", data.optdigits()[0], 30),
        ("Letter", data.letter()[0], 30),
    ]:
        for null in ns.Margins(sweeps=sweeps, exact=False), ns.PCARand(sweeps=sweeps, exact=False):
            yield _against_numba(name, null, X, SAMPLES)


def one_sample():
    X, _ = data.blobs(200_000, 50, 10, 6)
    yield _against_numba("200,000 × 50", ns.Margins(sweeps=20, exact=False), X, 1)
    yield _against_numba("Letter", ns.Margins(exact=False), data.letter()[0], 1)


def _chains_alone(null, X, n):
    """A call that walks to the hub and on to `n` ends on one thread, and makes no samples."""
    run = Run.start(0, 1, False)
    chain = prepare_sampler(null, as_table(X), None, run).chain

    def call():
        walk(chain.leg, chain.data, chain.data, range(1), run.workers)
        for _ in chain.walks(range(n), run.workers):
            pass

    return call


def around_the_chain():
    """At the default sweeps, on one core."""
    null, options = ns.PCARand(), {"rng": 0, "n_jobs": 1, "progress": False}
    for name, X, n in [
        ("Glass", _glass(), 256),
        ("optdigits, 300 rows", data.optdigits()[0][:300], 64),
    ]:
        chains, exact, test = median_seconds(
            _chains_alone(null, X, n),
            partial(null.sample, X, n, **options),
            partial(ns.correlation_test, X, null, method="spearman", n_resamples=n, **options),
        )
        yield {
            "data": name,
            "samples": str(n),
            "chains alone": duration(chains),
            "PCARand().sample": f"{exact / chains:.2f}×",
            "correlation_test": f"{test / chains:.2f}×",
        }


def two_cores():
    for name, X, null, n in [
        ("Glass", _glass(), ns.PCARand(), 512),
        ("optdigits, 1,000 rows", data.optdigits()[0][:1000], ns.PCARand(sweeps=100), 128),
        ("50,000 × 50", data.blobs(50_000, 50, 10, 6)[0], ns.Margins(sweeps=100), 1),
    ]:
        sample = partial(null.sample, X, n, rng=0, progress=False)
        one, two = median_seconds(partial(sample, n_jobs=1), partial(sample, n_jobs=2))
        yield {
            "data": name,
            "null": f"{type(null).__name__}, {n} × {null.sweeps} sweeps",
            "one core": duration(one),
            "two cores": duration(two),
            "ratio": f"{one / two:.2f}×",
        }


def serial_share():
    """What comes before the samples, against 999 of them at the default sweeps, on one core."""
    null, run, n = ns.PCARand(sweeps=10), Run.start(0, 1, False), 999
    scale = ns.PCARand().sweeps / null.sweeps
    for name, X in [("optdigits", data.optdigits()[0]), ("Letter", data.letter()[0])]:
        chain = prepare_sampler(null, as_table(X), None, run).chain
        pca, hub, batch = median_seconds(
            partial(null.encode, X, run.generator(0)),
            partial(walk, chain.leg, chain.data, chain.data, range(1), run.workers),
            partial(walk, chain.leg, chain.hub, chain.data, range(32), run.workers),
        )
        serial = pca + scale * hub
        share = serial / (serial + scale * batch * n / 32)
        yield {
            "data": name,
            "PCA": duration(pca),
            "hub's leg": duration(scale * hub),
            "serial share": f"{share:.2%}",
            "projected for 64 cores": f"{1 / (share + (1 - share) / 64):.0f}×",
        }


TABLES = [many_samples, one_sample, around_the_chain, two_cores, serial_share]
