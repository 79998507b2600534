"""Powers, with the shortcuts that NumPy takes for some exponents.

A square root is not `pow(x, 0.5)` at -inf and -0.0. Which of the two NumPy computes depends on the dtype, the shapes,
its version, and whether the operator or the ufunc is called. So NumPy is asked, on examples of the same form.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.frontends.tracing.ufunc_dtypes import resolved
from gkviz.ir.types import FLOATS


def power_operator(base: Any, exponent: Any) -> Tensor:
    """`base ** exponent`."""
    is_bool_array = isinstance(base, Tensor) and base.dtype == bool and not base.is_scalar
    if is_bool_array and type(exponent) is int and exponent == 2:
        return lift(base, (np.ones(1, bool) ** 2).dtype).then("Square")
    return power(operator.pow, base, exponent)


def power(function: Callable[..., Any], base: Any, exponent: Any, dtype: Any = None) -> Tensor:
    """`function(base, exponent)`, where that is `operator.pow`, or `np.power` with its `dtype` already bound."""
    x, y = resolved(np.power, [base, exponent], dtype)
    is_traced = isinstance(exponent, Tensor)
    may_be_half = y.size == 1 and (is_traced or np.asarray(exponent).item() == 0.5)
    if not (may_be_half and _takes_root(function, base, exponent)):
        return x.then("Pow", y)
    if is_traced:
        return lift(y == 0.5).then("Select", x.then("Sqrt"), x.then("Pow", y))
    return x.then("Sqrt").stretched(np.broadcast_shapes(x.shape, y.shape))


def _takes_root(function: Callable[..., Any], base: Any, exponent: Any) -> bool:
    """Whether NumPy takes a square root where the exponent is 0.5, and the base may be one at which that shows."""
    if type(base) in (int, float) and base not in (0, -np.inf):
        return False
    if lift(base).dtype.name not in FLOATS or lift(exponent).dtype.name not in FLOATS:
        return False
    with np.errstate(all="ignore"):
        return bool(np.isnan(function(_example(base, -np.inf), _example(exponent, 0.5))).all())


def _example(operand: Any, value: float) -> Any:
    """`value` in the form of `operand`: a Python float, a NumPy scalar, or a small array."""
    like = lift(operand)
    if like.is_python:
        return value
    array = np.full([min(size, 2) for size in like.shape], value, like.dtype)
    return array[()] if like.is_scalar else array
