"""Which ops the NumPy functions that depend on the order along an axis are traced to."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import take_along_axis
from gkviz.frontends.tracing.reductions import widened_for_sum
from gkviz.frontends.tracing.tensor import Tensor, axes_of, traces


def _scan(op: str, a: Tensor, axis: Any = None, dtype: Any = None) -> Tensor:
    return widened_for_sum(a.reshape(-1) if axis is None else a, dtype).then(op, axis=axis or 0)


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
