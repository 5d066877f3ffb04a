"""Ctrl-C stops long work promptly, and leaves the interpreter usable."""

import itertools
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import nullstraw as ns
from testbed.data import blobs

from .calls import CALLS, first_correlation, halves

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

X, LABELS = blobs(3000, 20, 8, distance=3)
MANY = blobs(100_000, 30, 1, distance=0)[0]
SLICES = (MANY[:, :10] > 0) @ 2 ** np.arange(10) % 1000

# Each would run for many seconds.
LONG = {
    "one long chain": lambda **run: ns.Margins(sweeps=100_000).sample(X, 1, **run),
    "many chains": lambda **run: ns.PCARand(sweeps=100).sample(X, 1000, **run),
    "a statistic": lambda **run: ns.randomization_test(
        X, first_correlation, ns.Permutation(), n_resamples=10**6, **run
    ),
    "correlations": lambda **run: ns.correlation_test(
        X, ns.WithinClusters(LABELS), n_resamples=10**6, **run
    ),
    "k-means refits": lambda **run: ns.membership_test(
        X, 8, baseline="flat", n_resamples=50_000, **run
    ),
    "a user's refits": lambda **run: ns.membership_test(
        X, halves(X), algorithm=halves, baseline="flat", n_resamples=50_000, **run
    ),
    "a neighbour search": lambda **run: ns.split_test(MANY, None, algorithm="leiden", **run),
    "scikit-learn's neighbour search": lambda **run: ns.split_test(
        MANY, None, algorithm=ns.Leiden(metric="manhattan"), **run
    ),
    "features": lambda **run: ns.feature_test(X, 2, n_resamples=10**6, **run),
    "splits": lambda **run: ns.split_test(np.tile(MANY, (3, 2)), np.tile(SLICES, 3), **run),
}


@pytest.fixture(autouse=True)
def listen():
    """A background job inherits SIGINT as ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", LONG)
def test_ctrl_c(name, n_jobs):
    expected = CALLS["membership"](rng=0)
    sent = []

    def press():
        sent.append((time.process_time(), time.perf_counter()))
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(0.5, press)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            LONG[name](rng=0, n_jobs=n_jobs)
    finally:
        timer.cancel()
    # On a busy machine the clock runs on while we wait for a core; the work done does not.
    cpu, wall = time.process_time() - sent[0][0], time.perf_counter() - sent[0][1]
    assert min(cpu, wall) < 0.5
    assert not [t for t in threading.enumerate() if t.name.startswith("nullstraw")]
    np.testing.assert_array_equal(CALLS["membership"](rng=0), expected)


def test_ctrl_c_that_the_system_hands_to_a_worker_thread():
    calls = itertools.count()

    def statistic(sample):
        if next(calls) == 200:
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        time.sleep(0.002)
        return 0.0

    with pytest.raises(KeyboardInterrupt):
        ns.randomization_test(X[:20], statistic, ns.Permutation(), n_resamples=8000, n_jobs=2)
    # Half a second allows each thread 250 more calls; to finish their batches takes 2,000 in all.
    assert next(calls) < 200 + 2 * 250
