"""A program with no control flow and no unknown size, run as a plain list of kernels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gkviz.ir import Kind, Module, Node
from gkviz.ir.types import Array, tensors_in
from gkviz.runtime.runner import CompiledKernel


class StraightLine:
    """Tensors live in numbered slots, the arguments first. Tuples exist only while the list is being made."""

    def __init__(self, arguments: int) -> None:
        self.arguments = arguments
        self.others: list[Array] = []  # what the other slots start with
        self.steps: list[tuple[CompiledKernel, list[int], slice, list[int]]] = []
        self.outputs: list[int] = []
        self.gives_new_arrays = False

    def slots(self, values: Sequence[Array]) -> range:
        first = self.arguments + len(self.others)
        self.others += values
        return range(first, first + len(values))

    def __call__(self, arguments: Sequence[Array]) -> list[Array]:
        slots = [*arguments, *self.others]
        for kernel, operands, results, finished in self.steps:
            made = kernel.run([slots[slot] for slot in operands])
            slots[results] = made if type(made) is tuple else (made,)
            for slot in finished:
                slots[slot] = None
        return [slots[slot] for slot in self.outputs]


def straight_line(
    module: Module,
    kernels: Mapping[int, CompiledKernel],
    operands: Mapping[int, Sequence[int]],
    place: Callable[[Any], Any],
) -> StraightLine | None:
    params = module.params(module.entry)
    line = StraightLine(len(params))
    where: dict[int, Any] = {param.id: slot for slot, param in enumerate(params)}  # a slot, or a tuple of such
    new: set[int] = set()

    def find(node: Node) -> Any:
        if node.id not in where and isinstance(node.value, np.ndarray):
            (where[node.id],) = line.slots([place(node.value)])
        return where.get(node.id)

    for node in module.order(module.entry):
        if kernel := kernels.get(node.id):
            made = kernel.code.result if isinstance(kernel.code.result, tuple) else (kernel.code.result,)
            given = [find(module[operand]) for operand in operands[node.id]]
            if not all(isinstance(item, int) for item in (*given, *made)) or not _is_as_declared(node, kernel):
                return None
            slots = line.slots([None] * len(made))
            where[node.id] = tuple(slots) if isinstance(kernel.code.result, tuple) else slots[0]
            new.update(
                slot for slot, op in zip(slots, made, strict=True) if op in kernel.code.makes and made.count(op) == 1
            )
            line.steps.append((kernel, given, slice(slots.start, slots.stop), []))
        elif node.op == "MakeTuple":
            where[node.id] = tuple(map(find, module.operands(node)))
        elif (
            (index := module.item_index(node)) is not None
            and isinstance(items := where.get(node.inputs[0]), tuple)
            and index < len(items)
        ):
            if (node.type,) != getattr(module[node.inputs[0]].type, "items", ())[index : index + 1]:
                return None
            where[node.id] = items[index]
        elif node.kind is Kind.RETURN:
            line.outputs = _flat(find(module.output(module.entry)))
        elif node.kind is not Kind.PARAMETER:
            return None
    if not all(isinstance(slot, int) for slot in line.outputs):
        return None
    last_use = {slot: step for step in line.steps for slot in step[1]}
    for slot in last_use.keys() - set(line.outputs):
        last_use[slot][3].append(slot)
    line.gives_new_arrays = new.issuperset(line.outputs) and len(set(line.outputs)) == len(line.outputs)
    return line


def _is_as_declared(node: Node, kernel: CompiledKernel) -> bool:
    """The kernels after it were compiled for the declared types, which a damaged file may get wrong."""
    return kernel.types == list(tensors_in(node.type))


def _flat(slots: Any) -> list[Any]:
    return [slot for item in slots for slot in _flat(item)] if isinstance(slots, tuple) else [slots]
