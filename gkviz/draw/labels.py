"""The short texts that stand for a node or a type in a picture."""

from __future__ import annotations

import numpy as np

from gkviz.ir import UNKNOWN, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ops import OPS
from gkviz.ops.host import HOST

MAX_LABEL_LENGTH = 34

_SHORT_DTYPES = {
    "bfloat16": "bf16",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"i{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (4, 8, 16, 32, 64)},
}


def truncate(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return at most `max_length` printable characters of `text`, ending in an ellipsis if some were cut."""
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "�" for char in text)


def short_type(type_: Type) -> str:
    """Abbreviate a type: `f32[8,16]`, `tuple of 2`, or an empty string for an unknown type."""
    if type_ == UNKNOWN:
        return ""
    if isinstance(type_, TupleType):
        return f"tuple of {len(type_.items)}"
    if not isinstance(type_, TensorType):
        return type_.name
    dtype = _SHORT_DTYPES.get(type_.dtype, type_.dtype)
    sizes = ",".join("?" if size < 0 else str(size) for size in type_.shape)
    return f"{dtype}[{sizes}] {type_.layout}".rstrip()


def operand_text(node: Node) -> str:
    """Return how `node` is written as an operand: its name, or a constant's value, or a large constant's type."""
    if node.is_function:
        return f"@{node.name}"
    if node.kind is not Kind.CONSTANT:
        return node.name
    if isinstance(node.value, np.ndarray):
        return f"{node.value.item():.4g}" if node.value.size == 1 else short_type(node.type)
    if type(node.value) is tuple:
        return short_type(node.type)
    return str(node.value)


def selection_name(module: Module, node: Node) -> str:
    """Return the name that selects `node`, which is unique in the module.

    Ops, calls and the program's inputs have unique names. Other nodes are qualified by their function: `mean/x`.
    """
    is_program_input = node.kind is Kind.PARAMETER and node.graph == module.entry
    if node.kind in (Kind.APPLY, Kind.CALL) or is_program_input:
        return node.name
    return f"{module[node.graph].name}/{node.name}"


def role(node: Node) -> str:
    """Return what decides a node's shape in a picture: an op's fusion pattern, or another node's kind."""
    if node.kind is not Kind.APPLY:
        return str(node.kind.value)
    if node.op in OPS:
        return OPS[node.op].pattern
    return "host" if node.op in HOST else "unknown"
