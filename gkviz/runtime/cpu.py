"""The `cpu` device: loop nests compiled by LLVM for this processor, and spread over threads."""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

from gkviz.ir import Node, TensorType
from gkviz.ir.types import Array
from gkviz.ir.words import count
from gkviz.kernels.llvm import COUNTER_WORDS, print_llvm
from gkviz.kernels.loops import Routine
from gkviz.program.cores import blas_threads
from gkviz.runtime import jit
from gkviz.runtime.device import Allocator, Device, Launcher
from gkviz.runtime.pool import Pool
from gkviz.runtime.probes import cache_flush
from gkviz.runtime.workers import MAX_THREADS, Workers

MIN_WORK_PER_THREAD = 200_000  # statements times elements; less is done before another thread wakes
FLUSH_BYTES = 128 * 2**20

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_POOL = Pool()


@functools.cache
def _workers() -> Workers:
    return Workers()


class _Launcher:
    """A compiled kernel, whose tasks are cut into `shares`: one for each thread."""

    def __init__(self, library: Any, buffers: int, shares: int) -> None:
        self._library = library  # which owns the code
        self._address = library["kernel"]
        self._function = _SIGNATURE(self._address)
        self._shares = shares
        self._table_type = ctypes.c_int64 * (buffers + shares * COUNTER_WORDS)

    def launch(self, addresses: Sequence[int]) -> None:
        table = self._table_type(*addresses)  # the counters after the addresses start at 0
        if self._shares == 1:
            self._function(table, 0, 1)
        else:
            _workers().run(self._address, table, self._shares)


class Cpu(Device):
    name = "cpu"
    kept_row = 2**16  # it lies on the stack

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @functools.cached_property
    def _flush(self) -> Callable[[], None]:
        return cache_flush(self, FLUSH_BYTES)

    @property
    def description(self) -> str:
        return f"cpu ({jit.processor_name()}, {count(self.threads, 'thread')})"

    def allocator(self, type_: TensorType) -> Allocator:
        return _POOL.allocator(type_)

    def release_idle_memory(self) -> None:
        _POOL.clear()

    def call_library(self, op: Node, operands: Sequence[Array]) -> Array:
        """BLAS has threads of its own, and a time that says "1 thread" must hold for those too."""
        if not self._limits_blas:
            return super().call_library(op, operands)
        with blas_threads().limit(limits=self.threads):
            return super().call_library(op, operands)

    @functools.cached_property
    def _limits_blas(self) -> bool:
        return any(library["num_threads"] > self.threads for library in blas_threads().info())

    def build(self, routine: Routine) -> Launcher:
        text, tasks = print_llvm(routine, jit.processor())
        work = sum(nest.domain.rows * nest.domain.cols * len(list(nest.statements())) for nest in routine.nests)
        shares = max(min(self.threads, tasks, work // MIN_WORK_PER_THREAD, MAX_THREADS), 1)
        return _Launcher(jit.compiled(text, "kernel"), len(routine.buffers), shares).launch

    def measure(self, run: Callable[[], object], restore: Callable[[], None], *, cold: bool, hide_host: bool) -> float:
        restore()
        if cold:
            self._flush()
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        del result  # freeing it is not part of the run
        return seconds
