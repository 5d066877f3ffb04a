"""Timing: by the wall clock, or with BENCH_CPU_TIME=1 by CPU time, which suits a busy machine."""

import os
import statistics
import threading
import time
from collections.abc import Callable
from functools import partial

import psutil

RUNS = 5
_LEAST_SECONDS = 0.5
_clock = time.process_time if os.environ.get("BENCH_CPU_TIME") else time.perf_counter


def median_seconds(*calls: Callable[[], object], runs: int = RUNS) -> list[float]:
    """The median time of each call. They take turns, so that a slow spell hits them alike.

    Quick calls get more runs, since the idle threads of a peer's BLAS spin for a while after it.
    """
    times: list[list[float]] = [[] for _ in calls]
    while len(times[0]) < runs or sum(map(sum, times)) < _LEAST_SECONDS:
        for call, taken in zip(calls, times, strict=True):
            start = _clock()
            call()
            taken.append(_clock() - start)
    return [statistics.median(taken) for taken in times]


def loop_seconds(loop: Callable[[int], object], n_resamples: int, timed: int) -> float:
    """The time of `loop(n_resamples)`, from that of one resample and of `timed` more."""
    one, more = median_seconds(partial(loop, 1), partial(loop, 1 + timed), runs=3)
    return one + (more - one) * (n_resamples - 1) / timed


def serial_share(call: Callable[[], object], runs: int) -> tuple[float, float]:
    """The median time of a call on two threads, and the share of its work that one did alone."""
    start, cpu = time.perf_counter(), time.process_time()
    (wall,) = median_seconds(call, runs=runs)
    elapsed, cpu = time.perf_counter() - start, time.process_time() - cpu
    return wall, (2 * elapsed - cpu) / cpu


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def extra_bytes(call: Callable[[], object]) -> int:
    """The most that the resident memory rises during the call, read every millisecond."""
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            seen.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        call()
    finally:
        done.set()
        watcher.join()
    return max(seen) - seen[0]
