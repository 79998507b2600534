"""Pieces of formulas that several operators share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.onnx.refusals import supported
from gkviz.frontends.onnx.types import read_dtype
from gkviz.ir import TensorType
from gkviz.ir.types import ITEMSIZE, Array
from gkviz.ops import OPS
from gkviz.ops.expansion import Operand, Term, applied
from gkviz.ops.table import axis_of, integers, require
from gkviz.program.memory import require_memory


def constant(value: Any, dtype: str | None = None) -> Term:
    array = np.asarray(value, dtype)
    return Term(TensorType.of(array), constant=array)


def counting(size: int) -> Array:
    require_memory(8 * size, "its indices")
    return np.arange(size)


def on_axis(vector: Term, axis: int, rank: int) -> Term:
    """A vector, shaped to broadcast along one axis of a tensor."""
    return vector.reshape([vector.type.size] + [1] * (rank - 1 - axis))


def dtype_of(attribute: str, number: int) -> str:
    supported((dtype := read_dtype(number)) in ITEMSIZE, f"{attribute}={dtype}")
    return dtype


def axes_of(axes: Any, rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in integers(axes)]
    require(len(set(found)) == len(found), f"the axes {found} repeat")
    return found


def first_result(name: str, *operands: Term, **settings: Any) -> Term:
    """The first result of an op that has several, which has the type of its first operand."""
    return Term(operands[0].type, name, operands, {**OPS[name].settings, **settings})


def clipped(x: Term, low: Operand, high: Operand) -> Term:
    return x.then("Maximum", low).then("Minimum", high)


def sliced(x: Term, key: Mapping[int, slice | int]) -> Term:
    """NumPy's basic indexing, on the axes that `key` names."""
    items = [key.get(axis, slice(None)) for axis in range(x.rank)]
    is_whole = (
        isinstance(item, slice) and range(size)[item] == range(size) for item, size in zip(items, x.shape, strict=True)
    )
    return x if all(is_whole) else x[items]


def taken(x: Term, places: Array, axis: int) -> Term:
    return x.then("Gather", constant(places, "int64"), axis=axis)


def joined(parts: Sequence[Term], axis: int) -> Term:
    return parts[0] if len(parts) == 1 else applied("Concat", *parts, axis=axis)


def stacked(parts: Sequence[Term], axis: int) -> Term:
    return applied("Stack", *parts, axis=axis)


def padded(x: Term, head: Sequence[int], tail: Sequence[int], fill: float = 0) -> Term:
    """The amounts are for the last axes. A negative one cuts."""
    rank = x.rank
    head, tail = (((0,) * rank + tuple(side))[len(side) :] for side in (head, tail))
    if max((*head, *tail), default=0) > 0:
        before, after = (tuple(max(amount, 0) for amount in side) for side in (head, tail))
        x = x.then("PadAkg", head=before, tail=after, pad_val=fill)
    return sliced(x, {axis: slice(max(-head[axis], 0), min(tail[axis], 0) or None) for axis in range(rank)})
