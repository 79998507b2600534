"""Work runs only when something waits for it, by CUDA's rules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.stand_in import Copy, HostWait, Launch

pytestmark = pytest.mark.usefixtures("stand_in")


def produce(cupy, stream):
    with stream:
        return cupy.full(4, 7, "float32")


def read(array, stream):
    with stream:
        return array.get()


@pytest.mark.parametrize(
    ("producer", "consumer", "is_ordered"),
    [
        ("legacy", "blocking", True),
        ("blocking", "legacy", True),
        ("blocking", "blocking", False),
        ("legacy", "non-blocking", False),
        ("non-blocking", "legacy", False),
        ("non-blocking", "non-blocking", False),
    ],
)
def test_only_the_legacy_stream_and_blocking_streams_wait_for_each_other(producer, consumer, is_ordered, cupy):
    def stream(kind):
        return cupy.cuda.Stream.null if kind == "legacy" else cupy.cuda.Stream(non_blocking=kind == "non-blocking")

    values = read(produce(cupy, stream(producer)), stream(consumer))
    np.testing.assert_array_equal(values, 7 if is_ordered else np.nan)


def test_an_event_orders_what_preceded_it_and_no_more(cupy):
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    before = produce(cupy, first)
    second.wait_event(first.record())
    after = produce(cupy, first)
    np.testing.assert_array_equal(read(before, second), 7)
    np.testing.assert_array_equal(read(after, second), np.nan)


def test_waiting_for_the_device_does_not_hide_a_missing_wait(cupy):
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    x = produce(cupy, first)
    with second:
        y = x.copy()
    cupy.cuda.Device().synchronize()
    np.testing.assert_array_equal(x.get(), 7)
    np.testing.assert_array_equal(y.get(), np.nan)


def test_work_is_not_ready_until_it_is_awaited(cupy):
    stream = cupy.cuda.Stream(non_blocking=True)
    assert stream.done
    produce(cupy, stream)
    event = stream.record()
    assert (stream.done, event.done) == (False, False)
    event.synchronize()
    assert (stream.done, event.done) == (True, True)


def test_a_loop_that_polls_ends(cupy):
    stream = cupy.cuda.Stream(non_blocking=True)
    x = produce(cupy, stream)
    assert any(stream.done for _ in range(10_000))
    np.testing.assert_array_equal(x.get(), 7)


def test_pinned_memory_is_read_late_and_pageable_memory_at_once(cupy):
    pageable = np.ones(4, "float32")
    pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(pageable.nbytes), "float32", pageable.size)
    for host, expected in ((pageable, 1), (pinned, 2)):
        host[...] = 1
        x = cupy.empty(4, "float32")
        x.data.copy_from_host_async(host.ctypes.data, host.nbytes)
        host[...] = 2
        np.testing.assert_array_equal(x.get(), expected)


def test_elapsed_time_counts_operations(cupy):
    start, stop, x = cupy.cuda.Event(), cupy.cuda.Event(), cupy.zeros(4, "float32")
    start.record()
    for _ in range(3):
        x.fill(7)
    stop.record()
    with pytest.raises(cupy.cuda.runtime.CUDARuntimeError, match="NotReady"):
        cupy.cuda.get_elapsed_time(start, stop)
    stop.synchronize()
    assert cupy.cuda.get_elapsed_time(start, stop) == pytest.approx(0.003)


def test_the_log_has_each_call_in_order(cupy, stand_in):
    with cupy.cuda.Stream() as stream:
        cupy.negative(cupy.asarray(np.ones(4, "float32"))).get()
    upload, launch, download, wait, *_ = stand_in.log.of(Copy, Launch, HostWait)
    assert (upload, download) == (Copy("to_device", 16, stream.ptr), Copy("to_host", 16, stream.ptr))
    assert (launch.name, launch.stream, launch.generated) == ("cupy_negative__float32_float32", stream.ptr, False)
    assert wait == HostWait("copy")


def test_threads_have_their_own_devices_and_streams(cupy):
    def count(device):
        with cupy.cuda.Device(device), cupy.cuda.Stream(non_blocking=True):
            x = cupy.zeros(4, "float32")
            for _ in range(200):
                x += 1
            return x.device.id, x.get()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [0, 1, 0, 1])) == [(0, 200), (1, 200)] * 2


def test_a_stream_belongs_to_its_device(cupy):
    stream = cupy.cuda.Stream()
    with cupy.cuda.Device(1), pytest.raises(RuntimeError):
        cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")((1,), (1,), (), stream=stream)
