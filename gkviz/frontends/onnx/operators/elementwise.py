"""Arithmetic, comparisons, casts and activations."""

import functools
import math
from typing import Any

from gkviz.frontends.onnx.operators.table import Known, lowers, supported
from gkviz.frontends.onnx.operators.terms import broadcast, clipped, constant, dtype_of, where
from gkviz.ir.types import FLOATS, widened
from gkviz.ops.expansion import Term
from gkviz.ops.table import require

_SAME_NAME = (
    "Abs Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Equal Exp Expm1 Floor Greater Less Log Log1p Mul Neg "
    "Reciprocal Sigmoid Sign Sin Sinh Sqrt Sub Tan Tanh"
)
_RENAMED = {
    "Acos": "ACos",
    "And": "LogicalAnd",
    "Div": "RealDiv",
    "GreaterOrEqual": "GreaterEqual",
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


def _folded(op: str, /, *operands: Term) -> Term:
    return functools.reduce(lambda a, b: a.then(op, b), operands)


for _name, _op in ({name: name for name in _SAME_NAME.split()} | _RENAMED).items():
    lowers(_name)(functools.partial(_direct, _op))
for _name, _op in (("Max", "Maximum"), ("Min", "Minimum"), ("Sum", "Add")):
    lowers(_name)(functools.partial(_folded, _op))


@lowers("Mean", wide=True)
def mean(*operands: Term) -> Term:
    return _folded("Add", *operands) / len(operands)


@lowers("Erf")
def erf(x: Term) -> Term:
    return x.then("Erf").cast(x.type.dtype)


@lowers("Mod")
def mod(a: Term, b: Term, *, fmod: int = 0) -> Term:
    return a.then("Mod" if fmod else "FloorMod", b)


@lowers("Pow")
def power(base: Term, exponent: Term) -> Term:
    given, other = base.type.dtype, exponent.type.dtype
    dtype = given if given == other else widened(given) if given in FLOATS else "float64" if other in FLOATS else "int64"
    return base.cast(dtype).then("Pow", exponent.cast(dtype)).cast(given)


@lowers("IsInf")
def is_inf(x: Term, *, detect_negative: int = 1, detect_positive: int = 1) -> Term:
    if detect_negative and detect_positive:
        return x.then("IsInf")
    return x.then("Equal", math.inf if detect_positive else -math.inf if detect_negative else math.nan)


@lowers("Clip")
def clip(x: Term, low: Term | None = None, high: Term | None = None) -> Term:
    x = x.then("Maximum", low.reshape(())) if low else x
    return x.then("Minimum", high.reshape(())) if high else x


# `saturate` and `round_mode` bear only on the 8-bit floats, which are refused.
@lowers("Cast")
def cast(x: Term, *, to: int, saturate: int = 1, round_mode: str = "up") -> Term:
    return x.cast(dtype_of("to", to))


@lowers("CastLike")
def cast_like(x: Term, target: Term, *, saturate: int = 1, round_mode: str = "up") -> Term:
    return x.cast(target.type.dtype)


@lowers("Dropout")
def dropout(x: Term, ratio: Any = None, training_mode: Known = None, *, seed: int = 0) -> tuple[Term, Term]:
    supported(not training_mode, "training_mode=true")
    return x, broadcast(constant(True), x.shape)


def _below_zero(x: Term, then: Term) -> Term:
    return where(x.then("Less", 0), then, x)


@lowers("LeakyRelu", wide=True)
def leaky_relu(x: Term, *, alpha: float = 0.01) -> Term:
    return _below_zero(x, x * alpha)


@lowers("PRelu")
def parametric_relu(x: Term, slope: Term) -> Term:
    return _below_zero(x, x * slope)


@lowers("ThresholdedRelu", wide=True)
def thresholded_relu(x: Term, *, alpha: float = 1.0) -> Term:
    return where(x.then("Greater", alpha), x, 0)


@lowers("Elu", wide=True)
def elu(x: Term, *, alpha: float = 1.0) -> Term:
    return _below_zero(x, x.then("Expm1") * alpha)


@lowers("Selu", wide=True)
def selu(x: Term, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Term:
    return elu(x, alpha=alpha) * gamma


@lowers("Celu", wide=True)
def celu(x: Term, *, alpha: float = 1.0) -> Term:
    return _below_zero(x, (x / alpha).then("Expm1") * alpha)


@lowers("HardSigmoid", wide=True)
def hard_sigmoid(x: Term, *, alpha: float = 0.2, beta: float = 0.5) -> Term:
    return clipped(x * alpha + beta, 0, 1)


@lowers("HardSwish", wide=True)
def hard_swish(x: Term) -> Term:
    return x * hard_sigmoid(x, alpha=1 / 6)


@lowers("Swish", wide=True)
def swish(x: Term, *, alpha: float = 1.0) -> Term:
    return x * (x if alpha == 1 else x * alpha).then("Sigmoid")


@lowers("Softplus", wide=True)
def softplus(x: Term) -> Term:
    return x.then("Maximum", 0) + (-x.then("Abs")).then("Exp").then("Log1p")  # the plain formula overflows


@lowers("Softsign", wide=True)
def softsign(x: Term) -> Term:
    return x / (x.then("Abs") + 1)


@lowers("Mish", wide=True)
def mish(x: Term) -> Term:
    return x * softplus(x).then("Tanh")


@lowers("Gelu", wide=True)
def gelu(x: Term, *, approximate: str = "none") -> Term:
    require(approximate in ("none", "tanh"), f"approximate is {approximate}")
    return x.then("GeLU") if approximate == "tanh" else x * 0.5 * ((x * math.sqrt(0.5)).then("Erf") + 1)


@lowers("Shrink", wide=True)
def shrink(x: Term, *, bias: float = 0.0, lambd: float = 0.5) -> Term:
    x = x if x.type.dtype in FLOATS else x.cast("float64")
    return where(x.then("Less", -lambd), x + bias, where(x.then("Greater", lambd), x - bias, 0))
