"""Making the launch plan of one kernel, or of a whole program that has no control flow."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from gkviz.ir import Module, Node, TensorType
from gkviz.ir.types import Array, type_of
from gkviz.kernels import packing
from gkviz.kernels.domain import is_atomic
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.kernels.lower import MAX_KEPT_ROW
from gkviz.ops import OPS, Unsupported
from gkviz.ops.indexing import Gather, Indexed
from gkviz.ops.meaning import cannot_run
from gkviz.program.interpreter import Action, Interpreter, flat_outputs
from gkviz.reference.evaluator import not_writable
from gkviz.runtime import probes
from gkviz.runtime.launch_plan import (
    Buffer,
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
from gkviz.runtime.lowered import LoweredKernel, LoweredLaunch, lowered

KernelCalls = Mapping[int, tuple[Kernel, tuple[int, ...]]]  # by node: its kernel, and the nodes of its operands


def plan_kernel(kernel: Kernel, writable: Collection[int], kept_row: int) -> LaunchPlan:
    """The plan of a specialised kernel. It may write into the inputs at the positions in `writable`.

    An output that is only a reshape shares its operand's memory.
    """
    builder = _Builder(writable, functools.partial(lowered, kept_row=kept_row))
    return builder.finish(builder.call_on_inputs(kernel))


def plan_script(kernel: Kernel) -> LaunchPlan:
    """The plan of a specialised kernel for a GPU, to be printed: with the kernel's own names, and no index checks."""
    builder = _Builder(kernel.written_inputs, functools.partial(LoweredKernel, kept_row=MAX_KEPT_ROW), checks=False)
    return builder.finish(builder.call_on_inputs(kernel))


def plan_program(
    module: Module, calls: KernelCalls, types: Sequence[TensorType], writable: Collection[int], kept_row: int
) -> LaunchPlan:
    """The plan of a program on inputs of these types. Each output has memory of its own.

    The interpreter runs the program on Tensors in place of arrays, so tuples are gone from the plan.
    """
    builder = _Builder(writable, functools.partial(lowered, kept_row=kept_row))

    def bind(node: Node) -> tuple[Action, tuple[int, ...]]:
        kernel, operands = calls[node.id]

        def call(*given: Any) -> Any:
            return builder.call(kernel.specialised([type_of(operand) for operand in given]), *given)

        return call, operands

    params = zip(module.params(module.entry), types, strict=True)
    inputs = [builder.add_buffer(param.name, type_, Storage.INPUT) for param, type_ in params]
    outputs = flat_outputs(Interpreter(module, bind)(inputs))
    return builder.finish(tuple(builder.with_own_memory(outputs)))


