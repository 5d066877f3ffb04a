"""A null model fitted to data, and what it can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .walks import Chain


@dataclass(frozen=True)
class Shuffle:
    """What the Rust kernels take. `columns` has a line for each column of the data.

    Along axis 0, values stay in their group. In each sample, a row's group is `first`, or the last
    of its `others` (one line each) whose threshold lies below a uniform 32-bit number.
    """

    columns: Floats
    axis: int | None
    first: NDArray[np.uint32]
    others: NDArray[np.uint32]
    thresholds: NDArray[np.uint32]
    seed: int


@dataclass(frozen=True)
class Assignment:
    """Row i is in cluster `clusters[j, i]` with chance `chances[j, i]`.

    There is a line for each cluster that one row could be in, however many there are in all.
    """

    clusters: Ints
    chances: Floats

    @classmethod
    def certain(cls, clusters: Ints) -> "Assignment":
        return cls(clusters[None], np.ones((1, len(clusters))))


class Sampler(ABC):
    """A null model fitted to one data set. It pickles, and threads may share it."""

    #: How many samples are cheapest to make together.
    batch_size: int = 1
    #: How many clusters it fitted, if it did.
    n_clusters: int | None = None
    #: The clusters that values stay in, if it has any.
    assignment: Assignment | None = None
    #: The recipe, if samples only move values around. Kernels can then make them unseen.
    shuffle: Shuffle | None = None

    @property
    def chain(self) -> Chain | None:
        """The Markov chain behind the samples, if any. A sampler that wraps one passes it on."""
        return None

    @abstractmethod
    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        """The samples with these indices. Each depends on its index alone, and is a new array."""

    def fill(self, indices: range, out: Floats, workers: Workers) -> None:
        """Write the same samples into `out`. A sampler that can spare the copy overrides this."""
        for place, sample in zip(out, self.samples(indices, workers), strict=True):
            place[:] = sample
            workers.advance(0)


class Wrapper(Sampler):
    """A sampler that makes its samples from those of another."""

    def __init__(self, inner: Sampler) -> None:
        self.inner, self.batch_size = inner, inner.batch_size

    @property
    def chain(self) -> Chain | None:
        return self.inner.chain


def on_columns(values: Floats, columns: Ints | None, fit: Callable[[Floats], Sampler]) -> Sampler:
    """Fit a sampler to the chosen columns. Its samples get the other columns back untouched."""
    if columns is None:
        return fit(values)
    return _OnColumns(fit(values.take(columns, axis=1)), values, columns)


class _OnColumns(Wrapper):
    def __init__(self, inner: Sampler, values: Floats, columns: Ints) -> None:
        super().__init__(inner)
        self.values, self.columns = values, columns

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for chosen in self.inner.samples(indices, workers):
            sample = self.values.copy()
            sample[:, self.columns] = chosen
            yield sample
