"""Applying the op table to a node: its exact type, and its value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gkviz.ir import UNKNOWN, InputError, Node, TensorType, TupleType, Type
from gkviz.ir.types import ITEMSIZE, Array, Shape, tensors_in
from gkviz.ops.promotion import undeclared_type
from gkviz.ops.table import OPS, Backend, Unsupported, require

# What a type rule or a normaliser may raise when a file gives it settings of the wrong form.
MALFORMED = (ValueError, TypeError, IndexError, OverflowError, ZeroDivisionError)


class CannotRun(InputError):
    """An op that cannot run, and why."""

    def __init__(self, op: str, cause: str) -> None:
        super().__init__(op, cause)
        self.op = op
        self.cause = cause

    def __str__(self) -> str:
        return f"cannot run {self.op}: {self.cause}"


def specialise(node: Node, types: Sequence[Type]) -> Node:
    """`node` with the settings and the type that it has on operands of exactly these types.

    Nothing runs without passing through here, so a kernel never trusts a shape that a file declared.
    """
    try:
        return _specialise(node, types)
    except Unsupported as error:
        raise cannot_run(node, error) from None
    except MALFORMED as error:
        raise cannot_run(node, f"its operands and attributes do not fit together ({error})") from None


def cannot_run(node: Node, cause: object) -> CannotRun:
    return CannotRun(node.label, str(cause))


def _specialise(node: Node, types: Sequence[Type]) -> Node:
    op = OPS.get(node.op)
    if op is None:
        raise Unsupported(node.attrs.get("cause") or f"gkviz has no definition of the operator {node.op}")
    tensors = [type_ for type_ in types if isinstance(type_, TensorType)]
    require(len(tensors) == len(types), "an operand is not a tensor of a known type")
    require(
        op.arity is None or op.arity - op.optional <= len(types) <= op.arity,
        f"it takes {op.arity} tensors and constant settings, not {len(types)} operands",
    )
    for tensor in (*tensors, *tensors_in(node.type)):
        require(tensor.dtype in ITEMSIZE, f"the dtype {tensor.dtype} is not supported")
        require(not tensor.layout, f"the layout {tensor.layout} is not supported")
    settings = {name: node.attrs.get(name, default) for name, default in op.settings.items()}
    attrs = op.normalise(settings, tensors, node.type)
    if node.type == UNKNOWN:
        type_ = undeclared_type(op, tensors, attrs, node.attrs)
    else:
        type_ = _agree(node.type, op.infer(tensors, attrs))
    if op.pattern == "reduce" and "stitch" in node.attrs:  # a planner's mark, which is no setting of the op
        attrs = {**attrs, "stitch": node.attrs["stitch"]}
    return node._replace(attrs=attrs, type=type_)


def _agree(declared: Type, inferred: Type) -> Type:
    """Files may add or drop axes of size 1, and they choose the dtype; anything else is a mismatch."""
    if isinstance(declared, TupleType) and isinstance(inferred, TupleType):
        require(len(declared.items) == len(inferred.items), f"it gives {inferred}, not the declared {declared}")
        return TupleType(tuple(map(_agree, declared.items, inferred.items)))
    if isinstance(declared, TensorType) and isinstance(inferred, TensorType):
        if declared.admits(inferred.shape):
            return TensorType(inferred.shape, declared.dtype)
        if _without_ones(declared.shape) == _without_ones(inferred.shape):
            return declared
    require(not isinstance(declared, TensorType | TupleType), f"it gives {inferred}, not the declared {declared}")
    return inferred


def _without_ones(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def compute(backend: Backend, node: Node, operands: Sequence[Array]) -> Any:
    """The value of a specialised node, in memory of its own."""
    try:
        value = OPS[node.op].compute(backend, operands, node.attrs, node.type)
    except Unsupported as error:
        raise cannot_run(node, error) from None
    return _rounded(backend, value, node.type, operands)


def _rounded(backend: Backend, value: Any, type_: Type, operands: Sequence[Array]) -> Any:
    if isinstance(type_, TupleType):
        pairs = zip(value, type_.items, strict=True)
        return tuple(_rounded(backend, item, item_type, operands) for item, item_type in pairs)
    assert isinstance(type_, TensorType)
    array = backend.xp.asarray(value)
    borrowed = any(backend.xp.may_share_memory(array, operand) for operand in operands)
    return array.astype(type_.dtype, order="C", copy=borrowed).reshape(type_.shape)
