"""Following a launch plan on one device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.ops.meaning import cannot_run
from gkviz.ops.table import Unsupported
from gkviz.program.arguments import to_host
from gkviz.program.memory import ALWAYS_FITS, require_memory
from gkviz.runtime.device import Device
from gkviz.runtime.launch_plan import (
    Copy,
    IndexCheck,
    KernelLaunch,
    LaunchPlan,
    LibraryCall,
    Step,
    Storage,
    Tensor,
    mapped,
)
from gkviz.runtime.memory_plan import plan_memory


class Frame(NamedTuple):
    """The memory of one run, by the number of each buffer."""

    arrays: list[Array]  # None for a buffer in the arena
    addresses: list[int]
    arena: Array


Action: TypeAlias = Callable[[Frame], None]


class Runner:
    """A plan with its kernels compiled and its constants on the device. Threads may share one.

    A run has three stages, which a CUDA graph and a timing take apart: `allocate`, `launch` and `check_indices`.
    """

    def __init__(self, plan: LaunchPlan, device: Device, place: Callable[[Array], Array] | None = None) -> None:
        """`place` puts a constant on the device, for plans that share their constants."""
        self.plan = plan
        self.device = device
        self.memory = plan_memory(plan)
        self._require_memory()

        inputs = plan.stored_as(Storage.INPUT)
        self._largest_input = max(inputs, key=lambda number: plan.buffers[number].type.nbytes, default=None)
        self._arrays: list[Array] = [None] * (len(plan.buffers) - len(inputs))
        self._addresses = [0] * len(self._arrays)
        for number in plan.stored_as(Storage.CONSTANT):
            array = (place or device.put_constant)(plan.buffers[number].value)
            self._arrays[number - len(inputs)] = array
            self._addresses[number - len(inputs)] = device.address(array)
        self._allocators = [(number, device.allocator(plan.buffers[number].type)) for number in self.memory.separate]
        self._allocate_arena = device.allocator(TensorType((self.memory.arena_bytes,), "uint8"))

        self._actions: list[Action] = []
        for position, step in enumerate(plan.steps):
            # A check makes the host wait, so a device with a queue leaves it to the end of the run.
            if not (isinstance(step, IndexCheck) and device.has_queue):
                self._actions.append(self._action(step))
            if position in self.memory.released:
                self._actions.append(functools.partial(_release, self.memory.released[position]))

    def __call__(self, arguments: Sequence[Array]) -> Any:
        """The plan's result, given arguments that are already on the device."""
        frame = self.allocate(arguments)
        self.launch(frame)
        self.check_indices(frame)
        return mapped(functools.partial(self._array, frame), self.plan.result)

    def allocate(self, arguments: Sequence[Array]) -> Frame:
        """All the memory that the generated kernels need, so that none of them can fail for want of it."""
        if self.memory.peak_bytes > ALWAYS_FITS:
            self._require_memory()
        address = self.device.address
        arrays = [*arguments, *self._arrays]
        addresses = [*map(address, arguments), *self._addresses]
        near = 0 if self._largest_input is None else addresses[self._largest_input]
        for number, allocate in self._allocators:
            array = arrays[number] = allocate(near)
            addresses[number] = address(array)
        arena = None
        if self.memory.offsets:
            arena = self._allocate_arena(near)
            start = address(arena)
            for number, offset in self.memory.offsets.items():
                addresses[number] = start + offset
        return Frame(arrays, addresses, arena)

    def launch(self, frame: Frame) -> None:
        for action in self._actions:
            action(frame)

    def check_indices(self, frame: Frame) -> None:
        """Make the checks that `launch` left out. If there are any, this waits for the device."""
        if self.device.has_queue:
            for check in self.plan.checks:
                self._check(check, frame)

    def outputs(self, frame: Frame) -> list[Array]:
        return [self._array(frame, output) for output in self.plan.outputs]

    @functools.cached_property
    def at_risk(self) -> set[int]:
        """The inputs that a run may already have overwritten when it meets a bad index, or runs out of memory."""
        steps = self.plan.steps
        if self.device.has_queue and self.plan.checks:
            return self.plan.inputs_written_before(len(steps))
        may_fail = [position for position, step in enumerate(steps) if isinstance(step, IndexCheck | LibraryCall)]
        return self.plan.inputs_written_before(max(may_fail, default=0))

    def _require_memory(self) -> None:
        require_memory(self.memory.peak_bytes, "the tensors of this run", self.device.free_memory)

    def _action(self, step: Step) -> Action:
        if isinstance(step, KernelLaunch):
            launcher, buffers = step.code.launcher(self.device), step.buffers
            return lambda frame: launcher([frame.addresses[number] for number in buffers])
        if isinstance(step, LibraryCall):
            return functools.partial(self._call_library, step)
        if isinstance(step, Copy):
            return functools.partial(self._copy, step)
        return functools.partial(self._check, step)

    def _call_library(self, call: LibraryCall, frame: Frame) -> None:
        result = self.device.call_library(call.op, [self._array(frame, operand) for operand in call.operands])
        frame.arrays[call.result] = result
        frame.addresses[call.result] = self.device.address(result)

    def _copy(self, copy: Copy, frame: Frame) -> None:
        nbytes = self.plan.buffers[copy.source].type.nbytes
        self.device.copy(frame.addresses[copy.target], frame.addresses[copy.source], nbytes)

    def _check(self, check: IndexCheck, frame: Frame) -> None:
        least, greatest = to_host(self._array(frame, check.least)), to_host(self._array(frame, check.greatest))
        try:
            check.allowed.check_extremes(least.tolist(), greatest.tolist())
        except Unsupported as error:
            raise cannot_run(check.op, error) from None

    def _array(self, frame: Frame, tensor: Tensor) -> Array:
        array, type_ = frame.arrays[tensor.buffer], tensor.type
        if array is None:
            start = self.memory.offsets[tensor.buffer]
            array = frame.arena[start : start + type_.nbytes].view(type_.dtype)
        return array if array.shape == type_.shape else array.reshape(type_.shape)


def _release(buffers: Sequence[int], frame: Frame) -> None:
    for number in buffers:
        frame.arrays[number] = None
