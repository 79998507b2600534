"""Which ops NumPy's means, variances and covariances are traced to."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.reductions import as_floats, condition, masked, reduced
from gkviz.frontends.tracing.tensor import Tensor, axes_of, lift, promoted, traces
from gkviz.ir.types import FLOATS, widened


def _floats(a: Any, dtype: Any) -> Tensor:
    if dtype is not None and np.dtype(dtype).kind in "biu":
        raise refusal("a mean or a variance in an integer dtype cannot be traced; convert the result with astype")
    return as_floats(a, dtype)


def _count(x: Tensor, axis: Any, where: Any, *, keepdims: bool) -> Any:
    """How many elements each result takes in: an int, or with a mask a tensor in the dtype of `x`."""
    if where is True:
        return math.prod(x.shape[one] for one in axes_of(x, axis))
    return lift(condition(where, x.shape).sum(axis, keepdims=keepdims), x.dtype)


@traces(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Tensor:
    x = _floats(a, dtype)
    if where is True and axes_of(x, axis):
        return x.then("ReduceMean", axis=axes_of(x, axis), keep_dims=keepdims)
    wide = lift(x, widened(x.dtype.name))
    total = reduced("ReduceSum", masked(wide, where, 0), axis, keepdims=keepdims)
    return lift(total / _count(wide, axis, where, keepdims=keepdims), x.dtype)


@traces(np.var)
def _var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
    correction: float = 0,
) -> Tensor:
    x = _floats(a, dtype)
    wide = lift(x, widened(x.dtype.name))
    centred = wide - (_mean(wide, axis, keepdims=True, where=where) if mean is None else mean)
    total = reduced("ReduceSum", masked(centred * centred, where, 0), axis, keepdims=keepdims)
    freedom = _count(wide, axis, where, keepdims=keepdims) - (ddof or correction)
    variance = total / (np.maximum(freedom, 0) if isinstance(freedom, Tensor) else max(freedom, 0))
    return lift(variance, x.dtype if mean is None or dtype else promoted([x, mean])[0].dtype)


@traces(np.std)
def _std(a: Any, axis: Any = None, dtype: Any = None, **settings: Any) -> Tensor:
    return _var(a, axis, dtype, **settings).then("Sqrt")


@traces(np.nanmean)
def _mean_skipping_nan(a: Tensor, *args: Any, where: Any = True, **settings: Any) -> Tensor:
    return _mean(a, *args, where=(a == a) & condition(where), **settings)


@traces(np.nanvar)
def _var_skipping_nan(a: Tensor, axis: Any = None, dtype: Any = None, *, where: Any = True, **settings: Any) -> Tensor:
    """Unlike `np.var`, it is NaN and not infinite where `ddof` leaves no degree of freedom."""
    if a.dtype.name not in FLOATS:
        return _var(a, axis, dtype, where=where, **settings)
    counted = (a == a) & condition(where)
    count = counted.sum(axis, keepdims=settings.get("keepdims", False))
    has_freedom = count > (settings.get("ddof") or settings.get("correction", 0))
    return masked(_var(a, axis, dtype, where=counted, **settings), has_freedom, np.nan)


traces(np.nanstd)(lambda *args, **settings: _var_skipping_nan(*args, **settings).then("Sqrt"))


@traces(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(a, axis, keepdims=keepdims)
    x, w = promoted([as_floats(a).as_array(), lift(weights).as_array()])
    if w.shape != x.shape:
        if w.ndim != 1 or axis is None or w.shape != tuple(x.shape[one] for one in axes_of(x, axis)):
            raise refusal(f"the weights of a {x.kind} must have its shape, or the length of the one axis given")
        w = w.reshape(w.shape + (1,) * (x.ndim - 1 - axes_of(x, axis)[0]))
    return (x * w).sum(axis, keepdims=keepdims) / w.stretched(x.shape).sum(axis, keepdims=keepdims)


def _variables(m: Any, y: Any, rowvar: bool, dtype: Any) -> Any:
    """The observations of `m` and `y` in one matrix, with a row for each variable."""
    arrays = [lift(x, dtype or "float64") for x in ([m] if y is None else [m, y])]
    if any(x.ndim > 2 for x in arrays):
        raise refusal("a covariance is taken of vectors or matrices")
    first, *others = (x.reshape((1,) * (2 - x.ndim) + x.shape) for x in arrays)
    if not rowvar:
        # Whether a matrix of one row is transposed differs between versions of NumPy.
        is_transposed = arrays[0].ndim == 2 and (len(first) != 1 or _transposes_one_row())
        first = first.T if is_transposed else first
        others = [x if len(x) == 1 else x.T for x in others]
    return np.concatenate([first, *others]) if others else first


def _transposes_one_row() -> bool:
    return np.cov(np.ones((1, 2)), rowvar=False, ddof=0).ndim == 2


@traces(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    x = _variables(m, y, rowvar, dtype)
    ddof = int(not bias) if ddof is None else ddof
    given: list[Any] = [lift(weights, "float64") for weights in (fweights, aweights) if weights is not None]
    if not given:
        centred = weighted = x - _mean(x, 1, keepdims=True)
        freedom: Any = np.float64(max(x.shape[1] - ddof, 0))
    else:
        w: Any = math.prod(given[1:], start=given[0])
        centred = lift(x - _average(x, 1, w, keepdims=True), x.dtype)
        weighted = centred * w
        lost = ddof if aweights is None else ddof * (w * given[-1]).sum() / w.sum()
        freedom = np.maximum(w.sum() - lost, 0)
    products = centred @ weighted.T
    return np.squeeze(lift(products / freedom, products.dtype))


@traces(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    deviations = np.sqrt(np.diagonal(covariance))
    return np.clip(covariance / deviations[:, None] / deviations, -1, 1)
