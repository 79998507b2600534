"""The CUDA runtime API. Each public method replaces the function of its name in CuPy's `runtime` module."""

from cupy_backends.cuda.api import runtime as cudart

from tests.stand_in import streams
from tests.stand_in.driver import MAX_SHARED_BYTES, MAX_THREADS
from tests.stand_in.errors import Status, Violation, runtime_error
from tests.stand_in.gpu import DEVICE_COUNT
from tests.stand_in.memory import bytes_at
from tests.stand_in.records import Copy, GraphLaunch, Malloc, Memset

DRIVER_VERSION = 13000
MILLISECONDS_PER_TICK = 1e-3
MAX_POLLS = 1000  # after which the work runs, so that a loop that polls a stream or an event ends
COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 75, 76  # attributes that CuPy does not name in Python

# An H100's: the key in `getDeviceProperties`, the attribute, and the value.
PROPERTIES = (
    ("major", COMPUTE_CAPABILITY_MAJOR, 9),
    ("minor", COMPUTE_CAPABILITY_MINOR, 0),
    ("warpSize", cudart.cudaDevAttrWarpSize, 32),
    ("multiProcessorCount", cudart.cudaDevAttrMultiProcessorCount, 132),
    ("maxThreadsPerBlock", cudart.cudaDevAttrMaxThreadsPerBlock, MAX_THREADS),
    ("maxThreadsPerMultiProcessor", cudart.cudaDevAttrMaxThreadsPerMultiProcessor, 2048),
    ("sharedMemPerBlock", cudart.cudaDevAttrMaxSharedMemoryPerBlock, MAX_SHARED_BYTES),
    ("l2CacheSize", cudart.cudaDevAttrL2CacheSize, 50 * 2**20),
)

# By whether the source and the destination are on the device.
DIRECTIONS = {
    (False, False): ("on_host", cudart.memcpyHostToHost),
    (False, True): ("to_device", cudart.memcpyHostToDevice),
    (True, False): ("to_host", cudart.memcpyDeviceToHost),
    (True, True): ("on_device", cudart.memcpyDeviceToDevice),
}


