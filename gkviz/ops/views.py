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
    return [0 if size == 1 else coordinate for coordinate, size in zip(at[::-1], shape[::-1], strict=False)][::-1]


def _target_shape(otherwise: Callable[[Attrs, Shape], Shape]) -> Normalise:
    """Shape attributes in files are often stale, so a static result type wins."""

    def normalise(attrs: Attrs, types: Types, result: Type) -> Attrs:
        target = declared(result)
        if target and target.static:
            return {"shape": target.shape}
        return {"shape": otherwise(attrs, types[0].shape) if types[0].static else integers(attrs["shape"])}

    return normalise


def _fill_in(attrs: Attrs, shape: Shape) -> Shape:
    wanted = integers(attrs["shape"])
    return tuple(math.prod(shape) // -math.prod(wanted) if size == -1 else size for size in wanted)


def _reshaped(shape: Shape, attrs: Attrs) -> Shape:
    wanted: Shape = attrs["shape"]
    fits = math.prod(wanted) == math.prod(shape) and min(wanted, default=0) >= 0
    require(fits, f"{list(shape)} cannot be reshaped to {list(wanted)}")
    return wanted


def _reshape_like(name: str, shape: Callable[[Shape, Any], Shape], *aliases: str) -> None:
    View(
        name=name,
        settings={"axis": None},
        aliases=dict.fromkeys(aliases),
        shape=lambda given, attrs: shape(given, attrs["axis"]),
        numpy=lambda x, attrs: x.reshape(shape(x.shape, attrs["axis"])),
    )


def _squeezed(shape: Shape, axes: Any) -> Shape:
    dropped = {axis_of(axis, len(shape)) for axis in integers(axes)} or range(len(shape))
    return tuple(size for axis, size in enumerate(shape) if size != 1 or axis not in dropped)


def _expanded(shape: Shape, axis: Any) -> Shape:
    place = axis_of(axis, len(shape) + 1)
    return (*shape[:place], 1, *shape[place:])


def _keep_where_negative(attrs: Attrs, shape: Shape) -> Shape:
    wanted = integers(attrs["shape"])
    return tuple(shape[axis - len(wanted)] if size == -1 else size for axis, size in enumerate(wanted))


def _broadcast(shape: Shape, attrs: Attrs) -> Shape:
    wanted: Shape = attrs["shape"]
    fits = np.broadcast_shapes(shape, wanted, (1,)) == (wanted or (1,))
    require(fits, f"{list(shape)} does not broadcast to {list(wanted)}")
    return wanted


def _tiled(shape: Shape, attrs: Attrs) -> Shape:
    rank = max(len(shape), len(attrs["multiples"]))
    sizes, counts = (((1,) * rank + values)[len(values) :] for values in (shape, attrs["multiples"]))
    require(min(counts, default=0) >= 0, "a tile count is negative")
    return tuple(size * count for size, count in zip(sizes, counts, strict=True))


def _permutation(attrs: Attrs, types: Types, result: Type) -> Attrs:
    rank = len(types[0].shape)
    perm = tuple(axis_of(axis, rank) for axis in integers(attrs["perm"]))
    require(sorted(perm) == list(range(rank)), f"{list(perm)} is not a permutation of {rank} axes")
    return {"perm": perm}


_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def slice_settings(key: Sequence[Any]) -> Attrs:
    """The settings of the StridedSlice that does what NumPy's basic index `key` does."""

    def mask(test: Callable[[Any], bool]) -> int:
        return sum(test(item) << bit for bit, item in enumerate(key))

    spans = [slice(item, item + 1) if isinstance(item, int) else item for item in key]
    spans = [span if isinstance(span, slice) else slice(0, 0) for span in spans]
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


def slice_key(attrs: Attrs) -> tuple[Any, ...]:
    key: list[Any] = []
    for bit, (begin, end, step) in enumerate(zip(attrs["begin"], attrs["end"], attrs["strides"], strict=True)):
        no_begin, no_end, ellipsis, new_axis, shrink = (attrs[mask] >> bit & 1 for mask in _MASKS)
        span = slice(None if no_begin else begin, None if no_end else end, step)
        key.append(... if ellipsis else None if new_axis else begin if shrink else span)
    return tuple(key)


def per_axis(key: Sequence[Any], rank: int) -> list[Any]:
    """A basic index with its `...`, written or implied, spelled out."""
    items = list(key)
    rest = [slice(None)] * (rank - sum(item is not None and item is not ... for item in items))
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = rest
    return items


def _sliced(key: Callable[[Shape, Attrs], tuple[Any, ...]]) -> dict[str, Any]:
    """The three rules of a view that NumPy would write as `x[key]`."""

    def source(at: Coordinates, shape: Shape, attrs: Attrs) -> Coordinates:
        outer, sizes, inner = iter(at), iter(shape), []
        for item in per_axis(key(shape, attrs), len(shape)):
            if item is None:
                next(outer)
            elif isinstance(item, slice):
                start, _, step = item.indices(next(sizes))
                inner.append(next(outer) * step + start)
            else:
                inner.append(item % next(sizes))
        return inner

    return {
        "shape": lambda shape, attrs: np.broadcast_to(0, shape)[key(shape, attrs)].shape,
        "numpy": lambda x, attrs: x[key(x.shape, attrs)],
        "source": source,
    }


def _as_tuples(*names: str) -> Normalise:
    return lambda attrs, types, result: {
        name: integers(value) if name in names else int(value) for name, value in attrs.items()
    }


View(
    name="Reshape",
    aliases=dict.fromkeys(["View", "FlattenGrad"]),
    settings={"shape": None},
    normalise=_target_shape(_fill_in),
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
