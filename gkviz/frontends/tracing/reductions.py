"""Which ops NumPy's sums, products, extremes and norms are traced to."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, axes_of, lift, traces
from gkviz.ir.types import FLOATS


def condition(where: Any, shape: tuple[int, ...] | None = None) -> Tensor:
    """A `where=` argument as a tensor, broadcast to `shape` if that is given."""
    mask = lift(where) if hasattr(where, "dtype") else lift(where, bool)
    if mask.dtype != bool:
        raise refusal(f"where= takes booleans, not {mask.dtype}")
    return mask if shape is None else mask.stretched(shape)


def reduced(op: str, x: Tensor, axis: Any, *, keepdims: bool) -> Tensor:
    axes = () if not x.ndim and axis in (0, -1) else axes_of(x, axis)  # NumPy lets a scalar have that one axis
    return x.then(op, axis=axes, keep_dims=keepdims, skip_mode=True)


def masked(x: Tensor, where: Any, filler: Any) -> Tensor:
    """`x`, with `filler` in place of the elements that `where` leaves out."""
    return x if where is True else condition(where, x.shape).then("Select", x, lift(filler, x.dtype))


def widened_for_sum(a: Any, dtype: Any) -> Tensor:
    x = lift(a)
    return lift(x, np.zeros(0, x.dtype).sum(dtype=dtype).dtype)


def as_floats(a: Any, dtype: Any = None) -> Tensor:
    x = lift(a)
    return lift(x, dtype or (x.dtype if x.dtype.name in FLOATS else "float64"))


def _total(
    op: str,
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = widened_for_sum(a, dtype)
    total = reduced(op, masked(x, where, ufunc.identity), axis, keepdims=keepdims)
    return total if initial is None else ufunc(_start(initial, x), total)


def _extreme(
    op: str,
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = lift(a)
    if initial is None:
        if where is not True:
            raise refusal("the largest or smallest of the elements that a mask picks needs initial=")
        return reduced(op, x, axis, keepdims=keepdims)
    start = _start(initial, x)
    if not x.size:
        return start.then("BroadcastTo", shape=np.zeros(x.shape).sum(axis, keepdims=keepdims).shape)
    return ufunc(start, reduced(op, masked(x, where, start), axis, keepdims=keepdims))


def _start(initial: Any, x: Tensor) -> Tensor:
    start = lift(initial, x.dtype)
    if start.ndim:
        raise refusal(f"initial= takes one number, not a {start.kind}")
    return start


def _truth(op: str, identity: bool, a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Tensor:
    return reduced(op, masked(lift(a), where, identity), axis, keepdims=keepdims)


def _skipping_nan(function: Callable[..., Any], filler: float, a: Tensor, *args: Any, **settings: Any) -> Any:
    return function(masked(a, a == a, filler), *args, **settings)


def _extreme_skipping_nan(
    function: Callable[..., Any], loser: float, a: Tensor, axis: Any = None, *, keepdims: bool = False
) -> Any:
    if a.dtype.name not in FLOATS:
        return function(a, axis, keepdims=keepdims)
    is_number = a == a
    extreme = function(masked(a, is_number, loser), axis, keepdims=keepdims)
    return masked(extreme, is_number.any(axis, keepdims=keepdims), np.nan)


traces(np.sum)(functools.partial(_total, "ReduceSum", np.add))
traces(np.prod)(functools.partial(_total, "ReduceProd", np.multiply))
traces(np.max, np.amax)(functools.partial(_extreme, "ReduceMax", np.maximum))
traces(np.min, np.amin)(functools.partial(_extreme, "ReduceMin", np.minimum))
traces(np.all)(functools.partial(_truth, "ReduceAll", True))
traces(np.any)(functools.partial(_truth, "ReduceAny", False))
traces(np.nansum)(functools.partial(_skipping_nan, np.sum, 0))
traces(np.nanprod)(functools.partial(_skipping_nan, np.prod, 1))
traces(np.nanmax)(functools.partial(_extreme_skipping_nan, np.max, -np.inf))
traces(np.nanmin)(functools.partial(_extreme_skipping_nan, np.min, np.inf))
traces(np.ptp)(lambda a, axis=None, *, keepdims=False: a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims))
traces(np.count_nonzero)(lambda a, axis=None, *, keepdims=False: (a != 0).sum(axis, keepdims=keepdims))


@traces(np.linalg.norm)
def _norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, is_vector = as_floats(x), len(axes_of(x, axis)) == 1
    if ord is None or ord == (2 if is_vector else "fro"):
        return np.sqrt(reduced("ReduceSum", x * x, axis, keepdims=keepdims))
    if not is_vector or isinstance(ord, str):
        raise refusal(f"a norm of order {ord} can be traced along one axis only")
    if math.isinf(ord):
        return reduced("ReduceMax" if ord > 0 else "ReduceMin", abs(x), axis, keepdims=keepdims)
    terms = lift(x != 0, x.dtype) if ord == 0 else abs(x) if ord == 1 else abs(x) ** float(ord)
    total = reduced("ReduceSum", terms, axis, keepdims=keepdims)
    return total if ord in (0, 1) else total ** (1 / float(ord))
