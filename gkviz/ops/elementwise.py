"""Ops that make each element from the same element of their broadcast operands."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.scalar import Expr, call, cast, constant, select
from gkviz.ir.types import FLOATS, HALVES, ITEMSIZE, Array, widened
from gkviz.ops.table import Backend, Op, Types, Unsupported, declared, require

_MULTIPLIED_EXPONENTS = (1, 2, 3, 4)  # a kernel takes these powers by multiplying


def promoted(dtypes: Sequence[str]) -> str:
    """The common dtype of tensors in MindSpore, where no integer widens a float: float16 and int64 give float16.

    Tracing and the ONNX reader have their own rules, and convert the operands before they make an op.
    """
    candidates = {dtype for dtype in dtypes if dtype in FLOATS} or set(dtypes)
    if len(candidates) == 1:
        return candidates.pop()
    if candidates & set(HALVES):
        return "float64" if "float64" in candidates else "float32"
    return np.result_type(*candidates).name


def floating(dtype: str) -> str:
    """The dtype of a function such as `Sqrt` on `dtype`."""
    return dtype if dtype in FLOATS else "float32"


def _integral(dtypes: Sequence[str]) -> str:
    dtype = promoted(dtypes)
    require(dtype not in FLOATS, "it works on the bits of integers, and not on floats")
    return dtype


def _scaling_operands(given: Sequence[str], result: str) -> Sequence[str]:
    """A half tensor times a wider float of rank 0 is a half, but the factor may be out of a half's range."""
    is_narrowed = result in HALVES and promoted(given) in ("float32", "float64")
    return ["float32" if is_narrowed else result] * len(given)


class Typing(NamedTuple):
    """An op's result dtype, and the dtypes that its operands are converted to, given that result."""

    result: Callable[[Sequence[str]], str]
    operands: Callable[[Sequence[str], str], Sequence[str]]


ARITHMETIC = Typing(promoted, lambda given, result: [result] * len(given))
SCALING = Typing(promoted, _scaling_operands)
FLOATING = Typing(lambda given: floating(promoted(given)), lambda given, result: [floating(result)] * len(given))
COMPARISON = Typing(lambda given: "bool", lambda given, result: [promoted(given)] * len(given))
BITS = Typing(_integral, lambda given, result: [promoted(given)] * len(given))
LOGIC = Typing(lambda given: "bool", lambda given, result: ["bool"] * len(given))


@dataclass(frozen=True, kw_only=True)
class Elementwise(Op):
    pattern = "elementwise"
    fusible = True

    numpy: Callable[..., Array]
    formula: Callable[..., Expr]
    typing: Typing = ARITHMETIC
    work: int = 1
    wraps: bool = False  # its value jumps from one end of its range to the other, as a remainder does

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        try:
            shape = np.broadcast_shapes(*(type_.shape for type_ in types))
        except ValueError:
            raise Unsupported(f"{' and '.join(map(str, types))} do not broadcast") from None
        return TensorType(shape, attrs.get("dst_type") or self.typing.result([type_.dtype for type_ in types]))

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        dtypes = self.typing.operands([operand.dtype.name for operand in operands], result.dtype)
        pairs = zip(operands, dtypes, strict=True)
        try:
            return self.numpy(*(x.astype(dtype, copy=False).astype(widened(dtype), copy=False) for x, dtype in pairs))
        except TypeError:
            raise Unsupported(f"NumPy does not define it on {dtypes[0]}") from None

    def element(self, operands: Sequence[Expr], given: Sequence[str], result: str) -> Expr:
        """One element of the result, rounded to its dtype, from one element of each operand.

        `given` holds the dtypes of the operands, and `result` is that of the result.
        """
        converted = [
            x if dtype == wanted else cast(x, wanted)
            for x, dtype, wanted in zip(operands, given, self.typing.operands(given, result), strict=True)
        ]
        value = self.formula(*converted)
        is_unchanged_operand = value in operands and given[operands.index(value)] == result
        is_rounded = value.op == "round" and value.value == result
        return value if is_unchanged_operand or is_rounded else cast(value, result)


def _define(name: str, numpy: Callable[..., Array], formula: Callable[..., Expr], *aliases: str, **more: Any) -> None:
    """Define an op by its NumPy function and its scalar formula. A ufunc says how many operands it takes."""
    more.setdefault("arity", getattr(numpy, "nin", 1))
    Elementwise(name=name, numpy=numpy, formula=formula, aliases=dict.fromkeys(aliases), **more)


def _maths(name: str, numpy: Callable[..., Array], c_name: str, *aliases: str, **more: Any) -> None:
    """Define an op that is the function `c_name` of C's maths library."""
    more.setdefault("approximate", True)
    _define(
        name,
        numpy,
        functools.partial(call, c_name),
        *aliases,
        typing=FLOATING,
        work=4 if c_name == "sqrt" else 12,
        **more,
    )


