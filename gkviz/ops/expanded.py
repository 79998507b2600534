"""The ops that the expander replaces by their formulas."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

from gkviz.ops import reductions
from gkviz.ops.expansion import Expanded, Term
from gkviz.ops.table import axis_of, integers, require

Formula = TypeVar("Formula", bound=Callable[..., Any])

_GELU_SCALE, _GELU_CUBE = math.sqrt(2 / math.pi), 0.044715


def expands(name: str, *aliases: str, **more: Any) -> Callable[[Formula], Formula]:
    """Define an op. The formula's parameters with defaults are its settings; the others are its operands."""

    def define(formula: Formula) -> Formula:
        parameters = inspect.signature(formula).parameters.values()
        settings = {p.name: p.default for p in parameters if p.default is not p.empty}
        more.setdefault("aliases", dict.fromkeys(aliases))
        Expanded(name=name, arity=len(parameters) - len(settings), settings=settings, formula=formula, **more)
        return formula

    return define


def _axes(x: Term, axis: Any) -> list[int]:
    return [axis_of(one, len(x.shape)) for one in integers(axis)]


def _channel_axis(x: Term, layout: Any) -> int:
    return len(x.shape) - 1 if layout in ("NHWC", 1) else 1


def _per_channel(vector: Term, x: Term, layout: Any) -> Term:
    return vector.reshape(
        [-1] + [1] * (len(x.shape) - 1 - _channel_axis(x, layout)) if len(x.shape) > 2 else vector.shape
    )


@expands("ReduceMean", aliases={"MeanExt": ("axis", "keep_dims", "dtype")}, normalise=reductions.normalise_axes)
def reduce_mean(x: Term, axis: Any = None, keep_dims: bool = False) -> Term:
    return x.mean(axis, keep_dims)


def _shifted(x: Term, axes: list[int]) -> Term:
    return x - x.then("ReduceMax", axis=axes, keep_dims=True)


@expands("Softmax")
def softmax(x: Term, axis: Any = -1) -> Term:
    e = _shifted(x, _axes(x, axis)).then("Exp")
    return e / e.sum(_axes(x, axis))


@expands("SoftmaxBackward")
def softmax_backward(dy: Term, y: Term, dim: int = -1) -> Term:
    return y * (dy - (dy * y).sum(_axes(y, dim)))


@expands("SoftmaxGradFusion")
def softmax_grad_fusion(y: Term, dy: Term) -> Term:
    return softmax_backward(dy, y)


@expands("LogSoftmax")
def log_softmax(x: Term, axis: Any = -1) -> Term:
    shifted = _shifted(x, _axes(x, axis))
    return shifted - shifted.then("Exp").sum(_axes(x, axis)).then("Log")


@expands("LogSoftmaxGrad")
def log_softmax_grad(y: Term, dy: Term, axis: Any = -1) -> Term:
    return dy - y.then("Exp") * dy.sum(_axes(y, axis))


@expands("SoftmaxCrossEntropyWithLogits")
def cross_entropy(logits: Term, labels: Term) -> tuple[Term, Term]:
    logs = log_softmax(logits)
    return -(labels * logs).sum([-1], keep_dims=False), logs.then("Exp") - labels


@expands("LayerNorm")
def layer_norm(
    x: Term, gamma: Term, beta: Term, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7
) -> tuple[Term, Term, Term]:
    axes = range(axis_of(begin_norm_axis, len(x.shape)), len(x.shape))
    mean = x.mean(axes)
    centred = x - mean
    variance = (centred * centred).mean(axes)
    return centred * (variance + epsilon).then("Rsqrt") * gamma + beta, mean, variance


@expands("BatchNorm")
def batch_norm(
    x: Term,
    scale: Term,
    offset: Term,
    mean: Term,
    variance: Term,
    is_training: bool = False,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    format: Any = "NCHW",
) -> tuple[Term, ...]:
    require(not is_training, "in training it updates its moving statistics in place, which is not supported")
    gain = scale * (variance + epsilon).then("Rsqrt")
    y = (x - _per_channel(mean, x, format)) * _per_channel(gain, x, format) + _per_channel(offset, x, format)
    return y, *(statistic.then("Load") for statistic in (mean, variance, mean, variance))


@expands("BiasAdd")
def bias_add(x: Term, bias: Term, data_format: Any = "NCHW") -> Term:
    return x + _per_channel(bias, x, data_format)


@expands("BiasAddGrad")
def bias_add_grad(dy: Term, data_format: Any = "NCHW") -> Term:
    return dy.sum([axis for axis in range(len(dy.shape)) if axis != _channel_axis(dy, data_format)], keep_dims=False)


@expands("MatMulBiasAddFusion")
def dense(x: Term, w: Term, bias: Term, transpose_a: bool = False, transpose_b: bool = False) -> Term:
    return x.then("MatMul", w, transpose_a=transpose_a, transpose_b=transpose_b) + bias


@expands("MatMulBiasAddReluFusion")
def dense_relu(x: Term, w: Term, bias: Term, transpose_a: bool = False, transpose_b: bool = False) -> Term:
    return dense(x, w, bias, transpose_a, transpose_b).then("Maximum", 0)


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


@expands("Sigmoid")
def sigmoid(x: Term) -> Term:
    return 1 / ((-x).then("Exp") + 1)


@expands("SigmoidGrad")
def sigmoid_grad(y: Term, dy: Term) -> Term:
    return dy * y * (1 - y)


@expands("TanhGrad")
def tanh_grad(y: Term, dy: Term) -> Term:
    return dy * (1 - y * y)


@expands("SqrtGrad", positive=(0,))
def sqrt_grad(y: Term, dy: Term) -> Term:
    return dy / (y * 2)


@expands("RsqrtGrad")
def rsqrt_grad(y: Term, dy: Term) -> Term:
    return dy * y * y * y * -0.5


@expands("ReLU", "Relu")
def relu(x: Term) -> Term:
    return x.then("Maximum", 0)


@expands("ReluGrad")
def relu_grad(dy: Term, y: Term) -> Term:
    return y.then("Greater", 0).then("Select", dy, dy.like(0))


@expands("ZerosLike")
def zeros_like(x: Term) -> Term:
    return x.like(0).then("BroadcastTo", shape=x.shape)


@expands("OnesLike")
def ones_like(x: Term) -> Term:
    return x.like(1).then("BroadcastTo", shape=x.shape)
