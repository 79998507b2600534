"""Activation functions and their gradients."""

from __future__ import annotations

import math
from typing import Any

from gkviz.ops.elementwise import floating
from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.layers import per_channel
from gkviz.ops.table import require

_GELU_SCALE, _GELU_CUBE = math.sqrt(2 / math.pi), 0.044715
_TANH = ("tanh", 1)  # the approximation of GELU, by name and by MindSpore's number
_FAST_GELU_SCALE = 1.702
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def _shifted(x: Term, axes: list[int]) -> Term:
    """`x` less its maximum, so that no exponential of it overflows."""
    return x - x.then("ReduceMax", axis=axes, keep_dims=True)


@expands("Softmax")
def softmax(x: Term, axis: Any = -1) -> Term:
    e = _shifted(x, x.axes(axis)).then("Exp")
    return e / e.sum(x.axes(axis))


@expands("SoftmaxBackward")
def softmax_backward(dy: Term, y: Term, dim: int = -1) -> Term:
    return y * (dy - (dy * y).sum(y.axes(dim)))


@expands("SoftmaxGradFusion")
def softmax_grad_fusion(y: Term, dy: Term) -> Term:
    return softmax_backward(dy, y)


@expands("LogSoftmax", aliases={"LogSoftmaxExt": ("axis", "dtype")})
def log_softmax(x: Term, axis: Any = -1) -> Term:
    require(axis is not None, "its axis is not given")
    shifted = _shifted(x, x.axes(axis))
    return shifted - shifted.then("Exp").sum(x.axes(axis)).then("Log")


@expands("LogSoftmaxGrad")
def log_softmax_grad(y: Term, dy: Term, axis: Any = -1) -> Term:
    return dy - y.then("Exp") * dy.sum(y.axes(axis))


@expands("Sigmoid")
def sigmoid(x: Term) -> Term:
    return 1 / ((-x.cast(floating(x.dtype))).then("Exp") + 1)


@expands("SigmoidGrad")
def sigmoid_grad(y: Term, dy: Term) -> Term:
    return dy * y * (1 - y)


@expands("TanhGrad")
def tanh_grad(y: Term, dy: Term) -> Term:
    return dy * (1 - y * y)


@expands("ReLU", "Relu")
def relu(x: Term) -> Term:
    return x.then("Maximum", 0)


@expands("ReluGrad")
def relu_grad(dy: Term, y: Term) -> Term:
    return where(y > 0, dy, 0)


@expands("ReLU6")
def relu6(x: Term) -> Term:
    return relu(x).then("Minimum", 6)


@expands("ReLU6Grad")
def relu6_grad(dy: Term, x: Term) -> Term:
    return where((x > 0) & (x <= 6), dy, 0)


@expands("LeakyReLU", "LeakyReLUExt", "LeakyRelu")
def leaky_relu(x: Term, negative_slope: float = 0.01) -> Term:
    return where(x > 0, x, x * negative_slope)


@expands("LeakyReLUGrad", aliases={"LeakyReLUGradExt": ("negative_slope", "is_result")})
def leaky_relu_grad(dy: Term, x: Term, negative_slope: float = 0.01) -> Term:
    return where(x > 0, dy, dy * negative_slope)


@expands("PReLU")
def prelu(x: Term, slope: Term) -> Term:
    return where(x > 0, x, x * per_channel(slope, x))


@expands("PReLUGrad")
def prelu_grad(dy: Term, x: Term, slope: Term) -> tuple[Term, Term]:
    slopes = per_channel(slope, x)
    return where(x > 0, dy, dy * slopes), where(x > 0, 0, dy * x).sum_to(slopes.shape).reshape(slope.shape)


@expands("Elu", "EluExt")
def elu(x: Term, alpha: float = 1.0) -> Term:
    return where(x > 0, x, x.then("Expm1") * alpha)


@expands("EluGrad")
def elu_grad(dy: Term, y: Term) -> Term:
    return elu_grad_ext(dy, y, is_result=True)


@expands("EluGradExt")
def elu_grad_ext(dy: Term, x: Term, alpha: float = 1.0, is_result: bool = False) -> Term:
    return where(x > 0, dy, dy * (x + alpha if is_result else x.then("Exp") * alpha))


@expands("CeLU")
def celu(x: Term, alpha: float = 1.0) -> Term:
    return where(x > 0, x, (x / alpha).then("Expm1") * alpha)


