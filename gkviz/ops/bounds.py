"""An op's value in float64, and how far from it rounding and the order of a sum can take each element.

The bounds come from each op's NumPy meaning alone: it is tried at the ends of its operands' ranges.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType, TupleType
from gkviz.ir.types import FLOATS, Array, Shape, widened
from gkviz.ops.elementwise import COMPARISON, FLOATING, Elementwise
from gkviz.ops.expansion import Expanded, Term
from gkviz.ops.table import OPS, Backend, Op

ELEMENTARY_ULPS = 4
SUM_ULPS = 24  # of the sum of the magnitudes: a lane adds up to 64 values in turn before a tree takes over
BLOCK = 16384  # elements at a time, so that the temporaries stay in the cache

_REFERENCE = Backend(np, reference=True)
_EXACT = np.zeros(())


@dataclass(eq=False)
class Estimate:
    """A right result lies within `radius` of `value`. Where the radius is infinite, anything may come out."""

    value: Array  # float64, if the dtype is a float
    radius: Array  # of the same shape, or a single 0
    dtype: str

    @classmethod
    def exact(cls, array: Array) -> Estimate:
        return cls(array.astype(_wide(array.dtype.name)), _EXACT, array.dtype.name)

    @property
    def is_exact(self) -> bool:
        return self.radius is _EXACT

    # What the interpreter asks of a tensor

    @property
    def shape(self) -> Shape:
        return tuple(self.value.shape)

    @property
    def size(self) -> int:
        return int(self.value.size)

    def item(self) -> Any:
        return self.value.item()

    def __str__(self) -> str:
        return str(self.value)


def estimate(op: Op, operands: Sequence[Estimate], attrs: Attrs, result: TensorType | TupleType) -> Any:
    if isinstance(op, Expanded):

        def make(term: Term, inputs: list[Estimate]) -> Any:
            return estimate(OPS[term.op], inputs, term.attrs, term.type) if term.op else Estimate.exact(term.constant)

        values = op.expand(operands, [TensorType(x.shape, x.dtype) for x in operands], attrs, result, make)
        return tuple(values) if isinstance(result, TupleType) else values[0]

    assert isinstance(result, TensorType)
    wide = TensorType(result.shape, _wide(result.dtype))

    def function(arrays: Iterable[Array]) -> Array:
        return np.asarray(op.compute(_REFERENCE, list(arrays), attrs, wide)).astype(wide.dtype, copy=False)

    if op.sums and result.dtype in FLOATS:
        value, radius = _summed(op, function, operands, result.dtype)
    elif isinstance(op, Elementwise):
        value, radius = _in_blocks(op, function, operands, result.dtype)
    else:
        value, radius = _monotone(function, operands, result.dtype)
    # Nothing bounds what an unsure index picks, or where unsure values rank.
    unsure = [position for position, x in enumerate(operands) if not x.is_exact]
    ranks = op.pattern == "library" and result.dtype not in FLOATS and any(operands[i].dtype in FLOATS for i in unsure)
    if ranks or (op.index_limit and op.index_operand in unsure):
        radius = np.full(value.shape, np.inf)
    return Estimate(value.reshape(result.shape), radius.reshape(result.shape) if radius.any() else _EXACT, result.dtype)


def _wide(dtype: str) -> str:
    return "float64" if dtype in FLOATS else dtype


@functools.cache
def _limits(dtype: str) -> tuple[float, float, float]:
    """The spacing at 1, the largest number, and what may be lost near zero, where CUDA flushes subnormals."""
    if dtype == "bfloat16":  # float32 with 16 bits fewer
        return 2.0**-7, 2.0**128 - 2.0**120, 2.0**-126
    info = np.finfo(np.dtype(dtype))
    return float(info.eps), float(info.max), float(info.smallest_subnormal if dtype == "float16" else info.tiny)


def _summed(op: Op, function: Callable[..., Array], operands: Sequence[Estimate], dtype: str) -> tuple[Array, Array]:
    """Sums and products only grow with their operands' magnitudes, so the same op on those bounds the change."""
    slack = 1 + SUM_ULPS * _limits(widened(dtype))[0]
    is_index = [bool(op.index_limit) and position == op.index_operand for position in range(len(operands))]
    sizes = [x.value if index else np.abs(x.value, dtype=float) for x, index in zip(operands, is_index, strict=True)]
    grown = (
        size if index else size * slack + x.radius for size, x, index in zip(sizes, operands, is_index, strict=True)
    )
    value, most = function(x.value for x in operands), function(grown)
    change = np.where(most > _limits(widened(dtype))[1], np.inf, most - function(sizes))
    return _rounded(value, np.where(np.isnan(change), np.inf, change), dtype)


