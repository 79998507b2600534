"""The `cpu` device: loop nests compiled by LLVM for this processor, and spread over threads."""

from __future__ import annotations

import ctypes
import functools
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.ir.words import count
from gkviz.kernels.llvm import print_llvm
from gkviz.kernels.loops import LoopNest
from gkviz.runtime.device import Device, Launcher
from gkviz.runtime.pool import Pool

MIN_WORK_PER_THREAD = 1_000_000  # statements times elements; less is done before another thread wakes
FLUSH_BYTES = 128 * 2**20

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_POOL = Pool()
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
        self._workers = ThreadPoolExecutor(max(threads - 1, 1), "gkviz")

    @property
    def description(self) -> str:
        return f"cpu ({llvm.get_host_cpu_name()}, {count(self.threads, 'thread')})"

    def empty(self, type_: TensorType) -> Array:
        return _POOL.empty(type_)

    def build(self, nest: LoopNest) -> Launcher:
        text, units = print_llvm(nest, vector_bytes())
        function = _compile(text)
        table_type = ctypes.c_void_p * len(nest.buffers)
        work = nest.domain.rows * nest.domain.cols * sum(1 for _ in nest.statements())
        shares = max(min(self.threads, units, work // MIN_WORK_PER_THREAD), 1)
        first, *others = ((units * share // shares, units * (share + 1) // shares) for share in range(shares))

        def share(table: Any, bounds: tuple[int, int], arrays: Sequence[Array]) -> None:
            function(table, *bounds)  # holding `arrays` keeps their memory alive, should the caller be interrupted

        def launch(arrays: Sequence[Array]) -> None:
            table = table_type(*[array.ctypes.data for array in arrays])
            futures = [self._workers.submit(share, table, bounds, arrays) for bounds in others]
            function(table, *first)
            for future in futures:
                future.result()

        return launch

    def measure(self, run: Callable[[], object], restore: Callable[[], None], cold: bool) -> float:
        restore()
        if cold:  # each thread empties its own core's cache too
            mine, *others = np.array_split(_ballast(), self.threads)
            futures = [self._workers.submit(part.max) for part in others]
            mine.max()
            for future in futures:
                future.result()
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        del result  # freeing it is not part of the run
        return seconds


@functools.cache
def _ballast() -> Array:
    return np.ones(FLUSH_BYTES // 8, np.int64)
