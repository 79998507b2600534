"""Running a whole split program on one device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from gkviz.ir import Kind, Module, Node, TensorType
from gkviz.ir.types import Array, nbytes
from gkviz.kernels.kernel import Kernel, kernels_in
from gkviz.ops import OPS
from gkviz.ops.views import is_reshape
from gkviz.program.arguments import is_cupy, to_host
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.program.memory import ALWAYS_FITS, require_memory
from gkviz.runtime.device import Device
from gkviz.runtime.runner import CompiledKernel, KernelRunner, buffers
from gkviz.runtime.straight import straight_line


class Executable:
    def __init__(self, module: Module, written: Collection[str], device: Device) -> None:
        self.module = module
        self.device = device
        self.written = [i for i, param in enumerate(module.params(module.entry)) if param.name in written]
        self._constants: dict[int, Array] = {}  # by the id of the array that the module holds
        self._runners: dict[int, tuple[KernelRunner, tuple[int, ...]]] = {}
        ready: dict[int, CompiledKernel] = {}
        for node, kernel, operands in kernels_in(module):
            runner = KernelRunner(kernel, device)
            self._runners[node.id] = (runner, operands)
            # What is sure to run is compiled now, so that it cannot fail after an input was written.
            types = tuple(module[operand].type for operand in operands)
            if node.graph == module.entry and all(isinstance(type_, TensorType) and type_.static for type_ in types):
                ready[node.id] = runner.compiled(types)
        self._peak = _peak_bytes(module)
        self._straight = straight_line(
            module, ready, {key: operands for key, (_, operands) in self._runners.items()}, self._place
        )
        self._interpreter = Interpreter(module, self._bind, self._place)

    def __call__(
        self,
        arguments: Sequence[Array],
        launch: Callable[[Sequence[Array]], list[Array]] | None = None,
        as_cupy: bool | None = None,
    ) -> tuple[Array, ...]:
        """Run on the caller's arrays. `launch` does what `on_device` does. Outputs are CuPy's if any argument is."""
        if self._peak > ALWAYS_FITS:
            require_memory(self._peak, "the tensors of this run", self.device.free_memory)
        placed = list(map(self.device.put, arguments))
        outputs = (launch or self.on_device)(placed)
        for i in self.written:
            if placed[i] is not arguments[i]:
                arguments[i][...] = _moved(placed[i], is_cupy(arguments[i]))
        if not (self._straight and self._straight.gives_new_arrays):
            shares, taken = self.device.xp.may_share_memory, [*placed, *self._constants.values()]
            for i, output in enumerate(outputs):
                outputs[i] = output.copy() if any(shares(output, other) for other in taken + outputs[:i]) else output
        if as_cupy is None and self.device.xp is np and "cupy" not in sys.modules:
            return tuple(outputs)
        as_cupy = any(map(is_cupy, arguments)) if as_cupy is None else as_cupy
        return tuple([_moved(output, as_cupy) for output in outputs])

    def on_device(self, placed: Sequence[Array]) -> list[Array]:
        token = buffers.set([placed[i] for i in self.written]) if self.written else None
        try:
            return self._straight(placed) if self._straight else flat_outputs(self._interpreter(placed))
        finally:
            if token:
                buffers.reset(token)

    def watched(
        self, placed: Sequence[Array], watch: Callable[[Kernel, Sequence[Array], Callable[[], Any]], Any]
    ) -> None:
        """Run, and leave it to `watch(kernel, operands, run)` to run each kernel and return its result."""

        def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
            if node.id not in self._runners:
                return None
            runner, operands = self._runners[node.id]
            return lambda *given: watch(runner.kernel, given, lambda: runner(*given)), operands

        token = buffers.set([placed[i] for i in self.written])
        try:
            Interpreter(self.module, bind, self._place)(placed)
        finally:
            buffers.reset(token)

    def _bind(self, node: Node) -> tuple[Action, tuple[int, ...]] | None:
        return self._runners.get(node.id)

    def _place(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if id(value) not in self._constants:
                self._constants[id(value)] = self.device.put(value)
            return self._constants[id(value)]
        return tuple(map(self._place, value)) if type(value) is tuple else value


def _peak_bytes(module: Module) -> int:
    """The most memory that the results of the entry's kernels take at one time."""
    alive: dict[int, int] = {}
    total = peak = 0
    for node in reversed(module.order(module.entry)):
        for operand in module.operands(node):
            source = module[operand.inputs[0]] if operand.op == "TupleGetItem" and operand.inputs else operand
            allocates = source.kind is Kind.CALL or (source.op in OPS and not is_reshape(OPS[source.op]))
            if allocates and source.id not in alive:
                total += alive.setdefault(source.id, nbytes(source.type))
        peak = max(peak, total)
        total -= alive.pop(node.id, 0)
    return peak


def _moved(array: Array, to_cupy: bool) -> Array:
    return sys.modules["cupy"].asarray(array) if to_cupy else to_host(array)
