"""Tracing `x[key]` and `x[key] = value`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import moveaxis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, lift, traces
from gkviz.ops.views import per_axis, slice_settings


def _items(key: Any) -> list[Any]:
    """Each is an int, a slice of ints, None, `...` or a tensor."""

    def item(given: Any) -> Any:
        if isinstance(given, slice):
            ends = (given.start, given.stop, given.step)
            if any(isinstance(end, Tensor) for end in ends):
                raise refusal("the ends of a slice cannot be traced tensors; index with start + np.arange(length)")
            return slice(*(None if end is None else operator.index(end) for end in ends))
        if isinstance(given, Tensor | list | tuple | np.ndarray | bool | np.bool_):
            return lift(given)
        return given if given is None or given is ... else operator.index(given)

    return list(map(item, key if isinstance(key, tuple) else (key,)))


def _is_whole(item: Any) -> bool:
    return item is ... or (isinstance(item, slice) and item == slice(None))


def _is_basic(items: Sequence[Any]) -> bool:
    return not any(isinstance(item, Tensor) for item in items)


def _coordinates(indices: Sequence[Any]) -> Tensor:
    """Index arrays, broadcast together and side by side on a last axis."""
    arrays = [lift(index) for index in indices]
    if any(array.dtype.kind not in "iu" for array in arrays):
        raise refusal("only integers can index a traced tensor, whose size must be known; use np.take or np.where")
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    wide = [lift(array, "int64" if len(arrays) > 1 else None) for array in arrays]
    first, *others = (x.stretched(shape).reshape(*shape, 1) for x in wide)
    return first.then("Concat", *others, axis=-1) if others else first


@traces(operator.getitem)
def _get(x: Tensor, key: Any) -> Tensor:
    items = _items(key)
    if all(item is None or _is_whole(item) for item in items):
        result = x.then("Reshape", shape=np.broadcast_to(0, x.shape)[tuple(items)].shape)
    else:
        result = x.then("StridedSlice", **slice_settings(items)) if _is_basic(items) else _gathered(x, items)
    # NumPy gives a scalar for one element, a copy if an array is in the index, and else a view.
    is_element = not result.ndim and not any(item is ... for item in items)
    is_view = not is_element and all(item.is_scalar for item in items if isinstance(item, Tensor))
    return result.as_part(x, items) if is_view else result


def _gathered(x: Tensor, items: Sequence[Any]) -> Tensor:
    """Beside an array, an int counts as one. Their axes stay in place if they are neighbours, and else go first."""
    written = [position for position, item in enumerate(items) if isinstance(item, Tensor | int)]
    indices, are_neighbours = [items[position] for position in written], written[-1] - written[0] < len(written)
    spelled = per_axis([0 if isinstance(item, Tensor) else item for item in items], x.ndim)
    axes = [axis for axis, item in enumerate(spelled) if isinstance(item, int)]
    if not all(map(_is_whole, rest := [slice(None) if isinstance(item, int) else item for item in spelled])):
        x = _get(x, tuple(rest))
    coordinates = _coordinates(indices)
    if len(axes) == 1:
        return x.then("Gather", indices[0], axis=axes[0])
    front = range(len(axes))
    picked = (x if axes == list(front) else moveaxis(x, axes, front)).then("GatherNd", coordinates)
    made = range(coordinates.ndim - 1)
    return moveaxis(picked, made, [axes[0] + axis for axis in made]) if are_neighbours and axes[0] else picked


def _fitted(value: Any, dtype: Any, shape: tuple[int, ...]) -> Tensor:
    """As NumPy fits a value to the place that it is assigned to."""
    tensor = lift(value, dtype)
    if tensor.ndim > len(shape):
        tensor = tensor.reshape(tensor.shape[tensor.ndim - len(shape) :])
    return tensor.stretched(shape)


@traces(operator.setitem)
def _set(x: Tensor, key: Any, value: Any) -> None:
    items = _items(key)
    if isinstance(value, Tensor) and value.is_part(x, items):
        return  # `x[key] += y` has already written through
    if all(map(_is_whole, items)):
        x.update(lift(value, x.dtype))
    elif not _is_basic(items):
        x.update(_scattered(x, items, value))
    else:
        fitted = _fitted(value, x.dtype, np.broadcast_to(0, x.shape)[tuple(items)].shape)
        x.update(x.then("TensorCopySlices", fitted, **slice_settings(items)))


def _scattered(x: Tensor, items: list[Any], value: Any) -> Tensor:
    while _is_whole(items[-1]):
        items.pop()
    if not all(isinstance(item, Tensor | int) for item in items):
        raise refusal("arrays must come first in the index of an update; transpose the tensor, or use np.where")
    if len(items) == 1 and (mask := items[0]).dtype == bool:
        if mask.shape != x.shape[: mask.ndim] or lift(value).size != 1:
            raise refusal("a mask can only set its elements of a tensor to one number; use np.where")
        return x.then("MaskedFill", mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)), _fitted(value, x.dtype, ()))
    coordinates = _coordinates(items)
    updates = _fitted(value, x.dtype, coordinates.shape[:-1] + x.shape[len(items) :])
    return x.then("TensorScatterUpdate", coordinates, updates)
