"""Running a whole split program on one device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from gkviz.ir import Module, Node, TensorType
from gkviz.ir.types import Array
from gkviz.kernels.kernel import kernels_in
from gkviz.program.arguments import is_cupy, to_host
from gkviz.program.interpreter import flat_outputs
from gkviz.program.memory import out_of_memory, require_memory
from gkviz.runtime.device import Device
from gkviz.runtime.plan_builder import plan_program
from gkviz.runtime.runner import Runner
from gkviz.runtime.steering import Constants, Steering, Watch
from gkviz.runtime.support import is_steered

MAX_SHAPES = 32  # sets of input sizes whose plans are kept

Follow: TypeAlias = Callable[[Runner, Sequence[Array]], Sequence[Array]]


class Executable:
    """A program with no control flow is one launch plan. In any other, the host steers kernel by kernel."""

    def __init__(self, module: Module, written: Collection[str], device: Device) -> None:
        self.module = module
        self.device = device
        params = module.params(module.entry)
        self.written = [position for position, param in enumerate(params) if param.name in written]
        self.is_steered = is_steered(module)
        self._calls = {node.id: (kernel, operands) for node, kernel, operands in kernels_in(module)}
        self._constants = Constants(module, device)
        self._steering = Steering(module, self._calls, self._constants, device)
        self._interpreter = self._steering.interpreter()
        self._runners: dict[tuple[TensorType, ...], Runner] = {}
        self._static_runner: Runner | None = None
        # What cannot run is reported now, as far as the declared types tell.
        if not self.is_steered and all(_is_static(param) for param in params):
            self._static_runner = self._new_runner([param.tensor for param in params])
        else:
            self._require_entry_kernels_can_run()

    def __call__(
        self, arguments: Sequence[Array], follow: Follow = Runner.__call__, as_cupy: bool | None = None
    ) -> tuple[Array, ...]:
        """Run on the caller's arrays. If the run fails, they are as they were.

        `follow` runs a whole program's plan. The outputs are CuPy's if `as_cupy`, or by default if any argument is.
        """
        if as_cupy is None:
            as_cupy = "cupy" in sys.modules and any(map(is_cupy, arguments))
        try:
            placed = list(map(self.device.put, arguments))
            if self.written:
                return self._run_or_undo(arguments, placed, follow, as_cupy)
            return self._run(placed, follow, as_cupy)
        except MemoryError as error:
            raise out_of_memory(self.device.name, error) from None

    def runner(self, placed: Sequence[Array]) -> Runner:
        """That of the whole program on these arguments. The program must not be steered."""
        if self._static_runner:
            return self._static_runner
        types = tuple(map(TensorType.of, placed))
        runner = self._runners.get(types)
        if runner is None:
            if len(self._runners) >= MAX_SHAPES:
                self._runners.clear()
            runner = self._runners[types] = self._new_runner(types)
        return runner

    def steered(self, placed: Sequence[Array], watch: Watch | None = None) -> list[Array]:
        """Run kernel by kernel. The outputs may share memory with the arguments, and with each other.

        If given, `watch(kernel, operands, run)` is left to run each kernel and return its result.
        """
        interpreter = self._interpreter
        if watch or self.written:
            interpreter = self._steering.interpreter([placed[position] for position in self.written], watch)
        return list(map(self._constants.on_device, flat_outputs(interpreter(placed))))

    def _run(self, placed: Sequence[Array], follow: Follow, as_cupy: bool) -> tuple[Array, ...]:
        if self.is_steered:
            outputs = self._with_own_memory(self.steered(placed), placed)
        else:
            outputs = follow(self.runner(placed), placed)
        if as_cupy == self.device.is_gpu:  # they are where the caller wants them
            return tuple(outputs)
        return tuple([_moved(output, to_cupy=as_cupy) for output in outputs])

    def _run_or_undo(
        self, arguments: Sequence[Array], placed: Sequence[Array], follow: Follow, as_cupy: bool
    ) -> tuple[Array, ...]:
        at_risk = self._at_risk(placed, as_cupy)
        backups = {i: placed[i].copy() for i in at_risk if placed[i] is arguments[i]}
        try:
            outputs = self._run(placed, follow, as_cupy)
        except Exception:
            for i, backup in backups.items():
                placed[i][...] = backup
            raise
        for i in self.written:
            if placed[i] is not arguments[i]:
                arguments[i][...] = _moved(placed[i], to_cupy=is_cupy(arguments[i]))
        return outputs

    def _at_risk(self, placed: Sequence[Array], as_cupy: bool) -> Collection[int]:
        """The inputs that a run may have overwritten by the time that it fails."""
        uploads_outputs = as_cupy and not self.device.is_gpu
        if self.is_steered or uploads_outputs:
            return self.written
        runner = self.runner(placed)
        if self.device.is_gpu and not as_cupy:
            require_memory(runner.plan.output_bytes, "the host's copies of the results")
        return runner.at_risk

    def _with_own_memory(self, outputs: Sequence[Array], placed: Sequence[Array]) -> Sequence[Array]:
        taken, distinct = [*placed, *self._constants.placed.values()], []
        for output in outputs:
            is_borrowed = any(self.device.xp.may_share_memory(output, other) for other in taken)
            distinct.append(output.copy() if is_borrowed else output)
            taken.append(output)
        return distinct

    def _new_runner(self, types: Sequence[TensorType]) -> Runner:
        plan = plan_program(self.module, self._calls, types, self.written, self.device.kept_row)
        return Runner(plan, self.device, self._constants.place)

    def _require_entry_kernels_can_run(self) -> None:
        for node_id, (kernel, operand_ids) in self._calls.items():
            operands = [self.module[operand] for operand in operand_ids]
            if self.module[node_id].graph == self.module.entry and all(map(_is_static, operands)):
                kernel.specialised([operand.type for operand in operands])


def _is_static(node: Node) -> bool:
    return isinstance(node.type, TensorType) and node.type.static


def _moved(array: Array, *, to_cupy: bool) -> Array:
    return sys.modules["cupy"].asarray(array) if to_cupy else to_host(array)
