"""Ops that concatenate tensors, or gather and scatter by index. Kernels fuse a Concat and a Gather."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.types import INTEGERS, Array, Shape
from gkviz.ops.elementwise import promoted
from gkviz.ops.library import Library
from gkviz.ops.table import Backend, Types, Unsupported, axis_of, declared, integers, require

_SCATTER_REDUCTIONS = {0: "none", 1: "add"}  # by MindSpore's numbers


class IndexRange(NamedTuple):
    """Where an op's indices must lie. With several `sizes`, their last axis holds a coordinate for each."""

    sizes: Shape
    from_end: bool = True  # whether -1 is the last element

    def check(self, indices: Array) -> None:
        """`indices` is a NumPy array."""
        if indices.size:
            coordinates = indices.reshape(-1, len(self.sizes))
            self.check_extremes(coordinates.min(0).tolist(), coordinates.max(0).tolist())

    def check_extremes(self, least: Sequence[int], greatest: Sequence[int]) -> None:
        for size, *extremes in zip(self.sizes, least, greatest, strict=True):
            lowest = -size if self.from_end else 0
            for index in extremes:
                if not lowest <= index < size:
                    raise Unsupported(f"the index {index} is out of range for an axis of size {size}")


@dataclass(frozen=True, kw_only=True)
class Indexed(Library):
    """An op whose second operand holds indices.

    On a GPU, checking them here would make the host wait, so a launch plan checks them. CuPy wraps a stray index
    around, and a generated kernel clamps it, so neither touches other memory in the meantime.
    """

    index_range: Callable[[Types, Attrs], IndexRange]

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        indices = types[self.index_operand]
        require(indices.dtype in INTEGERS, "its indices are not integers")
        result = super().infer(types, attrs)
        require(not indices.size or all(self.index_range(types, attrs).sizes), "it indexes an axis of size 0")
        return result

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        if backend.xp is np:
            self.index_range([TensorType.of(x) for x in operands], attrs).check(operands[self.index_operand])
        return super().compute(backend, operands, attrs, result)


@dataclass(frozen=True, kw_only=True)
class Gather(Indexed):
    """Takes elements of its first operand at the places that its second gives."""

    pattern = "gather"
    fusible = True


@dataclass(frozen=True, kw_only=True)
class Concat(Library):
    """Lays its operands out in a larger tensor. What they do not cover is `pad_val`."""

    pattern = "join"
    fusible = True

    corners: Callable[[Sequence[Shape], Attrs], list[Shape]]  # where each operand begins
    work: int = 2


def _side_by_side(shapes: Sequence[Shape], attrs: Attrs) -> list[Shape]:
    axis = attrs["axis"]
    corners = []
    corner = [0] * len(shapes[0])
    for shape in shapes:
        corners.append(tuple(corner))
        corner[axis] += shape[axis]
    return corners


def _padded_type(x: TensorType, head: Shape, tail: Shape, pad_val: float) -> TensorType:
    require(
        min((*head, *tail), default=0) >= 0 and isinstance(pad_val, int | float),
        "it pads by a negative amount, or with no number",
    )
    return TensorType(map(sum, zip(x.shape, head, tail, strict=True)), x.dtype)


def one_axis(attrs: Attrs, types: Types, result: Type) -> Attrs:
    """The normaliser of an op whose only setting is an `axis` of its first operand."""
    require(not attrs.get("batch_dims"), "batch_dims is not supported")
    return {"axis": axis_of(attrs["axis"], len(types[0].shape))}


def axis_length(types: Types, attrs: Attrs) -> int:
    return types[0].shape[axis_of(attrs["axis"], len(types[0].shape))]


def _coordinate_limit(types: Types, attrs: Attrs) -> int:
    return min(types[0].shape[: types[1].shape[-1]])


def _concat_type(*parts: TensorType, axis: int) -> TensorType:
    others = {part.shape[:axis] + part.shape[axis + 1 :] for part in parts}
    require(len(others) == 1, "its operands differ in more than the joined axis")
    shape = (*parts[0].shape[:axis], sum(part.shape[axis] for part in parts), *parts[0].shape[axis + 1 :])
    return TensorType(shape, promoted([part.dtype for part in parts]))


def _along_axis(types: Types, attrs: Attrs) -> IndexRange:
    return IndexRange((axis_length(types, attrs),))


