"""What markers add to an audit, beside illico's rank sums between the same groups."""

from collections.abc import Iterable
from functools import partial

import pandas as pd

from benches.harness import Row
from benches.timing import duration, extra_bytes, median_seconds
from nullstraw._engine.run import Run
from nullstraw.groups.partition import partition_of
from nullstraw.markers.comparing import markers_of
from testbed.many_cells import many_cells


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
        extra = extra_bytes(ours)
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
