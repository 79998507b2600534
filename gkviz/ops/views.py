"""Ops that only move elements. Inside a kernel they become index arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.types import Array, Shape
from gkviz.ops.table import Backend, Normalise, Op, Types, axis_of, declared, integers, require

Coordinates: TypeAlias = Sequence[Any]  # whole numbers, or the symbolic indices of a kernel


@dataclass(frozen=True, kw_only=True)
class View(Op):
    pattern = "view"
    fusible = True

    shape: Callable[[Shape, Attrs], Shape]
    numpy: Callable[[Array, Attrs], Array]
    # Where in the operand an element comes from. None: from the same place in row-major order.
    source: Callable[[Coordinates, Shape, Attrs], Coordinates] | None = None

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        return TensorType(self.shape(types[0].shape, attrs), types[0].dtype)

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        return self.numpy(operands[0], attrs)


def is_reshape(op: Op | None) -> bool:
    return isinstance(op, View) and op.source is None


def broadcast_source(at: Coordinates, shape: Shape) -> Coordinates:
    """Where in an operand of `shape` the element `at` of its broadcast comes from. The last axes line up."""
    last_first = zip(reversed(at), reversed(shape), strict=False)
    source = [0 if size == 1 else coordinate for coordinate, size in last_first]
    return source[::-1]


def _target_shape(otherwise: Callable[[Attrs, Shape], Shape]) -> Normalise:
    """Shape attributes in files are often stale, so a static result type wins."""

    def normalise(attrs: Attrs, types: Types, result: Type) -> Attrs:
        target = declared(result)
        if target and target.static:
            return {"shape": target.shape}
        return {"shape": otherwise(attrs, types[0].shape) if types[0].static else integers(attrs["shape"])}

    return normalise


def _infer_missing_size(attrs: Attrs, shape: Shape) -> Shape:
    """Reshape's target, in which -1 stands for the size that keeps the number of elements."""
    wanted = integers(attrs["shape"])
    other_sizes = -math.prod(wanted)  # the -1 is one of the factors
    return tuple(math.prod(shape) // other_sizes if size == -1 else size for size in wanted)


def _reshaped(shape: Shape, attrs: Attrs) -> Shape:
    wanted: Shape = attrs["shape"]
    fits = math.prod(wanted) == math.prod(shape) and min(wanted, default=0) >= 0
    require(fits, f"{list(shape)} cannot be reshaped to {list(wanted)}")
    return wanted


def _reshape_like(name: str, shape: Callable[[Shape, Any], Shape], *aliases: str) -> None:
    """Define a reshape whose target is `shape` of the operand's shape and the setting `axis`."""
    View(
        name=name,
        settings={"axis": None},
        aliases=dict.fromkeys(aliases),
        shape=lambda given, attrs: shape(given, attrs["axis"]),
        numpy=lambda x, attrs: x.reshape(shape(x.shape, attrs["axis"])),
    )


def _squeezed(shape: Shape, axes: Any) -> Shape:
    """`shape` without those of `axes` that have the size 1. No axes means all of them."""
    dropped = {axis_of(axis, len(shape)) for axis in integers(axes)} or range(len(shape))
    return tuple(size for axis, size in enumerate(shape) if size != 1 or axis not in dropped)


def _expanded(shape: Shape, axis: Any) -> Shape:
    place = axis_of(axis, len(shape) + 1)
    return (*shape[:place], 1, *shape[place:])


def _keep_where_negative(attrs: Attrs, shape: Shape) -> Shape:
    """BroadcastTo's target, in which -1 stands for the operand's own size. The last axes line up."""
    wanted = integers(attrs["shape"])
    return tuple(shape[axis - len(wanted)] if size == -1 else size for axis, size in enumerate(wanted))


def _broadcast(shape: Shape, attrs: Attrs) -> Shape:
    wanted: Shape = attrs["shape"]
    fits = np.broadcast_shapes(shape, wanted, (1,)) == (wanted or (1,))  # a scalar and a [1] count as the same
    require(fits, f"{list(shape)} does not broadcast to {list(wanted)}")
    return wanted


def _tiled(shape: Shape, attrs: Attrs) -> Shape:
    rank = max(len(shape), len(attrs["multiples"]))
    sizes = (1,) * (rank - len(shape)) + shape
    counts = (1,) * (rank - len(attrs["multiples"])) + attrs["multiples"]
    require(min(counts, default=0) >= 0, "a tile count is negative")
    return tuple(size * count for size, count in zip(sizes, counts, strict=True))


def _permutation(attrs: Attrs, types: Types, result: Type) -> Attrs:
    rank = len(types[0].shape)
    perm = tuple(axis_of(axis, rank) for axis in integers(attrs["perm"]))
    require(sorted(perm) == list(range(rank)), f"{list(perm)} is not a permutation of {rank} axes")
    return {"perm": perm}


# In each of StridedSlice's masks, bit i is about item i of the index.
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def slice_settings(key: Sequence[Any]) -> Attrs:
    """The settings of the StridedSlice that does what NumPy's basic index `key` does."""

    def mask(test: Callable[[Any], bool]) -> int:
        return sum(1 << bit for bit, item in enumerate(key) if test(item))

    spans = [_as_slice(item) for item in key]
    return {
        "begin": tuple(span.start or 0 for span in spans),
        "end": tuple(span.stop or 0 for span in spans),
        "strides": tuple(1 if span.step is None else span.step for span in spans),
        "begin_mask": mask(lambda item: isinstance(item, slice) and item.start is None),
        "end_mask": mask(lambda item: isinstance(item, slice) and item.stop is None),
        "ellipsis_mask": mask(lambda item: item is ...),
        "new_axis_mask": mask(lambda item: item is None),
        "shrink_axis_mask": mask(lambda item: isinstance(item, int)),
    }


def _as_slice(item: Any) -> slice:
    """The bounds that a StridedSlice lists for one item of an index. Those of `...` and None are not used."""
    if isinstance(item, int):
        return slice(item, item + 1)
    return item if isinstance(item, slice) else slice(0, 0)


def slice_key(attrs: Attrs) -> tuple[Any, ...]:
    """The basic index that a StridedSlice's settings stand for. It is the inverse of `slice_settings`."""
    key: list[Any] = []
    for bit, (begin, end, step) in enumerate(zip(attrs["begin"], attrs["end"], attrs["strides"], strict=True)):
        flag = 1 << bit
        if attrs["ellipsis_mask"] & flag:
            key.append(...)
        elif attrs["new_axis_mask"] & flag:
            key.append(None)
        elif attrs["shrink_axis_mask"] & flag:
            key.append(begin)
        else:
            start = None if attrs["begin_mask"] & flag else begin
            stop = None if attrs["end_mask"] & flag else end
            key.append(slice(start, stop, step))
    return tuple(key)


def per_axis(key: Sequence[Any], rank: int) -> list[Any]:
    """A basic index with its `...`, written or implied, spelled out: at rank 3, `[..., 0]` gives `[:, :, 0]`."""
    items = list(key)
    indexed_axes = sum(item is not None and item is not ... for item in items)
    ellipsis = items.index(...) if ... in items else len(items)
    items[ellipsis : ellipsis + 1] = [slice(None)] * (rank - indexed_axes)
    return items


def _sliced(key: Callable[[Shape, Attrs], tuple[Any, ...]]) -> dict[str, Any]:
    """The three rules of a view that NumPy would write as `x[key]`."""

    def source(at: Coordinates, shape: Shape, attrs: Attrs) -> Coordinates:
        # A new axis uses up a coordinate of the result, an integer a size of the operand, and a slice one of each.
        coordinates, sizes = iter(at), iter(shape)
        in_operand = []
        for item in per_axis(key(shape, attrs), len(shape)):
            if item is None:
                next(coordinates)
            elif isinstance(item, slice):
                start, _, step = item.indices(next(sizes))
                in_operand.append(next(coordinates) * step + start)
            else:
                in_operand.append(item % next(sizes))
        return in_operand

    return {
        "shape": lambda shape, attrs: np.broadcast_to(0, shape)[key(shape, attrs)].shape,
        "numpy": lambda x, attrs: x[key(x.shape, attrs)],
        "source": source,
    }


def _as_tuples(*names: str) -> Normalise:
    """A normaliser that makes the settings `names` tuples of ints, and the others ints."""
    return lambda attrs, types, result: {
        name: integers(value) if name in names else int(value) for name, value in attrs.items()
    }


View(
    name="Reshape",
    aliases=dict.fromkeys(["View", "FlattenGrad"]),
    settings={"shape": None},
    normalise=_target_shape(_infer_missing_size),
    shape=_reshaped,
    numpy=lambda x, attrs: x.reshape(attrs["shape"]),
)
_reshape_like("Squeeze", _squeezed)
_reshape_like("ExpandDims", _expanded, "ExpandDimsView")
_reshape_like("Flatten", lambda shape, _: (shape[0], math.prod(shape[1:])))
View(
    name="BroadcastTo",
    aliases=dict.fromkeys(["BroadcastToView", "DynamicBroadcastTo"]),
    settings={"shape": None},
    normalise=_target_shape(_keep_where_negative),
    shape=_broadcast,
    numpy=lambda x, attrs: np.broadcast_to(x, attrs["shape"] or x.shape),
    source=lambda at, shape, attrs: broadcast_source([0] * len(shape) + list(at), shape),
)
View(
    name="Tile",
    settings={"multiples": None},
    normalise=_as_tuples("multiples"),
    shape=_tiled,
    numpy=lambda x, attrs: np.tile(x, attrs["multiples"]),
    source=lambda at, shape, attrs: [at[axis - len(shape)] % size for axis, size in enumerate(shape)],
)
View(
    name="Transpose",
    aliases={"TransposeView": None},
    settings={"perm": None},
    normalise=_permutation,
    shape=lambda shape, attrs: tuple(shape[axis] for axis in attrs["perm"]),
    numpy=lambda x, attrs: x.transpose(attrs["perm"]),
    source=lambda at, shape, attrs: [at[attrs["perm"].index(axis)] for axis in range(len(shape))],
)
View(
    name="StridedSlice",
    settings={"begin": None, "end": None, "strides": None} | dict.fromkeys(_MASKS, 0),
    normalise=_as_tuples("begin", "end", "strides"),
    **_sliced(lambda shape, attrs: slice_key(attrs)),
)
View(
    name="UnPadAkg",
    settings={"tail": None},
    normalise=_as_tuples("tail"),
    **_sliced(lambda shape, attrs: tuple(slice(size - tail) for size, tail in zip(shape, attrs["tail"], strict=True))),
)