def _leading_axes(types: Types, attrs: Attrs) -> IndexRange:
    return IndexRange(types[0].shape[: types[1].shape[-1]])


def _coordinates(indices: Array) -> tuple[Array, ...]:
    return tuple(indices[..., axis] for axis in range(indices.shape[-1]))


def _flat_indices(xp: Any, shape: Shape, indices: Array) -> Array:
    """Each set of coordinates as one position in the leading axes of `shape`."""
    places = xp.zeros(indices.shape[:-1], "int64")
    for size, coordinate in zip(shape, _coordinates(indices), strict=False):
        places = places * size + coordinate.astype("int64") % size
    return places.ravel()


def _as_rows(x: Array, indices: Array) -> Array:
    """A copy of `x` as a matrix, with a row for each place that `indices` can name."""
    indexed_axes = indices.shape[-1]
    return x.reshape(math.prod(x.shape[:indexed_axes]), math.prod(x.shape[indexed_axes:])).copy()


def _scatter_add(xp: Any, x: Array, indices: Array, updates: Array) -> Array:
    """The updates for each place are summed pairwise. Atomic adds would give another result on each run."""
    places = _flat_indices(xp, x.shape, indices)
    total = _as_rows(x, indices)
    order = xp.argsort(places, kind="stable")
    places, sums = places[order], updates.reshape(places.size, total.shape[1])[order]
    while True:  # each round adds every second update of a place onto the one before it
        rank = xp.arange(places.size) - xp.searchsorted(places, places)  # among those for the same place
        odd = xp.flatnonzero(rank % 2)
        if not odd.size:
            total[places] += sums.astype(total.dtype, copy=False)
            return total.reshape(x.shape)
        sums[odd - 1] += sums[odd]
        places, sums = places[rank % 2 == 0], sums[rank % 2 == 0]


def _scatter_update(xp: Any, x: Array, indices: Array, updates: Array) -> Array:
    """The last update of a place wins. CuPy would store any one, so each is first replaced by that last one."""
    places = _flat_indices(xp, x.shape, indices)
    updated = _as_rows(x, indices)
    last = xp.zeros(len(updated), "uint64")
    xp.maximum.at(last, places, xp.arange(places.size, dtype="uint64"))
    updated[places] = updates.reshape(places.size, updated.shape[1])[last[places].astype("int64")]
    return updated.reshape(x.shape)


def _along(xp: Any, x: Array, indices: Array, axis: int) -> list[Array]:
    """The coordinates in `x` of each element of `indices`, which replaces its own along `axis`."""
    coordinates = list(xp.indices(indices.shape))
    coordinates[axis] = indices.astype("int64")
    return coordinates


def _along_type(x: TensorType, indices: TensorType, axis: int) -> TensorType:
    for position, (size, limit) in enumerate(zip(indices.shape, x.shape, strict=True)):
        require(position == axis or size <= limit, f"{indices} is larger than {x}")
    return TensorType(indices.shape, x.dtype)


def _scatter_along_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    reduce = _SCATTER_REDUCTIONS.get(attrs["reduce"], attrs["reduce"])
    require(reduce in ("none", "add"), f"reduce={reduce} is not supported")
    return {**one_axis(attrs, types, result), "reduce": reduce}


def _scatter_along_type(x: TensorType, indices: TensorType, updates: TensorType, axis: int, reduce: str) -> TensorType:
    require(updates.shape == _along_type(x, indices, axis).shape, f"{updates} and {indices} differ in shape")
    return x


def _scatter_along(xp: Any, x: Array, indices: Array, updates: Array, axis: int, reduce: str) -> Array:
    scatter = _scatter_add if reduce == "add" else _scatter_update
    return scatter(xp, x, xp.stack(_along(xp, x, indices, axis), -1), updates)


def _gather_nd_type(x: TensorType, indices: TensorType) -> TensorType:
    require(indices.shape[-1] <= len(x.shape), f"{indices} holds more coordinates than {x} has axes")
    return TensorType(indices.shape[:-1] + x.shape[indices.shape[-1] :], x.dtype)


def _scatter_type(x: TensorType, indices: TensorType, updates: TensorType) -> TensorType:
    wanted = _gather_nd_type(x, indices).shape
    require(updates.shape == wanted, f"its updates are a {updates}, and should have the shape {list(wanted)}")
    return x


