"""Refuses work that cannot fit in memory, before any of it is done."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_SMALL = 2**24
# Each core's threads reserve address space for their stacks, heaps and BLAS buffers.
_ADDRESSES_PER_CORE = 2**28
_MOST_CORES_RESERVED = 8
# By the controller that /proc/self/cgroup names (none in version 2): the files with the limit and
# the usage, and the prefix of the lines of memory.stat that count a group with those below it.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_bytes() -> int:
    """What this process can still allocate: free memory, capped by cgroups and `ulimit -v`."""
    free: int = psutil.virtual_memory().available
    if sys.platform == "linux":
        free = min([free, *cgroup_headroom(Path("/"))])
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            reserve = _ADDRESSES_PER_CORE * min(len(process.cpu_affinity()), _MOST_CORES_RESERVED)
            free = min(free, max(0, limit - process.memory_info().vms - reserve))
    return free


def cgroup_headroom(root: Path) -> Iterator[int]:
    """The bytes left under each limit that a container or a scheduler has set on this process."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for controller in _CGROUP_FILES.keys() & controllers.split(","):
                # Any ancestor may hold the limit. A container sees its own group as the topmost.
                own = PurePosixPath(path.lstrip("/"))
                for group in (own, *own.parents):
                    folder = root / "sys/fs/cgroup" / controllers / group
                    with suppress(OSError, ValueError):  # it is hidden, or its limit is "max"
                        yield _headroom(folder, *_CGROUP_FILES[controller])


def _headroom(folder: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    if (limit := int((folder / limit_file).read_text())) >= 2**62:  # version 1's "no limit"
        return limit
    usage = int((folder / usage_file).read_text())
    # Cached files count as used, but the kernel drops them when memory is needed.
    with suppress(OSError):
        counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
        usage -= sum(int(counts.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))
    return max(0, limit - usage)


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise a ValueError with the size and `way_out`, unless `n_bytes` are free."""
    if n_bytes > _SMALL and n_bytes > (free := available_bytes()):
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.2f} GB of memory, "
            f"and {free / 1e9:,.2f} GB is free; {way_out}"
        )
