"""Vector forms of the float32 functions that matter most to speed. LLVM would call libm once for each lane.

Each is within 4 ulp over its whole range. The polynomials are fitted here, on first use.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from gkviz.ir.scalar import Expr, bitcast, call, cast, fma, select

_LN2_HIGH = 355 / 512  # so short that its product with any exponent is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits


@functools.cache
def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), degree, domain=[low, high])
    return [float(c) for c in series.convert(kind=np.polynomial.Polynomial).coef]


def _polynomial(x: Expr, function: Callable[[float], float], low: float, high: float, degree: int) -> Expr:
    *lower, top = _fit(function, low, high, degree)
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


def tanh(x: Expr) -> Expr:
    n, m = _reduce(_at_most(call("fabs", x), 10) * 2)
    scale = _power_of_two(n)
    grown = fma(m, scale, scale - 1)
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


def _erf_slope(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square) - 1


def _log_erfc(shifted: float) -> float:
    return math.log(math.erfc(shifted + 1))


def erf(x: Expr) -> Expr:
    size = _at_most(call("fabs", x), 4)
    small = fma(x, _polynomial(x * x, _erf_slope, 0, 1, 6), x)
    n, m = _reduce(_polynomial(size - 1, _log_erfc, 0, 3, 8))
    scale = _power_of_two(n)
    return select(size < 1, small, call("copysign", 1 - fma(m, scale, scale), x))


FLOAT32: dict[str, Callable[[Expr], Expr]] = {"exp": exp, "tanh": tanh, "log": log, "erf": erf}
