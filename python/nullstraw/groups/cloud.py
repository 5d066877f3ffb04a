"""The null hypothesis of the split test: some clusters are slices of one Gaussian cloud."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtr

from .._engine.grouping import members_of
from .._engine.pvalues import monte_carlo_pvalue, tie_floor
from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.pca import leading_axes
from ..clustering.base import Clusterer
from ..clustering.kmeans import fit_kmeans
from .valleys import Axes

_FEWEST_DIMENSIONS = 50
_ROWS_FOR_COMPONENTS = 20_000
_N_STARTS = 3
_FIRST_ROUND = 12
_ENOUGH_EXCEEDANCES = 6
_SETTLED = 1e-4
# Deepest valleys are skewed like a Gumbel law, whose tail a t with 5 degrees of freedom exceeds.
_TAIL_FREEDOM = 5
_LEAST_SPREAD = 0.3


@dataclass(frozen=True)
class Space:
    """The rows as `coordinates`, which are about `(X − origin) @ axes.T`.

    Many columns give way to the leading principal components, which span the cluster centres.
    """

    coordinates: Floats
    origin: Floats
    axes: Floats | None

    @classmethod
    def of(cls, values: Floats, k: int, run: Run) -> Self:
        count = max(_FEWEST_DIMENSIONS, 2 * k)
        sample = values[_some(len(values), _ROWS_FOR_COMPONENTS, run)]
        origin = sample.mean(axis=0)
        if values.shape[1] <= count or (sample == sample[0]).all():
            return cls(values - origin, origin, None)
        axes = leading_axes(sample, count, run.workers)
        strips = np.array_split(values, -(-values.size // 2**20))
        return cls(np.vstack([(strip - origin) @ axes.T for strip in strips]), origin, axes)

    def as_data(self, coordinates: Floats) -> Floats:
        return self.origin + (coordinates if self.axes is None else coordinates @ self.axes)


@dataclass(frozen=True)
class Cloud:
    """A task for `Run.map`: the deepest valley that clustering leaves in each Gaussian cloud.

    Given its mean and sample covariance, a Gaussian sample is a uniformly random orthonormal frame
    times `lengths` and `directions`. Drawing such frames needs no estimate of the true covariance.
    """

    n_rows: int
    mean: Floats
    lengths: Floats
    directions: Floats
    k: int
    most_rows: int
    space: Space
    own: Clusterer | None
    run: Run

    @classmethod
    def of(
        cls, space: Space, rows: Ints, k: int, most_rows: int, own: Clusterer | None, run: Run
    ) -> Self:
        sample = space.coordinates[rows[_some(len(rows), k * most_rows, run)]]
        mean = sample.mean(axis=0)
        squares, directions = np.linalg.eigh((sample - mean).T @ (sample - mean))
        kept = np.flatnonzero(squares > 1e-12 * squares[-1])[::-1][: len(sample) - 1]
        frame = Space(sample[:0], space.origin, space.axes)
        shape = np.sqrt(squares[kept]), directions.T[kept]
        return cls(len(sample), mean, *shape, k, most_rows, frame, own, run)

    def pvalue(self, score: float, n_resamples: int) -> float:
        """How likely so deep a valley is. Clouds are drawn in rounds, until that is clear."""
        null = np.empty(0)
        while True:
            count = min(max(_FIRST_ROUND, null.size), n_resamples - null.size)
            task = replace(self, run=self.run.child(null.size))
            null = np.concatenate([null, *self.run.map(task, count, label="split test")])
            n_extreme = int(np.count_nonzero(null >= tie_floor(score)))
            pvalue = float(monte_carlo_pvalue(n_extreme, null.size))
            if n_extreme == 0 and null.size >= _FIRST_ROUND:
                distance = (score - null.mean()) / max(_LEAST_SPREAD, null.std(ddof=1))
                pvalue = min(pvalue, float(stdtr(_TAIL_FREEDOM, -distance)))
            if null.size == n_resamples or n_extreme >= _ENOUGH_EXCEEDANCES or pvalue < _SETTLED:
                return pvalue

    def __call__(self, batch: range, workers: Workers) -> Floats:
        deepest = np.empty(len(batch))
        for position, index in enumerate(batch):
            rng = self.run.generator(index)
            noise = rng.standard_normal((self.lengths.size, self.n_rows))
            cloud = self._frame(noise - noise.mean(axis=1, keepdims=True)) * self.lengths
            seed = int(rng.integers(2**31))
            cuts = [fit_kmeans(cloud, self.k, seed, workers, n_init=_N_STARTS)[0]]
            if self.own is not None:
                data = self.space.as_data(self.mean + cloud @ self.directions)
                cuts.append(self.own.cluster(data, self.k, seed, workers))
            deepest[position] = max(self._deepest(cloud, labels, workers) for labels in cuts)
            workers.advance(1)
        return deepest

    @staticmethod
    def _frame(noise: Floats) -> Floats:
        """The orthonormal frame nearest to `noise`, as columns. It is uniform, as noise is."""
        values, vectors = np.linalg.eigh(noise @ noise.T)
        frame: Floats = noise.T @ ((vectors / np.sqrt(np.abs(values))) @ vectors.T)
        return frame

    def _deepest(self, cloud: Floats, labels: Ints, workers: Workers) -> float:
        members = [rows for rows in members_of(labels + 1)[1:] if len(rows)]
        if len(members) < 2:
            return -np.inf
        *_, last = Axes.of(cloud, members).valleys(self.most_rows, workers).joins()
        return last.score


def _some(n: int, most: int, run: Run) -> Ints:
    return np.arange(n) if n <= most else np.sort(run.generator().choice(n, most, replace=False))