def _special(name: str) -> Callable[[Array], Array]:
    """A function of `scipy.special`."""

    def function(x: Array) -> Array:
        import scipy.special  # slow to import, and seldom needed

        return getattr(scipy.special, name)(x)

    function.__name__ = name
    return function


def _is_nan(x: Expr) -> Expr:
    return x.differs(x)


def _keeping_nan(a: Expr, chosen: Expr) -> Expr:
    """A comparison with NaN is false, and so already chooses the second operand if that is NaN."""
    return select(_is_nan(a), a, chosen) if a.is_float else chosen


def maximum(a: Expr, b: Expr) -> Expr:
    return _keeping_nan(a, select(a > b, a, b))


def minimum(a: Expr, b: Expr) -> Expr:
    return _keeping_nan(a, select(a < b, a, b))


def _abs(x: Expr) -> Expr:
    if x.is_float:
        return call("fabs", x)
    return select(x < 0, -x, x) if x.is_signed else x


def _sign(x: Expr) -> Expr:
    nonnegative = select(x > 0, x.like(1), select(x.equals(0), 0, x))
    return select(x < 0, -1, nonnegative) if x.is_float or x.is_signed else nonnegative


def _rounding(c_name: str) -> Callable[[Expr], Expr]:
    return lambda x: call(c_name, x) if x.is_float else x


def _safe_divisor(b: Expr) -> Expr:
    """Hardware traps on x / 0 and on the least integer / -1, so those divide by 1."""
    return select(b.equals(0) | b.equals(-1) if b.is_signed else b.equals(0), 1, b)


def _truncated_remainder(a: Expr, b: Expr) -> Expr:
    return call("fmod", a, b) if a.is_float else a % _safe_divisor(b)


def _signs_differ(remainder: Expr, b: Expr) -> Expr:
    return remainder.differs(0) & ((remainder < 0) ^ (b < 0))


def _floor_remainder(a: Expr, b: Expr) -> Expr:
    remainder = _truncated_remainder(a, b)
    moved = select(_signs_differ(remainder, b), remainder + b, remainder)
    return select(remainder.equals(0), call("copysign", a.like(0), b), moved) if a.is_float else moved


def _floor_divide(a: Expr, b: Expr) -> Expr:
    remainder = _truncated_remainder(a, b)
    quotient = (a - remainder) / b if a.is_float else a / _safe_divisor(b)
    quotient = select(_signs_differ(remainder, b), quotient - 1, quotient)
    if not a.is_float:
        return _integer_quotient(a, b, quotient)
    whole = call("floor", quotient)  # the quotient is within rounding of a whole number
    nearest = select(quotient - whole > 0.5, whole + 1, whole)
    return select(b.equals(0), a / b, select(quotient.equals(0), call("copysign", a.like(0), a / b), nearest))


def divide(a: Array, b: Array) -> Array:
    """Integers that are declared to give an integer divide as in C."""
    return np.divide(a, b) if a.dtype.kind == "f" else np.floor_divide(a - np.fmod(a, b), b)


def _divide(a: Expr, b: Expr) -> Expr:
    return a / b if a.is_float else _integer_quotient(a, b, a / _safe_divisor(b))


def _integer_quotient(a: Expr, b: Expr, quotient: Expr) -> Expr:
    """`quotient`, but for the divisors that `_safe_divisor` replaced: x / 0 is 0, and x / -1 is -x."""
    if a.is_signed:
        quotient = select(b.equals(-1), -a, quotient)
    return select(b.equals(0), 0, quotient)


def power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f" and b.ndim == 0 and b == 2:
        return np.square(a)  # the same values; `np.power` is very slow on a negative base
    if a.dtype.kind == "f":
        # Given one exponent for all, NumPy takes a square root for 0.5, which differs at -inf and -0.0.
        bases, exponents = np.broadcast_arrays(a, b)
        return np.power(bases.ravel(), exponents.flatten()).reshape(bases.shape)
    # NumPy refuses negative integer exponents. No input traps here: the true result is truncated.
    return np.where(b < 0, np.where(abs(a) == 1, np.power(a, b & 1), 0), np.power(a, np.maximum(b, 0)))


def _bit_width(dtype: str) -> int:
    return 8 * ITEMSIZE[dtype]


def _power(a: Expr, b: Expr) -> Expr:
    if b.op == "constant" and b.value in _MULTIPLIED_EXPONENTS:
        return functools.reduce(operator.mul, [a] * int(b.value))
    if a.is_float:
        return call("pow", a, b)
    # Exponentiation by squaring, unrolled over the bits of the exponent.
    result, square = a.like(1), a
    for bit in range(_bit_width(a.dtype)):
        is_set = ((b >> bit) & 1).differs(0)
        result = select(is_set, result * square, result)
        square = square * square
    return select((b < 0) & _abs(a).differs(1), 0, result) if a.is_signed else result


