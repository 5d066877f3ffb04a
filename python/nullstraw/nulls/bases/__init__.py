"""Invertible representations of the data, for `InBasis`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..._engine.types import Floats


@dataclass(frozen=True)
class Decomposition:
    """Coefficients (a line for each row of the data), their names, and a way back that pickles."""

    coefficients: Floats
    names: Any
    reconstruct: Callable[[Floats], Floats]
    nonnegative: bool = False


class SignalBasis(ABC):
    """A fixed basis, for rows that are signals sampled at the columns."""

    @property
    def is_linear(self) -> bool:
        return True

    @abstractmethod
    def decompose(self, values: Floats) -> Decomposition: ...
