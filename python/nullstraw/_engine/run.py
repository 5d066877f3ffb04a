"""One resampling run: its seed, its threads or machines, and its progress bar."""

import os
import secrets
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Generic, Self, TypeVar

import joblib
import numpy as np

from .options import check_count
from .threads import single_threaded_libraries
from .types import Rng
from .workers import Workers, ignore_progress

T = TypeVar("T")

MAX_JOBS = 1024
_SECONDS_BEFORE_BAR = 1.5
_BATCHES_PER_JOB = 4


Task = Callable[[range, Workers], T]


@dataclass(frozen=True)
class Run:
    """The `rng`, `n_jobs` and `progress` of one call."""

    seed: int
    n_jobs: int
    progress: bool | None
    key: tuple[int, ...] = ()

    @classmethod
    def start(cls, rng: Rng, n_jobs: int | None, progress: bool | None) -> Self:
        if not (progress is None or isinstance(progress, bool)):
            raise TypeError(f"progress must be True, False or None, got {progress!r}")
        return cls(_resolve_seed(rng), _resolve_jobs(n_jobs), progress)

    def child(self, *key: int) -> Self:
        """A run whose random streams are independent of this one's and of other children's."""
        return replace(self, key=self.key + key)

    def generator(self, *key: int) -> np.random.Generator:
        """The stream for `key`, such as a resample's index."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=self.key + key))

    def kernel_seed(self, *key: int) -> int:
        """A seed for a Rust kernel, which derives each resample's stream from it."""
        return int(self.generator(*key).integers(2**63))

    def library_seed(self, *key: int) -> int:
        """A `random_state` for scikit-learn."""
        return int(self.generator(*key).integers(2**31))

    @property
    def workers(self) -> Workers:
        """All of this run's threads, for a kernel that is called once."""
        return Workers(self.n_jobs)

    def map(
        self,
        task: Task[T],
        n: int,
        *,
        label: str,
        batch_size: int | None = None,
        threaded: bool = False,
    ) -> Iterator[T]:
        """Yield `task(indices, workers)` for consecutive batches of `range(n)`, in order.

        A task calls `workers.advance` as it goes, and what it computes for an index must not
        depend on the batch. Batches run on `n_jobs` threads, a bounded number at a time; a
        `threaded` task spreads its own work, and gets one batch at a time with all the threads.
        Where the caller has chosen a joblib backend, the task is pickled and sent there.
        """
        n_remote = _remote_jobs()
        lanes = n_remote or (1 if threaded else self.n_jobs)
        size = batch_size or max(1, -(-n // (1 if lanes == 1 else lanes * _BATCHES_PER_JOB)))
        batches = _Batches(range(0, n, size))
        with self._bar(n, label) as advance:
            if n_remote:
                yield from _map_remote(task, batches, n_remote, advance)
            elif threaded:
                for batch in batches:
                    yield _call(task, batch, Workers(self.n_jobs, advance))
            else:
                yield from Workers(self.n_jobs, advance).map(partial(_call, task), batches)

    @contextmanager
    def _bar(self, total: int, label: str) -> Iterator[Callable[[int], None]]:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if not (watched if self.progress is None else self.progress):
            yield ignore_progress
            return
        from tqdm import tqdm

        lock = threading.Lock()
        delay = 0 if self.progress else _SECONDS_BEFORE_BAR
        with tqdm(total=total, desc=label, delay=delay, leave=bool(self.progress)) as bar:

            def advance(count: int) -> None:
                with lock:
                    bar.update(count)

            yield advance


@dataclass(frozen=True)
class _Batches:
    """Made as they are needed: a list of them would grow with the number of resamples."""

    starts: range

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[range]:
        size, n = self.starts.step, self.starts.stop
        return (range(start, min(start + size, n)) for start in self.starts)


def _call(task: Task[T], batch: range, workers: Workers) -> T:
    with single_threaded_libraries():
        return task(batch, workers)


@dataclass(eq=False)
class _Parcel(Generic[T]):
    """A task with its data. joblib has Dask scatter an argument once only if it looks large."""

    task: Task[T]

    def __sizeof__(self) -> int:
        return 2**20


def _call_remote(parcel: _Parcel[T], batch: range) -> T:
    return _call(parcel.task, batch, Workers())


def _map_remote(
    task: Task[T], batches: _Batches, n_jobs: int, advance: Callable[[int], None]
) -> Iterator[T]:
    if not isinstance(joblib.parallel.get_active_backend()[0], joblib.parallel.LokyBackend):
        # Dask would hand arrays over as views of its network buffer, at any alignment, and Rust
        # cannot borrow those. Inside one pickle they arrive aligned. Loky's memory maps already do.
        task = joblib.wrap_non_picklable_objects(task)
    parcel = _Parcel(task)
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
    results: Iterable[T] = parallel(joblib.delayed(_call_remote)(parcel, b) for b in batches)
    for batch, result in zip(batches, results, strict=True):
        advance(len(batch))
        yield result


def _remote_jobs() -> int:
    """The workers of the joblib backend that the caller chose, or 0 for our own threads."""
    backend: Any
    backend, n_jobs = joblib.parallel.get_active_backend(prefer="threads")
    if getattr(backend, "supports_sharedmem", False):
        return 0
    return int(backend.effective_n_jobs(n_jobs if n_jobs and n_jobs != 1 else -1))


def _resolve_seed(rng: Rng) -> int:
    if rng is None:
        return secrets.randbits(32)
    if isinstance(rng, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence):
        return int(np.random.default_rng(rng).integers(2**63))
    return check_count("rng (a seed, a numpy Generator or None)", rng, low=0)


@cache
def _usable_cores(_pid: int) -> int:
    return int(joblib.cpu_count())


def _resolve_jobs(n_jobs: int | None) -> int:
    cores = _usable_cores(os.getpid())
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores
    count = check_count("n_jobs", n_jobs, low=-MAX_JOBS, high=MAX_JOBS)
    if count == 0:
        raise ValueError("n_jobs must not be 0; use None for all cores, or 1 for one")
    return count if count > 0 else max(1, cores + 1 + count)
