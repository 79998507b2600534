"""Which ops each ufunc is traced to."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.powers import power
from gkviz.frontends.tracing.tensor import Tensor, lift, untraceable
from gkviz.frontends.tracing.ufunc_dtypes import resolved
from gkviz.ir.types import HALVES, widened
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise

_FLOAT64 = np.finfo(np.float64)
# For each half type, the bits of its mantissa, its least positive number, and its largest.
_HALF_FORMATS = {"float16": (10, 2.0**-24, 65504.0), "bfloat16": (7, 2.0**-133, 2.0**128 - 2.0**120)}


def computed(ufunc: np.ufunc, inputs: Sequence[Any], dtype: Any = None) -> tuple[Tensor, ...]:
    """The results of `ufunc(*inputs, dtype=dtype)`."""
    if ufunc is np.power:
        return (power(functools.partial(np.power, dtype=dtype), inputs[0], inputs[1], dtype),)
    if ufunc.__name__ not in _UFUNCS:
        raise untraceable(f"the ufunc {ufunc.__name__}")
    results = _UFUNCS[ufunc.__name__](*resolved(ufunc, inputs, dtype))
    return results if ufunc.nout > 1 else (results,)


def _ufunc(op: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(op, *others)


def _bitwise(on_booleans: str, on_integers: str) -> Callable[..., Tensor]:
    return lambda first, *others: first.then(on_booleans if first.dtype == bool else on_integers, *others)


def _rounded_once(formula: Callable[..., Any]) -> Callable[..., Any]:
    """`formula`, with half types computed in float32."""

    def function(*operands: Tensor) -> Tensor:
        dtype = operands[0].dtype
        return lift(formula(*(lift(x, widened(dtype.name)) for x in operands)), dtype)

    return function


def _select(condition: Any, yes: Any, no: Any) -> Tensor:
    return lift(condition).then("Select", lift(yes, no.dtype), no)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a.then("MatMul" if max(a.ndim, b.ndim) <= 2 else "BatchMatMul", b)


def _reciprocal(x: Tensor) -> Tensor:
    return lift(lift(x, "float64").then("Reciprocal"), x.dtype) if x.dtype.kind in "iu" else x.then("Reciprocal")


def _heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return _select(x == 0, at_zero, _select(x < 0, 0, x.then("Sign")))


def _logaddexp2(x: Tensor, y: Tensor) -> Any:
    gap = _select(x == y, 0, abs(x - y))  # two equal infinities have no difference
    return np.maximum(x, y) + np.log1p(np.exp2(-gap)) / math.log(2)


def _ldexp(x: Tensor, exponent: Tensor) -> Tensor:
    """2**exponent may be out of range where the result is not, so it is applied as three factors.

    The one that is farthest from 1 comes last, so that only it rounds a result that is not zero.
    """
    rest: Any = lift(exponent, "float64")
    factors = []
    for _ in range(3):
        part = np.clip(rest, _FLOAT64.minexp, _FLOAT64.maxexp - 1)
        factors.append(np.exp2(part))
        rest = rest - part
    return lift(lift(x, "float64") * factors[2] * factors[1] * factors[0], x.dtype)


def _nextafter(x: Tensor, toward: Tensor) -> Tensor:
    """A half type's step is float64's, scaled up by the bits that it lacks."""
    if x.dtype.name not in HALVES:
        return x.then("NextAfter", toward)
    mantissa, least, largest = _HALF_FORMATS[x.dtype.name]
    wide = lift(x, "float64")
    neighbour = wide.then("NextAfter", lift(toward, "float64"))
    step = np.maximum(abs(neighbour - wide) * 2.0 ** (_FLOAT64.nmant - mantissa), least)
    size = _select(abs(neighbour) > abs(wide), abs(wide) + step, _select(np.isinf(wide), largest, abs(wide) - step))
    stepped = _select(np.isnan(neighbour), np.nan, np.copysign(size, neighbour))
    return _select(x == toward, x, lift(stepped, x.dtype))


def _modf(x: Tensor) -> tuple[Any, Tensor]:
    whole = x.then("Trunc")
    return np.copysign(_select(np.isinf(x), 0, x - whole), x), whole


# An op whose NumPy meaning is a ufunc is what that ufunc traces to. They go by name, so SciPy's need no import.
_UFUNCS: dict[str, Callable[..., Any]] = {
    op.numpy.__name__: _ufunc(op.name)
    for op in OPS.values()
    if isinstance(op, Elementwise) and op.numpy.__name__.isidentifier()
}
_UFUNCS.update(
    bitwise_and=_bitwise("LogicalAnd", "BitwiseAnd"),
    bitwise_or=_bitwise("LogicalOr", "BitwiseOr"),
    bitwise_xor=_bitwise("LogicalXor", "BitwiseXor"),
    invert=_bitwise("LogicalNot", "Invert"),
    conjugate=_ufunc("Load"),
    divmod=lambda a, b: (a.then("FloorDiv", b), a.then("FloorMod", b)),
    exp2=lambda x: lift(2, x.dtype).then("Pow", x),
    expit=_ufunc("Sigmoid"),
    fabs=_ufunc("Abs"),
    float_power=_ufunc("Pow"),
    fmax=lambda a, b: _select((a >= b) | np.isnan(b), a, b),
    fmin=lambda a, b: _select((a <= b) | np.isnan(b), a, b),
    gcd=_ufunc("Gcd"),
    heaviside=_heaviside,
    lcm=_ufunc("Lcm"),
    ldexp=_ldexp,
    logaddexp=_ufunc("LogAddExp"),
    logaddexp2=_rounded_once(_logaddexp2),
    matmul=matmul,
    modf=_modf,
    nextafter=_nextafter,
    positive=_ufunc("Load"),
    reciprocal=_reciprocal,
    signbit=lambda x: lift(1, x.dtype).then("CopySign", x) < 0,
)
_UFUNCS["deg2rad"] = _UFUNCS["radians"] = _rounded_once(lambda x: x * (math.pi / 180))
_UFUNCS["rad2deg"] = _UFUNCS["degrees"] = _rounded_once(lambda x: x * (180 / math.pi))
