"""What the executor needs of a device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import InputError, TensorType
from gkviz.ir.types import Array
from gkviz.kernels.loops import Routine
from gkviz.kernels.lower import MAX_KEPT_ROW
from gkviz.program.arguments import to_host
from gkviz.program.memory import host_memory

Launcher: TypeAlias = Callable[[Sequence[Array]], None]
Allocator: TypeAlias = Callable[[Array | None], Array]


class Device:
    """The defaults suit a device that works in the host's memory."""

    name: str
    xp: ModuleType = np
    kept_row = MAX_KEPT_ROW  # the longest row whose values can wait on the chip between sweeps

    @property
    def description(self) -> str:
        """The name, and the hardware behind it."""
        return self.name

    def current(self) -> Device:
        """Of several of its kind, the one that this thread uses."""
        return self

    def build(self, routine: Routine) -> Launcher:
        """Compile a launch. The result takes an array for each of its buffers."""
        raise NotImplementedError

    def put(self, array: Array) -> Array:
        """The array as kernels need it: on the device, contiguous and aligned. It is copied only if need be."""
        if type(array) is np.ndarray and (flags := array.flags).c_contiguous and flags.aligned:
            return array
        return np.array(to_host(array), order="C")

    def allocator(self, type_: TensorType) -> Allocator:
        """A function that gives a new array of this type each time. It is told the largest array to be read for it."""
        empty, shape, dtype = self.xp.empty, type_.shape, np.dtype(type_.dtype)
        return lambda _: empty(shape, dtype)

    def context(self, stream: Any, allocator: Any) -> Callable[[], AbstractContextManager[object]]:
        """What to enter, on any thread, for work to use the caller's stream and allocator."""
        if stream is not None or allocator is not None:
            raise InputError(f"a stream and an allocator are for the device cuda, not for {self.name}")
        return nullcontext

    def library(self) -> AbstractContextManager[object]:
        """What to enter for a library call."""
        return nullcontext()

    def finish(self) -> None:
        """Wait for the work that has been queued, and raise its errors."""

    def free_memory(self) -> int:
        return host_memory()

    def captured(self, run: Callable[[], object]) -> Callable[[], object]:
        """A call that does the same work with the least help from the host. `run` must never wait for the device."""
        return run

    def measure(self, run: Callable[[], object], restore: Callable[[], None], cold: bool) -> float:
        """The seconds that the device spends on one call of `run`, which directly follows one of `restore`."""
        raise InputError(f"{self.name} checks kernels and is never timed; time on cpu or cuda")
