"""The `cpu` device: loop nests compiled by LLVM for this processor, and spread over threads."""

from __future__ import annotations

import ctypes
import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
from threadpoolctl import ThreadpoolController

from gkviz.ir import Node, TensorType
from gkviz.ir.types import Array
from gkviz.ir.words import count
from gkviz.kernels.llvm import COUNTER_WORDS, print_llvm
from gkviz.kernels.llvm_values import Processor
from gkviz.kernels.loops import Routine
from gkviz.runtime import workers
from gkviz.runtime.device import Allocator, Device, Launcher
from gkviz.runtime.pool import Pool
from gkviz.runtime.probes import cache_flush
from gkviz.runtime.workers import Workers

MIN_WORK_PER_THREAD = 200_000  # statements times elements; less is done before another thread wakes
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


def _converts_float16() -> bool:
    is_x86 = "sse2" in _features()
    return bool(_features().get("f16c")) or not is_x86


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
    return engine


@functools.cache
def _workers() -> tuple[Workers, Any]:
    engine = _compile(workers.SOURCE)  # which owns the code
    return Workers(engine.get_function_address), engine


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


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
        return f"cpu ({llvm.get_host_cpu_name()}, {count(self.threads, 'thread')})"

    def allocator(self, type_: TensorType) -> Allocator:
        return _POOL.allocator(type_)

    def call_library(self, op: Node, operands: Sequence[Array]) -> Array:
        """BLAS has threads of its own, and a time that says "1 thread" must hold for those too."""
        if not self._limits_blas:
            return super().call_library(op, operands)
        with _blas().limit(limits=self.threads):
            return super().call_library(op, operands)

    @functools.cached_property
    def _limits_blas(self) -> bool:
        return any(library["num_threads"] > self.threads for library in _blas().info())

    def build(self, routine: Routine) -> Launcher:
        text, tasks = print_llvm(routine, Processor(vector_bytes(), _converts_float16()))
        engine = _compile(text)
        address = engine.get_function_address("kernel")
        work = sum(nest.domain.rows * nest.domain.cols * sum(1 for _ in nest.statements()) for nest in routine.nests)
        shares = max(min(self.threads, tasks, work // MIN_WORK_PER_THREAD, workers.MAX_THREADS), 1)
        table_type = ctypes.c_int64 * (len(routine.buffers) + shares * COUNTER_WORDS)
        alone, together = _SIGNATURE(address), _workers()[0].run

        def launch(addresses: Sequence[int], engine: Any = engine) -> None:  # the engine owns the code
            if shares == 1:
                alone(table_type(*addresses), 0, 1)
            else:
                together(address, table_type(*addresses), shares)

        return launch

    def measure(self, run: Callable[[], object], restore: Callable[[], None], *, cold: bool, hide_host: bool) -> float:
        restore()
        if cold:
            self._flush()
        start = time.perf_counter()
        result = run()
        seconds = time.perf_counter() - start
        del result  # freeing it is not part of the run
        return seconds