class _Builder:
    def __init__(
        self, writable: Collection[int], lower: Callable[[Kernel], LoweredKernel], *, checks: bool = True
    ) -> None:
        self._writable = frozenset(writable)
        self._lower = lower
        self._checks = checks
        self._buffers: list[Buffer] = []
        self._steps: list[Step] = []
        self._constants: dict[int, Tensor] = {}  # by the id of the array, which its buffer keeps alive

    def add_buffer(self, name: str, type_: TensorType, storage: Storage, value: Array = None) -> Tensor:
        self._buffers.append(Buffer(name, type_, storage, value))
        return Tensor(len(self._buffers) - 1, type_)

    def call(self, kernel: Kernel, *operands: Tensor | Array) -> Any:
        """Add the steps of a specialised kernel. Gives its result: a Tensor, or a tuple of results."""
        self._require_writable_targets(kernel, operands)
        code = self._lower(kernel)
        twin = code.schedule.kernel
        values = {x.id: self._tensor(operand) for x, operand in zip(twin.inputs, operands, strict=True)}
        for step in code.schedule.steps:
            if isinstance(step, packing.Launch):
                self._launch(step, code.launches[step], twin.nodes, values)
            elif isinstance(step, packing.LibraryCall):
                self._library_call(step.op, twin.nodes, values)
            else:
                self._alias(step, values)
        return mapped(lambda output: self._value(twin.nodes[output], values), twin.result)

    def call_on_inputs(self, kernel: Kernel) -> Any:
        return self.call(kernel, *(self.add_buffer(x.name, x.tensor, Storage.INPUT) for x in kernel.inputs))

    def with_own_memory(self, outputs: Sequence[Tensor | Array]) -> list[Tensor]:
        """The outputs, with a copy in place of each that is an input, a constant or an earlier output."""
        distinct: dict[int, Tensor] = {}
        for output in map(self._tensor, outputs):
            is_borrowed = self._buffers[output.buffer].storage in (Storage.INPUT, Storage.CONSTANT)
            own = self._copy(output) if is_borrowed or output.buffer in distinct else output
            distinct[own.buffer] = own
        return list(distinct.values())

    def finish(self, result: Any) -> LaunchPlan:
        kept = [output.buffer for output in flat_outputs(result)]
        # On a GPU, the host reads the extremes of the indices only once the run is over.
        kept += [number for step in self._steps if isinstance(step, IndexCheck) for number in step.buffers]
        for number in kept:
            if self._buffers[number].storage is Storage.TEMPORARY:
                self._buffers[number] = self._buffers[number]._replace(storage=Storage.OUTPUT)
        return LaunchPlan(tuple(self._buffers), tuple(self._steps), result)

    def _require_writable_targets(self, kernel: Kernel, operands: Sequence[Tensor | Array]) -> None:
        given = {x.id: operand for x, operand in zip(kernel.inputs, operands, strict=True)}
        for op in kernel.ops:
            if op.op == "Assign":
                target = given.get(op.inputs[0])
                if not isinstance(target, Tensor) or target.buffer not in self._writable:
                    raise not_writable(op)

    def _tensor(self, value: Tensor | Array) -> Tensor:
        if isinstance(value, Tensor):
            return value
        if id(value) not in self._constants:
            self._constants[id(value)] = self.add_buffer("constant", TensorType.of(value), Storage.CONSTANT, value)
        return self._constants[id(value)]

    def _value(self, node: Node, values: Mapping[int, Tensor]) -> Tensor:
        return self._tensor(node.value) if is_literal(node) else values[node.id]

    def _copy(self, source: Tensor) -> Tensor:
        target = self.add_buffer(self._buffers[source.buffer].name, source.type, Storage.TEMPORARY)
        self._steps.append(Copy(source.buffer, target.buffer))
        return target

    def _launch(
        self, launch: packing.Launch, code: LoweredLaunch, nodes: Mapping[int, Node], values: dict[int, Tensor]
    ) -> None:
        for nest in launch.nests:
            for op in map(nodes.__getitem__, nest.places):
                if isinstance(OPS[op.op], Gather):
                    self._check_indices(op, nodes, values)
        parameters = code.routine.buffers
        for node in (parameter.tensor for parameter in parameters if parameter.is_new):
            values[node.id] = self.add_buffer(node.name, node.tensor, Storage.TEMPORARY)
        self._steps.append(KernelLaunch(code, tuple(values[parameter.tensor.id].buffer for parameter in parameters)))
        for op in (nodes[stored] for nest in launch.nests for stored in nest.stores):
            if is_atomic(op):  # its total is left in the zeros that it was given
                values[op.id] = Tensor(values[op.inputs[1]].buffer, op.tensor)

    def _library_call(self, op: Node, nodes: Mapping[int, Node], values: dict[int, Tensor]) -> None:
        self._check_indices(op, nodes, values)
        operands = tuple(self._value(nodes[used], values) for used in op.inputs)
        values[op.id] = self.add_buffer(op.name, op.tensor, Storage.LIBRARY)
        self._steps.append(LibraryCall(op, operands, values[op.id].buffer))

    def _alias(self, alias: packing.Alias, values: dict[int, Tensor]) -> None:
        op = alias.op
        if alias.source is None:
            values[op.id] = self.add_buffer(op.name, op.tensor, Storage.TEMPORARY)
            return
        source = values[alias.source]
        if source.buffer in self._writable:  # a later write must not show through the reshape
            source = self._copy(source)
        values[op.id] = Tensor(source.buffer, TensorType(op.tensor.shape, source.dtype))

    def _check_indices(self, op: Node, nodes: Mapping[int, Node], values: Mapping[int, Tensor]) -> None:
        """Constant indices are checked now. For others, a launch finds their extremes on the device."""
        definition = OPS[op.op]
        if not self._checks or not isinstance(definition, Indexed):
            return
        allowed = definition.index_range([nodes[used].tensor for used in op.inputs], op.attrs)
        node = nodes[op.inputs[definition.index_operand]]
        indices = node.value if is_literal(node) else self._buffers[values[node.id].buffer].value
        if indices is not None:
            try:
                allowed.check(indices)
            except Unsupported as error:
                raise cannot_run(op, error) from None
        elif node.tensor.size:
            table = TensorType((node.tensor.size // len(allowed.sizes), len(allowed.sizes)), node.tensor.dtype)
            least, greatest = self.call(probes.extremes(table), values[node.id])
            self._steps.append(IndexCheck(op, allowed, least, greatest))
