"""The Margins chain as the Rust core runs it: its states, and walks between them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._engine.types import Floats
from .._engine.workers import Workers

Levels: TypeAlias = NDArray[np.uint16]

# The data is read to a 32nd of a bin. Rounding noise, as from a change of units, then seldom
# changes where the chain starts; one changed level would change the whole walk.
_SLOTS_PER_BIN = 32
# Whole-numbered data lies on the borders between slots, where rounding would pick the side.
_NUDGE = 1e-3


@dataclass(frozen=True)
class Leg:
    """The settings of one leg, as the kernel takes them."""

    bins: int
    weight: float
    sweeps: int
    order_seed: int
    seed: int
    backward: bool = False
    blur_seed: int | None = None


@dataclass(frozen=True)
class Chain:
    """Samples are forward legs from `hub`, drawn to the histograms of `data`."""

    leg: Leg
    data: Levels
    hub: Levels


@dataclass(frozen=True)
class Walks:
    """The end states of some chains, their histogram errors, and their accepted steps in all."""

    ends: Levels
    errors: list[int]
    accepted: int


def walk(leg: Leg, start: Levels, target: Levels, indices: range, workers: Workers) -> Walks:
    """Walk from `start`, drawn to the histograms of `target`, once for each of `indices`."""
    ends = np.empty((len(indices), *start.shape), dtype=np.uint16)
    if ends.size == 0:
        return Walks(ends, [0] * len(indices), 0)
    accepted, errors = _core.walk_margins(leg, start, target, indices.start, ends, workers)
    return Walks(ends, errors, accepted)


def to_levels(unit: Floats, bins: int) -> Levels:
    """The chain's levels for values in [0, 1]."""
    n_slots, width = bins * _SLOTS_PER_BIN, _core.LEVELS_PER_BIN // _SLOTS_PER_BIN
    scaled = unit * n_slots
    scaled += _NUDGE
    levels = scaled.clip(0, n_slots - 1, out=scaled).astype(np.uint16, order="C")
    levels *= width
    levels += width // 2
    return levels


def from_levels(levels: Levels, bins: int, low: float, high: float, out: Floats) -> Floats:
    """The values from `low` to `high` that the levels stand for."""
    step = (high - low) / (bins * _core.LEVELS_PER_BIN)
    np.multiply(levels, step, out=out)
    out += low + step / 2
    return out
