"""Constants, shapes, and the operators that only move elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import (
    INDEX_BYTES,
    arange,
    axes_of,
    concatenated,
    constant,
    dtype_of,
    gathered,
    padded,
    sliced,
)
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.integers import ceil_div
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
    forms = [
        (value, None),
        (sparse_value, None),
        (value_int, "int64"),
        (value_ints, "int64"),
        (value_float, "float32"),
        (value_floats, "float32"),
    ]
    given = [constant(attribute, dtype) for attribute, dtype in forms if attribute is not None]
    require(len(given) == 1, f"it has {len(given)} values")
    return given[0]


@lowers("ConstantOfShape")
def constant_of_shape(shape: Known, *, value: Array = None) -> Term:
    fill = constant(np.float32(0) if value is None else value.reshape(()))
    supported(fill.dtype in ITEMSIZE, f"a value of the dtype {fill.dtype}")
    return fill.broadcast(integers(shape))


@lowers("Range")
def range_(start: Known, limit: Known, delta: Known, *, stash_type: int = 1) -> Term:
    first, stop, step = start.item(), limit.item(), delta.item()
    count = len(range(first, stop, step)) if isinstance(step, int) else max(math.ceil((stop - first) / step), 0)
    indices = arange(count).astype(widened(start.dtype.name))
    return constant((indices * step + first).astype(start.dtype))


@lowers("EyeLike")
def eye_like(x: Term, *, dtype: int = 0, k: int = 0) -> Term:
    return diagonals(x.shape).then("Equal", k).cast(dtype_of("dtype", dtype) if dtype else x.dtype)


@lowers("Trilu")
def triangle(x: Term, k: Term | None = None, *, upper: int = 1) -> Term:
    offset = 0 if k is None else k.reshape(())
    is_kept = diagonals(x.shape).then("GreaterEqual" if upper else "LessEqual", offset)
    return where(is_kept, x, 0)


@lowers("Shape")
def shape_(x: Term, *, start: int = 0, end: int | None = None) -> Term:
    return constant(x.shape[start:end], "int64")


@lowers("Size")
def size_(x: Term) -> Term:
    return constant(x.type.size, "int64")


@lowers("Reshape")
def reshape(x: Term, shape: Known, *, allowzero: int = 0) -> Term:
    sizes = list(integers(shape))
    if not allowzero:  # a 0 then stands for the input's size on that axis
        sizes = [x.shape[axis] if size == 0 else size for axis, size in enumerate(sizes)]
    return x.reshape(sizes)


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
    new_rank = x.rank + len(integers(axes))
    for axis in sorted(axes_of(axes, new_rank)):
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
    return concatenated(operands, axis)


@lowers("Split")
def split_(x: Term, split: Known = None, *, axis: int = 0, num_outputs: int = 0, outputs: int) -> list[Term]:
    """Without the lengths in `split` the parts are equal, but for the last, which may be shorter."""
    axis = x.axis(axis)
    lengths = list(integers(split))
    if not lengths:
        size = x.shape[axis]
        lengths = [ceil_div(size, outputs)] * (outputs - 1)
        lengths.append(size - sum(lengths))
    require(len(lengths) == outputs and num_outputs in (0, outputs), f"its parts do not number {outputs}")
    return parts(x, lengths, axis)


def parts(x: Term, lengths: Sequence[int], axis: int) -> list[Term]:
    """`x` split along `axis` into parts of these lengths."""
    fits = sum(lengths) == x.shape[axis] and min(lengths, default=0) >= 0
    require(fits, f"an axis of size {x.shape[axis]} does not split into {list(lengths)}")
    ends = itertools.accumulate(lengths, initial=0)
    return [sliced(x, {axis: slice(start, stop)}) for start, stop in itertools.pairwise(ends)]


@lowers("Slice")
def slice_(x: Term, starts: Known, ends: Known, axes: Known = None, steps: Known = None) -> Term:
    count = len(integers(starts))
    sliced_axes = axes_of(range(count) if axes is None else axes, x.rank)
    bounds = zip(sliced_axes, integers(starts), integers(ends), integers(steps) or [1] * count, strict=True)
    return sliced(x, {axis: _clamped_slice(x.shape[axis], start, end, step) for axis, start, end, step in bounds})


def _clamped_slice(size: int, start: int, end: int, step: int) -> slice:
    """Exporters write the largest int64 for "to the end", so the bounds are brought within the axis."""
    chosen = range(size)[max(start, -size) : end : step]  # unlike Python, ONNX never starts before the first
    if not chosen:
        return slice(0, 0)
    if len(chosen) == 1:
        return slice(chosen[0], chosen[0] + 1)
    return slice(chosen.start, chosen.stop if chosen.stop >= 0 else None, step)


@lowers("Pad")
def pad(x: Term, pads: Known, constant_value: Known = None, axes: Known = None, *, mode: Any = "constant") -> Term:
    """`pads` lists the amount before each of `axes`, and then the amount after each. A negative one crops."""
    supported(mode in ("constant", "reflect", "edge", "wrap"), f"mode={mode}")
    amounts = integers(pads)
    padded_axes = axes_of(range(x.rank) if axes is None else axes, x.rank)
    require(len(amounts) == 2 * len(padded_axes), f"it has {len(amounts)} pads for {len(padded_axes)} axes")
    head, tail = [0] * x.rank, [0] * x.rank
    for position, axis in enumerate(padded_axes):
        head[axis] = amounts[position]
        tail[axis] = amounts[len(padded_axes) + position]
    if mode == "constant":
        has_value = constant_value is not None and constant_value.size > 0
        return padded(x, head, tail, fill=constant_value.item() if has_value else 0)

    # The other modes repeat elements: crop first, and then gather by indices that NumPy has padded.
    x = padded(x, [min(amount, 0) for amount in head], [min(amount, 0) for amount in tail])
    for axis in padded_axes:
        before, after = max(head[axis], 0), max(tail[axis], 0)
        if before or after:
            require_memory(INDEX_BYTES * (before + after), "its indices")
            x = gathered(x, np.pad(arange(x.shape[axis]), (before, after), mode), axis)
    return x


@lowers("DepthToSpace")
def depth_to_space(x: Term, *, blocksize: int, mode: str = "DCR") -> Term:
    """`mode` is the order in which the depth is laid out: the block before the channel (DCR), or after it (CRD)."""
    batch, depth, height, width = x.shape
    supported(mode in ("DCR", "CRD"), f"mode={mode}")
    channels = depth // blocksize**2
    # Both give [batch, channels, height, block row, width, block column].
    if mode == "DCR":
        blocks = x.reshape((batch, blocksize, blocksize, channels, height, width)).transpose((0, 3, 4, 1, 5, 2))
    else:
        blocks = x.reshape((batch, channels, blocksize, blocksize, height, width)).transpose((0, 1, 4, 2, 5, 3))
    return blocks.reshape((batch, channels, height * blocksize, width * blocksize))


@lowers("SpaceToDepth")
def space_to_depth(x: Term, *, blocksize: int, mode: str = "DCR") -> Term:
    """The inverse of DepthToSpace."""
    batch, channels, height, width = x.shape
    supported(mode in ("DCR", "CRD"), f"mode={mode}")
    rows, columns = height // blocksize, width // blocksize
    blocks = x.reshape((batch, channels, rows, blocksize, columns, blocksize))
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(order).reshape((batch, channels * blocksize**2, rows, columns))
