"""Ops that split, concatenate and reorder tensors. Each expands into views and Concats."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from gkviz.ir.types import Shape
from gkviz.ops.expansion import Term, applied, expands
from gkviz.ops.table import axis_of, integers, require

MAX_PARTS = 10_000


def concatenate(parts: Sequence[Term], axis: int) -> Term:
    """A Concat of those of `parts` that are not empty. Fewer than two need no op."""
    filled = [part for part in parts if part.shape[axis] != 0]
    if len(filled) > 1:
        return applied("Concat", *filled, axis=axis)
    return filled[0] if filled else parts[0]


def _part_count(count: int) -> int:
    require(0 < count <= MAX_PARTS, f"it makes {count:,} parts, and can make from 1 to {MAX_PARTS:,}")
    return count


@expands("Stack", "Pack", "StackExt", widens=False)
def stack(*parts: Term, axis: int = 0) -> Term:
    axis = axis_of(axis, parts[0].rank + 1)
    return concatenate([part.then("ExpandDims", axis=axis) for part in parts], axis)


@expands("Unstack", "Unpack", "UnstackExtView", widens=False)
def unstack(x: Term, axis: int = 0) -> tuple[Term, ...]:
    return tuple(select(x, axis, index) for index in range(_part_count(x.shape[x.axis(axis)])))


@expands("SplitWithSize", "SplitWithSizeView", "SplitV", widens=False)
def split_with_size(x: Term, size_splits: Any, split_dim: int = 0) -> tuple[Term, ...]:
    """A size of -1 stands for what the others leave."""
    axis, given = x.axis(split_dim), integers(size_splits)
    left_over = x.shape[axis] - (sum(given) + 1)  # the sum includes the -1
    sizes = [left_over if size == -1 else size for size in given]
    require(sum(sizes) == x.shape[axis] and min(sizes) >= 0, f"{list(given)} does not add up to {x.shape[axis]}")
    bounds = itertools.accumulate(sizes, initial=0)
    return tuple(x.along(axis, slice(start, stop)) for start, stop in itertools.pairwise(bounds))


@expands("Split", widens=False)
def split(x: Term, axis: int = 0, output_num: int = 1) -> tuple[Term, ...]:
    return split_with_size(x, [x.shape[x.axis(axis)] // output_num] * _part_count(output_num), axis)


@expands("SplitTensor", "SplitTensorView", widens=False)
def split_tensor(x: Term, split_size: int, dim: int = 0) -> tuple[Term, ...]:
    starts = range(0, x.shape[x.axis(dim)], split_size)
    _part_count(len(starts))
    return tuple(slice_ext(x, dim, start, start + split_size) for start in starts)


@expands("Chunk", "ChunkView", widens=False)
def chunk(x: Term, chunks: int, dim: int = 0) -> tuple[Term, ...]:
    return split_tensor(x, math.ceil(x.shape[x.axis(dim)] / chunks), dim)


def window(shape: Shape, begin: Any, size: Any) -> list[slice]:
    """The slices of the block of `size` at `begin`, in a tensor of `shape`. A size of -1 runs to the end."""
    spans = []
    for start, length, axis_size in zip(integers(begin), integers(size), shape, strict=True):
        spans.append(slice(start, axis_size if length == -1 else start + length))
    for span, axis_size in zip(spans, shape, strict=True):
        require(0 <= span.start <= span.stop <= axis_size, f"the slice does not lie inside {list(shape)}")
    return spans


@expands("Slice", widens=False)
def slice_(x: Term, begin: Any, size: Any) -> Term:
    return x[window(x.shape, begin, size)]


@expands("SliceExt", "SliceExtView", widens=False)
def slice_ext(x: Term, dim: int, start: int, end: int, step: int = 1) -> Term:
    return x.along(x.axis(dim), slice(start, end, step))


@expands("Narrow", "NarrowView", widens=False)
def narrow(x: Term, dim: int, start: int, length: int) -> Term:
    if start < 0:
        start += x.shape[x.axis(dim)]
    return slice_ext(x, dim, start, start + length)


@expands("SelectExt", "SelectExtView", widens=False)
def select(x: Term, dim: int, index: int) -> Term:
    return x.along(x.axis(dim), int(index))


@expands("ReverseV2", widens=False)
def reverse(x: Term, axis: Any) -> Term:
    return x[[slice(None, None, -1 if one in x.axes(axis) else 1) for one in range(x.rank)]]


@expands("Roll", widens=False)
def roll(x: Term, shift: Any, axis: Any = None) -> Term:
    """With no axis, it rolls the flattened tensor."""
    rolled = x if integers(axis) else x.reshape((x.type.size,))
    for steps, one in zip(integers(shift), x.axes(axis) or [0], strict=True):
        cut = -steps % max(rolled.shape[one], 1)
        rolled = concatenate([rolled.along(one, slice(cut, None)), rolled.along(one, slice(cut))], one)
    return rolled.reshape(x.shape)


@expands("TransposeExt", "TransposeExtView", widens=False)
def swap_axes(x: Term, dim0: int, dim1: int) -> Term:
    swapped = {x.axis(dim0): x.axis(dim1), x.axis(dim1): x.axis(dim0)}
    return x.then("Transpose", perm=[swapped.get(axis, axis) for axis in range(x.rank)])


@expands("FlattenExt", widens=False)
def flatten(x: Term, start_dim: int = 0, end_dim: int = -1) -> Term:
    shape = x.shape or (1,)
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    return x.reshape((*shape[:start], math.prod(shape[start:end]), *shape[end:]))
