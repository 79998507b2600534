"""Following a launch plan on one device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.ops.meaning import cannot_run
from gkviz.ops.table import Unsupported
from gkviz.program.arguments import to_host
from gkviz.program.memory import ALWAYS_FITS, out_of_memory, require_memory
from gkviz.runtime.device import Device, Launcher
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

    arrays: list[Array]  # None for a temporary
    addresses: list[int]
    arena: Array


class _Release(NamedTuple):
    """Lets go of results of library calls."""

    buffers: Sequence[int]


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
            try:
                array = (place or device.put_constant)(plan.buffers[number].value)
            except MemoryError as error:
                raise out_of_memory(device.name, error) from None
            self._arrays[number - len(inputs)] = array
            self._addresses[number - len(inputs)] = device.address(array)
        self._allocators = [(number, device.allocator(plan.buffers[number].type)) for number in self.memory.separate]
        self._allocate_arena = device.allocator(TensorType((self.memory.arena_bytes,), "uint8"))

        self._steps: list[tuple[Step | _Release, Launcher | None]] = []
        for position, step in enumerate(plan.steps):
            # A check makes the host wait for a GPU, so there it is left to the end of the run.
            if not (isinstance(step, IndexCheck) and device.is_gpu):
                self._steps.append((step, step.code.launcher(device) if isinstance(step, KernelLaunch) else None))
            if position in self.memory.released:
                self._steps.append((_Release(self.memory.released[position]), None))

    def __call__(self, arguments: Sequence[Array]) -> Any:
        """The plan's result, given arguments that are already on the device."""
        self._require_memory()
        frame = self.allocate(arguments)
        self.launch(frame)
        self.check_indices(frame)
        return mapped(functools.partial(self._array, frame), self.plan.result)

    def allocate(self, arguments: Sequence[Array]) -> Frame:
        """All the memory that the generated kernels need, so that none of them can fail for want of it."""
        address = self.device.address
        arrays = [*arguments, *self._arrays]
        addresses = [*map(address, arguments), *self._addresses]
        near = 0 if self._largest_input is None else addresses[self._largest_input]
        for number, allocate in self._allocators:
            array = arrays[number] = allocate(near)
            addresses[number] = address(array)
        for number, lender in self.memory.lenders.items():
            addresses[number] = addresses[lender]
        arena = None
        if self.memory.offsets:
            arena = self._allocate_arena(near)
            start = address(arena)
            for number, offset in self.memory.offsets.items():
                addresses[number] = start + offset
        return Frame(arrays, addresses, arena)

    def launch(self, frame: Frame) -> None:
        addresses = frame.addresses
        for step, launcher in self._steps:
            if launcher:
                launcher([addresses[number] for number in step.buffers])
            elif isinstance(step, LibraryCall):
                self._call_library(step, frame)
            elif isinstance(step, Copy):
                nbytes = self.plan.buffers[step.source].type.nbytes
                self.device.copy(addresses[step.target], addresses[step.source], nbytes)
            elif isinstance(step, IndexCheck):
                self._check(step, frame)
            else:
                for number in step.buffers:
                    frame.arrays[number] = None

    def check_indices(self, frame: Frame) -> None:
        """Make the checks that `launch` left out. If there are any, this waits for the device."""
        if self.device.is_gpu:
            for check in self.plan.checks:
                self._check(check, frame)

    def outputs(self, frame: Frame) -> list[Array]:
        return [self._array(frame, output) for output in self.plan.outputs]

    @functools.cached_property
    def at_risk(self) -> set[int]:
        """The inputs that a run may already have overwritten when it meets a bad index, or runs out of memory."""
        steps = self.plan.steps
        if self.device.is_gpu and self.plan.checks:
            return self.plan.inputs_written_before(len(steps))
        may_fail = [position for position, step in enumerate(steps) if isinstance(step, IndexCheck | LibraryCall)]
        return self.plan.inputs_written_before(max(may_fail, default=0))

    def _require_memory(self) -> None:
        needed = self.memory.peak_bytes
        if needed > ALWAYS_FITS and needed > self.device.free_memory():
            self.device.release_idle_memory()
            require_memory(needed, "the tensors of this run", self.device.free_memory)

    def _call_library(self, call: LibraryCall, frame: Frame) -> None:
        result = self.device.call_library(call.op, [self._array(frame, operand) for operand in call.operands])
        frame.arrays[call.result] = result
        frame.addresses[call.result] = self.device.address(result)

    def _check(self, check: IndexCheck, frame: Frame) -> None:
        least, greatest = to_host(self._array(frame, check.least)), to_host(self._array(frame, check.greatest))
        try:
            check.allowed.check_extremes(least.tolist(), greatest.tolist())
        except Unsupported as error:
            raise cannot_run(check.op, error) from None

    def _array(self, frame: Frame, tensor: Tensor) -> Array:
        array, type_ = frame.arrays[tensor.buffer], tensor.type
        if array is None:
            lender = self.memory.lenders.get(tensor.buffer)
            memory = frame.arena if lender is None else frame.arrays[lender].reshape(-1).view("uint8")
            start = self.memory.offsets.get(tensor.buffer, 0)
            array = memory[start : start + type_.nbytes].view(type_.dtype)
        return array if array.shape == type_.shape else array.reshape(type_.shape)
