"""The tree of merges, read from the pairs that were compared."""

from dataclasses import dataclass

import numpy as np

from .._engine.types import Floats, Ints


@dataclass(frozen=True)
class Branch:
    #: The position of the pair that decides this join.
    pair: int
    left: list[int]
    right: list[int]


def branches(pairs: Ints, pvalue: Floats, k: int) -> list[Branch]:
    """Single linkage, from the largest p-value down. Equal ones keep their order."""
    sets = [[cluster] for cluster in range(k)]
    joined = []
    for index in np.argsort(-pvalue, kind="stable").tolist():
        left, right = sorted((sets[cluster] for cluster in pairs[index]), key=min)
        if left is not right:
            joined.append(Branch(index, left, right))
            union = left + right
            for cluster in union:
                sets[cluster] = union
    return joined
