"""Arithmetic, comparisons, casts and activations."""

import functools
import math
from typing import Any

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import clipped, combined, constant, dtype_of
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import FLOATS, widened
from gkviz.ops.expansion import Term, where
from gkviz.ops.table import require

_SAME_NAME = (
    "Abs Acosh Add Asin Asinh Atan Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Cos Cosh Equal Exp Expm1 Floor Greater "
    "Less Log Log1p Mish Mul Neg Reciprocal Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh"
)
_RENAMED = {  # from ONNX's name to gkviz's
    "Acos": "ACos",
    "And": "LogicalAnd",
    "BitwiseNot": "Invert",
    "Div": "RealDiv",
    "GreaterOrEqual": "GreaterEqual",
    "HardSwish": "HSwish",
    "IsNaN": "IsNan",
    "LessOrEqual": "LessEqual",
    "Not": "LogicalNot",
    "Or": "LogicalOr",
    "Relu": "ReLU",
    "Round": "Rint",
    "Where": "Select",
    "Xor": "LogicalXor",
}


def _direct(op: str, /, x: Term, *others: Term) -> Term:
    return x.then(op, *others)


for _name in _SAME_NAME.split():
    lowers(_name)(functools.partial(_direct, _name))
for _name, _op in _RENAMED.items():
    lowers(_name)(functools.partial(_direct, _op))
for _name, _op in (("Max", "Maximum"), ("Min", "Minimum"), ("Sum", "Add")):
    lowers(_name)(functools.partial(combined, _op))


@lowers("Mean", wide=True)
def mean(*operands: Term) -> Term:
    return combined("Add", *operands) / len(operands)


@lowers("Erf")
def erf(x: Term) -> Term:
    return x.cast(x.dtype if x.dtype in FLOATS else "float64").then("Erf").cast(x.dtype)


@lowers("Mod")
def mod(a: Term, b: Term, *, fmod: int = 0) -> Term:
    return a.then("Mod" if fmod else "FloorMod", b)


@lowers("BitShift")
def bit_shift(x: Term, count: Term, *, direction: str) -> Term:
    require(direction in ("LEFT", "RIGHT"), f"its direction is {direction}")
    return x.then("LeftShift" if direction == "LEFT" else "RightShift", count)


@lowers("Pow")
def power(base: Term, exponent: Term) -> Term:
    """The exponent may have another dtype. The power is then taken in a wide one, and cast to that of the base."""
    if exponent.dtype == base.dtype:
        dtype = base.dtype
    elif base.dtype in FLOATS:
        dtype = widened(base.dtype)
    elif exponent.dtype in FLOATS:
        dtype = "float64"
    else:
        dtype = "int64"
    return base.cast(dtype).then("Pow", exponent.cast(dtype)).cast(base.dtype)


@lowers("IsInf")
def is_inf(x: Term, *, detect_negative: int = 1, detect_positive: int = 1) -> Term:
    if detect_negative and detect_positive:
        return x.then("IsInf")
    if detect_positive:
        return x.equals(math.inf)
    if detect_negative:
        return x.equals(-math.inf)
    return x.equals(math.nan)  # false everywhere


@lowers("Clip")
def clip(x: Term, low: Term | None = None, high: Term | None = None) -> Term:
    if low is not None:
        x = x.then("Maximum", low.reshape(()))
    if high is not None:
        x = x.then("Minimum", high.reshape(()))
    return x


# `saturate` and `round_mode` bear only on the 8-bit floats, which are refused.
@lowers("Cast")
def cast(x: Term, *, to: int, saturate: int = 1, round_mode: str = "up") -> Term:
    return x.cast(dtype_of("to", to))


@lowers("CastLike")
def cast_like(x: Term, target: Term, *, saturate: int = 1, round_mode: str = "up") -> Term:
    return x.cast(target.dtype)


@lowers("Dropout")
def dropout(x: Term, ratio: Any = None, training_mode: Known = None, *, seed: int = 0) -> tuple[Term, Term]:
    """In inference the output is the input, and the mask keeps every element."""
    supported(not training_mode, "training_mode=true")
    return x, constant(True).broadcast(x.shape)


@lowers("LeakyRelu")
def leaky_relu(x: Term, *, alpha: float = 0.01) -> Term:
    return x.then("LeakyReLU", negative_slope=alpha)


@lowers("PRelu")
def parametric_relu(x: Term, slope: Term) -> Term:
    return where(x < 0, x * slope, x)


@lowers("ThresholdedRelu", wide=True)
def thresholded_relu(x: Term, *, alpha: float = 1.0) -> Term:
    return where(x > alpha, x, 0)


@lowers("Elu")
def elu(x: Term, *, alpha: float = 1.0) -> Term:
    return x.then("Elu", alpha=alpha)


@lowers("Selu", wide=True)
def selu(x: Term, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Term:
    return elu(x, alpha=alpha) * gamma


@lowers("Celu")
def celu(x: Term, *, alpha: float = 1.0) -> Term:
    return x.then("CeLU", alpha=alpha)


@lowers("HardSigmoid", wide=True)
def hard_sigmoid(x: Term, *, alpha: float = 0.2, beta: float = 0.5) -> Term:
    return clipped(x * alpha + beta, 0, 1)


@lowers("Swish", wide=True)
def swish(x: Term, *, alpha: float = 1.0) -> Term:
    return x.then("SiLU") if alpha == 1 else x * (x * alpha).then("Sigmoid")


@lowers("Gelu")
def gelu(x: Term, *, approximate: str = "none") -> Term:
    require(approximate in ("none", "tanh"), f"approximate is {approximate}")
    return x.then("GeLU" if approximate == "tanh" else "GeluExt")


@lowers("Shrink")
def shrink(x: Term, *, bias: float = 0.0, lambd: float = 0.5) -> Term:
    wide = x.cast(widened(x.dtype) if x.dtype in FLOATS else "float64")
    return where(wide < -lambd, wide + bias, where(wide > lambd, wide - bias, 0)).cast(x.dtype)
