"""Every group's rank sum in every column."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from .. import _core
from .._engine.memory import require_memory
from .._engine.types import Codes, Floats, Ints
from .._engine.workers import Workers
from .columns import Columns, kernel_form

# The kernel's records, and the arrays that are made from them, in bytes for one group and column.
_BYTES_PER_TEST = 300


@dataclass(frozen=True)
class Design:
    """Rows of one kind share a stratum, the group that they describe, and their tested group."""

    kind_of_row: Codes
    kinds: list[list[int]]
    n_groups: int
    #: The group that each is compared with. None stands for all others.
    rivals: list[int] | None

    @classmethod
    def of(
        cls, described: Ints, tested: Ints, strata: Ints | None, n_groups: int, rivals: Ints | None
    ) -> "Design":
        """Rows whose `described` group is −1 are left out."""
        used = described >= 0
        shape = (1 if strata is None else strata.max() + 1, n_groups, n_groups)
        stratum = 0 if strata is None else strata[used]
        keys = (stratum * n_groups + described[used]) * n_groups + tested[used]
        kind_of_row = np.full(len(used), np.iinfo(np.uint32).max, dtype=np.uint32)
        kind_of_row[used], kinds = pd.factorize(keys, sort=True)
        parts = np.transpose(np.unravel_index(kinds, shape)).tolist()
        return cls(kind_of_row, parts, n_groups, None if rivals is None else rivals.tolist())


@dataclass(frozen=True)
class RankSums:
    """Groups × columns, in the order of the kernel's `Record`."""

    #: The described rows that have a value, those where it is not zero, and their sum.
    count: Floats
    nonzero: Floats
    total: Floats
    #: The sum of the strata's weights, and the weighted sums of their effects and of AUC − 1/2.
    weight: Floats
    weighted_difference: Floats
    weighted_excess_auc: Floats
    #: The tested rows' centred rank sum, and its cumulants over permutations within strata.
    score: Floats
    variance: Floats
    third_cumulant: Floats
    fourth_cumulant: Floats
    #: The most that the score changes when a row moves from one value to the next.
    step: Floats


def rank_sums(columns: Columns, design: Design, workers: Workers) -> RankSums:
    shape = len(columns.names), design.n_groups
    require_memory(
        _BYTES_PER_TEST * shape[0] * shape[1],
        f"the markers of {shape[1]:,} groups in {shape[0]:,} columns",
        "pass fewer features",
    )
    records, start = np.empty((*shape, len(fields(RankSums)))), 0
    for block in columns.blocks if design.n_groups else []:
        stop = start + block.shape[1]
        _core.sum_ranks(kernel_form(block), design, records[start:stop], workers)
        start = stop
    sums = RankSums(*(records if columns.order is None else records[columns.order]).T)
    if (infinite := np.flatnonzero(~np.isfinite(sums.total).all(axis=0))).size:
        raise ValueError(
            f"column {columns.names[infinite].tolist()[0]!r} of features has a value that is "
            "infinite, or too large to add up; replace it, with NaN if it is a gap"
        )
    return sums
