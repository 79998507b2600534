"""Capture refuses what CUDA's does, and a graph computes anew from the memory that it recorded."""

import numpy as np
import pytest

from tests.stand_in import GraphLaunch, Launch, Violation
from tests.stand_in.kernels import SIZE, double

pytestmark = pytest.mark.usefixtures("stand_in")


def captured(cupy, work):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        work()
        return stream.end_capture()


def on_the_legacy_stream(cupy, x):
    with cupy.cuda.Stream.null:
        x.fill(1)


def synchronous_copy(cupy, x):
    host = np.ones(x.shape, x.dtype)
    cupy.cuda.runtime.memcpy(x.data.ptr, host.ctypes.data, host.nbytes, cupy.cuda.runtime.memcpyHostToDevice)


def pageable_copy(cupy, x):
    host, runtime, stream = np.empty(x.shape, x.dtype), cupy.cuda.runtime, cupy.cuda.get_current_stream()
    runtime.memcpyAsync(host.ctypes.data, x.data.ptr, host.nbytes, runtime.memcpyDeviceToHost, stream.ptr)


ILLEGAL = {
    "stream wait": lambda cupy, x: cupy.cuda.get_current_stream().synchronize(),
    "device wait": lambda cupy, x: cupy.cuda.Device().synchronize(),
    "event wait": lambda cupy, x: cupy.cuda.get_current_stream().record().synchronize(),
    "pageable copy": pageable_copy,
    "synchronous copy": synchronous_copy,
    "legacy stream": on_the_legacy_stream,
    "sort": lambda cupy, x: x.sort(),
}


@pytest.mark.parametrize("name", ILLEGAL)
def test_an_illegal_call_raises_and_invalidates_the_capture(name, cupy):
    x = cupy.zeros(4, "float32")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match=r"(?i)capture"):
            ILLEGAL[name](cupy, x)
        with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="StreamCaptureInvalidated"):
            stream.end_capture()
        assert not stream.is_capturing()


@pytest.mark.parametrize(("work", "message"), [(lambda x: x @ x, "cuBLAS"), (lambda x: x.get(), "D2H")])
def test_what_cupy_itself_refuses_leaves_the_capture_valid(work, message, cupy):
    x = cupy.ones((4, 4), "float32")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        with pytest.raises(RuntimeError, match=message):
            work(x)
        stream.end_capture()


def test_a_forked_stream_must_join_again(cupy):
    x, side = cupy.zeros(4, "float32"), cupy.cuda.Stream(non_blocking=True)

    def fork():
        side.wait_event(cupy.cuda.get_current_stream().record())
        with side:
            x.fill(7)

    def fork_and_join():
        fork()
        cupy.cuda.get_current_stream().wait_event(side.record())

    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="Unjoined"):
        captured(cupy, fork)
    captured(cupy, fork_and_join).launch()
    np.testing.assert_array_equal(x.get(), 7)


def test_a_replay_recomputes_with_the_recorded_scalars(cupy, stand_in):
    x, y = cupy.ones(SIZE, "float32"), cupy.zeros(SIZE, "float32")

    def work():
        double(cupy, x, y)
        cupy.add(y, 1, out=x)

    graph = captured(cupy, work)
    np.testing.assert_array_equal(x.get(), 1)
    stand_in.log.clear()
    for expected in (3, 7):
        graph.launch()
        np.testing.assert_array_equal(x.get(), expected)
    assert [len(launch.nodes) for launch in stand_in.log.of(GraphLaunch, Launch)] == [2, 2]


@pytest.mark.parametrize("kernel", ["gkviz's", "CuPy's"])
def test_a_replay_over_freed_memory_is_a_violation(kernel, cupy, stand_in):
    arrays = [cupy.ones(SIZE, "float32"), cupy.empty(SIZE, "float32")]
    graph = captured(cupy, lambda: double(cupy, *arrays) if kernel == "gkviz's" else cupy.negative(*arrays))
    arrays.clear()
    cupy.get_default_memory_pool().free_all_blocks()
    graph.launch()
    with pytest.raises(Violation, match="was freed"):
        cupy.cuda.Device().synchronize()
    assert len(stand_in.violations) == 1
    stand_in.violations.clear()
