"""The kernels with which a device measures itself."""

from __future__ import annotations

from gkviz.ir import Kind, Node, TensorType
from gkviz.kernels.kernel import Kernel, Tuning
from gkviz.kernels.loops import Routine
from gkviz.kernels.lower import lower
from gkviz.kernels.schedule import schedule


def one_op(op: str, given: TensorType, result: TensorType, **attrs: object) -> Kernel:
    x, made = Node(1, Kind.PARAMETER, "x", given), Node(2, Kind.APPLY, op, result, op=op, inputs=(1,), attrs=attrs)
    return Kernel(op, (made,), (x,), made.id, {1: x, 2: made})


def reading(matrix: TensorType) -> Routine:
    """Reads a matrix, and writes one element for each of its rows."""
    kernel = one_op("ReduceMax", matrix, TensorType(matrix.shape[:1], matrix.dtype), axis=(1,), keep_dims=False)
    (routine,) = lower(schedule(kernel)).values()
    return routine


def arithmetic(type_: TensorType, steps: int = 128) -> Kernel:
    """Multiplies and adds in turn, each on the one before and the input."""
    x = Node(1, Kind.PARAMETER, "x", type_)
    names = ("Mul", "Add") * (steps // 2)
    ops = tuple(Node(key, Kind.APPLY, op, type_, op=op, inputs=(key - 1, 1)) for key, op in enumerate(names, 2))
    return Kernel("peak", ops, (x,), ops[-1].id, {node.id: node for node in (x, *ops)}, tuning=Tuning(unroll=8))
