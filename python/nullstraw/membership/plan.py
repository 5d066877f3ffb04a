"""A baseline in the form that the Rust core takes."""

from dataclasses import dataclass

from .._engine.types import Codes, Floats


@dataclass(frozen=True)
class Frame:
    """F is computed with the `nuisance` directions, which are orthonormal rows, in both models."""

    nuisance: Floats
    degrees_of_freedom: float


@dataclass(frozen=True)
class Moves:
    """For each row in each of some rounds: a border, and how many of its steps lead there."""

    steps: Floats
    borders: Codes
    amounts: Floats


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The recipe for all resamples. Without `moves`, a synthetic row draws from its own values."""

    values: Floats
    n_synthetic: int
    seed: int
    #: Whether to record each synthetic row's cluster, and the row that it replaced.
    keeps_clusters: bool
    keeps_rows: bool
    #: With none, no F is computed.
    frame: Frame | None = None
    centred: bool = False
    moves: Moves | None = None
