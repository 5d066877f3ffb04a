"""The F of columns, real or permuted, against components that were fitted without them."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .._engine.memory import require_memory
from .._engine.run import Run
from .._engine.types import Bools, Floats, Ints
from .._engine.workers import Workers, in_strips
from .._linalg.columns import Columns
from .factor_models import Factors, Regression
from .model import Model
from .spectrum import Spectrum

_CELLS_PER_BATCH = 2**21
# A column is held out of a model by shuffling it and multiplying it by this.
# Dropping it would break pipelines that pick columns, and a constant those that scale them.
_MUTED = 1e-3


class Scorer(Protocol):
    @property
    def width(self) -> int:
        """About how many scores a column is multiplied with."""

    def f_statistics(self, sources: Ints, copies: Columns | None, workers: Workers) -> Floats:
        """The held-out F of each source, or of its copy if `copies` are given."""


def held_out_statistics(
    scorer: Scorer, columns: Columns, tested: Ints, sources: Ints, run: Run
) -> tuple[Floats, Floats]:
    """That of each `tested` column, and that of a permuted copy of each source."""
    # A batch shares a random stream, so its size depends on the data alone.
    size = max(16, _CELLS_PER_BATCH // (columns.body.size // columns.n_columns + 64 * scorer.width))

    def real(strip: slice) -> Floats:
        return scorer.f_statistics(tested[strip], None, Workers())

    observed = np.concatenate(list(in_strips(real, tested.size, size, run.workers)))
    task = _Copies(scorer, columns, sources, run)
    null = run.map(task, sources.size, label="feature test", batch_size=size)
    return observed, np.concatenate(list(null))


@dataclass(frozen=True)
class Updates:
    """Holds each column out of the principal components alone, by updating them."""

    columns: Columns
    spectrum: Spectrum
    design: Model

    @property
    def width(self) -> int:
        return len(self.spectrum.scores)

    def f_statistics(self, sources: Ints, copies: Columns | None, workers: Workers) -> Floats:
        fits, unfitted = self.columns.fits[sources], self.columns.unfitted[sources]
        totals = unfitted + (fits**2).sum(axis=1)
        products = self.spectrum.held_out(sources, copies, totals, self.design, workers)
        return self.design.f_statistics(*products, fits[:, 1:], unfitted)


@dataclass(frozen=True)
class Refits:
    """Averages a column's F over the fits of a model that left it out, along with some others.

    `is_out` is fits × columns.
    """

    columns: Columns
    regressions: list[Regression]
    is_out: Bools

    @classmethod
    def of(cls, factors: Factors, columns: Columns, positions: Ints, picks: Ints, run: Run) -> Self:
        """A line of `picks` is left out of one fit. `positions` place the columns in the table."""
        width = len(columns.basis) + factors.design.n_components
        require_memory(16 * len(picks) * width * columns.n_rows, "the refits", "lower n_resamples")
        task = _Muted(factors, positions[picks], run)
        batches = run.map(task, len(picks), label="refitting the model")
        is_out = np.zeros((len(picks), columns.n_columns), dtype=bool)
        np.put_along_axis(is_out, picks, True, axis=1)
        return cls(columns, [fit for batch in batches for fit in batch], is_out)

    @property
    def width(self) -> int:
        return len(self.regressions[0].full)

    def f_statistics(self, sources: Ints, copies: Columns | None, workers: Workers) -> Floats:
        columns = self.columns.take(sources) if copies is None else copies
        totals, is_out = np.zeros(sources.size), self.is_out[:, sources]
        for fit in np.flatnonzero(is_out.any(axis=1)):
            chosen = np.flatnonzero(is_out[fit])
            totals[chosen] += self.regressions[fit].f_statistics(columns.take(chosen))
        mean: Floats = totals / is_out.sum(axis=0)
        return mean


@dataclass(frozen=True)
class _Muted:
    """A task for `Run.map`: the regression on a fit without each line of `picks`."""

    factors: Factors
    picks: Ints
    run: Run

    def __call__(self, batch: range, workers: Workers) -> list[Regression]:
        regressions = []
        for index in batch:
            picked, rng = self.picks[index], self.run.generator(index)
            muted = _MUTED * self.factors.shuffled(picked, rng)
            regressions.append(self.factors.refitted(picked, muted, rng))
            workers.advance(1)
        return regressions


@dataclass(frozen=True)
class _Copies:
    """A task for `Run.map`: the null F for a permuted copy of each column in `sources`."""

    scorer: Scorer
    columns: Columns
    sources: Ints
    run: Run

    def __call__(self, batch: range, workers: Workers) -> Floats:
        sources = self.sources[batch.start : batch.stop]
        copies = self.columns.permuted(sources, self.run.kernel_seed(batch.start), workers)
        null = self.scorer.f_statistics(sources, copies, workers)
        workers.advance(len(batch))
        return null
