"""Arithmetic that takes a few steps, and the gradients of the elementary functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.types import FLOATS, INTEGERS, Array, widened
from gkviz.ops import reductions
from gkviz.ops.elementwise import dtype_of, floating, promoted
from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.library import Library
from gkviz.ops.table import Types, require

# The two ways in which a dump spells each rounding mode: by name, and by MindSpore's number.
_TRUNC = ("trunc", 1)
_FLOOR = ("floor", 2)


def _mean_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    axes = reductions.normalise_axes(attrs, types, result)
    return axes if attrs["dtype"] is None else {**axes, "dtype": dtype_of(attrs["dtype"])}


@expands("ReduceMean", "MeanExt", normalise=_mean_settings)
def reduce_mean(x: Term, axis: Any = None, keep_dims: bool = False, dtype: Any = None) -> Term:
    return (x if dtype is None else x.cast(widened(dtype))).mean(axis, keep_dims)


@expands("SquareSumAll")
def square_sum_all(x: Term, y: Term) -> tuple[Term, Term]:
    return (x * x).sum_to(()), (y * y).sum_to(())


def _scaled(x: Term, alpha: float) -> Term:
    return x if alpha == 1 else x * alpha


@expands("AddExt")
def add_ext(x: Term, y: Term, alpha: float = 1) -> Term:
    return x + _scaled(y, alpha)


@expands("SubExt")
def sub_ext(x: Term, y: Term, alpha: float = 1) -> Term:
    return x - _scaled(y, alpha)


@expands("AddScalar")
def add_scalar(x: Term, y: Term, alpha: float = 1) -> Term:
    return add_ext(x, x.adopt(y), alpha)


@expands("SubScalar")
def sub_scalar(x: Term, y: Term, alpha: float = 1) -> Term:
    return sub_ext(x, x.adopt(y), alpha)


@expands("Addcmul", "AddcmulExt")
def add_product(x: Term, a: Term, b: Term, value: Term) -> Term:
    return x + a * b * x.adopt(value)


@expands("Addcdiv", "AddcdivExt", positive=(2,))
def add_quotient(x: Term, a: Term, b: Term, value: Term) -> Term:
    return x + a / b * x.adopt(value)


@expands("Lerp", "LerpScalar")
def lerp(start: Term, end: Term, weight: Term) -> Term:
    return start + (end - start) * start.adopt(weight)


@expands("SquaredDifference")
def squared_difference(x: Term, y: Term) -> Term:
    difference = x - y
    return difference * difference


@expands("DivNoNan")
def div_no_nan(x: Term, y: Term) -> Term:
    return where(y.equals(0), 0, x / y)


@expands("MulNoNan")
def mul_no_nan(x: Term, y: Term) -> Term:
    return where(y.equals(0), 0, x * y)


@expands("Xdivy", positive=(1,))
def xdivy(x: Term, y: Term) -> Term:
    return where(x.equals(0), 0, x / y)


@expands("Xlogy", positive=(1,))
def xlogy(x: Term, y: Term) -> Term:
    return where(x.equals(0), 0, x * y.then("Log"))


@expands("LogAddExp")
def log_add_exp(x: Term, y: Term) -> Term:
    gap = where(x.equals(y), 0, (x - y).then("Abs"))  # two equal infinities have no difference
    return x.then("Maximum", y) + (-gap).then("Exp").then("Log1p")


@expands("TruncateDiv", positive=(1,))
def truncate_div(x: Term, y: Term) -> Term:
    return (x / y).then("Trunc")


@expands("DivMod", "DivMods", positive=(1,))
def div_mod(x: Term, y: Term, rounding_mode: Any = None) -> Term:
    if rounding_mode is None:
        return x.cast(floating(promoted([x.dtype, y.dtype]))) / y
    require(rounding_mode in (*_TRUNC, *_FLOOR), f"rounding_mode={rounding_mode} is not supported")
    return truncate_div(x, y) if rounding_mode in _TRUNC else x.then("FloorDiv", y)


@expands("Round")
def round_(x: Term, decimals: int = 0) -> Term:
    if x.dtype not in FLOATS and decimals >= 0:
        return x
    if not decimals:
        return x.then("Rint")
    wide = x if x.dtype in FLOATS else x.cast("float64")
    scale = 10.0 ** abs(decimals)
    rounded = (wide * scale).then("Rint") / scale if decimals > 0 else (wide / scale).then("Rint") * scale
    return rounded.cast(x.dtype)


@expands("Clamp", "ClampScalar", "ClampTensor", "ClipByValue", widens=False)
def clamp(x: Term, low: Term | None, high: Term | None) -> Term:
    raised = x if low is None else x.then("Maximum", low)
    return raised if high is None else raised.then("Minimum", high)


def _divisor_type(a: TensorType, b: TensorType) -> TensorType:
    dtype = promoted([a.dtype, b.dtype])
    require(dtype in INTEGERS, "only integers have common divisors and multiples")
    return TensorType(np.broadcast_shapes(a.shape, b.shape), dtype)


def _least_common_multiple(xp: Any, a: Array, b: Array) -> Array:
    """In unsigned arithmetic, as in NumPy. CuPy's own gives the other sign where the result wraps around."""
    a, b = (abs(x).astype(f"uint{8 * x.itemsize}") for x in (a, b))
    return a // xp.maximum(xp.gcd(a, b), 1) * b


