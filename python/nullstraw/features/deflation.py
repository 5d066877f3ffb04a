"""Tests each principal component against the noise that the ones before it leave."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from .._engine.inputs import is_sparse
from .._engine.memory import require_memory
from .._engine.pvalues import monte_carlo_pvalue, tie_floor
from .._engine.run import Run
from .._engine.types import Floats
from .._engine.workers import Workers
from .._linalg.columns import Columns
from .._linalg.eigen import Gram, rank_among
from .._linalg.pca import scores_and_loadings
from .noise import LANES, Noise, Rival

# Noise in loud rows or columns can make components of its own, ahead of a real one. So the search
# goes on this far beyond a failure, at the components that lead the next by this factor.
_LOOK_AHEAD = 20
_GAP = 1.05
# One more null value passes the mean of eight by five of their deviations once in about 400 times.
_CLEAR = 5
# The first null values say how many components are clear. Later ones only win or lose against one.
_FIRST_LEEWAY = 1 / 20
_LATER_LEEWAY = 1 / 4
_ENTRIES_PER_BATCH = 2**21


@dataclass(frozen=True)
class _Verdict:
    """The null values at one stage, and the p-values of the components from there on.

    `bar` is what an eigenvalue must exceed to be clear of them.
    """

    null: Floats
    pvalue: Floats
    bar: float


@dataclass
class Deflation:
    """The search for the last component that is more than noise."""

    columns: Columns
    alpha: float
    n_resamples: int
    may_stop: bool
    run: Run
    #: The leading eigenvalues that are known so far, and the factors of those that are not zero.
    values: Floats = field(default_factory=lambda: np.empty(0), init=False)
    scores: Floats = field(init=False)
    loadings: Floats = field(init=False)

    def search(self, most: int) -> tuple[Floats, Floats, Floats]:
        """The leading eigenvalues, their p-values, and their nulls as resamples × components."""
        per_entry = 40 if is_sparse(self.columns.body) else 18
        require_memory(
            per_entry * self.columns.body.size, "the residuals", "pass fewer rows or columns"
        )
        gram = Gram.of(self.columns, self.run.workers)
        judges: list[_Verdict] = []
        while (stage := len(judges)) < most:
            if len(self.values) < min(most + 1, stage + _LOOK_AHEAD // 2, gram.size):
                wanted = stage + _LOOK_AHEAD + max(stage // 2, _LOOK_AHEAD // 4)
                self._solve(gram, min(most + 1, wanted, gram.size))
            verdict = self._test(stage, scouting=False)
            passed = np.count_nonzero(verdict.pvalue[stage:most] <= self.alpha)
            if not (step := passed or self._steps_past_failure(stage, most)):
                break
            judges += [verdict] * step
        observed = self.values[:most]
        judges += [verdict] * (len(observed) - len(judges))
        n_common = min(judge.null.size for judge in judges)
        pvalue = np.array([judge.pvalue[index] for index, judge in enumerate(judges)])
        return observed, pvalue, np.column_stack([judge.null[:n_common] for judge in judges])

    def _solve(self, gram: Gram, count: int) -> None:
        def allowed(values: Floats) -> Floats:
            # What an inexact vector leaves of a strong component must be small beside the noise.
            lengths: Floats = 5e-3 * np.sqrt((values * values[-1]).clip(0))
            return lengths

        values, vectors = gram.leading(count, allowed)
        rank = rank_among(values)
        self.values = np.where(np.arange(count) < rank, values, 0)
        self.scores, self.loadings = scores_and_loadings(self.columns, vectors[:rank], gram.workers)

    def _steps_past_failure(self, stage: int, most: int) -> int:
        """How far it is to the next component that is clear of the noise, or 0 if there is none."""
        for later in range(stage + 1, min(stage + _LOOK_AHEAD, most, len(self.values) - 1)):
            value, following = self.values[later : later + 2]
            if value > _GAP * following and value > self._test(later, scouting=True).bar:
                return later - stage
        return 0

    def _test(self, stage: int, *, scouting: bool) -> _Verdict:
        workers, values = self.run.workers, self.values
        if stage >= min(len(self.scores), self.columns.n_rows - 2, self.columns.n_columns - 1):
            # Nothing is left, or one direction alone, which any noise would fill as well.
            null = np.full(self.n_resamples, values[stage])
            return _Verdict(null, np.ones(len(values)), np.inf)
        noise = Noise.of(self.columns, self.scores[:stage], self.loadings[:stage], workers)
        may_stop = self.may_stop or scouting
        task = _Flips(noise, values[stage] if may_stop else None, scouting, self.run.child(stage))
        null, error = np.empty(0), 0.0
        for more, its_error in self._batches(task, f"testing component {stage}"):
            null, error = np.append(null, more)[: self.n_resamples], max(error, its_error)
            bar = max(null.max(), null.mean() + _CLEAR * null.std()) + 3 * error
            n_extreme = np.count_nonzero(null[:, None] >= tie_floor(values), axis=0)
            least = monte_carlo_pvalue(n_extreme, self.n_resamples)
            if null.size == self.n_resamples:
                break
            if may_stop and values[stage] > bar:
                return _Verdict(null, np.where(values > bar, least, 1), bar)
            if scouting or (may_stop and least[stage] > self.alpha):
                break
        return _Verdict(null, monte_carlo_pvalue(n_extreme, null.size), bar)

    def _batches(self, task: "_Flips", label: str) -> Iterator[tuple[Floats, float]]:
        n_groups = -(-self.n_resamples // LANES)
        if task.rival is None:
            size = max(1, _ENTRIES_PER_BATCH // (LANES * task.noise.entries.size))
            yield from self.run.map(task, n_groups, label=label, batch_size=size, threaded=True)
            return
        # Each group says whether another is needed, so none is sent ahead to other machines.
        with self.run.bar(n_groups, label) as advance:
            for group in range(n_groups):
                yield task(range(group, group + 1), replace(self.run.workers, advance=advance))


@dataclass(frozen=True)
class _Flips:
    """A task for `Run.map`: the null values in some groups of resamples, and their error."""

    noise: Noise
    rival: float | None
    scouting: bool
    run: Run

    def __call__(self, batch: range, workers: Workers) -> tuple[Floats, float]:
        seeds = [self.run.kernel_seed(group) for group in batch]
        leeway = _LATER_LEEWAY if batch.start else _FIRST_LEEWAY
        rival = None if self.rival is None else Rival(self.rival, leeway, self.scouting)
        found = self.noise.largest_eigenvalues(seeds, rival, workers)
        workers.advance(len(batch))
        return found
