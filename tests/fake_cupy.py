"""Enough of CuPy to drive the `cuda` device's own logic with no GPU. Its kernels run on `cuda-sim`.

It shows that gkviz calls things in a sensible order, and says nothing of how a real GPU behaves.
"""

import contextlib
import threading
import time
import types

import numpy as np

from gkviz.kernels.cuda import CudaSource
from gkviz.runtime.simulator import simulate


def make():
    local = threading.local()
    cupy = types.ModuleType("cupy")
    cupy.__getattr__ = lambda name: getattr(np, name)
    cupy.launches, cupy.uploads = [], []  # the stream of each launch; each array sent from the host

    class ndarray(np.ndarray):
        __module__ = "cupy"
        data = property(lambda self: types.SimpleNamespace(ptr=self.ctypes.data))

        def get(self):
            return np.array(self)

    class Stream:
        ptr, captured = 0, None

        def __init__(self, non_blocking=False):
            self.outer = []

        def __enter__(self):
            self.outer.append(current_stream())
            local.stream = self

        def __exit__(self, *_):
            local.stream = self.outer.pop()

        def synchronize(self):
            pass

        def begin_capture(self):
            self.captured = []

        def end_capture(self):
            work, self.captured = self.captured, None

            def launch(stream):
                cupy.launches.append("graph")
                for kernel in work:
                    kernel()

            return types.SimpleNamespace(launch=launch)

    class RawKernel:
        def __init__(self, text, name, options=()):
            self.text, self.name = text, name

        def compile(self):
            pass

        def __call__(self, grid, block, arrays):
            if self.name == "delay":
                return
            assert all(isinstance(array, ndarray) and array.flags.c_contiguous for array in arrays)
            source = CudaSource(self.name, self.text, grid[0], block[0])

            def run():
                simulate(source, arrays, [True] * len(arrays))

            if current_stream().captured is None:
                cupy.launches.append(current_stream())
                run()
            else:
                current_stream().captured.append(run)

    class Event:
        def record(self):
            self.time = time.perf_counter()

        def synchronize(self):
            pass

    def current_stream():
        return getattr(local, "stream", default_stream)

    def allocator():
        return getattr(local, "allocator", lambda size: None)

    @contextlib.contextmanager
    def using_allocator(allocate):
        outer, local.allocator = allocator(), allocate
        try:
            yield
        finally:
            local.allocator = outer

    def empty(shape, dtype):
        array = np.empty(shape, dtype).view(ndarray)
        allocator()(array.nbytes)
        return array

    def asarray(array, order=None):
        if not isinstance(array, ndarray):
            cupy.uploads.append(array)
        return array if isinstance(array, ndarray) else np.array(array, order="C").view(ndarray)

    class Device(contextlib.nullcontext):
        id = 0

    default_stream = Stream()
    cupy.ndarray, cupy.RawKernel, cupy.empty, cupy.asarray = ndarray, RawKernel, empty, asarray
    cupy.ones = lambda shape, dtype: np.ones(shape, dtype).view(ndarray)
    cupy.get_default_memory_pool = lambda: types.SimpleNamespace(free_bytes=lambda: 0)
    cupy.cuda = types.SimpleNamespace(
        Stream=Stream,
        Event=Event,
        Device=Device,
        MemoryPool=lambda allocate: types.SimpleNamespace(malloc=allocate),
        get_current_stream=current_stream,
        get_allocator=allocator,
        using_allocator=using_allocator,
        get_elapsed_time=lambda start, stop: (stop.time - start.time) * 1000,
        runtime=types.SimpleNamespace(
            getDeviceProperties=lambda _: {"name": b"a fake"}, memGetInfo=lambda: (2**33, 2**33)
        ),
    )
    return cupy
