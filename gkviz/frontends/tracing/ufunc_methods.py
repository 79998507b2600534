"""Calling a ufunc, with `out` and `where`, and its methods `outer`, `reduce`, `accumulate` and `at`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.masks import Selection
from gkviz.frontends.tracing.numpy_shapes import moveaxis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.reductions import condition, masked
from gkviz.frontends.tracing.subscripts import add_at
from gkviz.frontends.tracing.tensor import (
    Tensor,
    axes_of,
    lift,
    require_target,
    traced_call,
    traces,
    untraceable,
    written,
)
from gkviz.frontends.tracing.ufuncs import computed

# The function that does what `reduce` does, and the arguments of `reduce` that it lacks.
_REDUCTIONS: dict[np.ufunc, tuple[Callable[..., Any], tuple[str, ...]]] = {
    np.add: (np.sum, ()),
    np.multiply: (np.prod, ()),
    np.maximum: (np.max, ("dtype",)),
    np.minimum: (np.min, ("dtype",)),
    np.logical_or: (np.any, ("dtype", "initial")),
    np.logical_and: (np.all, ("dtype", "initial")),
}
_SCANS: dict[np.ufunc, Callable[..., Any]] = {np.add: np.cumsum, np.multiply: np.cumprod}
# These may combine their elements in any order, so a tree of elementwise ops reduces them.
_ASSOCIATIVE = (
    *(np.maximum, np.minimum, np.fmax, np.fmin, np.hypot, np.logaddexp, np.logaddexp2, np.gcd),
    *(np.logical_and, np.logical_or, np.logical_xor, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
)


@traces(np.ufunc)
def _dispatch(ufunc: np.ufunc, method: str, inputs: Sequence[Any], settings: dict[str, Any]) -> Any:
    if any(isinstance(x, Selection) for x in inputs):
        return NotImplemented  # so NumPy asks the selection
    name = f"np.{ufunc.__name__}" if method == "__call__" else f"np.{ufunc.__name__}.{method}"
    if method in ("__call__", "outer"):
        return traced_call(name, _call if method == "__call__" else _outer, ufunc, *inputs, **settings)
    if method == "at" and ufunc is np.add:
        return traced_call(name, add_at, *inputs)
    (out,) = settings.pop("out", (None,))
    settings = {"axis": 0} | {key: value for key, value in settings.items() if key != "dtype" or value is not None}
    if method == "reduce" and ufunc in _REDUCTIONS:
        function, lacks = _REDUCTIONS[ufunc]
        if settings.keys().isdisjoint(lacks):
            return function(lift(inputs[0]), **settings, out=out)
    if method == "accumulate" and ufunc in _SCANS:
        return _SCANS[ufunc](lift(inputs[0]), **settings, out=out)
    if method in ("reduce", "accumulate") and ufunc in _ASSOCIATIVE:
        function = _reduce if method == "reduce" else _accumulate
        return written(traced_call(name, function, ufunc, *inputs, **settings), out)
    raise untraceable(name)


def _call(ufunc: np.ufunc, *inputs: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
    targets = out or (None,) * ufunc.nout
    results = computed(ufunc, inputs, dtype)
    stored = tuple(_stored(result, target, where) for result, target in zip(results, targets, strict=True))
    return stored if ufunc.nout > 1 else stored[0]


def _stored(result: Tensor, out: Any, where: Any) -> Tensor:
    if where is True:
        return written(result, out)
    mask = condition(where)
    if out is None:  # NumPy leaves the other elements uninitialised, so any value is right there
        return result.stretched(np.broadcast_shapes(result.shape, mask.shape))
    require_target(out, result.dtype)
    return written(mask.then("Select", lift(result, out.dtype), out), out)


def _outer(ufunc: np.ufunc, a: Any, b: Any, **settings: Any) -> Any:
    left, right = lift(a).as_array().snapshot(), lift(b).as_array()
    return _call(ufunc, left.reshape(left.shape + (1,) * right.ndim), right, **settings)


def _in_own_dtype(ufunc: np.ufunc, array: Any, dtype: Any) -> Tensor:
    """`array` in the dtype that `ufunc` reduces it in."""
    x = lift(array)
    return lift(x, ufunc.reduce(np.zeros(1, x.dtype), dtype=dtype).dtype).snapshot()


def _reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Tensor:
    """It combines the two halves of the elements, until one is left."""
    x = _in_own_dtype(ufunc, array, dtype)
    axes = axes_of(x, axis) if x.ndim else ()
    kept = tuple(size for one, size in enumerate(x.shape) if one not in axes)
    if initial is None and ufunc.identity is not None:
        initial = ufunc.reduce(np.zeros(0, x.dtype), dtype=x.dtype)
    if where is not True:
        x = masked(x, where, _neutral(ufunc, x.dtype, initial))
    rows: Any = moveaxis(x, axes, range(len(axes))).reshape(math.prod(x.shape[one] for one in axes), *kept)
    if initial is not None:
        rows = np.concatenate([lift(initial, x.dtype).stretched((1, *kept)), rows])
    if not len(rows):
        raise refusal(f"np.{ufunc.__name__} has no identity, so an empty axis needs initial=")
    while len(rows) > 1:
        half = len(rows) // 2
        combined = ufunc(rows[:half], rows[half : 2 * half])
        rows = np.concatenate([combined, rows[-1:]]) if len(rows) % 2 else combined
    shape = tuple(1 if one in axes else size for one, size in enumerate(x.shape)) if keepdims else kept
    return lift(rows).then("Reshape", shape=shape)


def _neutral(ufunc: np.ufunc, dtype: np.dtype[Any], initial: Any) -> Any:
    """What can stand in for an element that `where` leaves out."""
    if ufunc.identity is not None:
        return ufunc.reduce(np.zeros(0, dtype), dtype=dtype)
    if initial is None:
        raise refusal(f"np.{ufunc.__name__} has no identity, so where= needs initial=")
    return initial


def _accumulate(ufunc: np.ufunc, array: Any, axis: int, dtype: Any = None) -> Tensor:
    """Each pass combines every element with the one before it at twice the last distance."""
    rows: Any = moveaxis(_in_own_dtype(ufunc, array, dtype), axis, 0)
    distance = 1
    while distance < len(rows):
        rows = np.concatenate([rows[:distance], ufunc(rows[:-distance], rows[distance:])])
        distance *= 2
    return moveaxis(rows, 0, axis).snapshot()
