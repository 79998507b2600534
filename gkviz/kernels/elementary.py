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
    *lower, top = _fit(function, low, high, degree, weight)
    return functools.reduce(lambda total, coefficient: fma(total, x, coefficient), reversed(lower), x.like(top))


def _at_most(x: Expr, limit: float) -> Expr:
    return select(x > limit, limit, x)  # this way round, NaN passes through


def _power_of_two(exponent: Expr) -> Expr:
    return bitcast((exponent + 127) << 23, "float32")


def _expm1_tail(r: float) -> float:
    return sum(r**k / math.factorial(k + 2) for k in range(12))


def _reduce(x: Expr) -> tuple[Expr, Expr]:
    """`n` and `m`, such that `exp(x) == 2**n * (1 + m)`."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))
    exponent = bitcast(shifted, "int32") - int(np.float32(_ROUNDER).view(np.int32))
    return exponent, fma(r * r, _polynomial(r, _expm1_tail, -0.3466, 0.3466, 4), r)


def exp(x: Expr) -> Expr:
    n, m = _reduce(_at_most(select(x < -104, -104, x), 89))
    half = n >> 1  # two factors, since 2**n alone may overflow or be subnormal
    first = _power_of_two(half)
    return fma(m, first, first) * _power_of_two(n - half)


def _expm1(x: Expr) -> Expr:
    """For arguments whose power of two is a normal number."""
    n, m = _reduce(x)
    scale = _power_of_two(n)
    return fma(m, scale, scale - 1)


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


def _erf_exponent(x: float) -> float:
    return math.log(math.erfc(x)) / x + 1


def _erf_weight(x: float) -> float:
    return x * math.erfc(x) / math.erf(x)


def erf(x: Expr) -> Expr:
    """As `-expm1(log(erfc(x)))`, whose inner part is nearly a polynomial. Its error matters less as erfc falls."""
    size = _at_most(call("fabs", x), 4)
    slope = _polynomial(size, _erf_exponent, 0, 4, 8, _erf_weight)
    return call("copysign", _expm1(fma(slope, size, -size)), x)


FLOAT32: dict[str, Callable[[Expr], Expr]] = {"exp": exp, "tanh": tanh, "log": log, "erf": erf}
