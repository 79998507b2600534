"""Normalisation layers."""

from collections.abc import Sequence

from onnx import TensorProto

from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import combined, first_result, on_axis, padded, sliced
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import widened
from gkviz.ops.expansion import Term, where

CHANNEL_AXIS = 1


def _moments(x: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    """The mean and the variance, with the reduced axes kept."""
    mean = x.mean(axes)
    centred = x - mean
    return mean, (centred * centred).mean(axes)


def _standardised(x: Term, scale: Term, bias: Term, *, from_axis: int, epsilon: float) -> Term:
    """`x` normalised over the axes from `from_axis` on, then scaled and shifted."""
    return first_result(
        "LayerNorm", x, scale, bias, begin_norm_axis=from_axis, begin_params_axis=from_axis, epsilon=epsilon
    )


def _check_stash(stash_type: int) -> None:
    """`stash_type` is the dtype of the statistics. gkviz computes those of half types in float32."""
    supported(stash_type == TensorProto.FLOAT, f"stash_type={stash_type}")


@lowers("LayerNormalization")
def layer_norm(
    x: Term,
    scale: Term,
    bias: Term | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = TensorProto.FLOAT,
) -> tuple[Term, Term, Term]:
    _check_stash(stash_type)
    axis = x.axis(axis)
    mean, variance = _moments(x.cast("float32"), range(axis, x.rank))
    y = _standardised(x, scale, bias or x.like(0), from_axis=axis, epsilon=epsilon)
    return y, mean, (variance + epsilon).then("Rsqrt")


@lowers("RMSNormalization")
def rms_norm(
    x: Term, scale: Term, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = TensorProto.FLOAT
) -> Term:
    _check_stash(stash_type)
    normalised = x.shape[x.axis(axis) :]  # RmsNorm takes its axes from its scale
    gamma = scale.reshape(scale.shape[-len(normalised) :]).broadcast(normalised)
    return first_result("RmsNorm", x, gamma, epsilon=epsilon).cast(scale.dtype)


@lowers("InstanceNormalization")
def instance_norm(x: Term, scale: Term, bias: Term, *, epsilon: float = 1e-5) -> Term:
    scale = on_axis(scale, CHANNEL_AXIS, x.rank)
    bias = on_axis(bias, CHANNEL_AXIS, x.rank)
    return _standardised(x, scale, bias, from_axis=CHANNEL_AXIS + 1, epsilon=epsilon)


@lowers("GroupNormalization")
def group_norm(
    x: Term, scale: Term, bias: Term, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = TensorProto.FLOAT
) -> Term:
    _check_stash(stash_type)
    groups = x.reshape((x.shape[0], num_groups, x.shape[1] // num_groups, -1))
    # Opset 18 has a scale for each group, and opset 21 one for each channel.
    scale = scale.reshape((num_groups, -1, 1))
    bias = bias.reshape((num_groups, -1, 1))
    return _standardised(groups, scale, bias, from_axis=2, epsilon=epsilon).reshape(x.shape)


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
    """In training it normalises by the batch's own statistics, and also returns the new running mean and variance."""
    running = []
    if training_mode:
        other_axes = [axis for axis in range(x.rank) if axis != CHANNEL_AXIS]
        batch_mean, batch_variance = _moments(x.cast(mean.dtype), other_axes)
        batch_mean, batch_variance = batch_mean.reshape(mean.shape), batch_variance.reshape(mean.shape)
        running = [mean * momentum + batch_mean * (1 - momentum), variance * momentum + batch_variance * (1 - momentum)]
        mean, variance = batch_mean, batch_variance
    vectors = [vector.cast(widened(x.dtype)) for vector in (scale, bias, mean, variance)]
    return [first_result("BatchNorm", x, *vectors, epsilon=epsilon), *running]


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
    """Each element is divided by a power of the sum of squares over a window of `size` channels around it."""
    channels = x.shape[CHANNEL_AXIS]
    before = min((size - 1) // 2, channels - 1)
    after = min(size // 2, channels - 1)
    no_padding = [0] * (x.rank - CHANNEL_AXIS - 1)
    squares = padded(x * x, [before, *no_padding], [after, *no_padding])
    neighbours = [
        sliced(squares, {CHANNEL_AXIS: slice(start, start + channels)}) for start in range(before + after + 1)
    ]
    return x / (combined("Add", *neighbours) * (alpha / size) + bias).then("Pow", beta)
