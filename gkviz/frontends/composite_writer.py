"""Writing a cluster as the composite-kernel JSON that a cost model is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gkviz.frontends import composite
from gkviz.ir import Kind, Module, Node, TensorType


def write_composite(module: Module, name: str, ops: Sequence[Node]) -> dict[str, Any]:
    """Each op's `ptr_address` is its position, in hexadecimal."""
    inside = {op.id for op in ops}
    operands = {
        x.id: x for op in ops for x in module.operands(op) if x.id not in inside and x.kind is not Kind.CONSTANT
    }
    read_outside = {op.id for op in ops if any(reader.id not in inside for reader in module.readers[op.id])}
    names: dict[int, str] = {op.id: op.name for op in ops}
    for x in operands.values():  # an input may share its name with an op, or with another function's parameter
        names[x.id] = f"{x.name}_{x.id}" if x.name in names.values() else x.name

    def tensor(node: Node, **slot: str) -> dict[str, Any]:
        type_ = node.type if isinstance(node.type, TensorType) else TensorType((), str(node.type))
        described = {
            "data_type": type_.dtype,
            "format": type_.layout or "DefaultFormat",
            **slot,
            "shape": list(type_.shape or (1,)),
        }
        if node.kind is not Kind.CONSTANT:
            return described | {"tensor_name": names[node.id]}
        value = node.value.ravel().tolist() if hasattr(node.value, "dtype") else [str(node.value)]
        return described | {"tensor_name": f"constant_{node.id}", "value": value[0] if len(value) == 1 else value}

    def entry(position: int, op: Node) -> dict[str, Any]:
        written = op.written if composite.is_from_json(op) else None
        reads = module.operands(op)
        if written and written.op == "InplaceAssign":  # its result is its third operand
            third = composite.flat(written.entry["input_desc"])[2].get("tensor_name") if written.entry else None
            reads.append(next((module[key] for key, name in names.items() if name == third), reads[1]))
        attrs = {**op.attrs, **(written.attrs if written else {})}
        if op.op == "MatMul":
            attrs.setdefault("Akg", False)
        return {
            "attr": [{"name": key, "value": value, "data_type": _kind(value)} for key, value in attrs.items()] or None,
            "impl_path": "",
            "input_desc": [[tensor(x, name=f"input_{slot}")] for slot, x in enumerate(reads)],
            "name": written.op if written else op.op,
            "output_desc": [tensor(op, name="output_0")],
            "ptr_address": hex(position),
        }

    return {
        "composite": True,
        "composite_graph": "1",
        "id": 0,
        "input_desc": [[tensor(x)] for x in operands.values()] or None,
        "op": name,
        "op_desc": [entry(position, op) for position, op in enumerate(ops)],
        "output_desc": [tensor(op) for op in ops if op.id in read_outside or not module.readers[op.id]],
        "platform": "AKG",
        "process": "cuda",
    }


def _kind(value: Any) -> str:
    return "listInt" if isinstance(value, tuple) else type(value).__name__