def _logarithm(base: int) -> Callable[[Expr], Expr]:
    """It divides in float64, so that a power of the base gives a whole float32."""
    return lambda x: call("log", cast(x, "float64")) / math.log(base)


def _shift(direction: str) -> Callable[[Expr, Expr], Expr]:
    """Hardware wraps the count around. In NumPy a count past the width, or a negative one, shifts every bit out."""

    def formula(a: Expr, b: Expr) -> Expr:
        require(a.dtype != "bool", "booleans cannot be shifted")
        last = _bit_width(a.dtype) - 1
        emptied = a >> last if a.is_signed and direction == "shr" else 0
        is_in_range = (b & last).equals(b)
        return select(is_in_range, Expr(direction, a.dtype, (a, b & last)), emptied)

    return formula


def _test(floats: Callable[[Expr], Expr], *, otherwise: bool) -> Callable[[Expr], Expr]:
    """A predicate that is `floats` on a float, and the constant `otherwise` on any other dtype."""
    return lambda x: floats(x) if x.is_float else constant(otherwise, "bool")


def _same(x: Any) -> Any:
    return x


def _sum_of(*terms: Any) -> Any:
    return functools.reduce(operator.add, terms)


def dtype_of(setting: Any) -> str:
    """The dtype that a setting gives by name or by MindSpore's number."""
    dtype = TYPE_NUMBERS.get(setting, setting)
    require(isinstance(dtype, str), "the dtype of its result is not given")
    return str(dtype)


def _cast_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    target = declared(result)
    return {"dst_type": target.dtype if target else dtype_of(attrs["dst_type"])}


def _assign_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    target, value = types
    if target.static and value.static:
        # A scalar and a [1] count as the same.
        fits = np.broadcast_shapes(target.shape, value.shape, (1,)) == (target.shape or (1,))
        require(fits, f"a {value} does not fit into a {target}")
    require(getattr(result, "dtype", target.dtype) == target.dtype, f"it writes a {result} into a {target}")
    return {}


# MindSpore's numbers for dtypes, which later versions pass as operands.
TYPE_NUMBERS = {
    30: "bool",
    31: "int64",
    32: "int8",
    33: "int16",
    34: "int32",
    35: "int64",
    36: "uint64",
    37: "uint8",
    38: "uint16",
    39: "uint32",
    40: "uint64",
    42: "float16",
    43: "float32",
    44: "float64",
    45: "bfloat16",
}

_define("Add", np.add, operator.add, "TensorAdd", "AddV2")
_define("Sub", np.subtract, operator.sub)
_define("Mul", np.multiply, operator.mul, "Muls", typing=SCALING)
_define("RealDiv", divide, _divide, "Div", "Divs", arity=2, typing=SCALING, positive=(1,), work=4)
_define("FloorDiv", np.floor_divide, _floor_divide, "FloorDivScalar", positive=(1,), work=20, steps=True)
_define(
    "FloorMod",
    np.remainder,
    _floor_remainder,
    "RemainderTensorTensor",
    "RemainderTensorScalar",
    "RemainderScalarTensor",
    positive=(1,),
    work=20,
    wraps=True,
)
_define(
    "Mod", np.fmod, _truncated_remainder, "TruncateMod", "FmodTensor", "FmodScalar", positive=(1,), work=20, wraps=True
)
_define("Pow", power, _power, "PowTensorScalar", "PowScalarTensor", arity=2, positive=(0,), work=12, approximate=True)
_define("Maximum", np.maximum, maximum, extreme=True)
_define("Minimum", np.minimum, minimum, extreme=True)
_define("AddN", _sum_of, _sum_of, arity=None, sums=True)
_define("Neg", np.negative, operator.neg)
_define("Abs", np.abs, _abs)
_define("Sign", np.sign, _sign, steps=True)
_define("Square", np.square, lambda x: x * x)
_define("Floor", np.floor, _rounding("floor"), steps=True)
_define("Ceil", np.ceil, _rounding("ceil"), steps=True)
_define("Trunc", np.trunc, _rounding("trunc"), steps=True)
_define("Reciprocal", np.reciprocal, lambda x: 1 / x, "Inv", typing=FLOATING, positive=(0,), work=4)
_define("CopySign", np.copysign, functools.partial(call, "copysign"), typing=FLOATING)
_define(
    "Rsqrt",
    lambda x: 1 / np.sqrt(x),
    lambda x: 1 / call("sqrt", x),
    typing=FLOATING,
    positive=(0,),
    work=8,
    approximate=True,
)

