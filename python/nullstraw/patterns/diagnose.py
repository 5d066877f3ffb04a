"""Measures what a null model keeps, how far it moves, and whether its chain has mixed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core, statistics
from .._engine.inputs import Table, as_positions, as_table
from .._engine.memory import require_memory
from .._engine.options import check_count
from .._engine.run import Run
from .._engine.threads import single_threaded_libraries
from .._engine.types import Floats, Ints, MatrixLike, Rng
from .._engine.workers import Workers
from .._linalg.pca import centre
from ..nulls.base import NullModel, prepare_sampler
from ..nulls.sampler import Sampler
from ..nulls.walks import Chain, walk
from .diagnosis import Diagnosis, Mixing

# A trial is two runs of two samples each: the least that compares runs with each other.
_SAMPLES_PER_TRIAL = 4
# Small data needs more samples for as good an estimate of mixing, and can afford them.
_CELLS_IN_ALL_TRIALS = 50_000
_MOST_ROWS = 5_000
_KMEANS_STARTS = 3
_ACCEPTANCE_SWEEPS = 10


@single_threaded_libraries()
def diagnose(
    X: MatrixLike,
    null: NullModel,
    *,
    columns: object = None,
    n_samples: int | None = None,
    max_k: int = 10,
    rng: Rng = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Diagnosis:
    """Show what a null model keeps of `X`, and how far its samples move from it.

    Parameters
    ----------
    X : array-like, data frame or sparse matrix
        The data, as rows × columns. It is never modified.
    null : NullModel
        Any null model. One with a Markov chain is run several times from the start, to see whether
        the runs agree.
    columns : list of str or int, optional
        The names or positions of the columns to randomize. The others stay as they are.
    n_samples : int, optional
        The number of samples: at least 8, and rounded up to a multiple of 4. The default is from 8
        for large data to 128 for small.
    max_k : int, default 10
        The k-means error is measured for 1 to this many clusters.
    rng : int or numpy.random.Generator, optional
        The seed. By default a new one is drawn, and kept in the result's `seed`.
    n_jobs : int, optional
        The number of threads, which never changes the result. By default, one for each core.
    progress : bool, optional
        Whether to show a progress bar. By default, long runs show one in a terminal or notebook.

    Returns
    -------
    Diagnosis
        Measures of the data beside those of the samples, and whether the chain has mixed.

    Examples
    --------
    >>> import numpy as np, nullstraw as ns
    >>> X = np.random.default_rng(0).random((500, 6))
    >>> ns.diagnose(X, ns.PCARand(), n_samples=8, rng=0).mixed
    True
    >>> ns.diagnose(X, ns.PCARand(sweeps=3), n_samples=8, rng=0).mixed
    False
    """
    table, run = as_table(X), Run.start(rng, n_jobs, progress)
    values = table.values
    if n_samples is None:
        n_trials = int(np.clip(_CELLS_IN_ALL_TRIALS // values.size, 2, 32))
    else:
        n_trials = -(-check_count("n_samples", n_samples, low=8) // _SAMPLES_PER_TRIAL)
    k = np.arange(1, min(check_count("max_k", max_k), len(values), _MOST_ROWS) + 1)
    needed = 10 * values.nbytes * min(run.n_jobs, n_trials) + 64 * n_trials * min(values.shape)
    require_memory(needed, "a diagnosis", "pass fewer rows, or lower n_jobs or n_samples")
    if columns is not None:
        columns = as_positions(columns, table.columns, name="columns")
    rows = np.sort(run.generator(0).permutation(len(values))[:_MOST_ROWS])

    first = prepare_sampler(null, table, columns, run.child(1, 0))
    examiner = _Examiner(table, null, columns, first, rows, k, run)
    batches = run.map(examiner, n_trials, label="diagnosing", batch_size=1)
    trials = [trial for batch in batches for trial in batch]
    measured = {
        name: np.array([measures[name] for trial in trials for measures in trial.measures])
        for name in trials[0].measures[0]
    }
    assert trials[0].sample is not None
    return Diagnosis(
        settings={
            "null": null,
            "columns": columns,
            "n_samples": n_trials * _SAMPLES_PER_TRIAL,
            "max_k": max_k,
        },
        seed=run.seed,
        spectrum=statistics.spectrum(values),
        k=k,
        kmeans_error=examiner.kmeans_error(values),
        mixing=_mixing(trials),
        data=values[rows],
        sample=trials[0].sample,
        columns=table.columns,
        **measured,
    )


@dataclass(frozen=True)
class _Trial:
    measures: list[dict[str, Any]]
    #: Squared distances between samples from one hub, and from separate hubs.
    within: float
    between: float
    #: For each run with a chain: its acceptance rate, and the share of cells that left their bin.
    chains: list[tuple[float, float]]
    sample: Floats | None


@dataclass(frozen=True, kw_only=True)
class _RunInTask(Run):
    """A run whose kernels use a task's threads, and stop when the task does."""

    given: Workers

    @property
    def workers(self) -> Workers:
        return self.given


