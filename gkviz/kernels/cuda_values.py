"""Writing scalar expressions as CUDA C."""

from __future__ import annotations

import math

import numpy as np

from gkviz.ir.scalar import Expr
from gkviz.ir.types import ITEMSIZE

C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned",
    "uint64": "unsigned long long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}
TO_HALF = {"float16": "__float2half_rn", "bfloat16": "__float2bfloat16_rn"}
FROM_HALF = {"float16": "__half2float", "bfloat16": "__bfloat162float"}

_BITCASTS = {"int64": "__double_as_longlong", "float64": "__longlong_as_double"}
_OPERATORS = {
    "mul": ("*", 9),
    "div": ("/", 9),
    "rem": ("%", 9),
    "add": ("+", 8),
    "sub": ("-", 8),
    "shl": ("<<", 4),
    "shr": (">>", 4),
    "lt": ("<", 6),
    "le": ("<=", 6),
    "eq": ("==", 6),
    "ne": ("!=", 6),
    "and": ("&", 3),
    "or": ("|", 3),
    "xor": ("^", 3),
}
_PREFIX, _ATOM = 10, 11


def c_expr(expr: Expr, *, wrap: bool = True, within: int = 0) -> str:
    """`wrap` makes integer arithmetic wrap as NumPy's does. Indices never overflow, so they go without."""
    text, precedence = _text(expr, wrap)
    return f"({text})" if precedence < within else text


def _text(expr: Expr, wrap: bool) -> tuple[str, int]:
    def part(number: int, within: int = 0) -> str:
        return c_expr(expr.args[number], wrap=wrap, within=within)

    c_type = C_TYPES[expr.dtype]
    match expr.op:
        case "variable":
            return expr.value, _ATOM
        case "constant":
            return _literal(expr, wrap), _PREFIX
        case "select":
            return f"{part(0, 1)} ? {part(1, 1)} : {part(2, 1)}", 0
        case "neg":
            return f"-{part(0, _ATOM)}", _PREFIX
        case "cast":
            return f"({c_type}){part(0, _PREFIX)}", _PREFIX
        case "bitcast":
            return f"{_BITCASTS[expr.dtype]}({part(0)})", _ATOM
        case "round":
            return f"{FROM_HALF[expr.value]}({TO_HALF[expr.value]}({part(0)}))", _ATOM
        case "call":
            return (
                f"{expr.value}{'f' * (expr.dtype == 'float32')}({', '.join(map(part, range(len(expr.args))))})",
                _ATOM,
            )
    symbol, precedence = _OPERATORS[expr.op]
    if wrap and not expr.is_float and expr.op in ("add", "sub", "mul"):  # signed overflow is undefined in C
        unsigned = C_TYPES["uint64" if ITEMSIZE[expr.dtype] == 8 else "uint32"]
        return f"({c_type})(({unsigned}){part(0, _PREFIX)} {symbol} ({unsigned}){part(1, _PREFIX)})", _PREFIX
    if expr.dtype == "bool" and precedence == 3:
        symbol = {"&": "&&", "|": "||", "^": "!="}[symbol]
    # Only arithmetic relies on C's precedence; everything else is bracketed.
    left, right = (precedence, precedence + 1) if precedence >= 8 else (8, 8) if precedence == 6 else (_PREFIX, _PREFIX)
    return f"{part(0, left)} {symbol} {part(1, right)}", precedence


def _literal(expr: Expr, typed: bool) -> str:
    value, single = expr.value, expr.dtype == "float32"
    if expr.dtype == "bool":
        return "true" if value else "false"
    if not expr.is_float:
        ending = (
            "u" * (not expr.is_signed) + "ll" * (ITEMSIZE[expr.dtype] == 8)
            if typed and ITEMSIZE[expr.dtype] >= 4
            else ""
        )
        # C has no negative literals, and the least integer has no positive counterpart.
        return f"({value + 1}{ending} - 1)" if value in (-(2**31), -(2**63)) else f"{value}{ending}"
    if math.isfinite(value):
        return f"{np.float32(value)!s}f" if single else repr(value)
    name = "NOT_A_NUMBER" if math.isnan(value) else "INFINITE" if value > 0 else "-INFINITE"
    return name if single else f"(double){name}"
