"""Normalisation layers."""

import functools
import operator
from collections.abc import Sequence

from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import first_result, on_axis, padded, sliced
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import widened
from gkviz.ops.expansion import Term, where


def _moments(x: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    mean = x.mean(axes)
    centred = x - mean
    return mean, (centred * centred).mean(axes)


def _standardised(x: Term, axis: int, epsilon: float, scale: Term, bias: Term) -> Term:
    return first_result("LayerNorm", x, scale, bias, begin_norm_axis=axis, begin_params_axis=axis, epsilon=epsilon)


def _check_stash(stash_type: int) -> None:
    supported(stash_type == 1, f"stash_type={stash_type}")  # float32, which is what half types are computed in


@lowers("LayerNormalization")
def layer_norm(
    x: Term, scale: Term, bias: Term | None = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Term, Term, Term]:
    _check_stash(stash_type)
    axis = x.axis(axis)
    mean, variance = _moments(x.cast("float32"), range(axis, x.rank))
    return _standardised(x, axis, epsilon, scale, bias or x.like(0)), mean, (variance + epsilon).then("Rsqrt")


@lowers("RMSNormalization")
def rms_norm(x: Term, scale: Term, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Term:
    _check_stash(stash_type)
    normalised = x.shape[x.axis(axis) :]  # RmsNorm takes its axes from its scale
    gamma = scale.reshape(scale.shape[-len(normalised) :]).broadcast(normalised)
    return first_result("RmsNorm", x, gamma, epsilon=epsilon).cast(scale.dtype)


@lowers("InstanceNormalization")
def instance_norm(x: Term, scale: Term, bias: Term, *, epsilon: float = 1e-5) -> Term:
    return _standardised(x, 2, epsilon, on_axis(scale, 1, x.rank), on_axis(bias, 1, x.rank))


@lowers("GroupNormalization")
def group_norm(
    x: Term, scale: Term, bias: Term, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Term:
    _check_stash(stash_type)
    groups = x.reshape((x.shape[0], num_groups, x.shape[1] // num_groups, -1))
    # Opset 18 has a scale for each group, and opset 21 one for each channel.
    scale, bias = (vector.reshape((num_groups, -1, 1)) for vector in (scale, bias))
    return _standardised(groups, 2, epsilon, scale, bias).reshape(x.shape)


@lowers("BatchNormalization")
def batch_norm(
    x: Term,
    scale: Term,
    bias: Term,
    mean: Term,
    variance: Term,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> list[Term]:
    statistics, running = [mean, variance], []
    if training_mode:
        moments = _moments(x.cast(mean.dtype), [axis for axis in range(x.rank) if axis != 1])
        statistics = [moment.reshape(mean.shape) for moment in moments]
        running = [old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), statistics, strict=True)]
    operands = (vector.cast(widened(x.dtype)) for vector in (scale, bias, *statistics))
    return [first_result("BatchNorm", x, *operands, epsilon=epsilon), *running]


@lowers("MeanVarianceNormalization", wide=True)
def mean_variance_norm(x: Term, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9) -> Term:
    mean, variance = _moments(x, x.axes(axes) or range(x.rank))
    return (x - mean) / (variance.then("Sqrt") + epsilon)


@lowers("LpNormalization", wide=True)
def lp_norm(x: Term, *, axis: int = -1, p: int = 2) -> Term:
    supported(p in (1, 2), f"p={p}")
    norm = x.then("Abs").sum([axis]) if p == 1 else (x * x).sum([axis]).then("Sqrt")
    return where(norm.then("NotEqual", 0), x / norm, 0)


@lowers("LRN", wide=True)
def local_response_norm(x: Term, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Term:
    channels, others = x.shape[1], [0] * (x.rank - 2)
    before, after = (min(reach, channels - 1) for reach in ((size - 1) // 2, size // 2))
    squares = padded(x * x, [before, *others], [after, *others])
    neighbours = (sliced(squares, {1: slice(start, start + channels)}) for start in range(before + after + 1))
    return x / (functools.reduce(operator.add, neighbours) * (alpha / size) + bias).then("Pow", beta)