# Euclid's algorithm loops for as long as its operands need, which no kernel does.
Library(name="Gcd", arity=2, result=_divisor_type, function=lambda xp, a, b: xp.gcd(a, b))
Library(name="Lcm", arity=2, result=_divisor_type, function=_least_common_multiple)


def _routed(dz: Term, x: Term, y: Term, x_wins: Term) -> tuple[Term, Term]:
    """The gradients of `x` and `y`, when each element of the result is that of one of them."""
    return where(x_wins, dz, 0).sum_to(x.shape), where(x_wins, 0, dz).sum_to(y.shape)


@expands("MaximumGrad")
def maximum_grad(x: Term, y: Term, dz: Term, grad_x: bool = True, grad_y: bool = True) -> tuple[Term, Term]:
    return _routed(dz, x, y, x >= y)


@expands("MinimumGrad")
def minimum_grad(x: Term, y: Term, dz: Term, grad_x: bool = True, grad_y: bool = True) -> tuple[Term, Term]:
    return _routed(dz, x, y, x <= y)


@expands("AbsGrad")
def abs_grad(x: Term, dy: Term) -> Term:
    return dy * x.then("Sign")


@expands("SqrtGrad", positive=(0,))
def sqrt_grad(y: Term, dy: Term) -> Term:
    return dy / (y * 2)


@expands("RsqrtGrad")
def rsqrt_grad(y: Term, dy: Term) -> Term:
    return dy * y * y * y * -0.5


@expands("ReciprocalGrad", "InvGrad")
def reciprocal_grad(y: Term, dy: Term) -> Term:
    return -dy * y * y


@expands("AsinGrad", domain=(-0.9, 0.9))
def asin_grad(x: Term, dy: Term) -> Term:
    return dy * (1 - x * x).then("Rsqrt")


@expands("ACosGrad", domain=(-0.9, 0.9))
def acos_grad(x: Term, dy: Term) -> Term:
    return -asin_grad(x, dy)


@expands("AtanGrad")
def atan_grad(x: Term, dy: Term) -> Term:
    return dy / (x * x + 1)


@expands("AsinhGrad")
def asinh_grad(y: Term, dy: Term) -> Term:
    return dy / y.then("Cosh")


@expands("AcoshGrad", positive=(0,))
def acosh_grad(y: Term, dy: Term) -> Term:
    return dy / y.then("Sinh")
