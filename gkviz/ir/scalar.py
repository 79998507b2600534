"""Scalar expressions: the language in which an op says what happens to one element.

Both kernel printers know every operation here, so an op that is written with them needs no printer work.

- Arithmetic: `add sub mul div rem neg`. On integers `div` and `rem` truncate and must not trap; the rest wrap.
- Comparisons, which give bool: `lt le eq ne`. Logic and bits: `and or xor shl shr`.
- `select`, `cast`, `bitcast`, `fma`, and `round`, which narrows a float32 to the half type in `value`.
- `call`: the C maths function named in `value`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir.types import FLOATS, HALVES


@dataclass(frozen=True, slots=True, eq=False)
class Expr:
    """One operation on `args`. Python's operators build larger ones, and take a plain number as a constant."""

    op: str
    dtype: str
    args: tuple[Expr, ...] = ()
    value: Any = None

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOATS

    @property
    def is_signed(self) -> bool:
        return self.dtype.startswith("int")

    def like(self, other: Operand) -> Expr:
        """`other` as an expression. A plain number takes this one's dtype."""
        return other if isinstance(other, Expr) else constant(other, self.dtype)

    def _binary(self, op: str, other: Operand, dtype: str | None = None) -> Expr:
        return Expr(op, dtype or self.dtype, (self, self.like(other)))

    def __add__(self, other: Operand) -> Expr:
        return self._binary("or" if self.dtype == "bool" else "add", other)

    def __sub__(self, other: Operand) -> Expr:
        return self._binary("xor" if self.dtype == "bool" else "sub", other)

    def __mul__(self, other: Operand) -> Expr:
        return self._binary("and" if self.dtype == "bool" else "mul", other)

    def __truediv__(self, other: Operand) -> Expr:
        return self._binary("div", other)

    def __mod__(self, other: Operand) -> Expr:
        return self._binary("rem", other)

    def __rsub__(self, other: float) -> Expr:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Expr:
        return self.like(other) / self

    def __neg__(self) -> Expr:
        return Expr("neg", self.dtype, (self,)) if self.is_float else 0 - self

    def __and__(self, other: Operand) -> Expr:
        return self._binary("and", other)

    def __or__(self, other: Operand) -> Expr:
        return self._binary("or", other)

    def __xor__(self, other: Operand) -> Expr:
        return self._binary("xor", other)

    def __invert__(self) -> Expr:
        return self.equals(0)

    def __lshift__(self, bits: int) -> Expr:
        return self._binary("shl", bits)

    def __rshift__(self, bits: int) -> Expr:
        return self._binary("shr", bits)

    def __lt__(self, other: Operand) -> Expr:
        return self._binary("lt", other, "bool")

    def __le__(self, other: Operand) -> Expr:
        return self._binary("le", other, "bool")

    def __gt__(self, other: Operand) -> Expr:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Expr:
        return self.like(other) <= self

    def equals(self, other: Operand) -> Expr:
        return self._binary("eq", other, "bool")

    def differs(self, other: Operand) -> Expr:
        return self._binary("ne", other, "bool")


Operand: TypeAlias = Expr | float


def constant(value: Any, dtype: str) -> Expr:
    with np.errstate(all="ignore"):
        return Expr("constant", dtype, value=np.asarray(value).astype(dtype).item())


def variable(name: str, dtype: str) -> Expr:
    return Expr("variable", dtype, value=name)


def select(condition: Expr, yes: Operand, no: Operand) -> Expr:
    typed = yes if isinstance(yes, Expr) else no
    assert isinstance(typed, Expr)
    return Expr("select", typed.dtype, (condition, typed.like(yes), typed.like(no)))


def call(function: str, x: Expr, *more: Operand) -> Expr:
    return Expr("call", x.dtype, (x, *map(x.like, more)), function)


def fma(a: Expr, b: Operand, c: Operand) -> Expr:
    return Expr("fma", a.dtype, (a, a.like(b), a.like(c)))


def bitcast(x: Expr, dtype: str) -> Expr:
    return Expr("bitcast", dtype, (x,))


def cast(x: Expr, dtype: str) -> Expr:
    """Convert as NumPy does. A half value is held as a float32 that has been rounded to it."""
    if dtype in HALVES:
        rounds_twice = x.dtype == "float64" and dtype == "float16"
        wide = _round_to_odd(x) if rounds_twice else cast(x, "float32")
        return Expr("round", "float32", (wide,), dtype)
    if x.dtype == dtype:
        return x
    if x.op == "constant":
        return constant(x.value, dtype)
    return x.differs(0) if dtype == "bool" else Expr("cast", dtype, (x,))


def _round_to_odd(x: Expr) -> Expr:
    """Narrow a float64 to float32 so that a second rounding gives what a single one would."""
    dropped = 2**29 - 1  # the bits of the mantissa that float32 lacks
    bits = bitcast(x, "int64")
    lowest_kept = dropped + 1
    sticky = ((bits & dropped) + dropped) & lowest_kept  # the sum carries into that bit if any dropped bit is set
    return cast(bitcast((bits & ~dropped) | sticky, "float64"), "float32")
