"""Pieces of formulas that several operators share."""

from __future__ import annotations

import functools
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

INDEX_BYTES = ITEMSIZE["int64"]


def constant(value: Any, dtype: str | None = None) -> Term:
    array = np.asarray(value, dtype)
    return Term(TensorType.of(array), constant=array)


def arange(size: int) -> Array:
    """`np.arange`, for a size that a file gives and that memory may not hold."""
    require_memory(INDEX_BYTES * size, "its indices")
    return np.arange(size)


def on_axis(vector: Term, axis: int, rank: int) -> Term:
    """A vector, shaped to broadcast along one axis of a tensor."""
    later_axes = rank - 1 - axis
    return vector.reshape([vector.type.size] + [1] * later_axes)


def dtype_of(attribute: str, number: int) -> str:
    """The dtype that an attribute gives by its ONNX number. One that gkviz cannot compute in is refused."""
    dtype = read_dtype(number)
    supported(dtype in ITEMSIZE, f"{attribute}={dtype}")
    return dtype


def axes_of(axes: Any, rank: int) -> list[int]:
    """A list of distinct axes, each counted from the front. None gives an empty list."""
    found = [axis_of(axis, rank) for axis in integers(axes)]
    require(len(set(found)) == len(found), f"the axes {found} repeat")
    return found


def first_result(name: str, *operands: Term, **settings: Any) -> Term:
    """The first result of an op that has several, which has the type of its first operand."""
    return Term(operands[0].type, name, operands, {**OPS[name].settings, **settings})


def combined(op: str, /, *operands: Term) -> Term:
    """A binary op over any number of operands, from the left: `op(op(a, b), c)`."""
    return functools.reduce(lambda a, b: a.then(op, b), operands)


def clipped(x: Term, low: Operand, high: Operand) -> Term:
    return x.then("Maximum", low).then("Minimum", high)


def sliced(x: Term, key: Mapping[int, slice | int]) -> Term:
    """NumPy's basic indexing, on the axes that `key` names: `{1: 0}` gives `x[:, 0]`. A whole slice adds no op."""
    items = [key.get(axis, slice(None)) for axis in range(x.rank)]
    for item, size in zip(items, x.shape, strict=True):
        is_whole = isinstance(item, slice) and range(size)[item] == range(size)
        if not is_whole:
            return x[items]
    return x


def gathered(x: Term, indices: Array, axis: int) -> Term:
    return x.then("Gather", constant(indices, "int64"), axis=axis)


def concatenated(parts: Sequence[Term], axis: int) -> Term:
    return parts[0] if len(parts) == 1 else applied("Concat", *parts, axis=axis)


def stacked(parts: Sequence[Term], axis: int) -> Term:
    return applied("Stack", *parts, axis=axis)


def padded(x: Term, head: Sequence[int], tail: Sequence[int], fill: float = 0) -> Term:
    """`x` with `head` elements put before, and `tail` after, on each of its last axes. A negative amount crops.

    On a [2, 5] tensor, `head=[1]` and `tail=[-2]` give a [2, 4] one: a column of `fill`, then `x[:, :3]`.
    """
    head, tail = _for_every_axis(head, x.rank), _for_every_axis(tail, x.rank)
    before = tuple(max(amount, 0) for amount in head)
    after = tuple(max(amount, 0) for amount in tail)
    if any(before) or any(after):
        x = x.then("PadAkg", head=before, tail=after, pad_val=fill)
    crops = {}
    for axis in range(x.rank):
        start = max(-head[axis], 0)
        stop = tail[axis] if tail[axis] < 0 else None
        crops[axis] = slice(start, stop)
    return sliced(x, crops)


def _for_every_axis(amounts: Sequence[int], rank: int) -> list[int]:
    """Amounts for the last axes, with zeros for those before them."""
    filled = [0] * rank + list(amounts)
    return filled[len(filled) - rank :]
