"""Writing a cluster as the composite-kernel JSON that a cost model is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gkviz.frontends import composite
from gkviz.ir import Kind, Module, Node, TensorType, Written


def write_composite(module: Module, name: str, ops: Sequence[Node]) -> dict[str, Any]:
    """The JSON of a kernel called `name` that holds `ops`. Each op's `ptr_address` is its position, in hexadecimal."""
    inputs = _inputs(module, ops)
    names = _tensor_names(ops, inputs)
    return {
        "composite": True,
        "composite_graph": "1",
        "id": 0,
        "input_desc": [[_tensor_desc(node, names)] for node in inputs] or None,
        "op": name,
        "op_desc": [_op_desc(module, op, position, names) for position, op in enumerate(ops)],
        "output_desc": [_tensor_desc(op, names) for op in _outputs(module, ops)],
        "platform": "AKG",
        "process": "cuda",
    }


def _inputs(module: Module, ops: Sequence[Node]) -> list[Node]:
    """What the ops read from outside, constants aside, in the order of first use."""
    inside = {op.id for op in ops}
    inputs = {}
    for op in ops:
        for operand in module.operands(op):
            if operand.id not in inside and operand.kind is not Kind.CONSTANT:
                inputs[operand.id] = operand
    return list(inputs.values())


def _outputs(module: Module, ops: Sequence[Node]) -> list[Node]:
    """The ops that are read from outside, or not at all."""
    inside = {op.id for op in ops}
    outputs = []
    for op in ops:
        readers = module.readers[op.id]
        if not readers or any(reader.id not in inside for reader in readers):
            outputs.append(op)
    return outputs


def _tensor_names(ops: Sequence[Node], inputs: Sequence[Node]) -> dict[int, str]:
    """A distinct name for each node, by id."""
    names = {op.id: op.name for op in ops}
    for node in inputs:  # an input may share its name with an op, or with another function's parameter
        names[node.id] = f"{node.name}_{node.id}" if node.name in names.values() else node.name
    return names


def _tensor_desc(node: Node, names: Mapping[int, str], *, slot: str | None = None) -> dict[str, Any]:
    """A tensor's description. Within an op it also names the `slot` that the tensor fills, such as "input_0"."""
    type_ = node.type if isinstance(node.type, TensorType) else TensorType((), str(node.type))
    desc: dict[str, Any] = {"data_type": type_.dtype, "format": type_.layout or "DefaultFormat"}
    if slot is not None:
        desc["name"] = slot
    desc["shape"] = list(type_.shape) or [1]
    if node.kind is Kind.CONSTANT:
        elements = node.value.ravel().tolist() if hasattr(node.value, "dtype") else [str(node.value)]
        desc["tensor_name"] = f"constant_{node.id}"
        desc["value"] = elements[0] if len(elements) == 1 else elements
    else:
        desc["tensor_name"] = names[node.id]
    return desc


def _op_desc(module: Module, op: Node, position: int, names: Mapping[int, str]) -> dict[str, Any]:
    """An op's description. One that was read from JSON keeps the spelling and the attributes that it had there."""
    spelling = op.op
    operands = module.operands(op)
    attrs = dict(op.attrs)
    if op.written is not None and composite.is_from_json(op):
        spelling = op.written.op
        attrs.update(op.written.attrs)
        if spelling == "InplaceAssign":
            operands.append(_inplace_result(module, op.written, names) or operands[1])
    if op.op == "MatMul":
        attrs.setdefault("Akg", False)
    attr_descs = [{"name": name, "value": value, "data_type": _attr_type(value)} for name, value in attrs.items()]
    return {
        "attr": attr_descs or None,
        "impl_path": "",
        "input_desc": [[_tensor_desc(node, names, slot=f"input_{index}")] for index, node in enumerate(operands)],
        "name": spelling,
        "output_desc": [_tensor_desc(op, names, slot="output_0")],
        "ptr_address": hex(position),
    }


def _inplace_result(module: Module, written: Written, names: Mapping[int, str]) -> Node | None:
    """The third operand of an InplaceAssign, which is its result and which the reader drops, if the kernel has it."""
    if not written.entry:
        return None
    wanted = composite.flat(written.entry["input_desc"])[2].get("tensor_name")
    for node_id, name in names.items():
        if name == wanted:
            return module[node_id]
    return None


def _attr_type(value: Any) -> str:
    return "listInt" if isinstance(value, tuple) else type(value).__name__
