"""Running one kernel on one device."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Type
from gkviz.ir.types import Array, nbytes, type_of
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.kernels.launch import Launch
from gkviz.kernels.loops import LoopNest
from gkviz.kernels.lower import lower
from gkviz.kernels.schedule import Alias, LibraryCall, schedule
from gkviz.ops.meaning import compute
from gkviz.ops.table import Backend
from gkviz.program.evaluator import require_buffer
from gkviz.program.memory import require_memory
from gkviz.runtime.device import Device

Values: TypeAlias = dict[int, Array]

# The arrays that the present run may write into.
buffers: ContextVar[Sequence[Array]] = ContextVar("buffers", default=())


class KernelRunner:
    """Compiles its kernel once for each set of operand types."""

    def __init__(self, kernel: Kernel, device: Device) -> None:
        self._kernel = kernel
        self._device = device
        self._by_types: dict[tuple[Type, ...], CompiledKernel] = {}
        self._by_signature: dict[Any, CompiledKernel] = {}

    def compiled(self, types: tuple[Type, ...]) -> CompiledKernel:
        if types not in self._by_types:
            self._by_types[types] = CompiledKernel(self._kernel.specialised(types), self._device)
        return self._by_types[types]

    def __call__(self, *operands: Any) -> Any:
        signature = tuple([(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in operands])
        if signature not in self._by_signature:
            self._by_signature[signature] = self.compiled(tuple(map(type_of, operands)))
        return self._by_signature[signature](operands)


class CompiledKernel:
    def __init__(self, kernel: Kernel, device: Device) -> None:
        self._kernel = kernel
        self._device = device
        self._inputs = [x.id for x in kernel.inputs]
        planned = schedule(kernel)
        made = [op for step in planned.steps for op in (step.stores if isinstance(step, Launch) else [step.op.id])]
        self._nbytes = sum(nbytes(kernel.nodes[op].type) for op in made)
        require_memory(self._nbytes, f"the results of {kernel.name}", device.free_memory)
        nests = lower(planned)
        self._steps = [
            self._launch(step, nests[step])
            if isinstance(step, Launch)
            else self._library(step)
            if isinstance(step, LibraryCall)
            else self._alias(step)
            for step in planned.steps
        ]

    def __call__(self, operands: Sequence[Array]) -> Any:
        values = dict(zip(self._inputs, operands, strict=True))
        for step in self._steps:
            step(values)
        return _gathered(self._kernel.result, values)

    def _launch(self, launch: Launch, nest: LoopNest) -> Callable[[Values], None]:
        launcher, empty = self._device.build(nest), self._device.empty
        new = [(buffer.tensor.id, buffer.tensor.tensor) for buffer in nest.buffers if buffer.is_new]
        ids = [buffer.tensor.id for buffer in nest.buffers]

        def step(values: Values) -> None:
            for write in launch.writes:
                require_buffer(write, values.get(write.inputs[0]), buffers.get())
            for op, type_ in new:
                values[op] = empty(type_)
            launcher([values[buffer] for buffer in ids])

        return step

    def _library(self, call: LibraryCall) -> Callable[[Values], None]:
        backend, operands = Backend(self._device.xp), [self._kernel.nodes[used] for used in call.op.inputs]
        literals = {x.id: self._device.put(x.value) for x in operands if is_literal(x)}

        def step(values: Values) -> None:
            values.update(literals)
            with np.errstate(all="ignore"):
                values[call.op.id] = compute(backend, call.op, [values[x.id] for x in operands])

        return step

    def _alias(self, alias: Alias) -> Callable[[Values], None]:
        def step(values: Values) -> None:
            source = self._device.empty(alias.op.tensor) if alias.source is None else values[alias.source]
            changes = any(source is buffer for buffer in buffers.get())
            values[alias.op.id] = (source.copy() if changes else source).reshape(alias.op.tensor.shape)

        return step


def _gathered(result: Any, values: Mapping[int, Array]) -> Any:
    return tuple([_gathered(item, values) for item in result]) if type(result) is tuple else values[result]
