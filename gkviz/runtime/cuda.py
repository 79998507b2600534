"""The `cuda` device: the generated text, run as CuPy RawKernels."""

from __future__ import annotations

import functools
import importlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import numpy as np

from gkviz.ir import InputError, Node
from gkviz.ir.types import Array
from gkviz.kernels.cuda import COMPILE_OPTIONS, print_cuda
from gkviz.kernels.cuda_nest import PACK_BYTES
from gkviz.kernels.loops import Routine
from gkviz.ops.meaning import compute
from gkviz.ops.table import Backend
from gkviz.program.arguments import is_cupy
from gkviz.runtime import cublas
from gkviz.runtime.device import Device, HostTimeIncluded, Launcher
from gkviz.runtime.probes import cache_flush

T = TypeVar("T")

FLUSH_BYTES = 256 * 2**20

# The errors, with their statuses, by which CUDA and cuBLAS say that they could not allocate.
_NO_MEMORY = {("CUDARuntimeError", 2), ("CUBLASError", 1), ("CUBLASError", 3)}

# While Python queues the work to be timed, the GPU is kept busy by a delay. All of these are in seconds.
LEAST_DELAY, MAX_DELAY = 1e-4, 0.25
DELAY_MARGINS = (2, 8, 32)  # times the last queueing time, for each attempt
CYCLES_PER_SECOND = 2e9

DELAY_SOURCE = """\
extern "C" __global__ void delay(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {}
}
"""


