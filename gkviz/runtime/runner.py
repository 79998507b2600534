"""Running one kernel on one device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from gkviz.ir import Node, Type
from gkviz.ir.types import Array, Shape, nbytes, type_of
from gkviz.kernels.domain import is_atomic
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.kernels.loops import Routine
from gkviz.kernels.lower import lower
from gkviz.kernels.packing import Alias, Launch, LibraryCall
from gkviz.kernels.schedule import schedule
from gkviz.ops import OPS, Unsupported
from gkviz.ops.indexing import Pick, check_indices
from gkviz.ops.meaning import cannot_run, compute
from gkviz.ops.table import Backend
from gkviz.program.evaluator import require_buffer
from gkviz.program.memory import require_memory
from gkviz.runtime.device import Device

Values: TypeAlias = dict[int, Array]

# The arrays that the present run may write into.
buffers: ContextVar[Sequence[Array]] = ContextVar("buffers", default=())

_SHARED: WeakValueDictionary[Hashable, _Code] = WeakValueDictionary()


class KernelRunner:
    """Compiles its kernel once for each set of operand types."""

    def __init__(self, kernel: Kernel, device: Device) -> None:
        self.kernel = kernel
        self._device = device
        self._by_types: dict[tuple[Type, ...], CompiledKernel] = {}
        self._by_signature: dict[Any, CompiledKernel] = {}

    def compiled(self, types: tuple[Type, ...]) -> CompiledKernel:
        if types not in self._by_types:
            self._by_types[types] = CompiledKernel(self.kernel.specialised(types), self._device)
        return self._by_types[types]

    def __call__(self, *operands: Any) -> Any:
        signature = tuple([(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in operands])
        if signature not in self._by_signature:
            self._by_signature[signature] = self.compiled(tuple(map(type_of, operands)))
        return self._by_signature[signature].run(operands)


class CompiledKernel:
    """A specialised kernel. It shares its code with any other, of any plan, that differs only in its names."""

    def __init__(self, kernel: Kernel, device: Device) -> None:
        # An op that checks indices is named in its errors.
        key = (device, kernel.signature, tuple(op.name for op in kernel.ops if OPS[op.op].index_limit))
        self.code = _SHARED.get(key) or _SHARED.setdefault(key, _Code(kernel, device))
        self.types = [kernel.nodes[output].type for output in kernel.outputs]
        position = {x.id: index for index, x in enumerate(kernel.inputs)}
        self._writes = [(op, position.get(op.inputs[0])) for op in kernel.ops if op.op == "Assign"]
        self.run: Callable[[Sequence[Array]], Any] = self._run_writing if self._writes else self.code.run

    def _run_writing(self, operands: Sequence[Array]) -> Any:
        for write, position in self._writes:
            require_buffer(write, None if position is None else operands[position], buffers.get())
        return self.code.run(operands)


class _Code:
    def __init__(self, kernel: Kernel, device: Device) -> None:
        self._device = device
        self._inputs = [x.id for x in kernel.inputs]
        planned = schedule(kernel)
        self._kernel, routines = planned.kernel, lower(planned, device.kept_row)
        made = [buffer.tensor for routine in routines.values() for buffer in routine.buffers if buffer.is_new]
        made += (step.op for step in planned.steps if isinstance(step, LibraryCall))
        require_memory(sum(nbytes(op.type) for op in made), f"the results of {kernel.name}", device.free_memory)
        self.result = kernel.result
        self.makes = {op.id for op in made}  # as new arrays
        self._steps: list[Callable[[Values], None]] = []
        for step in planned.steps:
            if isinstance(step, Launch):
                self._steps += [*self._checks(step), self._launch(routines[step]), *self._sums_in_place(step)]
            else:
                self._steps.append(self._library(step) if isinstance(step, LibraryCall) else self._alias(step))

    def run(self, operands: Sequence[Array]) -> Any:
        values = dict(zip(self._inputs, operands, strict=False))
        for step in self._steps:
            step(values)
        return _gathered(self._kernel.result, values)

    def _launch(self, routine: Routine) -> Callable[[Values], None]:
        launcher = self._device.build(routine)
        new = [
            (buffer.tensor.id, self._device.allocator(buffer.tensor.tensor))
            for buffer in routine.buffers
            if buffer.is_new
        ]
        ids = [buffer.tensor.id for buffer in routine.buffers]
        sizes = {buffer.tensor.id: buffer.tensor.tensor.nbytes for buffer in routine.buffers if not buffer.is_new}
        largest = max(sizes, key=sizes.__getitem__, default=0)

        def step(values: Values) -> None:
            for op, allocate in new:
                values[op] = allocate(values.get(largest))
            launcher([values[buffer] for buffer in ids])

        return step

    def _checks(self, launch: Launch) -> Iterator[Callable[[Values], None]]:
        """What must hold before a launch may touch memory."""
        nodes = self._kernel.nodes
        for nest in launch.nests:
            for op in (nodes[op_id] for op_id in nest.places if isinstance(OPS[nodes[op_id].op], Pick)):
                yield functools.partial(_check_gather, op, nodes[op.inputs[0]].tensor.shape, nodes[op.inputs[1]])

    def _sums_in_place(self, launch: Launch) -> Iterator[Callable[[Values], None]]:
        """Atomic adds leave their result in the zeros that they were given."""
        for op in (self._kernel.nodes[op_id] for nest in launch.nests for op_id in nest.stores):
            if is_atomic(op):
                yield self._alias(Alias(op, op.inputs[1]))

    def _library(self, call: LibraryCall) -> Callable[[Values], None]:
        backend, operands = Backend(self._device.xp), [self._kernel.nodes[used] for used in call.op.inputs]
        literals = {x.id: self._device.put(x.value) for x in operands if is_literal(x)}

        def step(values: Values) -> None:
            values.update(literals)
            with np.errstate(all="ignore"), self._device.library():
                values[call.op.id] = compute(backend, call.op, [values[x.id] for x in operands])

        return step

    def _alias(self, alias: Alias) -> Callable[[Values], None]:
        def step(values: Values) -> None:
            source = self._device.allocator(alias.op.tensor)(None) if alias.source is None else values[alias.source]
            changes = any(source is buffer for buffer in buffers.get())
            values[alias.op.id] = (source.copy() if changes else source).reshape(alias.op.tensor.shape)

        return step


def _check_gather(op: Node, table: Shape, indices: Node, values: Values) -> None:
    try:
        check_indices(op.op, op.attrs, table, indices.value if is_literal(indices) else values[indices.id])
    except Unsupported as error:
        raise cannot_run(op, error) from None


def _gathered(result: Any, values: Mapping[int, Array]) -> Any:
    return tuple([_gathered(item, values) for item in result]) if type(result) is tuple else values[result]
