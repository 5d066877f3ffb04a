"""Refuses work that cannot fit in memory, before any of it is done."""

import sys

import psutil

_SMALL = 2**24
# Each core's threads reserve address space for their stacks, heaps and BLAS buffers.
_ADDRESSES_PER_CORE = 2**28
_MOST_CORES_RESERVED = 8


def available_bytes() -> int:
    """What this process can still allocate: free memory, capped by `ulimit -v`."""
    free: int = psutil.virtual_memory().available
    if sys.platform == "linux":
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            reserve = _ADDRESSES_PER_CORE * min(len(process.cpu_affinity()), _MOST_CORES_RESERVED)
            free = min(free, max(0, limit - process.memory_info().vms - reserve))
    return free


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise a ValueError with the size and `way_out`, unless `n_bytes` are free."""
    if n_bytes > _SMALL and n_bytes > (free := available_bytes()):
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.2f} GB of memory, "
            f"and {free / 1e9:,.2f} GB is free; {way_out}"
        )