def _monotone(function: Callable[..., Array], operands: Sequence[Estimate], dtype: str) -> tuple[Array, Array]:
    """For ops that move, choose or count elements."""
    value = function(x.value for x in operands)
    ways = () if all(x.is_exact for x in operands) else (-1, 1)
    ends = (function(_moved(x, way * (x is operands[0] or x.dtype in FLOATS)) for x in operands) for way in ways)
    change = _farthest(value, ends)
    is_converted = any(x.dtype != dtype for x in operands if x is operands[0] or x.dtype in FLOATS)
    return _rounded(value, change, dtype) if is_converted else (value, change)


def _in_blocks(
    op: Elementwise, function: Callable[..., Array], operands: Sequence[Estimate], dtype: str
) -> tuple[Array, Array]:
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    value, radius = np.empty(shape, _wide(dtype)).reshape(-1), np.empty(shape).reshape(-1)

    def flat(array: Array) -> Array:
        return array.reshape(()) if array.size == 1 else np.broadcast_to(array, shape).reshape(-1)

    columns = [(flat(x.value), x.radius if x.is_exact else flat(x.radius), x.dtype) for x in operands]
    for start in range(0, value.size, BLOCK):
        part = slice(start, start + BLOCK)
        block = [Estimate(v[part] if v.ndim else v, r[part] if r.ndim else r, name) for v, r, name in columns]
        value[part], radius[part] = _elementwise(op, function, block, dtype)
    return value.reshape(shape), radius.reshape(shape)


def _elementwise(
    op: Elementwise, function: Callable[..., Array], given: Sequence[Estimate], dtype: str
) -> tuple[Array, Array]:
    operands = [
        Estimate(*_rounded(x.value.astype(float), x.radius, wanted), wanted)
        if wanted in FLOATS and not np.can_cast(x.dtype, wanted) and op.name != "Cast"
        else x
        for x, wanted in zip(given, op.typing.operands([x.dtype for x in given], dtype), strict=True)
    ]
    value, unsure = function(x.value for x in operands), [x for x in operands if not x.is_exact]
    if not unsure:
        change = _EXACT
    elif op.typing is COMPARISON and len(operands) == 2:
        a, b = operands
        change = np.where(np.abs(np.subtract(a.value, b.value, dtype=float)) <= a.radius + b.radius, 1.0, 0.0)
        change = change * (a.radius + b.radius > 0)
    else:
        ends = [[x.value] if x.is_exact else [_moved(x, -1), _moved(x, 1)] for x in operands]
        corners = itertools.product(*ends) if op.arity else ([end[i] for end in ends] for i in (0, -1))
        change = _farthest(value, map(function, corners))
        change = 2 * change + sum(x.radius for x in unsure) if op.wraps else change
    for position, x in enumerate(operands):
        # A range that holds a pole has no ends to try.
        if not x.is_exact and (lost := x.radius > (np.abs(x.value) if position in op.positive else 1e300)).any():
            change = np.where(lost, np.inf, change)
    if dtype in FLOATS and (op.typing is FLOATING or op.name == "Pow"):
        epsilon, _, tiny = _limits(widened(dtype))
        change = change + np.where(np.isfinite(value), np.abs(value) * (ELEMENTARY_ULPS * epsilon) + tiny, 0)
    return _rounded(value, change, dtype)


def _moved(x: Estimate, way: int) -> Array:
    if x.is_exact or not way:
        return x.value
    moved = x.value + x.radius if way > 0 else x.value - x.radius
    if x.dtype in FLOATS:
        return moved
    low, high = (0, 1) if x.dtype == "bool" else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return np.where(x.radius > 0, np.clip(moved, low, high).astype(x.dtype), x.value)


def _farthest(value: Array, others: Iterable[Array]) -> Array:
    farthest = _EXACT
    for other in others:
        distance = np.abs(np.subtract(other, value, dtype=float))
        if (odd := np.isnan(distance)).any():
            same = (other == value) | (np.isnan(other) & np.isnan(value))
            distance = np.where(odd, np.where(same, 0, np.inf), distance)
        farthest = np.maximum(farthest, distance)
    return farthest


def _rounded(value: Array, change: Array, dtype: str) -> tuple[Array, Array]:
    """Add the result's own rounding. What must overflow becomes infinite, and what may overflow unknown."""
    if dtype not in FLOATS:
        return value, change
    epsilon, largest, tiny = _limits(dtype)
    most = np.abs(value) + change
    radius = change + most * epsilon + tiny
    if not change.all():
        radius = np.where((change == 0) & (value.astype(dtype) == value), 0, radius)
    if not (fits := most <= largest).all():
        is_sure = np.where(np.isfinite(value), np.abs(value) - radius > largest, change == 0)
        value, radius = np.where(is_sure, value * np.inf, value), np.where(fits, radius, np.where(is_sure, 0, np.inf))
    return value, radius
