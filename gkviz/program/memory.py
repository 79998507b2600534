"""Refusing work that cannot fit, before anything is allocated."""

from collections.abc import Callable
from pathlib import Path

from gkviz.ir import InputError

ALWAYS_FITS = 64 * 2**20  # asking the system costs more than a small run

# The files in which Linux gives a container's limit and its use, and the part of that use which is only a file cache.
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat", "total_inactive_file"),
)


class OutOfMemory(InputError):
    """Work that does not fit in a device's memory."""


def out_of_memory(device: str, error: MemoryError) -> OutOfMemory:
    """The error for an allocation that failed. NumPy and CuPy both raise a MemoryError that gives its size."""
    return OutOfMemory(f"work on {device} ran out of memory: {error}")


def require_memory(needed: int, what: str, available: Callable[[], int] | None = None) -> None:
    """`available` gives the free bytes: by default, the host's."""
    if needed > ALWAYS_FITS and needed > (free := (available or host_memory)()):
        raise OutOfMemory(f"{what} need {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free")


def host_memory() -> int:
    """The bytes that this process can still allocate, within the machine, its container and its own limit."""
    import psutil

    room = [psutil.virtual_memory().available, *_container_room()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
    return max(min(room), 0)


def _container_room() -> list[int]:
    """A container that passes its limit is killed, with no error to catch. Empty if there is no limit."""
    for limit, used, statistics, cache in _CGROUP_FILES:
        if (_CGROUP_ROOT / limit).exists() and (text := (_CGROUP_ROOT / limit).read_text().strip()).isdigit():
            counts = dict(line.split() for line in (_CGROUP_ROOT / statistics).read_text().splitlines())
            return [int(text) - int((_CGROUP_ROOT / used).read_text()) + int(counts.get(cache, 0))]
    return []
