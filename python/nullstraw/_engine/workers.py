"""The threads that a task may use, and the one pool that runs Python code on them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

from .. import _core

Item = TypeVar("Item", covariant=True)
T = TypeVar("T")
U = TypeVar("U")

_SECONDS_BETWEEN_POLLS = 0.05


class Items(Protocol[Item]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Item]: ...


def ignore_progress(count: int) -> None:
    pass


@dataclass(frozen=True)
class Workers:
    """What a task may use. Rust kernels take it as it is.

    `advance(n)` reports n more finished resamples. It raises once the run is abandoned, so long
    loops call it, with 0 if need be, at least every tenth of a second.
    """

    n_threads: int = 1
    advance: Callable[[int], None] = ignore_progress
    pools: _core.Pools = field(default_factory=_core.Pools)
    simd: str | None = field(default_factory=lambda: os.environ.get("NULLSTRAW_SIMD") or None)

    def map(self, work: Callable[[T, "Workers"], U], items: Items[T]) -> Iterator[U]:
        """Yield `work(item, workers)` for each item, in order and a bounded number at a time.

        The threads are shared out among the items, and the first error stops them all.
        """
        if min(self.n_threads, len(items)) <= 1:
            for item in items:
                self.advance(0)
                yield work(item, self)
        else:
            yield from self._map_in_pool(work, items)

    def _map_in_pool(self, work: Callable[[T, "Workers"], U], items: Items[T]) -> Iterator[U]:
        abandoned = threading.Event()
        failures: list[BaseException] = []

        def advance_or_stop(count: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            self.advance(count)

        share = max(1, self.n_threads // len(items))
        workers = replace(self, n_threads=share, advance=advance_or_stop)

        def attempt(item: T) -> U:
            try:
                workers.advance(0)
                return work(item, workers)
            except BaseException as error:
                # The other items stop now, instead of running until this one's turn comes.
                failures.append(error)
                abandoned.set()
                raise

        def collect(future: Future[U]) -> U:
            # A Ctrl-C that the system hands to another thread would not end one long wait.
            while not wait([future], _SECONDS_BETWEEN_POLLS).done:
                pass
            if future.exception() is not None:
                raise failures[0]
            return future.result()

        pending: deque[Future[U]] = deque()
        pool = ThreadPoolExecutor(self.n_threads, thread_name_prefix="nullstraw")
        try:
            for item in items:
                pending.append(pool.submit(attempt, item))
                if len(pending) >= 2 * self.n_threads:
                    yield collect(pending.popleft())
            while pending:
                yield collect(pending.popleft())
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def in_strips(work: Callable[[slice], T], size: int, step: int, workers: Workers) -> Iterator[T]:
    """`work` for each run of `step` in `range(size)`, in order."""
    strips = [slice(start, start + step) for start in range(0, size, step)]
    return workers.map(lambda strip, _: work(strip), strips)
