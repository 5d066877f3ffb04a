"""Wall-clock timing."""

import statistics
import time
from collections.abc import Callable

RUNS = 5


def median_seconds(*calls: Callable[[], object], runs: int = RUNS) -> list[float]:
    """The median time of each call. They take turns, so that a slow spell hits them alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(runs):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
