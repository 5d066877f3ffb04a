"""Keeps the leading principal components: Algorithm 3 of Vuokko and Kaski, ICDM 2010."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from .._engine.inputs import Table
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.pca import principal_components
from .base import NullModel
from .sampler import Sampler, on_columns


@dataclass(frozen=True)
class PreserveComponents(NullModel):
    """Keeps the first `n` component scores; the rest become Gaussian noise of the same variance.

    Samples keep the covariance on average, so this null model finds hardly any correlation. With
    `columns`, the components are those of the chosen columns.

    Parameters
    ----------
    n : int
        The number of leading principal components to keep, from 0 to the rank of the data.

    References
    ----------
    N. Vuokko and P. Kaski, "Testing the Significance of Patterns in Data with Cluster Structure",
    ICDM 2010, doi:10.1109/ICDM.2010.61.

    Examples
    --------
    >>> import nullstraw as ns
    >>> ns.PreserveComponents(2).sample(ns.datasets.glass(), 3, rng=0).shape
    (3, 214, 9)
    """

    n: int

    def __post_init__(self) -> None:
        check_count("n", self.n, low=0)

    def prepare(self, table: Table[Floats], columns: Ints | None, run: Run) -> Sampler:
        return on_columns(table.values, columns, partial(self._fit, run=run))

    def _fit(self, values: Floats, run: Run) -> Sampler:
        pca = principal_components(values)
        if self.n > (rank := len(pca.loadings)):
            raise ValueError(f"n is {self.n}, but the centred data has rank {rank}; keep fewer")
        kept = values - pca.scores[:, self.n :] @ pca.loadings[self.n :]
        return _NoiseSampler(kept, pca.loadings[self.n :] / len(values) ** 0.5, run)


@dataclass(frozen=True)
class _NoiseSampler(Sampler):
    kept: Floats
    loadings: Floats
    run: Run

    def samples(self, indices: range, workers: Workers) -> Iterator[Floats]:
        for index in indices:
            noise = self.run.generator(index).standard_normal((len(self.kept), len(self.loadings)))
            sample = noise @ self.loadings
            sample += self.kept
            yield sample
