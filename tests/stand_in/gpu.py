"""The state of the stand-in, which the runtime, the driver and the libraries share."""

import contextlib
import itertools
import threading

from tests.stand_in import streams
from tests.stand_in.errors import Status, Violation, runtime_error
from tests.stand_in.memory import DEFAULT_CAPACITY, Memory
from tests.stand_in.records import HostWait, Log

DEVICE_COUNT = 2
LEGACY_HANDLES = (0, 1)  # the null stream, and cudaStreamLegacy
FIRST_HANDLE = 0x1000


class _ThreadState(threading.local):
    device = 0


class StandIn:
    """Two GPUs that share one memory. Tests use `log`, `memory`, `violations` and `drain`."""

    def __init__(self):
        self.log = Log()
        self.memory = Memory("device")
        self.pinned = Memory("pinned")
        self.violations = []  # messages; a test that provokes one on purpose clears the list
        self.streams = streams.Streams(DEVICE_COUNT)
        self.thread = _ThreadState()
        self.is_plugged_in = False
        self._handles = itertools.count(FIRST_HANDLE)
        self._lock = threading.RLock()
        self._is_busy = False
        self._postponed = []

    def reset(self):
        self.log.clear()
        self.violations.clear()
        self.memory.capacity = self.memory.used + DEFAULT_CAPACITY  # whatever earlier tests still hold
        self.memory.peak = self.memory.used
        self.thread.device = 0

    def drain(self):
        """Run all queued work, without logging a wait. Faults are added to `violations`, and not raised."""
        with self._lock:
            goals = [stream.last for device in range(DEVICE_COUNT) for stream in self.streams.of_device(device)]
            while streams.pending(goals):
                with contextlib.suppress(Violation):
                    self.call(streams.run, goals)

    def call(self, function, *arguments, **keywords):
        """Make one API call, while no other thread does, and record its violation if it raises one."""
        with self._lock:
            was_busy, self._is_busy = self._is_busy, True
            try:
                return function(*arguments, **keywords)
            except Violation as violation:
                if not was_busy:
                    self.violations.append(str(violation))
                raise
            finally:
                self._is_busy = was_busy
                while self._postponed and not was_busy:
                    self.release(*self._postponed.pop())

    def release(self, function, handle):
        """Make a call that comes from a destructor, which the garbage collector may run amid any other call."""
        with self._lock:
            if self._is_busy:
                self._postponed.append((function, handle))
                return
            with contextlib.suppress(Violation):  # it is recorded, and a destructor cannot raise
                self.call(function, handle)

    def new_handle(self):
        return next(self._handles)

    def stream(self, handle):
        if handle in LEGACY_HANDLES:
            return self.streams.legacy[self.thread.device]
        if handle not in self.streams.created:
            raise Violation(f"the stream {handle:#x} was destroyed, or never created")
        return self.streams.created[handle]

    def submit(self, stream, work, record, ticks=1):
        """Queue `work`, a function of no arguments, and log its record unless the stream is capturing."""
        self.streams.enqueue(stream, work, record, ticks)
        if stream.capture is None:
            self.log.append(record)

    def check_may_wait(self, stream):
        if stream.capture is not None:
            stream.capture.fail(Status.STREAM_CAPTURE_UNSUPPORTED)

    def check_is_on_current_device(self, stream):
        if stream.device != self.thread.device:
            raise runtime_error(Status.INVALID_HANDLE)

    def wait(self, operations, cause):
        self.log.append(HostWait(cause))
        streams.run(operations)

    def wait_for_stream(self, stream, cause):
        self.check_may_wait(stream)
        self.wait(self.streams.predecessors(stream) if stream.is_legacy else [stream.last], cause)

    def wait_for_device(self, device, cause):
        self.wait([stream.last for stream in self.streams.of_device(device)], cause)
