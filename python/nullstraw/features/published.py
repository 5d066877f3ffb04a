"""The jackstraw as published: permute some columns together, refit, and record their F."""

from dataclasses import dataclass

import numpy as np

from .._engine.run import Run
from .._engine.types import Floats, Ints
from .._engine.workers import Workers
from .._linalg.columns import centred_columns
from .factor_models import Factors


@dataclass(frozen=True)
class Jackstraw:
    """A task for `Run.map`: the null values of resamples that each permute some `candidates`."""

    factors: Factors
    candidates: Ints
    n_synthetic: int
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        null = []
        for index in batch:
            rng = self.run.generator(index)
            picked = rng.choice(self.candidates, self.n_synthetic, replace=False)
            synthetic = self.factors.shuffled(picked, rng)
            columns, _ = centred_columns(synthetic, self.factors.covariates, Workers())
            null.append(self.factors.refitted(picked, synthetic, rng).f_statistics(columns))
            workers.advance(1)
        return np.concatenate(null)
