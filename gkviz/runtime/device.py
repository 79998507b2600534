"""What a runner needs of a device."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import InputError, Node, TensorType
from gkviz.ir.types import Array
from gkviz.kernels.loops import Routine
from gkviz.kernels.lower import MAX_KEPT_ROW
from gkviz.ops.meaning import compute
from gkviz.ops.table import Backend
from gkviz.program.arguments import to_host
from gkviz.program.memory import host_memory

Launcher: TypeAlias = Callable[[Sequence[int]], None]  # of the address of each buffer
Allocator: TypeAlias = Callable[[int], Array]  # of the address of the largest array to be read for the new one

_AS_BYTE = ctypes.c_char.from_buffer


def host_address(array: Array) -> int:
    """Where a NumPy array's first element is."""
    try:
        return ctypes.addressof(_AS_BYTE(array))  # five times faster, and most of a small run's time
    except (TypeError, ValueError):  # the array is read-only, empty, or of bfloat16
        return int(array.ctypes.data)


class HostTimeIncluded(Exception):
    """The device caught up with the host during a timing, and so may have stood waiting for Python."""


class Device:
    """The defaults suit a device that works in the host's memory."""

    name: str
    xp: ModuleType = np
    is_gpu = False  # it has memory of its own, and a launch returns before its work is done
    kept_row = MAX_KEPT_ROW  # the longest row whose values can wait on the chip between sweeps

    @property
    def description(self) -> str:
        """The name, and the hardware behind it."""
        return self.name

    def current(self) -> Device:
        """Of several of its kind, the one that this thread uses."""
        return self

    # Memory

    address = staticmethod(host_address)

    def put(self, array: Array) -> Array:
        """The array as kernels need it: on the device, contiguous and aligned. It is copied only if need be."""
        if type(array) is np.ndarray and (flags := array.flags).c_contiguous and flags.aligned:
            return array
        return np.array(to_host(array), order="C")

    def put_constant(self, array: Array) -> Array:
        """As `put`, for an array that later runs may read from any stream."""
        return self.put(array)

    def allocator(self, type_: TensorType) -> Allocator:
        """A function that gives a new array of this type each time."""
        empty, shape, dtype = self.xp.empty, type_.shape, np.dtype(type_.dtype)
        return lambda _: empty(shape, dtype)

    def free_memory(self) -> int:
        return host_memory()

    def release_idle_memory(self) -> None:
        """Give back the memory that is kept for later runs, which `free_memory` may count as taken."""

    # Work

    def build(self, routine: Routine) -> Launcher:
        """Compile a launch."""
        raise NotImplementedError

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def call_library(self, op: Node, operands: Sequence[Array]) -> Array:
        """The result of a specialised op, in a new array."""
        with np.errstate(all="ignore"):
            return compute(Backend(), op, operands)

    def context(self, stream: Any, allocator: Any) -> Callable[[], AbstractContextManager[object]]:
        """For work to use the caller's stream and allocator, the caller's thread calls the result before each run.

        What that gives may be entered on any thread.
        """
        if stream is not None or allocator is not None:
            raise InputError(f"a stream and an allocator are for the device cuda, not for {self.name}")
        return nullcontext

    def finish(self) -> None:
        """Wait for the work that has been queued, and raise its errors."""

    def capture(self, launch: Callable[[], None]) -> Callable[[], None]:
        """Record what `launch` queues, and give a function that queues it all again. Only for a GPU.

        `launch` must not allocate, or wait for the device. A capture that fails raises a RuntimeError.
        """
        raise NotImplementedError

    def measure(self, run: Callable[[], object], restore: Callable[[], None], *, cold: bool, hide_host: bool) -> float:
        """The seconds that one call of `run` takes, directly after one of `restore`.

        With `hide_host`, a GPU gives its own time alone, or raises HostTimeIncluded.
        """
        raise InputError(f"{self.name} checks kernels and is never timed; time on cpu or cuda")
