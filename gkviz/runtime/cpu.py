"""The `cpu` device: loop nests compiled by LLVM for this processor, and spread over threads."""

from __future__ import annotations

import ctypes
import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.ir.words import count
from gkviz.kernels.llvm import print_llvm
from gkviz.kernels.loops import Routine
from gkviz.runtime.device import Device, Launcher
from gkviz.runtime.pool import Pool
from gkviz.runtime.probes import reading
from gkviz.runtime.workers import Workers

MIN_WORK_PER_THREAD = 400_000  # statements times elements; less is done before another thread wakes
FLUSH_BYTES, FLUSH_ROW = 128 * 2**20, 2**16

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int32)
_POOL, _WORKERS = Pool(), Workers()
_LLVM_LOCK = threading.Lock()


@functools.cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


def vector_bytes() -> int:
    return 64 if _features().get("avx512f") else 32 if _features().get("avx2") else 16


@functools.lru_cache(maxsize=1024)
def _compile(text: str) -> Any:
    """The text holds no names, so identical kernels are compiled once."""
    with _LLVM_LOCK:
        features = _features().flatten()
        machine = llvm.Target.from_default_triple().create_target_machine(
            llvm.get_host_cpu_name(), features, opt=2, jit=True
        )
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
        engine.finalize_object()
    function: Any = _SIGNATURE(engine.get_function_address("kernel"))
    function.engine = engine  # which owns the code
    return function


class Cpu(Device):
    name = "cpu"

    def __init__(self, threads: int) -> None:
        self.threads = threads

    @functools.cached_property
    def _flush(self) -> Launcher:
        """Reads more than any cache holds, on every thread."""
        return self.build(reading(TensorType(_ballast().shape, "int8")))

    @property
    def description(self) -> str:
        return f"cpu ({llvm.get_host_cpu_name()}, {count(self.threads, 'thread')})"

    def allocator(self, type_: TensorType) -> Callable[[], Array]:
        return _POOL.allocator(type_)

    def build(self, routine: Routine) -> Launcher:
        text, tasks = print_llvm(routine, vector_bytes())
        function, table_type = _compile(text), ctypes.c_int64 * (2 + len(routine.buffers))
        work = sum(nest.domain.rows * nest.domain.cols * sum(1 for _ in nest.statements()) for nest in routine.nests)
        helpers = range(min(self.threads, tasks, work // MIN_WORK_PER_THREAD) - 1)
        _WORKERS.hire(len(helpers))

        def launch(arrays: Sequence[Array]) -> None:
            table = table_type(0, 0, *map(id, arrays))
            # A helper that wakes too late finds no task left, and never looks at the arrays.
            for _ in helpers:
                _WORKERS.jobs.put((function, table))
            function(table, 1)

        return launch

    def measure(self, run: Callable[[], object], restore: Callable[[], None], cold: bool) -> float:
        restore()
        if cold:
            self._flush([_ballast(), np.empty(FLUSH_BYTES // FLUSH_ROW, np.int8)])
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        del result  # freeing it is not part of the run
        return seconds


@functools.cache
def _ballast() -> Array:
    return np.ones((FLUSH_BYTES // FLUSH_ROW, FLUSH_ROW), np.int8)