@functools.cache
def missing() -> str:
    """What this machine lacks to run CUDA kernels, or an empty string."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        return 'CuPy is not installed (pip install "cupy-cuda13x[ctk]", or "cupy-cuda12x[ctk]" for an older driver)'
    try:
        cupy.RawKernel(DELAY_SOURCE, "delay")((1,), (1,), (np.int64(0),))
    except Exception as error:  # the driver, the runtime and NVRTC each raise errors of their own
        return f"CuPy cannot run a kernel here ({type(error).__name__}: {error})"
    return ""


class Cuda(Device):
    name = "cuda"
    is_gpu = True

    def __init__(self, others: dict[int, Cuda] | None = None) -> None:
        if cause := missing():
            raise InputError(f"the device cuda is not available: {cause}. The devices cpu and cuda-sim need no GPU.")
        self.cupy: Any = importlib.import_module("cupy")
        self.xp = self.cupy
        self._backend = Backend(self.cupy, gemm=self._gemm)
        self._delay = self.cupy.RawKernel(DELAY_SOURCE, "delay")
        self._by_gpu = {} if others is None else others  # each GPU has its own constants and measured rates
        self._id = self.cupy.cuda.Device().id
        self._by_gpu[self._id] = self

    def current(self) -> Cuda:
        return self._by_gpu.get(self.cupy.cuda.Device().id) or Cuda(self._by_gpu)

    @property
    def description(self) -> str:
        properties = self.cupy.cuda.runtime.getDeviceProperties(self._id)
        return f"cuda ({properties['name'].decode()})"

    # Memory

    @staticmethod
    def address(array: Array) -> int:
        return int(array.data.ptr)

    def put(self, array: Array) -> Array:
        """A RawKernel ignores strides, and a wide load needs an aligned address."""
        if not is_cupy(array):
            return self.cupy.asarray(array, order="C")
        if array.device.id != self._id:
            raise InputError(f"an input is on GPU {array.device.id}, and the run is on GPU {self._id}")
        return array if array.flags.c_contiguous and array.data.ptr % PACK_BYTES == 0 else array.copy(order="C")

    def put_constant(self, array: Array) -> Array:
        """The upload is waited for. The memory is no pool's, which would reuse it with no regard for other streams."""
        with self.cupy.cuda.using_allocator(None):
            placed = self._outside_the_pool(lambda: self.put(array), f"a constant of {array.nbytes:,} bytes")
        self.finish()
        return placed

    def _outside_the_pool(self, allocate: Callable[[], T], what: str) -> T:
        """Allocate as CuPy's pool does: if that fails, free the pool's idle blocks and try once more."""
        for _ in range(2):
            try:
                return allocate()
            except RuntimeError as error:
                if (type(error).__name__, getattr(error, "status", None)) not in _NO_MEMORY:
                    raise
            self.release_idle_memory()
        raise MemoryError(f"there is no room for {what}")

    def release_idle_memory(self) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()

    def free_memory(self) -> int:
        """What the driver has left, and what the current pool holds unused, within any limit set on that pool."""
        free = int(self.cupy.cuda.runtime.memGetInfo()[0])
        pool = getattr(self.cupy.cuda.get_allocator(), "__self__", None)
        if not isinstance(pool, self.cupy.cuda.MemoryPool):
            pool = self.cupy.get_default_memory_pool()
        free += int(pool.free_bytes())
        return min(free, int(pool.get_limit() - pool.used_bytes())) if pool.get_limit() else free

    # Work

    def build(self, routine: Routine) -> Launcher:
        source = print_cuda(routine)
        kernel = self.cupy.RawKernel(source.text, source.name, COMPILE_OPTIONS)
        kernel.compile()
        grid, block = (source.grid,), (source.block,)
        return lambda addresses: kernel(grid, block, tuple(map(np.uintp, addresses)))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        runtime, stream = self.cupy.cuda.runtime, self.cupy.cuda.get_current_stream()
        if nbytes:
            runtime.memcpyAsync(target, source, nbytes, runtime.memcpyDeviceToDevice, stream.ptr)

    def call_library(self, op: Node, operands: Sequence[Array]) -> Array:
        return compute(self._backend, op, operands)

    def _gemm(self, a: Array, b: Array, dtype: str) -> Array:
        return self._outside_the_pool(lambda: cublas.matmul(self.cupy, a, b, dtype), "cuBLAS's own memory")

    def context(self, stream: Any, allocator: Any) -> Callable[[], AbstractContextManager[object]]:
        cuda = self.cupy.cuda
        # Each of these belongs to a thread, so the caller's are noted now.
        device = cuda.Device().id
        stream = cuda.get_current_stream() if stream is None else stream
        allocate = cuda.get_allocator() if allocator is None else getattr(allocator, "malloc", allocator)
        if not hasattr(stream, "ptr") or not callable(allocate):
            raise InputError("stream is a CuPy stream, and allocator a CuPy memory pool or an allocating function")

        @contextmanager
        def entered(current: Any) -> Iterator[None]:
            with cuda.Device(device), stream, cuda.using_allocator(allocate):
                try:
                    yield
                finally:
                    if current.ptr != stream.ptr:  # or it could reuse a dropped input that is still being read
                        current.wait_event(stream.record())

        def begin() -> AbstractContextManager[None]:
            with cuda.Device(device):
                current = cuda.get_current_stream()
                if current.ptr != stream.ptr:  # the inputs may still be in the making there
                    stream.wait_event(current.record())
            return entered(current)

        return begin

    def finish(self) -> None:
        self.cupy.cuda.get_current_stream().synchronize()

    def capture(self, launch: Callable[[], None]) -> Callable[[], None]:
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                launch()
            finally:
                graph = stream.end_capture()
        return lambda: graph.launch(self.cupy.cuda.get_current_stream())

    # Timing

    def measure(self, run: Callable[[], object], restore: Callable[[], None], *, cold: bool, hide_host: bool) -> float:
        """The time between two events. To hide the host, all the work is queued before the GPU reaches the first."""
        start, stop = self.cupy.cuda.Event(), self.cupy.cuda.Event()

        def queue(delay: float) -> float:
            restore()
            if cold:
                self._flush()
            if delay:
                self._delay((1,), (1,), (np.int64(delay * CYCLES_PER_SECOND),))
            else:
                self.finish()  # or the flush would hide a part of the host's time
            begun = time.perf_counter()
            start.record()
            run()
            stop.record()
            return time.perf_counter() - begun

        queueing = queue(delay=0)
        if hide_host:
            for margin in DELAY_MARGINS:
                queueing = queue(delay=min(margin * queueing + LEAST_DELAY, MAX_DELAY))
                if not start.done:
                    break
            else:
                raise HostTimeIncluded
        stop.synchronize()
        return float(self.cupy.cuda.get_elapsed_time(start, stop)) / 1000

    @functools.cached_property
    def _flush(self) -> Callable[[], None]:
        return cache_flush(self, FLUSH_BYTES)
