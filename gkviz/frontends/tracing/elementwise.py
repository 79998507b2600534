"""Which ops the elementwise NumPy functions that are not ufuncs are traced to."""

from __future__ import annotations

from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.reductions import condition
from gkviz.frontends.tracing.tensor import Tensor, lift, promoted, require_target, traces

_INT64 = np.iinfo(np.int64)


@traces(np.where)
def _where(condition: Any, x: Any, y: Any) -> Tensor:
    return lift(condition, bool).then("Select", *promoted([x, y])).as_array()


def _is_traced_int(bound: Any) -> bool:
    return isinstance(bound, Tensor) and bound.promotes_as is int


@traces(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low: Any = a_min if min is None else min
    high: Any = a_max if max is None else max
    if lift(a).dtype.kind in "iu":  # a Python bound beyond the dtype's range clips nothing
        limits = np.iinfo(lift(a).dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
        if _is_traced_int(low) and limits.min > _INT64.min:
            low = np.maximum(low, limits.min).mark_python()
        if _is_traced_int(high) and limits.max < _INT64.max:
            high = np.minimum(high, limits.max).mark_python()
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


@traces(np.round, np.around)
def _round(a: Tensor, decimals: int = 0) -> Any:
    if a.dtype == bool and decimals:
        raise refusal("NumPy rounds booleans only to 0 decimals")
    if a.dtype == bool:
        return np.rint(a)
    if a.dtype != np.float16 or not decimals:
        return a.then("Round", decimals=decimals)
    scale = 10.0 ** abs(decimals)  # NumPy rounds to float16 after each step, which the op does not
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@traces(np.copyto)
def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    source = promoted([dst, src])[1] if lift(src).is_python else lift(src)
    require_target(dst, dst.dtype if casting == "unsafe" else source.dtype)
    dst[...] = source if where is True else _where(condition(where, dst.shape), lift(source, dst.dtype), dst)


traces(np.fix)(lambda x: np.trunc(x))
