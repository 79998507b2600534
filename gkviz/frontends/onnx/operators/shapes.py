"""Constants, shapes, and the operators that only move elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import axes_of, constant, counting, dtype_of, joined, padded, sliced, taken
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import ITEMSIZE, Array, widened
from gkviz.ops.expansion import Term, where
from gkviz.ops.fills import diagonals
from gkviz.ops.table import integers, require
from gkviz.program.memory import require_memory


@lowers("Constant")
def literal(
    *,
    value: Array = None,
    sparse_value: Array = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
) -> Term:
    forms = {None: (value, sparse_value), "int64": (value_int, value_ints), "float32": (value_float, value_floats)}
    given = [constant(one, dtype) for dtype, values in forms.items() for one in values if one is not None]
    require(len(given) == 1, f"it has {len(given)} values")
    return given[0]


@lowers("ConstantOfShape")
def constant_of_shape(shape: Known, *, value: Array = None) -> Term:
    fill = constant(np.float32(0) if value is None else value.reshape(()))
    supported(fill.dtype in ITEMSIZE, f"a value of the dtype {fill.dtype}")
    return fill.broadcast(integers(shape))


@lowers("Range")
def range_(start: Known, limit: Known, delta: Known, *, stash_type: int = 1) -> Term:
    first, last, step = (value.item() for value in (start, limit, delta))
    count = len(range(first, last, step)) if isinstance(step, int) else max(math.ceil((last - first) / step), 0)
    steps = counting(count).astype(widened(start.dtype.name))
    return constant((steps * step + first).astype(start.dtype))


@lowers("EyeLike")
def eye_like(x: Term, *, dtype: int = 0, k: int = 0) -> Term:
    return diagonals(x.shape).then("Equal", k).cast(dtype_of("dtype", dtype) if dtype else x.dtype)


@lowers("Trilu")
def triangle(x: Term, k: Term | None = None, *, upper: int = 1) -> Term:
    return where(diagonals(x.shape).then("GreaterEqual" if upper else "LessEqual", k.reshape(()) if k else 0), x, 0)


@lowers("Shape")
def shape_(x: Term, *, start: int = 0, end: int | None = None) -> Term:
    return constant(x.shape[start:end], "int64")


@lowers("Size")
def size_(x: Term) -> Term:
    return constant(x.type.size, "int64")


@lowers("Reshape")
def reshape(x: Term, shape: Known, *, allowzero: int = 0) -> Term:
    return x.reshape([size if size or allowzero else x.shape[axis] for axis, size in enumerate(integers(shape))])


@lowers("Flatten")
def flatten(x: Term, *, axis: int = 1) -> Term:
    require(abs(axis) <= x.rank, f"axis {axis} is out of range for rank {x.rank}")
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@lowers("Squeeze")
def squeeze(x: Term, axes: Known = None) -> Term:
    # ONNX Runtime reads an empty list as no list.
    dropped = axes_of(axes, x.rank) or [axis for axis, size in enumerate(x.shape) if size == 1]
    require(all(x.shape[axis] == 1 for axis in dropped), f"the axes {dropped} of {x.type} are not all of size 1")
    return x.reshape([size for axis, size in enumerate(x.shape) if axis not in dropped])


@lowers("Unsqueeze")
def unsqueeze(x: Term, axes: Known) -> Term:
    shape = list(x.shape)
    for axis in sorted(axes_of(axes, len(shape) + len(integers(axes)))):
        shape.insert(axis, 1)
    return x.reshape(shape)


@lowers("Transpose")
def transpose(x: Term, *, perm: Sequence[int] | None = None) -> Term:
    return x.transpose(reversed(range(x.rank)) if perm is None else perm)


@lowers("Expand")
def expand(x: Term, shape: Known) -> Term:
    return x.broadcast(np.broadcast_shapes(x.shape, integers(shape)))


@lowers("Tile")
def tile(x: Term, repeats: Known) -> Term:
    require(repeats.size == x.rank, f"it has {repeats.size} repeats for a {x.type}")
    return x.then("Tile", multiples=repeats)


@lowers("Concat")
def concat(*operands: Term, axis: int) -> Term:
    return joined(operands, axis)


@lowers("Split")
def split_(x: Term, split: Known = None, *, axis: int = 0, num_outputs: int = 0, outputs: int) -> list[Term]:
    axis = x.axis(axis)
    size = x.shape[axis]
    even = -(-size // outputs)
    lengths = integers(split) or [even] * (outputs - 1) + [size - even * (outputs - 1)]
    require(len(lengths) == (num_outputs or outputs) == outputs, f"its parts do not number {outputs}")
    return parts(x, lengths, axis)


def parts(x: Term, lengths: Sequence[int], axis: int) -> list[Term]:
    fits = sum(lengths) == x.shape[axis] and min(lengths, default=0) >= 0
    require(fits, f"an axis of size {x.shape[axis]} does not split into {list(lengths)}")
    ends = itertools.accumulate(lengths, initial=0)
    return [sliced(x, {axis: slice(start, stop)}) for start, stop in itertools.pairwise(ends)]


@lowers("Slice")
def slice_(x: Term, starts: Known, ends: Known, axes: Known = None, steps: Known = None) -> Term:
    count = len(integers(starts))
    places = axes_of(range(count) if axes is None else axes, x.rank)
    spans = zip(places, integers(starts), integers(ends), integers(steps) or [1] * count, strict=True)
    return sliced(x, {axis: _span(x.shape[axis], *span) for axis, *span in spans})


def _span(size: int, start: int, end: int, step: int) -> slice:
    """Exporters write the largest int64 for "to the end", so the span is brought within the axis."""
    chosen = range(size)[max(start, -size) : end : step]  # unlike Python, ONNX never starts before the first
    if len(chosen) < 2:
        return slice(chosen[0], chosen[0] + 1) if chosen else slice(0, 0)
    return slice(chosen.start, chosen.stop if chosen.stop >= 0 else None, step)


@lowers("Pad")
def pad(x: Term, pads: Known, constant_value: Known = None, axes: Known = None, *, mode: Any = "constant") -> Term:
    supported(mode in ("constant", "reflect", "edge", "wrap"), f"mode={mode}")
    rank, amounts = x.rank, integers(pads)
    places = axes_of(range(rank) if axes is None else axes, rank)
    require(len(amounts) == 2 * len(places), f"it has {len(amounts)} pads for {len(places)} axes")
    sides = dict(zip(places, zip(amounts, amounts[len(places) :], strict=False), strict=True))
    head, tail = ([sides.get(axis, (0, 0))[side] for axis in range(rank)] for side in (0, 1))
    if mode == "constant":
        return padded(x, head, tail, 0 if constant_value is None or not constant_value.size else constant_value.item())
    x = padded(x, [min(amount, 0) for amount in head], [min(amount, 0) for amount in tail])
    for axis, pair in sides.items():
        if max(pair) > 0:
            before, after = (max(amount, 0) for amount in pair)
            require_memory(8 * (before + after), "its indices")
            x = taken(x, np.pad(counting(x.shape[axis]), (before, after), mode), axis)
    return x


@lowers("DepthToSpace")
def depth_to_space(x: Term, *, blocksize: int, mode: str = "DCR") -> Term:
    (batch, depth, height, width), block = x.shape, blocksize
    supported(mode in ("DCR", "CRD"), f"mode={mode}")
    channels = depth // block**2
    inner = (block, block, channels) if mode == "DCR" else (channels, block, block)
    order = (0, 3, 4, 1, 5, 2) if mode == "DCR" else (0, 1, 4, 2, 5, 3)
    blocks = x.reshape((batch, *inner, height, width)).transpose(order)
    return blocks.reshape((batch, channels, height * block, width * block))


@lowers("SpaceToDepth")
def space_to_depth(x: Term, *, blocksize: int, mode: str = "DCR") -> Term:
    (batch, channels, height, width), block = x.shape, blocksize
    supported(mode in ("DCR", "CRD"), f"mode={mode}")
    blocks = x.reshape((batch, channels, height // block, block, width // block, block))
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(order).reshape((batch, channels * block**2, height // block, width // block))
