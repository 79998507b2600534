"""Vector forms of the functions that matter most to speed. LLVM would call libm once for each lane.

Each is within 4 ulp over its whole range. float32's polynomials are fitted here, on first use; float64's are series.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np

from gkviz.ir.scalar import Expr, bitcast, call, cast, fma, select

Function: TypeAlias = Callable[[float], float]

# Each high part is so short that its product with any whole number that it meets is exact.
_LN2_HIGH, _PI_HIGH = 355 / 512, round(math.pi * 2**30) / 2**30
_LN2_LOW = float(Decimal(2).ln() - Decimal(_LN2_HIGH))
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)  # the sine is what float64's pi lacks
_MAX_ANGLE = 2.0**18


class _Format(NamedTuple):
    integer: str
    mantissa: int  # bits
    bias: int
    exp_range: tuple[int, int]  # beyond which the exponential is 0 or infinite

    @property
    def rounder(self) -> float:
        """Adding it leaves the nearest whole number in the low bits."""
        return 1.5 * 2.0**self.mantissa


_FORMATS = {"float32": _Format("int32", 23, 127, (-104, 89)), "float64": _Format("int64", 52, 1023, (-746, 710))}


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


def _bits(number: float, dtype: str) -> int:
    return int(np.array(number, dtype).view(_FORMATS[dtype].integer))


def _power_of_two(exponent: Expr, dtype: str) -> Expr:
    return bitcast((exponent + _FORMATS[dtype].bias) << _FORMATS[dtype].mantissa, dtype)


def _whole(shifted: Expr) -> Expr:
    """The integer in the low bits of a sum with the rounder."""
    form = _FORMATS[shifted.dtype]
    return bitcast(shifted, form.integer) - _bits(form.rounder, shifted.dtype)


_EXP_SERIES = [1 / math.factorial(k + 2) for k in range(12)]


def _expm1_tail(r: float) -> float:
    return sum(r**k * coefficient for k, coefficient in enumerate(_EXP_SERIES))


def _squared(r: float) -> float:
    return r * r


def _exp_tail(r: Expr, degree: int, weight: Function | None = None) -> Expr:
    """`(exp(r) - 1 - r) / r**2`. The degree and the weight are for float32."""
    if r.dtype == "float64":
        return _horner(r, _EXP_SERIES)
    return _polynomial(r, _expm1_tail, -0.3466, 0.3466, degree, weight)


def _reduce(x: Expr) -> tuple[Expr, Expr, Expr]:
    """A whole number `n`, with and without the rounder, and a small `r`, such that `x == n * log(2) + r`."""
    shifted = fma(x, 1 / math.log(2), rounder := _FORMATS[x.dtype].rounder)
    n = shifted - rounder
    return shifted, n, fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x))


def exp(x: Expr) -> Expr:
    low, high = _FORMATS[x.dtype].exp_range
    _, n, r = _reduce(_at_most(select(x < low, low, x), high))
    return Expr("scale", x.dtype, (fma(fma(_exp_tail(r, 3, _squared), r, 1), r, 1), n))


def scale(x: Expr, n: Expr) -> Expr:
    """`x * 2**n`, where no instruction does that. It takes two factors, since 2**n alone may be out of range."""
    exponent = _whole(n + _FORMATS[x.dtype].rounder)
    half = exponent >> 1
    return x * _power_of_two(half, x.dtype) * _power_of_two(exponent - half, x.dtype)


def _expm1(x: Expr, halvings: int = 0) -> Expr:
    """Over `2**halvings`, for arguments at which that power of two is a normal number."""
    shifted, _, r = _reduce(x)
    power = _power_of_two(_whole(shifted) - halvings, x.dtype)
    return fma(fma(r * r, _exp_tail(r, 4), r), power, power - 0.5**halvings)


def expm1(x: Expr) -> Expr:
    half = _expm1(_at_most(select(x < -40, -40, x), _FORMATS[x.dtype].exp_range[1]), 1)
    return call("copysign", half * 2, x)


def tanh(x: Expr) -> Expr:
    grown = _expm1(_at_most(call("fabs", x), 20) * 2)
    return call("copysign", grown / (grown + 2), x)


def _log1p_tail(f: float) -> float:
    return sum((-f) ** k / -(k + 2) for k in range(60))


def _log_near_one(f: Expr) -> Expr:
    """Of `1 + f`. In float64 it is the series of `2 * atanh(s)`, whose first term is `f - s * f`."""
    if f.dtype == "float32":
        return fma(f * f, _polynomial(f, _log1p_tail, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 8), f)
    s = f / (f + 2)
    square = s * s
    return fma(s, fma(square, _horner(square, [2 / k for k in range(3, 23, 2)]), -f), f)


def log(x: Expr) -> Expr:
    integer, mantissa, bias, _ = _FORMATS[x.dtype]
    subnormal = x < 2.0 ** (1 - bias)
    bits = bitcast(select(subnormal, x * 2.0**mantissa, x), integer)
    exponent = (bits - _bits(math.sqrt(0.5), x.dtype)) >> mantissa
    f = bitcast(bits - (exponent << mantissa), x.dtype) - 1
    n = cast(cast(select(subnormal, exponent - mantissa, exponent), "int32"), x.dtype)
    value = fma(n, _LN2_HIGH, fma(n, _LN2_LOW, _log_near_one(f)))
    return select((x > 0) & (x < math.inf), value, select(x.equals(0), -math.inf, select(x < 0, math.nan, x)))


def log1p(x: Expr) -> Expr:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return call("copysign", log(rounded) + select(lost.equals(lost), lost, 0), x)


def _or_libm(name: str, quick: Expr, *arguments: Expr) -> Expr:
    """`quick` is NaN for the rare arguments that it leaves to libm."""
    return Expr("patch", quick.dtype, (quick, Expr("libm", quick.dtype, arguments, name)))


def power(x: Expr, y: Expr) -> Expr:
    quick = cast(exp(cast(y, "float64") * log(cast(x, "float64"))), "float32")
    return _or_libm("pow", select(bitcast(x, "int32") < 0, math.nan, quick), x, y)


def _sine_tail(square: float) -> float:
    return -sum((-square) ** k / math.factorial(2 * k + 3) for k in range(12))


def _wave(name: str, lag: float, x: Expr) -> Expr:
    """The sine of `x + lag * pi`. Whole half turns are taken off in float64, and each changes the sign."""
    shifted = fma(x, 1 / math.pi, lag) + (rounder := _FORMATS["float32"].rounder)
    turns = cast(shifted - rounder - lag, "float64")
    r = cast(fma(turns, -_PI_LOW, fma(turns, -_PI_HIGH, cast(x, "float64"))), "float32")
    square = r * r
    sine = fma(r * square, _polynomial(square, _sine_tail, 0, 1.62**2, 4), r)
    quick = bitcast(bitcast(sine, "int32") ^ (bitcast(shifted, "int32") << 31), "float32")
    quick = quick if lag else select(x.equals(0), x, quick)  # which keeps its sign
    return _or_libm(name, select(call("fabs", x) < _MAX_ANGLE, quick, math.nan), x)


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


_BOTH: dict[str, Callable[..., Expr]] = {"exp": exp, "expm1": expm1, "tanh": tanh, "log": log, "log1p": log1p}
_WAVES = {name: functools.partial(_wave, name, lag) for name, lag in (("sin", 0), ("cos", 0.5))}
FORMS: dict[str, dict[str, Callable[..., Expr]]] = {
    "float64": _BOTH,
    "float32": {**_BOTH, **_WAVES, "erf": erf, "pow": power},
}
