"""Which ops the NumPy functions that only move elements are traced to."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from gkviz.frontends.tracing.borrowing import Borrowed
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, axes_of, lift, promoted, traces
from gkviz.frontends.tracing.trees import leaves
from gkviz.program.array_likes import has_own_rules


@traces(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Tensor:
    first, *others = (x.reshape(-1) if axis is None else x for x in promoted(arrays))
    return first.then("Concat", *others, axis=axis or 0)


@traces(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    return _concatenate([_expand_dims(lift(x), axis) for x in arrays], axis)


def _at_least(rank: int, array: Any) -> Tensor:
    x = lift(array)
    return x if x.ndim >= rank else x.reshape((1,) * (rank - x.ndim) + x.shape)


traces(np.atleast_1d)(functools.partial(_at_least, 1))
traces(np.atleast_2d)(functools.partial(_at_least, 2))
traces(np.append)(lambda arr, values, axis=None: _concatenate([_asarray(arr), _asarray(values)], axis))
traces(np.column_stack)(lambda tup: _concatenate([x if np.ndim(x) > 1 else lift(x).reshape(-1, 1) for x in tup], 1))
traces(np.vstack)(lambda tup: _concatenate([_at_least(2, x) for x in tup]))
traces(np.hstack)(lambda tup: _concatenate([_at_least(1, x) for x in tup], int(lift(tup[0]).ndim > 1)))


def _split(cutter: Any, ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    (axis,) = axes_of(ary, axis)
    parts = cutter(np.arange(ary.shape[axis]), indices_or_sections)
    return [
        ary[(slice(None),) * axis + (slice(int(part[0]), int(part[-1]) + 1) if part.size else slice(0),)]
        for part in parts
    ]


traces(np.split)(functools.partial(_split, np.split))
traces(np.array_split)(functools.partial(_split, np.array_split))


@traces(np.pad)
def _pad(
    array: Tensor, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0, reflect_type: str = "even"
) -> Tensor:
    if reflect_type != "even":
        raise refusal("np.pad can be traced with even reflections only")
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu" or widths.min(initial=0) < 0:
        raise refusal("np.pad takes whole widths from 0 up")
    margins = np.broadcast_to(widths, (array.ndim, 2))
    if mode == "constant":
        if isinstance(constant_values, Tensor) or np.size(constant_values) != 1:
            raise refusal("np.pad can be traced with one plain number to pad with; use np.concatenate")
        value = np.pad(np.zeros(0, array.dtype), (1, 0), constant_values=np.ravel(constant_values)).item()
        return array.then("ConstantPadND", paddings=tuple(margins[::-1].ravel().tolist()), value=value)
    # MirrorPad copies the axis once at most. A wider margin gathers the places that NumPy gives it.
    widest = np.array(array.shape) - (mode == "reflect")  # a reflection leaves out the edge
    is_wide = (margins.max(axis=1) > widest) & (mode in ("reflect", "symmetric", "wrap"))
    for axis in np.flatnonzero(is_wide).tolist():
        array = _take(array, np.pad(np.arange(array.shape[axis]), margins[axis], cast("Any", mode)), axis)
    narrow = np.where(is_wide[:, None], 0, margins)
    return array.then("MirrorPad", paddings=tuple(narrow.ravel().tolist()), mode="circular" if mode == "wrap" else mode)


@traces(np.repeat)
def _repeat(a: Tensor, repeats: Any, axis: int | None = None) -> Tensor:
    x = a.reshape(-1) if axis is None else a
    (axis,) = axes_of(x, axis or 0)
    if np.ndim(repeats):
        return _take(x, np.arange(x.shape[axis]).repeat(repeats), axis)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    spread = _expand_dims(x, axis + 1).then("BroadcastTo", shape=(*before, size, int(repeats), *after))
    return spread.reshape((*before, size * int(repeats), *after))


@traces(np.roll)
def _roll(a: Tensor, shift: Any, axis: Any = None) -> Tensor:
    if axis is None:
        return a.then("Roll", shift=int(np.sum(shift)))
    shifts, axes = (tuple(one.ravel().tolist()) for one in np.broadcast_arrays(shift, axis))
    return a.then("Roll", shift=shifts, axis=axes)


@traces(np.flip)
def _flip(m: Tensor, axis: Any = None) -> Tensor:
    return m[tuple(slice(None, None, -1) if one in axes_of(m, axis) else slice(None) for one in range(m.ndim))]


@traces(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Tensor:
    x, places = lift(arr).reshape(-1) if axis is None else lift(arr), lift(indices)
    (axis,) = axes_of(x, axis or 0)
    others = np.broadcast_shapes(*((*one.shape[:axis], 1, *one.shape[axis + 1 :]) for one in (x, places)))
    x, places = (one.stretched((*others[:axis], one.shape[axis], *others[axis + 1 :])) for one in (x, places))
    return x.then("GatherD", places, axis=axis)


@traces(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Tensor:
    return (lift(a).reshape(-1) if axis is None else lift(a)).then("Gather", lift(indices), axis=axis or 0)


@traces(np.expand_dims)
def _expand_dims(a: Tensor, axis: Any) -> Tensor:
    return a.reshape(np.expand_dims(np.broadcast_to(0, a.shape), axis).shape)


@traces(np.swapaxes)
def _swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    perm = list(range(a.ndim))
    (first,), (second,) = axes_of(a, axis1), axes_of(a, axis2)
    perm[first], perm[second] = second, first
    return a.transpose(perm)


@traces(np.moveaxis)
def moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    return a.transpose(np.moveaxis(np.broadcast_to(0, range(a.ndim)), source, destination).shape)


def fitted(value: Any, dtype: Any, shape: tuple[int, ...]) -> Tensor:
    """As NumPy fits a value to the place that it is assigned to."""
    tensor = lift(value, dtype)
    if tensor.ndim > len(shape):
        tensor = tensor.reshape(tensor.shape[tensor.ndim - len(shape) :])
    return tensor.stretched(shape)


def _filled(a: Tensor, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    return lift(fill_value, dtype or a.dtype).then("BroadcastTo", shape=a.shape if shape is None else shape).as_array()


def _triangle(op: str, m: Tensor, k: int = 0) -> Tensor:
    return m.stretched(m.shape * 2 if m.ndim == 1 else m.shape).then(op, diagonal=k)


def _made(maker: Callable[..., Any], *args: Any, **kwargs: Any) -> Tensor:
    """With `like=x`, a new array is a tensor, which tensors can index and be written into."""
    return lift(maker(*args, **kwargs))


def _asarray(a: Any, dtype: Any = None) -> Tensor:
    if isinstance(a, list | tuple) and any(isinstance(leaf, Tensor) for leaf in leaves(a)):
        return lift(_stack([_asarray(item) for item in a]), dtype)
    return lift(a, dtype).as_array()


def _converted(a: Any, dtype: Any) -> Tensor:
    """The user asks for the conversion, so a masked array or a Series may lose its rules here."""
    return _asarray(np.asarray(a) if has_own_rules(a) and not isinstance(a, Tensor) else a, dtype)


@traces(np.asarray)
def _converted_without_copy(a: Any, dtype: Any = None) -> Tensor:
    tensor = _converted(a, dtype)
    if isinstance(a, np.ndarray) and not isinstance(a, Tensor) and a.dtype == tensor.dtype:
        tensor.borrowed = Borrowed(a)
    return tensor


for _maker in (np.zeros, np.ones, np.empty, np.full, np.arange, np.eye, np.identity):
    traces(_maker)(functools.partial(_made, np.zeros if _maker is np.empty else _maker))
traces(np.array)(lambda object, dtype=None: _converted(object, dtype).copy())

traces(np.full_like)(_filled)
traces(np.zeros_like, np.empty_like)(lambda a, dtype=None, *, shape=None: _filled(a, 0, dtype, shape=shape))
traces(np.ones_like)(lambda a, dtype=None, *, shape=None: _filled(a, 1, dtype, shape=shape))
traces(np.tril)(functools.partial(_triangle, "Tril"))
traces(np.triu)(functools.partial(_triangle, "Triu"))
traces(np.reshape)(lambda a, shape: a.reshape(shape))
traces(np.ravel)(lambda a: a.reshape(-1))
traces(np.squeeze)(lambda a, axis=None: a.reshape(np.broadcast_to(0, a.shape).squeeze(axis).shape))
traces(np.transpose)(lambda a, axes=None: a.transpose(axes))
traces(np.broadcast_to)(lambda array, shape: array.viewed("BroadcastTo", shape=shape))
traces(np.tile)(lambda A, reps: A.then("Tile", multiples=reps))
traces(np.astype)(Tensor.astype)
traces(np.copy)(lambda a: a.copy().as_array())
traces(np.shape)(lambda a: a.shape)
traces(np.size)(lambda a, axis=None: a.size if axis is None else a.shape[axis])
traces(np.matrix_transpose)(lambda x: x.mT)
traces(np.ndim)(lambda a: a.ndim)
