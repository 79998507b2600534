"""Vector forms of the float32 functions that matter most to speed. LLVM would call libm once for each lane.

Each is within 4 ulp over its whole range. The polynomials are fitted here, on first use.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gkviz.ir.scalar import Expr, bitcast, call, cast, fma, select

Function: TypeAlias = Callable[[float], float]

_LN2_HIGH = 355 / 512  # so short that its product with any exponent is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits


@functools.cache
def _fit(function: Function, low: float, high: float, degree: int, weight: Function | None) -> list[float]:
    points = (np.polynomial.chebyshev.chebpts1(400) + 1) * (high - low) / 2 + low
    weights = [weight(point) for point in points] if weight else None
    series = np.polynomial.Polynomial.fit(points, [function(point) for point in points], degree, w=weights)
    return [float(c) for c in series.convert().coef]


def _polynomial(
    x: Expr, function: Function, low: float, high: float, degree: int, weight: Function | None = None
) -> Expr:
    return _horner(x, _fit(function, low, high, degree, weight))


def _horner(x: Expr, coefficients: list[float]) -> Expr:
    *lower, top = coefficients
    return functools.reduce(lambda total, coefficient: fma(total, x, coefficient), reversed(lower), x.like(top))


def _at_most(x: Expr, limit: float) -> Expr:
    return select(x > limit, limit, x)  # this way round, NaN passes through


def _power_of_two(exponent: Expr) -> Expr:
    return bitcast((exponent + 127) << 23, "float32")


def _whole(shifted: Expr) -> Expr:
    """The integer in the low bits of a sum with the rounder."""
    return bitcast(shifted, "int32") - int(np.float32(_ROUNDER).view(np.int32))


def _expm1_tail(r: float) -> float:
    return sum(r**k / math.factorial(k + 2) for k in range(12))


def _squared(r: float) -> float:
    return r * r


def _reduce(x: Expr) -> tuple[Expr, Expr, Expr]:
    """A whole number `n`, with and without the rounder, and a small `r`, such that `x == n * log(2) + r`."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    return shifted, n, fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))


def exp(x: Expr) -> Expr:
    _, n, r = _reduce(_at_most(select(x < -104, -104, x), 89))
    near_one = fma(fma(_polynomial(r, _expm1_tail, -0.3466, 0.3466, 3, _squared), r, 1), r, 1)
    return Expr("scale", "float32", (near_one, n))


def scale(x: Expr, n: Expr) -> Expr:
    """`x * 2**n`, where no instruction does that. It takes two factors, since 2**n alone may be out of range."""
    exponent = _whole(n + _ROUNDER)
    half = exponent >> 1
    return x * _power_of_two(half) * _power_of_two(exponent - half)


def _expm1(x: Expr) -> Expr:
    """For arguments whose power of two is a normal number."""
    shifted, _, r = _reduce(x)
    power = _power_of_two(_whole(shifted))
    return fma(fma(r * r, _polynomial(r, _expm1_tail, -0.3466, 0.3466, 4), r), power, power - 1)


def tanh(x: Expr) -> Expr:
    grown = _expm1(_at_most(call("fabs", x), 10) * 2)
    return call("copysign", grown / (grown + 2), x)


def _log1p_tail(f: float) -> float:
    return sum((-f) ** k / -(k + 2) for k in range(60))


def log(x: Expr) -> Expr:
    subnormal = x < 2.0**-126
    bits = bitcast(select(subnormal, x * 2.0**24, x), "int32")
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    f = bitcast(bits - (exponent << 23), "float32") - 1
    n = cast(select(subnormal, exponent - 24, exponent), "float32")
    near_one = fma(f * f, _polynomial(f, _log1p_tail, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 8), f)
    value = fma(n, _LN2_HIGH, fma(n, _LN2_LOW, near_one))
    return select((x > 0) & (x < math.inf), value, select(x.equals(0), -math.inf, select(x < 0, math.nan, x)))


def _erf_stretch(square: float) -> float:
    x = math.sqrt(square)
    return math.erf(x) / math.sqrt(math.erfc(x) * (1 + math.erf(x))) / x - 1


def _erf_weight(square: float) -> float:
    x = math.sqrt(square)
    return math.erfc(x) * (1 + math.erf(x)) / (1 + _erf_stretch(square))


def erf(x: Expr) -> Expr:
    """As `u / sqrt(1 + u * u)`, where `u` is nearly an odd polynomial, whose error matters less as it grows."""
    x = _at_most(select(x < -5, -5, x), 5)
    u = fma(x, _polynomial(x * x, _erf_stretch, 0, 16, 8, _erf_weight), x)
    return u / call("sqrt", fma(u, u, 1))


FLOAT32: dict[str, Callable[[Expr], Expr]] = {"exp": exp, "tanh": tanh, "log": log, "erf": erf}