class Runtime:
    # Destructors call these, also after the stand-in is unplugged.
    RELEASES = ("free", "freeHost", "streamDestroy", "eventDestroy", "graphDestroy", "graphExecDestroy")

    def __init__(self, gpu):
        self._gpu = gpu
        self._events = {}
        self._graphs = {}
        self._allocating_device = {}  # by address

    # Devices

    def driverGetVersion(self):
        return DRIVER_VERSION

    def getDeviceCount(self):
        return DEVICE_COUNT

    def getDevice(self):
        return self._gpu.thread.device

    def setDevice(self, device):
        if device not in range(DEVICE_COUNT):
            raise runtime_error(Status.INVALID_DEVICE)
        self._gpu.thread.device = device

    def deviceGetAttribute(self, attribute, device):
        for _, known, value in PROPERTIES:
            if known == attribute:
                return value
        raise runtime_error(Status.INVALID_VALUE)

    def getDeviceProperties(self, device):
        properties = {key: value for key, _, value in PROPERTIES}
        return {"name": f"stand-in {device}".encode(), "totalGlobalMem": self._gpu.memory.capacity, **properties}

    def deviceCanAccessPeer(self, device, peer):
        return 0

    def deviceSynchronize(self):
        for stream in self._gpu.streams.of_device(self.getDevice()):
            self._gpu.check_may_wait(stream)
        self._gpu.wait_for_device(self.getDevice(), "device")

    # Memory

    def memGetInfo(self):
        memory = self._gpu.memory
        return max(memory.capacity - memory.used, 0), memory.capacity

    def malloc(self, nbytes):
        self._gpu.streams.check_unsafe_call()
        address = self._gpu.memory.allocate(nbytes)
        self._allocating_device[address] = self.getDevice()
        self._gpu.log.append(Malloc(nbytes))
        return address

    def free(self, address):
        self._gpu.streams.check_unsafe_call()
        try:
            self._gpu.wait_for_device(self._allocating_device.pop(address, self.getDevice()), "free")
        finally:
            self._gpu.memory.free(address)

    def hostAlloc(self, nbytes, flags):
        self._gpu.streams.check_unsafe_call()
        return self._gpu.pinned.allocate(nbytes)

    def freeHost(self, address):
        try:
            self._gpu.wait_for_device(self.getDevice(), "free")
        finally:
            self._gpu.pinned.free(address)

    def pointerGetMemoryType(self, address):
        if address in self._gpu.memory:
            return cudart.memoryTypeDevice
        return cudart.memoryTypeHost if address in self._gpu.pinned else cudart.memoryTypeUnregistered

    def memset(self, address, value, nbytes):
        self.memsetAsync(address, value, nbytes, 0)

    def memsetAsync(self, address, value, nbytes, handle):
        gpu, stream = self._gpu, self._gpu.stream(handle)
        gpu.submit(stream, lambda: gpu.memory.view(address, nbytes).fill(value % 256), Memset(nbytes, stream.handle))

    def memcpy(self, destination, source, nbytes, kind):
        self.memcpyAsync(destination, source, nbytes, kind, 0)
        # A copy within the device never blocks the host, and one to pageable memory has blocked it already.
        stays_on_device = destination in self._gpu.memory and source in self._gpu.memory
        if not stays_on_device and not self._is_pageable(destination):
            self._gpu.wait_for_stream(self._gpu.stream(0), "copy")

    def memcpyAsync(self, destination, source, nbytes, kind, handle):
        """A pageable source is read at once, and a pageable destination is waited for. Pinned memory is neither."""
        gpu, stream = self._gpu, self._gpu.stream(handle)
        if nbytes == 0:
            return
        direction, right_kind = DIRECTIONS[source in gpu.memory, destination in gpu.memory]
        if kind not in (right_kind, cudart.memcpyDefault):
            raise Violation(f"a copy of the kind {kind} has the pointers of a copy {direction}")
        if self._is_pageable(source) or self._is_pageable(destination):
            gpu.check_may_wait(stream)
        staged = bytes_at(source, nbytes).copy() if self._is_pageable(source) else None

        def copy():
            self._view(destination, nbytes)[:] = self._view(source, nbytes) if staged is None else staged

        gpu.submit(stream, copy, Copy(direction, nbytes, stream.handle))
        if self._is_pageable(destination):
            gpu.wait_for_stream(stream, "copy")

    def memcpyPeer(self, destination, destination_device, source, source_device, nbytes):
        self.memcpy(destination, source, nbytes, cudart.memcpyDeviceToDevice)

    def memcpyPeerAsync(self, destination, destination_device, source, source_device, nbytes, handle):
        self.memcpyAsync(destination, source, nbytes, cudart.memcpyDeviceToDevice, handle)

    def _is_pageable(self, address):
        return address not in self._gpu.memory and address not in self._gpu.pinned

    def _view(self, address, nbytes):
        if self._is_pageable(address):
            return bytes_at(address, nbytes)
        return (self._gpu.memory if address in self._gpu.memory else self._gpu.pinned).view(address, nbytes)

    # Streams

    def streamCreate(self):
        return self.streamCreateWithFlags(cudart.streamDefault)

    def streamCreateWithPriority(self, flags, priority):
        return self.streamCreateWithFlags(flags)

    def streamCreateWithFlags(self, flags):
        stream = streams.Stream(self._gpu.new_handle(), self.getDevice(), blocking=flags != cudart.streamNonBlocking)
        self._gpu.streams.created[stream.handle] = stream
        return stream.handle

    def streamDestroy(self, handle):
        self._gpu.streams.destroy(handle)

    def streamGetFlags(self, handle):
        return cudart.streamDefault if self._gpu.stream(handle).blocking else cudart.streamNonBlocking

    def streamSynchronize(self, handle):
        self._gpu.wait_for_stream(self._gpu.stream(handle), "stream")

    def streamQuery(self, handle):
        stream = self._gpu.stream(handle)
        self._gpu.check_may_wait(stream)
        return _readiness(stream, stream.last)

    def streamWaitEvent(self, handle, event, flags=0):
        self._gpu.streams.wait_for_event(self._gpu.stream(handle), self._events[event])

    # Events

    def eventCreate(self):
        return self.eventCreateWithFlags(cudart.eventDefault)

    def eventCreateWithFlags(self, flags):
        handle = self._gpu.new_handle()
        self._events[handle] = streams.Event(is_timed=not flags & cudart.eventDisableTiming)
        return handle

    def eventDestroy(self, handle):
        del self._events[handle]

    def eventRecord(self, handle, stream_handle):
        event, stream = self._events[handle], self._gpu.stream(stream_handle)
        event.operation = self._gpu.streams.enqueue(stream)
        event.capture = stream.capture

    def eventQuery(self, handle):
        event = self._uncaptured_event(handle)
        return _readiness(event, event.operation)

    def eventSynchronize(self, handle):
        self._gpu.wait([self._uncaptured_event(handle).operation], "event")

    def eventElapsedTime(self, start_handle, stop_handle):
        """Not a time: a microsecond for each operation between the events, and at least one."""
        start, stop = self._uncaptured_event(start_handle), self._uncaptured_event(stop_handle)
        if not all(event.is_timed and event.operation for event in (start, stop)):
            raise runtime_error(Status.INVALID_HANDLE)
        if not _is_idle(start.operation) or not _is_idle(stop.operation):
            raise runtime_error(Status.NOT_READY)
        return max(stop.operation.end_tick - start.operation.end_tick, 1) * MILLISECONDS_PER_TICK

    def _uncaptured_event(self, handle):
        event = self._events[handle]
        if event.capture is not None:
            event.capture.fail(Status.CAPTURED_EVENT)
        return event

    # Graphs

    def streamBeginCapture(self, handle, mode=streams.RELAXED):
        self._gpu.streams.begin_capture(self._gpu.stream(handle), mode)

    def streamIsCapturing(self, handle):
        capture = self._gpu.stream(handle).capture
        if capture is not None and not capture.is_valid:
            raise RuntimeError(f"the capture of the stream {handle:#x} has been invalidated")  # as CuPy's own does
        return capture is not None

    def streamEndCapture(self, handle):
        return self._new_graph(self._gpu.streams.end_capture(self._gpu.stream(handle)))

    def graphInstantiate(self, handle):
        return self._new_graph(self._graphs[handle])

    def graphUpload(self, handle, stream_handle):
        pass

    def graphLaunch(self, handle, stream_handle):
        nodes, stream = self._graphs[handle], self._gpu.stream(stream_handle)
        self._gpu.check_may_wait(stream)  # a graph's launch cannot be captured either

        def replay():
            for node in nodes:
                node.work()

        record = GraphLaunch(stream.handle, tuple(node.record for node in nodes))
        self._gpu.submit(stream, replay, record, ticks=len(nodes))

    def graphDestroy(self, handle):
        del self._graphs[handle]

    def graphExecDestroy(self, handle):
        del self._graphs[handle]

    def _new_graph(self, nodes):
        handle = self._gpu.new_handle()
        self._graphs[handle] = nodes
        return handle


def _is_idle(operation):
    return not any(earlier.work for earlier in streams.pending([operation]))


def _readiness(polled, operation):
    """The status of a stream or an event, given its last operation."""
    polled.polls += 1
    if polled.polls < MAX_POLLS and not _is_idle(operation):
        return int(Status.NOT_READY)
    polled.polls = 0
    streams.run([operation])
    return int(Status.SUCCESS)
