"""What markers add to an audit, beside illico's rank sums between the same groups."""

import threading
from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd
import psutil

from benches.harness import Row
from benches.timing import duration, median_seconds
from nullstraw._engine.run import Run
from nullstraw.groups.partition import partition_of
from nullstraw.markers.comparing import markers_of
from testbed.many_cells import many_cells


def _extra_bytes(call: Callable[[], object]) -> int:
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


def against_illico() -> Iterable[Row]:
    """The groups and their borders are found beforehand, as they are in an audit."""
    from illico import asymptotic_wilcoxon

    run = Run.start(0, None, False)
    for n_cells in (100_000, 1_000_000):
        cells = many_cells(n_cells)
        partition = partition_of(cells.obsm["X_pca"], cells.obs["truth"], None, None, run)
        cells.obs["group"] = pd.Categorical(partition.groups.named(partition.placed))
        ours = partial(markers_of, partition, run, features=cells.X, settings={})
        theirs = partial(asymptotic_wilcoxon, cells, True, "group", n_threads=run.n_jobs)
        extra = _extra_bytes(ours)
        our_time, their_time = median_seconds(ours, theirs)
        yield {
            "cells × 2,000 sparse genes": f"{n_cells:,}",
            "markers": duration(our_time),
            "illico": duration(their_time),
            "ratio": f"{our_time / their_time:.2f}",
            "the genes": f"{(cells.X.data.nbytes + cells.X.indices.nbytes) / 1e6:.0f} MB",
            "extra memory": f"{extra / 1e6:.0f} MB",
        }


TABLES = [against_illico]
