"""Besag–Clifford sampling with the Margins chain, which Margins and PCARand share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._engine.inputs import Table
from .._engine.memory import available_bytes, require_memory
from .._engine.options import check_count, check_number
from .._engine.run import Run, Workers
from .._engine.types import Floats, Ints
from .base import NullModel, Sampler

Levels: TypeAlias = NDArray[np.uint16]

MAX_SWEEPS = 10**12
# The data is read to a 32nd of a bin. Rounding noise, as from a change of units, then seldom
# changes where the chain starts; one changed level would change the whole walk.
_SLOTS_PER_BIN = 32
# Whole-numbered data lies on the borders between slots, where rounding would pick the side.
_NUDGE = 1e-3
# States are turned into samples this many cells at a time, which stay in cache.
_CHUNK_CELLS = 2**16
_BATCH_BYTES = 2**29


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


class Decoder(Protocol):
    """The way back from the chain's states to data."""

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        """Write each of `states` into `out` as a data set."""


@dataclass(frozen=True, kw_only=True)
class ChainNull(NullModel):
    """A null model that runs the Margins chain on some encoding of the data."""

    sweeps: int = 800
    weight: float | None = None
    bins: int = 20

    @property
    def _blurs_target(self) -> bool:
        """Whether the chain is drawn to a noisy copy of the data's histograms."""
        return False

    @property
    def _weight(self) -> float:
        return 0.7 if self.weight is None else self.weight

    def __post_init__(self) -> None:
        checked = {
            "sweeps": check_count("sweeps", self.sweeps, high=MAX_SWEEPS),
            "weight": check_number("weight", self._weight, low=0),
            "bins": check_count("bins", self.bins, low=2, high=_core.MAX_BINS),
        }
        # NumPy's small integers would overflow later on.
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @abstractmethod
    def encode(self, values: Floats) -> tuple[Floats, Decoder]:
        """The matrix in [0, 1] that the chain randomizes, and the way back from it."""

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> "ChainSampler":
        values = table.values
        way_out = "pass fewer rows, or hold fewer samples at once with stream()"
        # Encoding takes a few copies of the data, and so does each sample's chain.
        require_memory(5 * _bytes_per_chain(values), type(self).__name__, way_out)
        unit, decoder = self.encode(values if columns is None else values[:, columns])
        data = to_levels(unit, self.bins)
        leg = Leg(self.bins, self._weight, self.sweeps, run.kernel_seed(0), run.kernel_seed(1))
        if self._blurs_target:
            leg = replace(leg, blur_seed=run.kernel_seed(3))
        backward = replace(leg, seed=run.kernel_seed(2), backward=True)
        hub = walk(backward, data, data, range(1), run.workers).ends[0]
        batch_size = _batch_size(values, run.n_jobs)
        return ChainSampler(values, columns, decoder, leg, data, hub, batch_size)


def _bytes_per_chain(values: Floats) -> int:
    """A sample, two copies of its levels, and the drifts of its rows and columns."""
    return 12 * values.size + 4 * _core.MAX_BINS * sum(values.shape)


def _batch_size(values: Floats, n_jobs: int) -> int:
    """A chain for each lane, if memory allows. A stream holds two batches for each job."""
    needed = _bytes_per_chain(values)
    # Fewer than four chains leave lanes idle.
    size = int(np.clip(_BATCH_BYTES // needed, 4, _core.CHAIN_LANES))
    return max(1, min(size, available_bytes() // (4 * n_jobs * needed)))


@dataclass(frozen=True)
class ChainSampler(Sampler):
    """Each sample is a forward leg from the hub, to which a backward leg led from the data."""

    values: Floats
    columns: Ints | None
    decoder: Decoder
    leg: Leg
    data: Levels
    hub: Levels
    batch_size: int = 1

    @property
    def chain(self) -> "ChainSampler":
        return self

    def walks(self, indices: range, workers: Workers) -> Iterator[Walks]:
        """The chains behind the samples, a batch at a time."""
        for start in range(0, len(indices), self.batch_size):
            batch = indices[start : start + self.batch_size]
            yield walk(self.leg, self.hub, self.data, batch, workers)

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for states in self._chunks(indices, workers):
            out = np.empty((len(states), *self.values.shape))
            self.decode(states, out, workers)
            # A view would keep the whole chunk alive.
            yield from out if len(out) == 1 else map(np.copy, out)

    def fill(self, indices: range, out: Floats, workers: Workers) -> None:
        for states in self._chunks(indices, workers):
            self.decode(states, out[: len(states)], workers)
            out = out[len(states) :]

    def decode(self, states: Levels, out: Floats, workers: Workers) -> None:
        """Write each of `states` into `out` as a sample."""
        if self.columns is None:
            self.decoder.decode(states, out, workers)
            return
        chosen = np.empty((*out.shape[:2], len(self.columns)))
        self.decoder.decode(states, chosen, workers)
        out[:] = self.values
        out[:, :, self.columns] = chosen

    def _chunks(self, indices: range, workers: Workers) -> Iterator[Levels]:
        size = max(1, _CHUNK_CELLS // self.values.size)
        for walks in self.walks(indices, workers):
            for start in range(0, len(walks.ends), size):
                workers.advance(0)
                yield walks.ends[start : start + size]
