"""The `cuda` device: the generated text, run as CuPy RawKernels."""

from __future__ import annotations

import functools
import importlib
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from gkviz.ir import InputError
from gkviz.ir.types import Array
from gkviz.kernels.cuda import COMPILE_OPTIONS, print_cuda
from gkviz.kernels.cuda_nest import PACK_BYTES
from gkviz.kernels.loops import Routine
from gkviz.program.arguments import is_cupy
from gkviz.runtime.device import Device, Launcher

FLUSH_BYTES = 256 * 2**20
MAX_DELAY = 0.05  # seconds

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
        return 'CuPy is not installed (pip install "gkviz[cuda13]", or "gkviz[cuda12]" for an older driver)'
    try:
        cupy.RawKernel(DELAY_SOURCE, "delay")((1,), (1,), (np.int64(0),))
    except Exception as error:  # the driver, the runtime and NVRTC each raise errors of their own
        return f"CuPy cannot run a kernel here ({type(error).__name__}: {error})"
    return ""


class Cuda(Device):
    name = "cuda"

    def __init__(self, others: dict[int, Cuda] | None = None) -> None:
        if cause := missing():
            raise InputError(f"the device cuda is not available: {cause}. The devices cpu and cuda-sim need no GPU.")
        self.cupy: Any = importlib.import_module("cupy")
        self.xp = self.cupy
        self._delay = self.cupy.RawKernel(DELAY_SOURCE, "delay")
        self._ballast: Array = None
        self._by_gpu = {} if others is None else others  # each GPU has its own constants and measured rates
        self._by_gpu[self.cupy.cuda.Device().id] = self

    def current(self) -> Cuda:
        return self._by_gpu.get(self.cupy.cuda.Device().id) or Cuda(self._by_gpu)

    @property
    def description(self) -> str:
        properties = self.cupy.cuda.runtime.getDeviceProperties(self.cupy.cuda.Device().id)
        return f"cuda ({properties['name'].decode()})"

    def build(self, routine: Routine) -> Launcher:
        source = print_cuda(routine)
        kernel = self.cupy.RawKernel(source.text, source.name, COMPILE_OPTIONS)
        kernel.compile()
        return lambda arrays: kernel((source.grid,), (source.block,), tuple(arrays))

    def put(self, array: Array) -> Array:
        """A RawKernel ignores strides, and a wide load needs an aligned address."""
        if not is_cupy(array):
            return self.cupy.asarray(array, order="C")
        return array if array.flags.c_contiguous and array.data.ptr % PACK_BYTES == 0 else array.copy(order="C")

    def context(self, stream: Any, allocator: Any) -> Callable[[], AbstractContextManager[object]]:
        cuda = self.cupy.cuda
        # Each of these belongs to a thread, so the caller's are noted now.
        device, stream = cuda.Device().id, cuda.get_current_stream() if stream is None else stream
        allocate = cuda.get_allocator() if allocator is None else getattr(allocator, "malloc", allocator)
        if not hasattr(stream, "ptr") or not callable(allocate):
            raise InputError("stream is a CuPy stream, and allocator a CuPy memory pool or an allocating function")

        @contextmanager
        def entered() -> Iterator[None]:
            with cuda.Device(device), stream, cuda.using_allocator(allocate):
                yield

        return entered

    def finish(self) -> None:
        self.cupy.cuda.get_current_stream().synchronize()

    def free_memory(self) -> int:
        return int(self.cupy.cuda.runtime.memGetInfo()[0] + self.cupy.get_default_memory_pool().free_bytes())

    def captured(self, run: Callable[[], object]) -> Callable[[], object]:
        """As one CUDA graph, which has no gaps between its launches."""
        run()  # compiles
        try:
            return Graph(self.cupy, run).launch
        except (RuntimeError, NotImplementedError):  # some versions of CuPy refuse to capture cuBLAS
            return run

    def measure(self, run: Callable[[], object], restore: Callable[[], None], cold: bool) -> float:
        """The GPU is kept busy while Python queues the work, so the events enclose no host time."""
        cuda = self.cupy.cuda
        restore()
        begun = time.perf_counter()
        run()
        queueing = time.perf_counter() - begun
        restore()
        if cold:
            self._ballast = self.cupy.zeros(FLUSH_BYTES // 4, np.int32) if self._ballast is None else self._ballast
            self._ballast.max()  # a read, so that the timed kernel has no dirty lines to write back
        cycles = min(2 * queueing + 1e-4, MAX_DELAY) * 2e9  # few GPUs run faster than 2 GHz
        self._delay((1,), (1,), (np.int64(cycles),))
        start, stop = cuda.Event(), cuda.Event()
        start.record()
        run()
        stop.record()
        stop.synchronize()
        return float(cuda.get_elapsed_time(start, stop)) / 1000


class Graph:
    """The launches that `work` makes, recorded and not run. `result` holds the arrays that each launch fills."""

    def __init__(self, cupy: Any, work: Callable[[], Any]) -> None:
        # Its own pool, so that memory which the captured work lets go of is never handed to anyone else.
        self._pool = cupy.cuda.MemoryPool(cupy.cuda.get_allocator())
        self._current_stream = cupy.cuda.get_current_stream
        self._work = work  # which holds the operands
        stream = cupy.cuda.Stream(non_blocking=True)
        with stream, cupy.cuda.using_allocator(self._pool.malloc):
            stream.begin_capture()
            try:
                self.result = work()
            finally:
                self._graph = stream.end_capture()

    def launch(self) -> None:
        self._graph.launch(self._current_stream())
