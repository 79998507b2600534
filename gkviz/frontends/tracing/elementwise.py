"""Which ops NumPy's choices, reductions and products are traced to."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import moveaxis, take_along_axis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, axes_of, lift, promoted, traces
from gkviz.frontends.tracing.ufuncs import matmul
from gkviz.ir.types import FLOATS, widened


def _reduce(op: str, a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return a.then(op, axis=axes_of(a, axis), keep_dims=keepdims, skip_mode=True)


def _widened_for_sum(a: Tensor, dtype: Any) -> Tensor:
    return lift(a, np.zeros(0, a.dtype).sum(dtype=dtype).dtype)


def _accumulate(op: str, a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce(op, _widened_for_sum(a, dtype), axis, keepdims=keepdims)


traces(np.sum)(functools.partial(_accumulate, "ReduceSum"))
traces(np.prod)(functools.partial(_accumulate, "ReduceProd"))
traces(np.max, np.amax)(functools.partial(_reduce, "ReduceMax"))
traces(np.min, np.amin)(functools.partial(_reduce, "ReduceMin"))
traces(np.all)(functools.partial(_reduce, "ReduceAll"))
traces(np.any)(functools.partial(_reduce, "ReduceAny"))


def _as_floats(a: Tensor, dtype: Any) -> Tensor:
    return lift(a, dtype or (a.dtype if a.dtype.name in FLOATS else "float64"))


def _count(a: Tensor, axis: Any) -> int:
    return math.prod(a.shape[one] for one in axes_of(a, axis))


@traces(np.mean)
def _mean(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    if dtype is not None and np.dtype(dtype).kind in "biu":
        raise refusal("a mean in an integer dtype cannot be traced; take the mean, and convert it with astype")
    x = _as_floats(a, dtype)
    return x.then("ReduceMean", axis=axes_of(a, axis), keep_dims=keepdims) if axes_of(a, axis) else x.copy()


@traces(np.var)
def _var(
    a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False, correction: int = 0
) -> Tensor:
    x = _as_floats(a, dtype)
    wide = lift(x, widened(x.dtype.name))
    centred = wide - _mean(wide, axis, keepdims=True)
    total = _reduce("ReduceSum", centred * centred, axis, keepdims=keepdims)
    return lift(total / max(_count(a, axis) - (ddof or correction), 0), x.dtype)


@traces(np.std)
def _std(a: Tensor, axis: Any = None, dtype: Any = None, **settings: Any) -> Tensor:
    return _var(a, axis, dtype, **settings).then("Sqrt")


@traces(np.where)
def _where(condition: Any, x: Any, y: Any) -> Tensor:
    return lift(condition, bool).then("Select", *promoted([x, y])).as_array()


@traces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (a_min if min is None else min), (a_max if max is None else max)
    if lift(a).dtype.kind in "iu":  # a Python bound beyond the dtype's range clips nothing
        limits = np.iinfo(lift(a).dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    x = lift(a).as_array()
    raised = x if low is None else np.maximum(x, low)
    return raised.then("Load") if high is None and low is None else raised if high is None else np.minimum(raised, high)


@traces(np.nan_to_num)
def _nan_to_num(x: Tensor, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind != "f":
        return x.copy()
    limits, y = np.finfo(x.dtype), x
    for is_special, given, usual in (
        (x != x, nan, 0),
        (x == np.inf, posinf, limits.max),
        (x == -np.inf, neginf, limits.min),
    ):
        y = _where(is_special, lift(usual if given is None else given, x.dtype), y)
    return y if y.ndim else y[()]


def _arrays(values: Sequence[Any]) -> list[Tensor]:
    return promoted([lift(value).as_array() for value in values])


@traces(np.einsum)
def _einsum(subscripts: str, /, *operands: Any, optimize: Any = False) -> Tensor:
    if not isinstance(subscripts, str):
        raise refusal("np.einsum can be traced with its subscripts as a string")
    first, *others = _arrays(operands)
    probes = [np.zeros((1,) * x.ndim) for x in (first, *others)]
    if np.shares_memory(np.einsum(subscripts, *probes), probes[0]):
        return first.viewed("Einsum", equation=subscripts)
    return first.then("Einsum", *others, equation=subscripts)


@traces(np.dot)
def _dot(a: Any, b: Any) -> Tensor:
    left, right = _arrays([a, b])
    if not (left.ndim and right.ndim):
        return left.then("Mul", right)
    return matmul(left, right) if right.ndim <= 2 else _tensordot(left, right, ([-1], [-2]))


@traces(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    left, right = _arrays([a, b])
    inner_a, inner_b = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    inner_a, inner_b = axes_of(left, inner_a), axes_of(right, inner_b)
    if (sizes := [left.shape[axis] for axis in inner_a]) != [right.shape[axis] for axis in inner_b]:
        raise refusal(f"the axes to sum over differ in size between a {left.kind} and a {right.kind}")
    left, right = moveaxis(left, inner_a, range(-len(sizes), 0)), moveaxis(right, inner_b, range(len(sizes)))
    rows, columns = left.shape[: left.ndim - len(sizes)], right.shape[len(sizes) :]
    depth = math.prod(sizes)
    return matmul(left.reshape(math.prod(rows), depth), right.reshape(depth, math.prod(columns))).reshape(
        rows + columns
    )


traces(np.inner)(lambda a, b: _tensordot(a, b, ([-1], [-1])) if np.ndim(a) and np.ndim(b) > 1 else _dot(a, b))
traces(np.outer)(lambda a, b: lift(a).reshape(-1, 1) * lift(b).reshape(-1))
traces(np.round, np.around)(lambda a, decimals=0: a.then("Round", decimals=decimals))
traces(np.ptp)(lambda a, axis=None, *, keepdims=False: a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims))
traces(np.count_nonzero)(lambda a, axis=None, *, keepdims=False: (a != 0).sum(axis, keepdims=keepdims))


@traces(np.linalg.norm)
def _norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, is_vector = _as_floats(x, None), len(axes_of(x, axis)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return np.sqrt(_reduce("ReduceSum", x * x, axis, keepdims=keepdims))
    if not is_vector or isinstance(ord, str):
        raise refusal(f"a norm of order {ord} can be traced along one axis only")
    if math.isinf(ord):
        return _reduce("ReduceMax" if ord > 0 else "ReduceMin", abs(x), axis, keepdims=keepdims)
    terms = lift(x != 0, x.dtype) if ord == 0 else abs(x) if ord == 1 else abs(x) ** float(ord)
    total = _reduce("ReduceSum", terms, axis, keepdims=keepdims)
    return total if ord in (0, 1) else total ** (1 / float(ord))


def _scan(op: str, a: Tensor, axis: Any = None, dtype: Any = None) -> Tensor:
    return _widened_for_sum(a.reshape(-1) if axis is None else a, dtype).then(op, axis=axis or 0)


def _arg_extreme(op: str, a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return a.then(op, dim=axis, keepdim=keepdims)


traces(np.cumsum)(functools.partial(_scan, "CumSum"))
traces(np.cumprod)(functools.partial(_scan, "CumProd"))
traces(np.argmax)(functools.partial(_arg_extreme, "ArgMaxExt"))
traces(np.argmin)(functools.partial(_arg_extreme, "ArgMinExt"))


@traces(np.argsort)
def _argsort(a: Tensor, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    return (a.reshape(-1) if axis is None else a).then("ArgSort", axis=axis or 0)


@traces(np.sort)
def _sort(a: Tensor, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    return take_along_axis(a, _argsort(a, axis), axis)


@traces(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1) -> Any:
    leading = (slice(None),) * axes_of(a, axis)[0]
    for _ in range(n):
        later, earlier = a[*leading, 1:], a[*leading, :-1]
        a = later != earlier if a.dtype == bool else later - earlier
    return a
