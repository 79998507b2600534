"""Running a program kernel by kernel, with the host's interpreter deciding what comes next."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Module, Node
from gkviz.ir.types import Array, type_of
from gkviz.kernels.kernel import Kernel
from gkviz.program.interpreter import Action, Interpreter
from gkviz.runtime.device import Device
from gkviz.runtime.plan_builder import KernelCalls, plan_kernel
from gkviz.runtime.runner import Runner

Watch: TypeAlias = Callable[[Kernel, Sequence[Array], Callable[[], Any]], Any]


class Constants:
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
        """The device's copy of a constant. Any other value is there already."""
        return self.place(value) if id(value) in self._on_host else value


class Steering:
    """Keeps a runner for each kernel and each set of operand types that it has met."""

    def __init__(self, module: Module, calls: KernelCalls, constants: Constants, device: Device) -> None:
        self._module = module
        self._calls = calls
        self._constants = constants
        self._device = device
        self._runners: dict[Hashable, Runner] = {}

    def interpreter(self, writable: Sequence[Array] = (), watch: Watch | None = None) -> Interpreter:
        """An interpreter whose kernels may write into the arrays in `writable`.

        Constants stay on the host until a kernel reads them, so one that indexes a tuple makes nothing wait.
        """
        writable_ids = set(map(id, writable))

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            if node.id not in self._calls:
                return None
            kernel, operand_ids = self._calls[node.id]

            def call(*given: Any) -> Any:
                operands = list(map(self._constants.on_device, given))
                targets = tuple([i for i, x in enumerate(operands) if id(x) in writable_ids]) if writable else ()
                if watch:
                    return watch(kernel, operands, lambda: self._run(kernel, operands, targets))
                return self._run(kernel, operands, targets)

            return call, operand_ids

        return Interpreter(self._module, bind)

    def _run(self, kernel: Kernel, operands: Sequence[Any], writable: tuple[int, ...]) -> Any:
        key = (kernel, writable, *[(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in operands])
        runner = self._runners.get(key)
        if runner is None:
            exact = kernel.specialised([type_of(operand) for operand in operands])
            plan = plan_kernel(exact, writable, self._device.kept_row)
            runner = self._runners[key] = Runner(plan, self._device, self._constants.place)
        return runner(operands)


def _arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif type(value) is tuple:
        for item in value:
            yield from _arrays_in(item)
