"""Running a whole split program on one device."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Module, Node, TensorType
from gkviz.ir.types import Array, type_of
from gkviz.kernels.kernel import Kernel, kernels_in
from gkviz.program.arguments import is_cupy, to_host
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.program.memory import out_of_memory
from gkviz.runtime.device import Device
from gkviz.runtime.plan_builder import plan_kernel, plan_program
from gkviz.runtime.runner import Runner
from gkviz.runtime.support import is_steered

MAX_SHAPES = 32  # sets of input sizes whose plans are kept

Follow: TypeAlias = Callable[[Runner, Sequence[Array]], Sequence[Array]]
Watch: TypeAlias = Callable[[Kernel, Sequence[Array], Callable[[], Any]], Any]


class Executable:
    """A program with no control flow is one launch plan. In any other, the host steers kernel by kernel."""

    def __init__(self, module: Module, written: Collection[str], device: Device) -> None:
        self.module = module
        self.device = device
        params = module.params(module.entry)
        self.written = [position for position, param in enumerate(params) if param.name in written]
        self.is_steered = is_steered(module)
        self._calls = {node.id: (kernel, operands) for node, kernel, operands in kernels_in(module)}
        self._constants = _Constants(module, device)
        self._kernel_runners: dict[Hashable, Runner] = {}
        self._program_runner = functools.lru_cache(MAX_SHAPES)(self._new_program_runner)
        self._static_runner: Runner | None = None
        # What cannot run is reported now, as far as the declared types tell.
        try:
            if not self.is_steered and all(_is_static(param) for param in params):
                self._static_runner = self._new_program_runner(*(param.tensor for param in params))
            else:
                self._require_entry_kernels_can_run()
        except MemoryError as error:
            raise out_of_memory(device.name, error) from None

    def __call__(
        self, arguments: Sequence[Array], follow: Follow = Runner.__call__, as_cupy: bool | None = None
    ) -> tuple[Array, ...]:
        """Run on the caller's arrays. If the run fails, they are as they were.

        `follow` runs a whole program's plan. The outputs are CuPy's if `as_cupy`, or by default if any argument is.
        """
        try:
            placed = list(map(self.device.put, arguments))
            outputs = self._run_or_undo(arguments, placed, follow) if self.written else self._run(placed, follow)
            if as_cupy is None and self.device.xp is np and "cupy" not in sys.modules:
                return tuple(outputs)
            if as_cupy is None:
                as_cupy = any(map(is_cupy, arguments))
            return tuple([_moved(output, to_cupy=as_cupy) for output in outputs])
        except MemoryError as error:
            raise out_of_memory(self.device.name, error) from None

    def runner(self, placed: Sequence[Array]) -> Runner:
        """That of the whole program on these arguments. The program must not be steered."""
        return self._static_runner or self._program_runner(*map(TensorType.of, placed))

    def steered(self, placed: Sequence[Array], watch: Watch | None = None) -> list[Array]:
        """Run kernel by kernel. The outputs may share memory with the arguments, and with each other.

        If given, `watch(kernel, operands, run)` is left to run each kernel and return its result.
        """
        if watch or self.written:
            interpreter = self._new_interpreter([placed[position] for position in self.written], watch)
        else:
            interpreter = self._interpreter
        return list(map(self._constants.on_device, flat_outputs(interpreter(placed))))

    def _run(self, placed: Sequence[Array], follow: Follow) -> Sequence[Array]:
        if not self.is_steered:
            return follow(self.runner(placed), placed)
        outputs = self.steered(placed)
        taken = [*placed, *self._constants.placed.values()]
        for position, output in enumerate(outputs):
            if any(self.device.xp.may_share_memory(output, other) for other in taken):
                outputs[position] = output.copy()
            taken.append(outputs[position])
        return outputs

    def _run_or_undo(self, arguments: Sequence[Array], placed: Sequence[Array], follow: Follow) -> Sequence[Array]:
        at_risk = self.written if self.is_steered else self.runner(placed).at_risk
        backups = {i: placed[i].copy() for i in at_risk if placed[i] is arguments[i]}
        try:
            outputs = self._run(placed, follow)
        except Exception:
            for i, backup in backups.items():
                placed[i][...] = backup
            raise
        for i in self.written:
            if placed[i] is not arguments[i]:
                arguments[i][...] = _moved(placed[i], to_cupy=is_cupy(arguments[i]))
        return outputs

    def _new_program_runner(self, *types: TensorType) -> Runner:
        plan = plan_program(self.module, self._calls, types, self.written, self.device.kept_row)
        return Runner(plan, self.device, self._constants.place)

    # Steering

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        return self._new_interpreter([], None)

    def _new_interpreter(self, writable: Sequence[Array], watch: Watch | None) -> Interpreter:
        """Constants stay on the host until a kernel reads them, so that one used as an index makes nothing wait."""
        writable_ids = set(map(id, writable))

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            if node.id not in self._calls:
                return None
            kernel, operand_ids = self._calls[node.id]

            def call(*given: Any) -> Any:
                operands = list(map(self._constants.on_device, given))
                targets = tuple([i for i, x in enumerate(operands) if id(x) in writable_ids]) if writable else ()
                if watch:
                    return watch(kernel, operands, lambda: self._run_kernel(kernel, operands, targets))
                return self._run_kernel(kernel, operands, targets)

            return call, operand_ids

        return Interpreter(self.module, bind)

    def _run_kernel(self, kernel: Kernel, operands: Sequence[Any], writable: tuple[int, ...]) -> Any:
        key = (kernel, writable, *[(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in operands])
        runner = self._kernel_runners.get(key)
        if runner is None:
            exact = kernel.specialised([type_of(operand) for operand in operands])
            plan = plan_kernel(exact, writable, self.device.kept_row)
            runner = self._kernel_runners[key] = Runner(plan, self.device, self._constants.place)
        return runner(operands)

    def _require_entry_kernels_can_run(self) -> None:
        for node_id, (kernel, operand_ids) in self._calls.items():
            operands = [self.module[operand] for operand in operand_ids]
            if self.module[node_id].graph == self.module.entry and all(map(_is_static, operands)):
                kernel.specialised([operand.type for operand in operands])


class _Constants:
    """A module's constant arrays, each put on the device when it is first needed."""

    def __init__(self, module: Module, device: Device) -> None:
        self._device = device
        self._on_host = {id(array): array for node in module.nodes.values() for array in _arrays_in(node.value)}
        self.placed: dict[int, Array] = {}  # by the id of the host's array

    def place(self, constant: Array) -> Array:
        if id(constant) not in self.placed:
            self._on_host[id(constant)] = constant  # no other array may come to have its id
            self.placed[id(constant)] = self._device.put_constant(constant)
        return self.placed[id(constant)]

    def on_device(self, value: Any) -> Any:
        return self.place(value) if id(value) in self._on_host else value


def _arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from _arrays_in(item)


def _is_static(node: Node) -> bool:
    return isinstance(node.type, TensorType) and node.type.static


def _moved(array: Array, *, to_cupy: bool) -> Array:
    return sys.modules["cupy"].asarray(array) if to_cupy else to_host(array)
