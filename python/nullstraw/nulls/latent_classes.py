"""Each row's posterior over clusters inside which columns are independent."""

import numpy as np

from .. import _core
from .._engine.memory import require_memory
from .._engine.types import Codes, Floats, Ints
from .._engine.workers import Workers
from .found_groups import Sides
from .sampler import Assignment


def found_classes(
    values: Floats, sides: Sides, outcome: Ints | None, workers: Workers
) -> Assignment:
    """The groups, each divided into the classes that it hides. No row is an outlier."""
    own, rival = sides.own.astype(np.uint32), sides.rival.astype(np.uint32)
    rows, classes, chances = _core.classes_of_groups(
        values, own, rival, sides.doubt, _codes(outcome), workers
    )
    counts = np.bincount(rows)
    if counts.max() == 1:
        return Assignment.certain(classes[np.argsort(rows)])
    # A row keeps its likeliest class, and one drawn from the others, which gets all their chance.
    # A draw from those two is still a draw from the posterior, and costs less in every sample.
    ends = counts.cumsum()
    likeliest = np.lexsort((chances, rows))[ends - 1]
    luck = chances / np.random.default_rng(0).exponential(size=len(chances))
    luck[likeliest] = -1
    other = np.lexsort((luck, rows))[ends - 1]
    chance = chances[likeliest] / np.bincount(rows, chances)
    return Assignment(classes[[likeliest, other]], np.array([chance, 1 - chance]))


def given_classes(
    values: Floats, k: int, sides: Sides, outcome: Ints | None, seed: int, workers: Workers
) -> Assignment:
    """`k` clusters, or fewer where none is left to split."""
    n_rows = len(values)
    if k == 1:
        return Assignment.certain(np.zeros(n_rows, dtype=np.int64))
    require_memory(
        8 * (10 * values.size + 9 * k * n_rows + (150 * k + 500) * values.shape[1]),
        f"fitting {k} clusters",
        "pass labels, fewer clusters or fewer columns",
    )
    groups, codes = np.unique([sides.own, sides.rival], return_inverse=True)
    start = np.zeros((len(groups) if len(groups) <= k else 0, n_rows))
    if len(start):
        places = codes.reshape(2, n_rows), np.arange(n_rows)
        np.add.at(start, places, [1 - sides.doubt, sides.doubt])
    chances = _core.fit_classes(values, k, start, _codes(outcome), seed, workers)
    chances = chances.reshape(-1, n_rows)
    return Assignment(np.indices(chances.shape)[0], chances)


def _codes(outcome: Ints | None) -> Codes | None:
    return None if outcome is None else outcome.astype(np.uint32)
