"""Which ops each NumPy function is traced to."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import FUNCTIONS, UFUNCS, Tensor, lift
from gkviz.ir.types import FLOATS, widened
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise

Traced = TypeVar("Traced", bound=Callable[..., Any])


def _ufunc(op: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(op, *others)


def _bitwise(on_booleans: str, on_integers: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(on_booleans if first.dtype == bool else on_integers, *others)


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    left, right = (a.reshape(1, -1) if a.ndim == 1 else a), (b.reshape(-1, 1) if b.ndim == 1 else b)
    product = left.then("MatMul" if left.ndim == right.ndim == 2 else "BatchMatMul", right)
    shape = product.shape[:-2] + product.shape[-2:][a.ndim == 1 : 2 - (b.ndim == 1)]
    return product if shape == product.shape else product.reshape(shape)


def _reciprocal(x: Tensor) -> Tensor:
    return x.then("Reciprocal").astype(x.dtype, copy=False)


# An op whose NumPy meaning is a ufunc is what that ufunc traces to.
UFUNCS.update(
    {
        op.numpy.__name__: _ufunc(op.name)
        for op in OPS.values()
        if isinstance(op, Elementwise) and op.numpy.__name__.isidentifier()
    }
)
UFUNCS.update(
    bitwise_and=_bitwise("LogicalAnd", "BitwiseAnd"),
    bitwise_or=_bitwise("LogicalOr", "BitwiseOr"),
    bitwise_xor=_bitwise("LogicalXor", "BitwiseXor"),
    invert=_bitwise("LogicalNot", "Invert"),
    fabs=_ufunc("Abs"),
    expit=_ufunc("Sigmoid"),
    positive=Tensor.copy,
    reciprocal=_reciprocal,
    matmul=_matmul,
)


def traces(*functions: Any) -> Callable[[Traced], Traced]:
    def register(traced: Traced) -> Traced:
        FUNCTIONS.update(dict.fromkeys(functions, traced))
        return traced

    return register


def _axes(x: Tensor, axis: Any) -> tuple[int, ...]:
    try:
        return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)
    except ValueError as error:
        raise refusal(str(error)) from None


def _reduce(op: str, a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return a.then(op, axis=_axes(a, axis), keep_dims=keepdims, skip_mode=True)


def _accumulate(op: str, a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(op, lift(a, np.zeros(0, a.dtype).sum(dtype=dtype).dtype), axis, keepdims=keepdims)


traces(np.sum)(functools.partial(_accumulate, "ReduceSum"))
traces(np.prod)(functools.partial(_accumulate, "ReduceProd"))
traces(np.max, np.amax)(functools.partial(_reduce, "ReduceMax"))
traces(np.min, np.amin)(functools.partial(_reduce, "ReduceMin"))
traces(np.all)(functools.partial(_reduce, "ReduceAll"))
traces(np.any)(functools.partial(_reduce, "ReduceAny"))


def _as_floats(a: Tensor, dtype: Any) -> Tensor:
    return lift(a, dtype or (a.dtype if a.dtype.name in FLOATS else "float64"))


def _count(a: Tensor, axis: Any) -> int:
    return math.prod(a.shape[one] for one in _axes(a, axis))


@traces(np.mean)
def _mean(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    if dtype is not None and np.dtype(dtype).kind in "biu":
        raise refusal("a mean in an integer dtype cannot be traced; take the mean, and convert it with astype")
    x = _as_floats(a, dtype)
    return x.then("ReduceMean", axis=_axes(a, axis), keep_dims=keepdims) if _axes(a, axis) else x.copy()


@traces(np.var)
def _var(a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    x = _as_floats(a, dtype)
    wide = lift(x, widened(x.dtype.name))
    centred = wide - _mean(wide, axis, keepdims=True)
    total = _reduce("ReduceSum", centred * centred, axis, keepdims=keepdims)
    return lift(total / max(_count(a, axis) - ddof, 0), x.dtype)


@traces(np.std)
def _std(a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return _var(a, axis, dtype, ddof=ddof, keepdims=keepdims).then("Sqrt")


def _promoted(values: Sequence[Any]) -> list[Tensor]:
    operands = [value if type(value) in (int, float) else lift(value) for value in values]
    dtype = np.result_type(
        *((x.promotes_as() if x.is_python else x.dtype) if isinstance(x, Tensor) else x for x in operands)
    )
    return [lift(operand, dtype) for operand in operands]


@traces(np.where)
def _where(condition: Any, x: Any, y: Any) -> Tensor:
    return lift(condition, bool).then("Select", *_promoted([x, y]))


@traces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (a_min if min is None else min), (a_max if max is None else max)
    if lift(a).dtype.kind in "iu":  # a Python bound beyond the dtype's range clips nothing
        limits = np.iinfo(lift(a).dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    raised = lift(a) if low is None else np.maximum(lift(a), low)
    return raised.copy() if high is None and low is None else raised if high is None else np.minimum(raised, high)


@traces(np.concatenate)
def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Tensor:
    first, *others = (x.reshape(-1) if axis is None else x for x in _promoted(arrays))
    return first.then("Concat", *others, axis=axis or 0)


@traces(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    return _concatenate([_expand_dims(lift(x), axis) for x in arrays], axis)


@traces(np.split)
def _split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    (axis,) = _axes(ary, axis)
    parts = np.split(np.arange(ary.shape[axis]), indices_or_sections)
    return [
        ary[(slice(None),) * axis + (slice(int(part[0]), int(part[-1]) + 1) if part.size else slice(0),)]
        for part in parts
    ]


@traces(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Tensor:
    return (lift(a).reshape(-1) if axis is None else lift(a)).then("Gather", lift(indices), axis=axis or 0)


@traces(np.dot)
def _dot(a: Any, b: Any) -> Tensor:
    left, right = _promoted([a, b])
    if not (left.ndim and right.ndim in (1, 2)):
        raise refusal("np.dot can be traced on vectors and matrices only; use * or @")
    return _matmul(left, right)


@traces(np.expand_dims)
def _expand_dims(a: Tensor, axis: Any) -> Tensor:
    return a.reshape(np.expand_dims(np.broadcast_to(0, a.shape), axis).shape)


@traces(np.swapaxes)
def _swapaxes(a: Tensor, axis1: int, axis2: int) -> Tensor:
    perm = list(range(a.ndim))
    (first,), (second,) = _axes(a, axis1), _axes(a, axis2)
    perm[first], perm[second] = second, first
    return a.transpose(perm)


@traces(np.moveaxis)
def _moveaxis(a: Tensor, source: Any, destination: Any) -> Tensor:
    return a.transpose(np.moveaxis(np.broadcast_to(0, range(a.ndim)), source, destination).shape)


def _filled(a: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    return lift(fill_value, dtype or a.dtype).then("BroadcastTo", shape=a.shape)


traces(np.full_like)(_filled)
traces(np.zeros_like)(lambda a, dtype=None: _filled(a, 0, dtype))
traces(np.ones_like)(lambda a, dtype=None: _filled(a, 1, dtype))
traces(np.reshape)(lambda a, shape: a.reshape(shape))
traces(np.ravel)(lambda a: a.reshape(-1))
traces(np.squeeze)(lambda a, axis=None: a.reshape(np.broadcast_to(0, a.shape).squeeze(axis).shape))
traces(np.transpose)(lambda a, axes=None: a.transpose(axes))
traces(np.broadcast_to)(lambda array, shape: array.view("BroadcastTo", shape=shape))
traces(np.tile)(lambda A, reps: A.then("Tile", multiples=reps))
traces(np.astype)(Tensor.astype)
traces(np.copy)(Tensor.copy)
traces(np.shape)(lambda a: a.shape)
traces(np.ndim)(lambda a: a.ndim)
