"""`columns=` for null models that randomize whatever matrix they are given."""

from collections.abc import Callable, Iterator

from .._engine.run import Workers
from .._engine.types import Floats, Ints
from .base import Sampler
from .chain import ChainSampler


def on_columns(values: Floats, columns: Ints | None, fit: Callable[[Floats], Sampler]) -> Sampler:
    """Fit a sampler to the chosen columns. Its samples get the other columns back untouched."""
    if columns is None:
        return fit(values)
    return _OnColumns(fit(values.take(columns, axis=1)), values, columns)


class _OnColumns(Sampler):
    def __init__(self, inner: Sampler, values: Floats, columns: Ints) -> None:
        self.inner, self.values, self.columns = inner, values, columns
        self.batch_size = inner.batch_size

    @property
    def chain(self) -> ChainSampler | None:
        return self.inner.chain

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for chosen in self.inner.samples(indices, workers):
            sample = self.values.copy()
            sample[:, self.columns] = chosen
            yield sample