def _segment_sum(xp: Any, x: Array, ids: Array, num_segments: int) -> Array:
    total = xp.zeros((num_segments, *x.shape[ids.ndim :]), x.dtype)
    return _scatter_add(xp, total, ids[..., None], x)


def _segment_type(x: TensorType, ids: TensorType, num_segments: int) -> TensorType:
    require(x.shape[: len(ids.shape)] == ids.shape, f"{ids} does not label the leading axes of {x}")
    return TensorType((num_segments, *x.shape[len(ids.shape) :]), x.dtype)


def _one_hot_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    axis = axis_of(attrs["axis"], len(types[0].shape) + 1)
    target = declared(result)
    return {"axis": axis, "depth": target.shape[axis] if target else int(attrs["depth"])}


def _one_hot(xp: Any, labels: Array, on: Array, off: Array, axis: int, depth: int) -> Array:
    return xp.moveaxis(xp.where(labels[..., None] == xp.arange(depth), on.reshape(()), off.reshape(())), -1, axis)


Concat(
    name="Concat",
    corners=_side_by_side,
    arity=None,
    settings={"axis": 0},
    normalise=one_axis,
    result=_concat_type,
    function=lambda xp, *parts, axis: xp.concatenate(parts, axis),
)
Concat(
    name="PadAkg",
    corners=lambda shapes, attrs: [attrs["head"]],
    settings={"head": None, "tail": None, "pad_val": 0},
    result=_padded_type,
    function=lambda xp, x, head, tail, pad_val: xp.pad(x, list(zip(head, tail, strict=True)), constant_values=pad_val),
)
Gather(
    name="Gather",
    arity=2,
    settings={"axis": 0, "batch_dims": 0},
    aliases={"GatherV2": None},
    normalise=one_axis,
    index_limit=axis_length,
    index_range=_along_axis,
    result=lambda x, indices, axis: TensorType(x.shape[:axis] + indices.shape + x.shape[axis + 1 :], x.dtype),
    function=lambda xp, x, indices, axis: xp.take(x, indices, axis),
)
Gather(
    name="GatherNd",
    arity=2,
    index_limit=_coordinate_limit,
    index_range=_leading_axes,
    result=_gather_nd_type,
    function=lambda xp, x, indices: x[_coordinates(indices)],
)
Indexed(
    name="TensorScatterAdd",
    arity=3,
    index_limit=_coordinate_limit,
    index_range=_leading_axes,
    result=_scatter_type,
    function=_scatter_add,
    sums=True,
)
Indexed(
    name="TensorScatterUpdate",
    arity=3,
    index_limit=_coordinate_limit,
    index_range=_leading_axes,
    result=_scatter_type,
    function=_scatter_update,
)
Indexed(
    name="GatherD",
    arity=2,
    settings={"axis": 0},
    among_operands={"axis": 1},
    normalise=one_axis,
    index_limit=axis_length,
    index_range=_along_axis,
    result=_along_type,
    function=lambda xp, x, indices, axis: x[tuple(_along(xp, x, indices, axis))],
)
Indexed(
    name="TensorScatterElements",
    arity=3,
    settings={"axis": 0, "reduce": "none"},
    normalise=_scatter_along_settings,
    index_limit=axis_length,
    index_range=_along_axis,
    result=_scatter_along_type,
    function=_scatter_along,
    sums=True,
)
Indexed(
    name="UnsortedSegmentSum",
    arity=2,
    settings={"num_segments": None},
    normalise=lambda attrs, types, result: {"num_segments": integers(attrs["num_segments"])[0]},
    index_limit=lambda types, attrs: attrs["num_segments"],
    index_range=lambda types, attrs: IndexRange((attrs["num_segments"],), from_end=False),
    result=_segment_type,
    function=_segment_sum,
    sums=True,
)
Library(
    name="OneHot",
    arity=3,
    settings={"axis": -1, "depth": None},
    among_operands={"depth": 1},
    aliases={"OneHotExt": None},
    normalise=_one_hot_settings,
    result=lambda labels, on, off, axis, depth: TensorType(
        (*labels.shape[:axis], depth, *labels.shape[axis:]), on.dtype
    ),
    function=_one_hot,
)
