"""Tracing `x[key]` and `x[key] = value`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.masks import Masked
from gkviz.frontends.tracing.numpy_shapes import fitted, moveaxis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, lift, promoted, require_plain, traces
from gkviz.ops.views import per_axis, slice_settings


def _items(x: Tensor, key: Any) -> list[Any]:
    """Each is an int, a slice of ints, None, `...` or a tensor."""

    def item(given: Any) -> Any:
        if isinstance(given, slice):
            ends = (given.start, given.stop, given.step)
            if any(isinstance(end, Tensor) for end in ends):
                raise refusal("the ends of a slice cannot be traced tensors; index with start + np.arange(length)")
            return slice(*(None if end is None else operator.index(end) for end in ends))
        if isinstance(given, list | tuple | range) and not given:
            return lift(given, "int64")
        if isinstance(given, Tensor | list | tuple | range | np.ndarray | bool | np.bool_):
            return lift(given)
        if given is None or given is ...:
            return given
        return operator.index(given) if hasattr(given, "__index__") or np.isscalar(given) else lift(given)

    given = key if isinstance(key, tuple) else (key,)
    for one in given:
        if isinstance(one, np.ndarray) and not isinstance(one, Tensor):
            require_plain(one)
    if any(map(_is_plain_mask, given)):
        np.broadcast_to(False, x.shape)[tuple(0 if isinstance(one, Tensor) else one for one in given)]  # or it raises
    return [item(part) for one in given for part in (np.nonzero(one) if _is_plain_mask(one) else [one])]


def _is_plain_mask(item: Any) -> bool:
    is_plain = isinstance(item, list | np.ndarray) and not isinstance(item, Tensor)
    return is_plain and np.ndim(item) > 0 and np.asarray(item).dtype == bool


def _is_whole(item: Any) -> bool:
    return item is ... or (isinstance(item, slice) and item == slice(None))


def _is_basic(items: Sequence[Any]) -> bool:
    return not any(isinstance(item, Tensor) for item in items)


def _has_mask(items: Sequence[Any]) -> bool:
    return any(isinstance(item, Tensor) and item.dtype == bool for item in items)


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
def _get(x: Tensor, key: Any) -> Any:
    items = _items(x, key)
    if _has_mask(items):
        return Masked(x, items).selection()
    if all(item is None or _is_whole(item) for item in items):
        result = x.then("Reshape", shape=np.broadcast_to(0, x.shape)[tuple(items)].shape)
    else:
        result = x.then("StridedSlice", **slice_settings(items)) if _is_basic(items) else _Fancy(x, items).gathered()
    # NumPy gives a scalar for one element, a copy if an array is in the index, and else a view.
    is_element = not result.ndim and not any(item is ... for item in items)
    is_view = not is_element and all(item.is_scalar for item in items if isinstance(item, Tensor))
    return result.as_part(x, items) if is_view else result


class _Fancy:
    """An index that has arrays. Beside one, an int counts as an array too."""

    def __init__(self, x: Tensor, items: Sequence[Any]) -> None:
        written = [position for position, item in enumerate(items) if isinstance(item, Tensor | int)]
        spelled = per_axis([0 if isinstance(item, Tensor) else item for item in items], x.ndim)
        self.indices = [items[position] for position in written]
        self.coordinates = _coordinates(self.indices)
        self.rest = tuple(slice(None) if isinstance(item, int) else item for item in spelled)
        self.part: Tensor = x if all(map(_is_whole, self.rest)) else _get(x, self.rest)
        self.axes = [axis for axis, item in enumerate(spelled) if isinstance(item, int)]  # of the part
        self.front, self.made = list(range(len(self.axes))), list(range(self.coordinates.ndim - 1))
        # The arrays' axes stay in place if they are neighbours, and else go first.
        start = self.axes[0] * (written[-1] - written[0] < len(written))
        self.placed = [start + axis for axis in self.made]

    def gathered(self) -> Tensor:
        if len(self.axes) == 1:
            return self.part.then("Gather", self.indices[0], axis=self.axes[0])
        picked = _moved(self.part, self.axes, self.front).then("GatherNd", self.coordinates)
        return _moved(picked, self.made, self.placed)

    def scattered(self, op: str, value: Any) -> Tensor:
        """The part, with `value` at the indexed places."""
        target = _moved(self.part, self.axes, self.front)
        picked = np.broadcast_to(0, self.coordinates.shape[:-1] + target.shape[len(self.axes) :])
        updates = fitted(value, target.dtype, np.moveaxis(picked, self.made, self.placed).shape)
        return _moved(target.then(op, self.coordinates, _moved(updates, self.placed, self.made)), self.front, self.axes)


def _moved(x: Tensor, source: list[int], destination: list[int]) -> Tensor:
    return x if source == destination else moveaxis(x, source, destination)


@traces(operator.setitem)
def _set(x: Tensor, key: Any, value: Any) -> None:
    items = _items(x, key)
    if isinstance(value, Tensor) and value.is_part(x, items):
        return  # `x[key] += y` has already written through
    if all(map(_is_whole, items)):
        x.update(fitted(value, x.dtype, x.shape) if np.ndim(value) > x.ndim else lift(value, x.dtype))
    elif _is_basic(items):
        updates = fitted(value, x.dtype, np.broadcast_to(0, x.shape)[tuple(items)].shape)
        x.update(x.then("TensorCopySlices", updates, **slice_settings(items)))
    elif _has_mask(items):
        Masked(x, items).assign(value)
    else:
        _scatter("TensorScatterUpdate", x, items, value)


def add_at(x: Any, key: Any, value: Any) -> None:
    if not isinstance(x, Tensor) or _is_basic(items := _items(x, key)):
        raise refusal("np.add.at can be traced on a tensor, such as np.zeros(n, like=x), at an array of indices")
    if not np.can_cast(promoted([x, value])[0].dtype, x.dtype, "same_kind"):
        raise refusal(f"np.add.at would round each sum to {x.dtype}; convert what it adds with astype")
    _scatter("TensorScatterAdd", x, items, value)


def _scatter(op: str, x: Tensor, items: list[Any], value: Any) -> None:
    fancy = _Fancy(x, items)
    _set(x, fancy.rest, fancy.scattered(op, value))
