"""Rows in groups: the rows of each group, and the name of each row's group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .types import Codes, Ints


@dataclass(frozen=True)
class Groups:
    """A group for each row: `codes` index `names`, and −1 marks a row in no group."""

    codes: Ints
    names: "pd.Index[Any]"

    @property
    def members(self) -> list[Ints]:
        """The rows of each group."""
        return members_of(self.codes + 1, len(self.names) + 1)[1:]

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows in each group."""
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def named(self, codes: Ints) -> np.ndarray:
        """The name for each code. No group is −1 among whole numbers, and otherwise None."""
        names = self.names.to_numpy()
        if codes.min(initial=0) < 0:
            whole = names.dtype.kind in "iu"
            names = np.append(names.astype(np.int64 if whole else object), [-1 if whole else None])
        named: np.ndarray = names[codes]
        return named


def members_of(codes: Codes | Ints, n_groups: int = 0) -> list[Ints]:
    """For each code from 0 up, the positions that hold it."""
    sizes = np.bincount(codes, minlength=n_groups)
    if len(sizes) == 1:
        return [np.arange(len(codes))]
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(codes.astype(np.uint16) if len(sizes) < 2**16 else codes, kind="stable")
    return np.split(order, np.cumsum(sizes)[:-1])
