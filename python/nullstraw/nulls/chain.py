"""Besag–Clifford sampling with the Margins chain, which Margins and PCARand share."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from .. import _core
from .._engine.inputs import Table
from .._engine.memory import available_bytes, require_memory
from .._engine.options import check_count, check_number
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .base import NullModel
from .sampler import Sampler, on_columns
from .walks import Chain, Leg, Levels, Walks, to_levels, walk

MAX_SWEEPS = 10**12
# States are turned into samples this many cells at a time, which stay in cache.
_CHUNK_CELLS = 2**16
_BATCH_BYTES = 2**29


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
    #: Whether the chain runs on ranks, and is drawn to a noisy copy of their histograms.
    exact: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.exact, bool | np.bool_):
            raise TypeError(f"exact must be True or False, got {self.exact!r}")
        # Ranks fill all the bins, where values crowd into a few, so less weight holds as tightly.
        weight = (0.5 if self.exact else 0.7) if self.weight is None else self.weight
        checked = {
            "sweeps": check_count("sweeps", self.sweeps, high=MAX_SWEEPS),
            "weight": check_number("weight", weight, low=0),
            "bins": check_count("bins", self.bins, low=2, high=_core.MAX_BINS),
        }
        # NumPy's small integers would overflow later on.
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @abstractmethod
    def encode(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Decoder]:
        """The matrix in [0, 1] that the chain randomizes, and the way back from it."""

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        return on_columns(table.values, columns, partial(self._fit, run=run))

    def _fit(self, values: Floats, run: Run) -> Sampler:
        way_out = "pass fewer rows, or hold fewer samples at once with stream()"
        # Encoding takes a few copies of the data, and so does each sample's chain.
        require_memory(5 * _bytes_per_chain(values), type(self).__name__, way_out)
        unit, decoder = self.encode(values, run.generator(4))
        data = to_levels(unit, self.bins)
        assert self.weight is not None  # set at creation
        leg = Leg(self.bins, self.weight, self.sweeps, run.kernel_seed(0), run.kernel_seed(1))
        if self.exact:
            leg = replace(leg, blur_seed=run.kernel_seed(3))
        backward = replace(leg, seed=run.kernel_seed(2), backward=True)
        hub = walk(backward, data, data, range(1), run.workers).ends[0]
        batch_size = _batch_size(values, run.n_jobs)
        return ChainSampler(values.shape, decoder, Chain(leg, data, hub), batch_size)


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

    shape: tuple[int, ...]
    decoder: Decoder
    walked: Chain
    batch_size: int = 1

    @property
    def chain(self) -> Chain:
        return self.walked

    def walks(self, indices: range, workers: Workers) -> Iterator[Walks]:
        """The chains behind the samples, a batch at a time."""
        for start in range(0, len(indices), self.batch_size):
            batch = indices[start : start + self.batch_size]
            yield walk(self.chain.leg, self.chain.hub, self.chain.data, batch, workers)

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for states in self._chunks(indices, workers):
            out = np.empty((len(states), *self.shape))
            self.decoder.decode(states, out, workers)
            # A view would keep the whole chunk alive.
            yield from out if len(out) == 1 else map(np.copy, out)

    def fill(self, indices: range, out: Floats, workers: Workers) -> None:
        for states in self._chunks(indices, workers):
            self.decoder.decode(states, out[: len(states)], workers)
            out = out[len(states) :]

    def _chunks(self, indices: range, workers: Workers) -> Iterator[Levels]:
        size = max(1, _CHUNK_CELLS // math.prod(self.shape))
        for walks in self.walks(indices, workers):
            for start in range(0, len(walks.ends), size):
                workers.advance(0)
                yield walks.ends[start : start + size]
