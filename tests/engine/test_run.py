"""Threads, forks, progress bars and exceptions, through the public calls."""

import gc
import io
import multiprocessing
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil
import pytest

import nullstraw as ns
from nullstraw._engine import run
from testbed.data import blobs

from .calls import CALLS, FAILING, LABELS, UsersError, X, call


@pytest.fixture(scope="module")
def expected():
    return [CALLS[name](rng=5, n_jobs=1) for name in CALLS]


def test_several_python_threads_get_the_same_results(expected):
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(call, [*CALLS, *CALLS], timeout=120)), expected * 2)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_forked_workers_get_the_same_results(expected):
    for name in CALLS:
        call(name)  # the parent has used its threads, which is what makes a child hang
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_equal(pool.map_async(call, CALLS).get(timeout=120), expected)


@pytest.mark.parametrize(
    "test",
    [
        partial(ns.audit, X),
        partial(ns.audit, X, LABELS),
        partial(ns.membership_test, X, 3, n_resamples=5),
        partial(ns.split_test, X, 5),
        partial(ns.marker_test, X, 5),
        partial(ns.choose_k, X),
        partial(ns.feature_test, X, 2, n_resamples=5),
        partial(ns.choose_components, X),
        partial(ns.correlation_test, X, ns.WithinClusters(), n_resamples=19),
        partial(ns.correlation_test, X, ns.Margins(sweeps=5), n_resamples=19),
    ],
    ids=lambda test: test.func.__name__,
)
def test_threads_end_with_the_call_though_its_result_is_kept(test):
    results = [test(rng=0, n_jobs=1)]  # libraries start their own threads on first use
    gc.disable()  # a cycle would hold the threads until the next collection
    try:
        before, deadline = psutil.Process().num_threads(), time.monotonic() + 10
        results.append(test(rng=0, n_jobs=7))
        while psutil.Process().num_threads() > before and time.monotonic() < deadline:
            time.sleep(0.01)
        assert psutil.Process().num_threads() <= before
    finally:
        gc.enable()


def _next_sample(samples, queue):
    queue.put(next(samples))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_process_forked_in_the_middle_of_a_call_can_finish_it():
    # The clusters are fitted at once, on threads that the child lacks.
    samples = ns.WithinClusters().stream(X, 1, rng=0, n_jobs=2)
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=_next_sample, args=(samples, queue), daemon=True).start()
    np.testing.assert_equal(queue.get(timeout=60), next(samples))


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("name", FAILING)
def test_a_users_exception_comes_through_unchanged(name, n_jobs):
    with pytest.raises(UsersError) as caught:
        FAILING[name](rng=0, n_jobs=n_jobs)
    assert caught.value.args == ("not today", 42)
    assert caught.traceback[-1].name == "failing_statistic"
    assert not [t for t in threading.enumerate() if t.name.startswith("nullstraw")]


@pytest.mark.parametrize("name", [name for name in CALLS if name != "split"])  # it has no bar
def test_every_bar_ends_full(name, capsys):
    CALLS[name](rng=0, n_jobs=2, progress=True)
    out, err = capsys.readouterr()
    last_frames = [line.split("\r")[-1] for line in err.split("\n") if line.strip()]
    assert last_frames
    assert all(re.search(r"100%.* (\d+)/\1 ", frame) for frame in last_frames)
    assert out == ""


def test_rust_feeds_the_bar_while_it_works(monkeypatch):
    from tqdm import tqdm

    updates = []
    monkeypatch.setattr(tqdm, "update", lambda bar, n: updates.append(n))
    X, _ = blobs(4000, 20, 10, distance=3)
    ns.membership_test(X, 10, baseline="flat", n_resamples=4000, rng=0, n_jobs=1, progress=True)
    assert sum(n > 0 for n in updates) > 1
    assert max(updates) < 4000


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "delay", "progress", "is_shown"),
    [
        (Terminal, 0, None, True),
        (Terminal, 600, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 0, None, False),
    ],
)
def test_by_default_a_bar_needs_a_terminal_and_a_long_run(
    monkeypatch, stream, delay, progress, is_shown
):
    monkeypatch.setattr(run, "_SECONDS_BEFORE_BAR", delay)
    monkeypatch.setattr(sys, "stderr", stream())
    CALLS["margins"](rng=0, progress=progress)
    assert bool(sys.stderr.getvalue()) == is_shown
