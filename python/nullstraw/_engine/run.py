"""One resampling run: its seed, its threads or machines, and its progress bar."""

import os
import secrets
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Self, TypeVar

import joblib
import numpy as np

from .. import _core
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
    #: The `n_jobs` that the caller gave, to the call or else to a joblib backend.
    asked_jobs: int | None = None
    #: Its threads last as long as it does, so no result may hold a run.
    pools: _core.Pools = field(default_factory=_core.Pools, compare=False)

    @classmethod
    def start(cls, rng: Rng, n_jobs: int | None, progress: bool | None) -> Self:
        if not (progress is None or isinstance(progress, bool)):
            raise TypeError(f"progress must be True, False or None, got {progress!r}")
        if n_jobs is None:
            n_jobs = _chosen_backend()[1]
        return cls(_resolve_seed(rng), _resolve_jobs(n_jobs), progress, asked_jobs=n_jobs)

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
        return Workers(self.n_jobs, pools=self.pools)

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
        n_remote = self._remote_jobs()
        lanes = n_remote or (1 if threaded else self.n_jobs)
        size = batch_size or max(1, -(-n // (1 if lanes == 1 else lanes * _BATCHES_PER_JOB)))
        batches = _Batches(range(0, n, size))
        with self.bar(n, label) as advance:
            workers = replace(self.workers, advance=advance)
            if n_remote:
                yield from _map_remote(task, batches, n_remote, advance)
            elif threaded:
                for batch in batches:
                    yield _call(task, batch, workers)
            else:
                yield from workers.map(partial(_call, task), batches)

    def _remote_jobs(self) -> int:
        """How many workers of a joblib backend to use, or 0 to work in this process."""
        backend = _chosen_backend()[0]
        if backend is None or self.asked_jobs == 1:
            return 0
        return int(backend.effective_n_jobs(self.asked_jobs or -1))

    @contextmanager
    def bar(self, total: int, label: str) -> Iterator[Callable[[int], None]]:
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


def _map_remote(
    task: Task[T], batches: _Batches, n_jobs: int, advance: Callable[[int], None]
) -> Iterator[T]:
    backend = _chosen_backend()[0]
    shipped = _shipped(task, backend)
    # The "multiprocessing" backend returns only lists, so it gets a few batches at a time.
    streams, waiting = backend.supports_return_generator, iter(batches)
    with joblib.Parallel(
        n_jobs, return_as="generator" if streams else "list", batch_size=1
    ) as pool:
        results: Iterable[T]
        if streams:
            results = pool(joblib.delayed(_call_remote)(shipped, batch) for batch in waiting)
        else:
            rounds = iter(lambda: list(islice(waiting, n_jobs * _BATCHES_PER_JOB)), [])
            results = chain.from_iterable(
                pool(joblib.delayed(_call_remote)(shipped, b) for b in some) for some in rounds
            )
        for batch, result in zip(batches, results, strict=True):
            advance(len(batch))
            yield result


def _call_remote(task: Task[T], batch: range) -> T:
    return _call(task, batch, Workers())


def _shipped(task: Task[T], backend: Any) -> Any:
    """The task with its data, in the form in which `backend` best takes it to its workers."""
    if isinstance(backend, joblib.parallel.LokyBackend):
        return task  # its large arrays travel as memory maps
    # Dask would hand arrays over as views of its network buffer, at any alignment, and Rust
    # cannot borrow those. Inside one pickle they arrive aligned.
    wrapped = joblib.wrap_non_picklable_objects(task)
    if not hasattr(backend, "client"):
        return wrapped
    import dask

    # What Dask scatters is lost with the worker that holds it. A task's result it can make again.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return backend.client.submit(_unchanged, wrapped, pure=False)


def _unchanged(value: T) -> T:
    return value


def _chosen_backend() -> tuple[Any, int | None]:
    """The joblib backend that the caller chose and its `n_jobs`, or None for our own threads."""
    backend, n_jobs = joblib.parallel.get_active_backend(prefer="threads")
    return (None, None) if getattr(backend, "supports_sharedmem", False) else (backend, n_jobs)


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
