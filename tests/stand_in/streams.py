"""Streams, events and capture, as a graph of operations that run only when the host waits for them."""

import itertools
import threading
from dataclasses import dataclass, field

from tests.stand_in.errors import Status, Violation, runtime_error

RELAXED = 2  # cudaStreamCaptureModeRelaxed, which is CuPy's default

_serials = itertools.count()


class Operation:
    """One entry of a stream. With no `work` it only orders others, as recording or awaiting an event does."""

    def __init__(self, after, work=None, record=None, ticks=0):
        self.after = [earlier for earlier in after if earlier is not None]
        self.work = work
        self.record = record
        self.serial = next(_serials)
        self.end_tick = max((earlier.end_tick for earlier in self.after), default=0) + ticks
        self.done = False


def pending(goals):
    """The operations that must still run for the goals to be done, in an order in which they may.

    Where the order is free, what was queued last runs first, which is what exposes a missing wait.
    """

    def by_age(operations):
        return sorted(operations, key=lambda operation: operation.serial)

    order, seen = [], set()
    stack = [(goal, False) for goal in by_age(goal for goal in goals if goal is not None)]
    while stack:
        operation, is_ready = stack.pop()
        if is_ready:
            order.append(operation)
        elif not operation.done and operation not in seen:
            seen.add(operation)
            stack.append((operation, True))
            stack.extend((earlier, False) for earlier in by_age(operation.after))
    return order


def run(goals):
    """Run what the goals need, and nothing else."""
    for operation in pending(goals):
        work = operation.work
        operation.done, operation.work, operation.after = True, None, []
        if work is not None:
            work()


@dataclass(eq=False)
class Stream:
    handle: int
    device: int
    blocking: bool  # it waits for the legacy stream, and the legacy stream for it
    last: Operation | None = None
    capture: "Capture | None" = None
    polls: int = 0

    @property
    def is_legacy(self):
        return self.handle == 0


@dataclass(eq=False)
class Event:
    is_timed: bool
    operation: Operation | None = None
    capture: "Capture | None" = None  # in which it was last recorded
    polls: int = 0


@dataclass(eq=False)
class Capture:
    origin: Stream
    mode: int
    thread: int = field(default_factory=threading.get_ident)
    last: dict[Stream, Operation | None] = field(default_factory=dict)  # for each stream that has joined
    is_valid: bool = True

    def fail(self, status):
        self.is_valid = False
        raise runtime_error(status)


class Streams:
    """All the streams of all the devices, and CUDA's rules for the order of their work."""

    def __init__(self, device_count):
        self.legacy = [Stream(0, device, blocking=True) for device in range(device_count)]
        self.created = {}  # by handle
        self.destroyed = []  # whose work has yet to run
        self.captures = []

    def of_device(self, device):
        everyone = (*self.legacy, *self.created.values(), *self.destroyed)
        return [stream for stream in everyone if stream.device == device]

    def destroy(self, handle):
        streams = (*self.destroyed, self.created.pop(handle))
        self.destroyed = [stream for stream in streams if stream.last is not None and not stream.last.done]

    def predecessors(self, stream):
        """What the next operation of a stream that is not capturing has to wait for."""
        if stream.is_legacy:
            self._check_legacy_use(stream.device)
            return [other.last for other in self.of_device(stream.device) if other.blocking]
        return [stream.last, self.legacy[stream.device].last] if stream.blocking else [stream.last]

    def enqueue(self, stream, work=None, record=None, ticks=0, after=None):
        """Add an operation to the stream, or to its capture."""
        capture = stream.capture
        if capture is None:
            stream.last = Operation([*self.predecessors(stream), after], work, record, ticks)
            return stream.last
        if not capture.is_valid:
            raise runtime_error(Status.STREAM_CAPTURE_INVALIDATED)
        capture.last[stream] = Operation([capture.last[stream], after], work, record, ticks)
        return capture.last[stream]

    def wait_for_event(self, stream, event):
        if event.operation is None:
            return
        if event.capture is None:
            if stream.capture is not None:
                stream.capture.fail(Status.STREAM_CAPTURE_ISOLATION)
        elif event.capture not in self.captures:
            raise runtime_error(Status.INVALID_VALUE)
        elif stream.is_legacy:
            event.capture.fail(Status.STREAM_CAPTURE_IMPLICIT)
        elif stream.capture is None:
            stream.capture = event.capture
            stream.capture.last[stream] = None
        elif stream.capture is not event.capture:
            stream.capture.fail(Status.STREAM_CAPTURE_MERGE)
        self.enqueue(stream, after=event.operation)

    def begin_capture(self, stream, mode):
        if stream.is_legacy:
            raise runtime_error(Status.STREAM_CAPTURE_UNSUPPORTED)
        if stream.capture is not None:
            raise runtime_error(Status.ILLEGAL_STATE)
        stream.capture = Capture(stream, mode, last={stream: None})
        self.captures.append(stream.capture)

    def end_capture(self, stream):
        """The captured work, in an order in which it may run. The capture ends even if this raises."""
        capture = stream.capture
        if capture is None:
            raise runtime_error(Status.ILLEGAL_STATE)
        if capture.origin is not stream:
            capture.fail(Status.STREAM_CAPTURE_UNMATCHED)
        self._close(capture)
        if not capture.is_valid:
            raise runtime_error(Status.STREAM_CAPTURE_INVALIDATED)
        joined = [operation for operation in pending([capture.last[stream]]) if operation.work]
        everything = [operation for operation in pending(capture.last.values()) if operation.work]
        if len(joined) < len(everything):
            raise runtime_error(Status.STREAM_CAPTURE_UNJOINED)
        return joined

    def check_no_capture_is_open(self):
        left_open = list(self.captures)
        for capture in left_open:
            self._close(capture)
        if left_open:
            raise Violation("a capture was begun and never ended")

    def check_unsafe_call(self):
        """Allocating and freeing are allowed under a relaxed capture only."""
        for capture in self.captures:
            if capture.mode != RELAXED and capture.thread == threading.get_ident():
                capture.fail(Status.STREAM_CAPTURE_UNSUPPORTED)

    def _check_legacy_use(self, device):
        # CUDA refuses this only beside a blocking stream. Beside a non-blocking one it would run the work once and
        # leave it out of the graph, which the capturing thread cannot have meant.
        for capture in self.captures:
            is_affected = capture.origin.blocking or capture.thread == threading.get_ident()
            if capture.origin.device == device and is_affected:
                capture.fail(Status.STREAM_CAPTURE_IMPLICIT)

    def _close(self, capture):
        self.captures.remove(capture)
        for member in capture.last:
            member.capture = None