@expands("SeLU", "SeLUExt")
def selu(x: Term) -> Term:
    return elu(x, _SELU_ALPHA) * _SELU_SCALE


@expands("Softplus")
def softplus(x: Term) -> Term:
    return relu(x) + (-x.then("Abs")).then("Exp").then("Log1p")


@expands("SoftplusGrad")
def softplus_grad(dy: Term, x: Term) -> Term:
    return dy * sigmoid(x)


@expands("SoftplusExt")
def softplus_ext(x: Term, beta: float = 1.0, threshold: float = 20.0) -> Term:
    scaled = x * beta
    return where(scaled > threshold, x, softplus(scaled) / beta)


@expands("SoftplusGradExt")
def softplus_grad_ext(dy: Term, x: Term, beta: float = 1.0, threshold: float = 20.0) -> Term:
    scaled = x * beta
    return where(scaled > threshold, dy, softplus_grad(dy, scaled))


@expands("Softsign")
def softsign(x: Term) -> Term:
    return x / (x.then("Abs") + 1)


@expands("SiLU", "Swish")
def silu(x: Term) -> Term:
    return x * sigmoid(x)


@expands("SiLUGrad")
def silu_grad(dy: Term, x: Term) -> Term:
    gate = sigmoid(x)
    return dy * gate * (x * (1 - gate) + 1)


@expands("Mish", "MishExt")
def mish(x: Term) -> Term:
    return x * softplus(x).then("Tanh")


@expands("MishGradExt")
def mish_grad(dy: Term, x: Term) -> Term:
    tanh = softplus(x).then("Tanh")
    return dy * (tanh + tanh_grad(tanh, silu(x)))


@expands("HSigmoid")
def hard_sigmoid(x: Term) -> Term:
    return relu6(x + 3) / 6


@expands("HSigmoidGrad")
def hard_sigmoid_grad(dy: Term, x: Term) -> Term:
    return where(x.then("Abs") < 3, dy / 6, 0)


@expands("HSwish")
def hard_swish(x: Term) -> Term:
    return x * hard_sigmoid(x)


@expands("HSwishGrad")
def hard_swish_grad(dy: Term, x: Term) -> Term:
    return where(x <= -3, 0, where(x >= 3, dy, dy * (x / 3 + 0.5)))


@expands("HShrink")
def hard_shrink(x: Term, lambd: float = 0.5) -> Term:
    return shrink_grad(x, x, lambd)


@expands("SoftShrink")
def soft_shrink(x: Term, lambd: float = 0.5) -> Term:
    return x - x.then("Minimum", lambd).then("Maximum", -lambd)


@expands("HShrinkGrad")
@expands("SoftShrinkGrad")
def shrink_grad(dy: Term, x: Term, lambd: float = 0.5) -> Term:
    return where(x.then("Abs") <= lambd, 0, dy)


def _gelu_tanh(x: Term) -> Term:
    return ((x + x * x * x * _GELU_CUBE) * _GELU_SCALE).then("Tanh")


@expands("GeLU", "Gelu")
def gelu(x: Term) -> Term:
    return x * 0.5 * (_gelu_tanh(x) + 1)


@expands("GeLUGrad", "GeluGrad")
def gelu_grad(dy: Term, x: Term, y: Term) -> Term:
    tanh = _gelu_tanh(x)
    slope = (x * x * (3 * _GELU_CUBE) + 1) * _GELU_SCALE
    return dy * ((tanh + 1) * 0.5 + x * 0.5 * (1 - tanh * tanh) * slope)


def _normal_cdf(x: Term) -> Term:
    return ((x * math.sqrt(0.5)).then("Erf") + 1) * 0.5


@expands("GeluExt")
def gelu_ext(x: Term, approximate: Any = "none") -> Term:
    return gelu(x) if approximate in _TANH else x * _normal_cdf(x)


@expands("GeluGradExt")
def gelu_grad_ext(dy: Term, x: Term, approximate: Any = "none") -> Term:
    if approximate in _TANH:
        return gelu_grad(dy, x, gelu(x))
    return dy * (_normal_cdf(x) + x * (x * x * -0.5).then("Exp") / math.sqrt(2 * math.pi))


@expands("FastGeLU", "FastGelu")
def fast_gelu(x: Term) -> Term:
    return x * sigmoid(x * _FAST_GELU_SCALE)


@expands("FastGeLUGrad", "FastGeluGrad")
def fast_gelu_grad(dy: Term, x: Term) -> Term:
    return silu_grad(dy, x * _FAST_GELU_SCALE)