@dataclass(frozen=True)
class _Examiner:
    table: Table[Floats]
    null: NullModel
    columns: object
    first: Sampler
    rows: Ints
    k: Ints
    run: Run

    def __call__(self, indices: range, workers: Workers) -> list[_Trial]:
        return [self._trial(index, workers) for index in indices]

    def kmeans_error(self, values: Floats) -> Floats:
        # One seed for all, so that the luck of the starts differs less between data and samples.
        seed = self.run.library_seed(2)
        errors = statistics.kmeans_error(values[self.rows], self.k, n_init=_KMEANS_STARTS, rng=seed)
        return np.asarray(errors)

    def _trial(self, index: int, workers: Workers) -> _Trial:
        samples: list[Floats] = []
        chains = []
        for number in (2 * index, 2 * index + 1):
            sampler = self._sampler(number, workers)
            samples += sampler.samples(range(2 * number, 2 * number + 2), workers)
            if sampler.chain is not None and sampler.chain.hub.size:
                chains.append(_behaviour(sampler.chain, workers))
        measures = [self._measure(sample, workers) for sample in samples]
        within, between = _distances(samples)
        workers.advance(1)
        return _Trial(measures, within, between, chains, None if index else samples[0][self.rows])

    def _sampler(self, number: int, workers: Workers) -> Sampler:
        if number == 0 or self.first.chain is None:
            return self.first
        run = _RunInTask(self.run.seed, self.run.n_jobs, False, (1, number), given=workers)
        return prepare_sampler(self.null, self.table, self.columns, run)

    def _measure(self, sample: Floats, workers: Workers) -> dict[str, Any]:
        workers.advance(0)
        values = self.table.values
        most = values.size * _core.MAX_BINS
        own_distance = np.linalg.norm(centre(values)[1]) or 1.0
        return {
            "null_spectrum": statistics.spectrum(sample),
            "null_kmeans_error": self.kmeans_error(sample),
            "row_error": statistics.histogram_error(sample, values, axis=1) / most,
            "column_error": statistics.histogram_error(sample, values, axis=0) / most,
            "distance": np.linalg.norm(sample - values) / own_distance,
        }


def _behaviour(chain: Chain, workers: Workers) -> tuple[float, float]:
    leg = replace(chain.leg, sweeps=_ACCEPTANCE_SWEEPS)
    accepted = walk(leg, chain.hub, chain.data, range(1), workers).accepted
    moved = chain.hub // _core.LEVELS_PER_BIN != chain.data // _core.LEVELS_PER_BIN
    return accepted / (leg.sweeps * chain.hub.size), float(moved.mean())


def _distances(samples: list[Floats]) -> tuple[float, float]:
    """Within and between the two runs of a trial, with every column on one scale."""

    def squares(a: int, b: int) -> Floats:
        difference = samples[a] - samples[b]
        total: Floats = np.einsum("ij,ij->j", difference, difference)
        return total

    within = (squares(0, 1) + squares(2, 3)) / 2
    between = (squares(0, 2) + squares(0, 3) + squares(1, 2) + squares(1, 3)) / 4
    scale = sum(len(sample) * centre(sample)[1].var(axis=0) for sample in samples) + between
    scale[scale == 0] = 1
    return float((within / scale).sum()), float((between / scale).sum())


def _mixing(trials: list[_Trial]) -> Mixing | None:
    if not trials[0].chains:
        return None
    acceptance_rate, moved = np.mean([trial.chains for trial in trials], axis=(0, 1))
    within, between = np.array([(trial.within, trial.between) for trial in trials]).T
    shares = (between - within) / (between.mean() or 1.0)
    error = shares.std(ddof=1) / np.sqrt(len(trials))
    return Mixing(float(acceptance_rate), float(moved), float(shares.mean()), float(error))
