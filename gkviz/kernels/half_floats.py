"""Converting between float32 and float16 with integer operations, for x86 processors that lack F16C.

LLVM would call a routine of its own run-time library there, which a JIT does not have.
"""

from __future__ import annotations

from gkviz.ir.scalar import Expr, bitcast, cast, select

DROPPED_BITS = 13  # of a float32's mantissa
REBIAS = 127 - 15  # from a float16's exponent field to a float32's
HALF_SIGN, HALF_INFINITY, HALF_NAN = 0x8000, 0x7C00, 0x7E00
SINGLE_INFINITY, SINGLE_MAGNITUDE = 0x7F800000, 0x7FFFFFFF
ONE_HALF = 0x3F000000  # the bits of 0.5
LEAST_NORMAL, OVERFLOW = 2.0**-14, 2.0**16


def narrowed(x: Expr) -> Expr:
    """A float32, rounded to the nearest float16, and on a tie to the even one."""
    bits = bitcast(x, "int32")
    magnitude = bits & SINGLE_MAGNITUDE
    size = bitcast(magnitude, "float32")
    is_odd = magnitude >> DROPPED_BITS & 1
    normal = (magnitude - (REBIAS << 23) + (2 ** (DROPPED_BITS - 1) - 1) + is_odd) >> DROPPED_BITS
    # Beside 0.5, a float32's last bit is worth the least float16, so the addition does the rounding.
    subnormal = bitcast(size + 0.5, "int32") - ONE_HALF
    finite = select(size < LEAST_NORMAL, subnormal, normal)
    unsigned = select(x.differs(x), HALF_NAN, select(size < OVERFLOW, finite, HALF_INFINITY))
    return bitcast(cast(unsigned | bits >> 16 & HALF_SIGN, "uint16"), "float16")


def widened(x: Expr) -> Expr:
    """A float16 as a float32."""
    bits = cast(bitcast(x, "uint16"), "uint32")
    magnitude = bits & (HALF_SIGN - 1)
    shifted = magnitude << DROPPED_BITS
    finite = bitcast(bitcast(shifted, "float32") * 2.0**REBIAS, "uint32")
    unsigned = select(magnitude < HALF_INFINITY, finite, shifted | SINGLE_INFINITY)
    return bitcast(unsigned | (bits & HALF_SIGN) << 16, "float32")
