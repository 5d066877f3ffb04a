"""Keeps the threads of BLAS and OpenMP from multiplying with ours."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _libraries(_n_modules: int) -> Any:
    # Finding the loaded libraries takes milliseconds, and only an import can add one.
    return ThreadpoolController()


class _BlasLimit:
    """BLAS has one setting for the whole process, so the last caller to leave restores it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limits = ExitStack()

    @contextmanager
    def hold(self, libraries: Any) -> Iterator[None]:
        with self.lock:
            self.holders += 1
            blas = libraries.select(user_api="blas")
            if any(library.num_threads != 1 for library in blas.lib_controllers):
                self.limits.enter_context(blas.limit(limits=1))
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders <= 0:
                    self.holders = 0
                    self.limits.close()


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.reset)


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Run BLAS and OpenMP on one thread. Their sums then do not depend on the number of cores.

    Also works as a decorator: `@single_threaded_libraries()`.
    """
    libraries = _libraries(len(sys.modules))
    # OpenMP's setting belongs to the calling thread.
    with _blas_limit.hold(libraries), libraries.select(user_api="openmp").limit(limits=1):
        yield