_maths("Sqrt", np.sqrt, "sqrt", positive=(0,), approximate=False)
_maths("Rint", np.rint, "rint", approximate=False, steps=True)
_maths("Cbrt", np.cbrt, "cbrt")
_maths("Hypot", np.hypot, "hypot")
# In steps of float32 at least: MindSpore has none for half types.
_maths("NextAfter", np.nextafter, "nextafter", approximate=False)
_maths("Exp", np.exp, "exp")
_maths("Expm1", np.expm1, "expm1")
_maths("Log", np.log, "log", positive=(0,))
_define("Log2", np.log2, _logarithm(2), typing=FLOATING, positive=(0,), work=24, approximate=True)
_define("Log10", np.log10, _logarithm(10), typing=FLOATING, positive=(0,), work=24, approximate=True)
_maths("Log1p", np.log1p, "log1p", positive=(0,))
_maths("Tanh", np.tanh, "tanh")
_maths("Erf", _special("erf"), "erf")
_maths("Erfc", _special("erfc"), "erfc")
_maths("Sin", np.sin, "sin")
_maths("Cos", np.cos, "cos")
_maths("Tan", np.tan, "tan")
_maths("Sinh", np.sinh, "sinh")
_maths("Cosh", np.cosh, "cosh")
_maths("Asin", np.arcsin, "asin", "AsinExt", domain=(-0.9, 0.9))
_maths("ACos", np.arccos, "acos", "AcosExt", domain=(-0.9, 0.9))
_maths("Atan", np.arctan, "atan", "AtanExt")
_maths("Atan2", np.arctan2, "atan2", "Atan2Ext", wraps=True)
_maths("Asinh", np.arcsinh, "asinh", "AsinhExt")
_maths("Acosh", np.arccosh, "acosh", "AcoshExt", positive=(0,), domain=(1.0, 3.0))
_maths("Atanh", np.arctanh, "atanh", domain=(-0.9, 0.9))

_define("Equal", np.equal, Expr.equals, "EqScalar", typing=COMPARISON)
_define("NotEqual", np.not_equal, Expr.differs, typing=COMPARISON)
_define("Less", np.less, operator.lt, "LessScalar", typing=COMPARISON)
_define("LessEqual", np.less_equal, operator.le, "LessEqualScalar", typing=COMPARISON)
_define("Greater", np.greater, operator.gt, "GreaterScalar", typing=COMPARISON)
_define("GreaterEqual", np.greater_equal, operator.ge, "GreaterEqualScalar", typing=COMPARISON)
_define("IsNan", np.isnan, _test(_is_nan, otherwise=False), typing=COMPARISON)
_define("IsInf", np.isinf, _test(lambda x: _abs(x).equals(np.inf), otherwise=False), typing=COMPARISON)
_define("IsFinite", np.isfinite, _test(lambda x: _abs(x) < np.inf, otherwise=True), typing=COMPARISON)
_define("LogicalAnd", np.logical_and, operator.and_, typing=LOGIC)
_define("LogicalOr", np.logical_or, operator.or_, typing=LOGIC)
_define("LogicalXor", np.logical_xor, operator.xor, typing=LOGIC)
_define("LogicalNot", np.logical_not, operator.invert, typing=LOGIC)
_define("BitwiseAnd", np.bitwise_and, operator.and_, "BitwiseAndTensor", "BitwiseAndScalar", typing=BITS)
_define("BitwiseOr", np.bitwise_or, operator.or_, "BitwiseOrTensor", "BitwiseOrScalar", typing=BITS)
_define("BitwiseXor", np.bitwise_xor, operator.xor, "BitwiseXorTensor", "BitwiseXorScalar", typing=BITS)
_define("Invert", np.invert, lambda x: x ^ -1, "BitwiseNot", typing=BITS)
_define("LeftShift", np.left_shift, _shift("shl"), typing=BITS)
_define("RightShift", np.right_shift, _shift("shr"), typing=BITS)

_define(
    "Select",
    np.where,
    select,
    arity=3,
    typing=Typing(lambda given: promoted(given[1:]), lambda given, result: ["bool", result, result]),
)
_define("Cast", _same, _same, settings={"dst_type": None}, normalise=_cast_settings)

# A Load is a snapshot of a buffer. An Assign yields the value that it writes into its first operand.
_define("Load", _same, _same, "Identity", "TensorMove", "StopGradient", "Clone", "Contiguous", "Conj")
_define(
    "Assign",
    lambda target, value: np.broadcast_to(value, np.broadcast_shapes(target.shape, value.shape)),
    lambda target, value: value,
    "InplaceAssign",
    arity=2,
    typing=Typing(lambda given: given[0], lambda given, result: [result, result]),
    normalise=_assign_settings,
)
