"""Normalisations and their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gkviz.ir import Attrs
from gkviz.ops.expansion import Term, expands
from gkviz.ops.layers import other_axes, per_channel
from gkviz.ops.table import integers


def _moments(x: Term, axes: Sequence[int]) -> tuple[Term, Term, Term]:
    """`x` less its mean; the mean; and the variance."""
    mean = x.mean(axes)
    centred = x - mean
    return centred, mean, (centred * centred).mean(axes)


def _inverse_deviation(variance: Term, epsilon: float) -> Term:
    return (variance + epsilon).then("Rsqrt")


def _standardised_grad(dy: Term, y: Term, inverse: Term, axes: Sequence[int]) -> Term:
    """The gradient of y = (x - mean) * inverse, where both statistics depend on x."""
    return (dy - dy.mean(axes) - y * (dy * y).mean(axes)) * inverse


def _affine(y: Term, gamma: Term | None, beta: Term | None) -> Term:
    scaled = y if gamma is None else y * gamma
    return scaled if beta is None else scaled + beta


def _last_axes(x: Term, count: int) -> range:
    return range(x.axis(-count), x.rank)


@expands("LayerNorm")
def layer_norm(
    x: Term, gamma: Term, beta: Term, begin_norm_axis: int = 1, begin_params_axis: int = 1, epsilon: float = 1e-7
) -> tuple[Term, Term, Term]:
    centred, mean, variance = _moments(x, range(x.axis(begin_norm_axis), x.rank))
    return _affine(centred * _inverse_deviation(variance, epsilon), gamma, beta), mean, variance


@expands("LayerNormExt")
def layer_norm_ext(
    x: Term, normalized_shape: Any, gamma: Term | None, beta: Term | None, epsilon: float = 1e-5
) -> tuple[Term, Term, Term]:
    centred, mean, variance = _moments(x, _last_axes(x, len(integers(normalized_shape))))
    inverse = _inverse_deviation(variance, epsilon)
    return _affine(centred * inverse, gamma, beta), mean, inverse


def _layer_norm_grad(
    dy: Term, x: Term, mean: Term, inverse: Term, gamma: Term, axes: Sequence[int]
) -> tuple[Term, Term, Term]:
    y = (x - mean) * inverse
    return _standardised_grad(dy * gamma, y, inverse, axes), (dy * y).sum_to(gamma.shape), dy.sum_to(gamma.shape)


@expands("LayerNormGrad", positive=(2,))
def layer_norm_grad(
    x: Term,
    dy: Term,
    variance: Term,
    mean: Term,
    gamma: Term,
    begin_norm_axis: int = 1,
    begin_params_axis: int = 1,
    epsilon: float = 1e-12,
) -> tuple[Term, Term, Term]:
    axes = range(x.axis(begin_norm_axis), x.rank)
    return _layer_norm_grad(dy, x, mean, _inverse_deviation(variance, epsilon), gamma, axes)


@expands("LayerNormGradExt")
def layer_norm_grad_ext(
    dy: Term,
    x: Term,
    normalized_shape: Any,
    mean: Term,
    inverse: Term,
    gamma: Term,
    beta: Term,
    output_mask: Any = None,
) -> tuple[Term, Term, Term]:
    return _layer_norm_grad(dy, x, mean, inverse, gamma, _last_axes(x, len(integers(normalized_shape))))


@expands("RmsNorm")
def rms_norm(x: Term, gamma: Term, epsilon: float = 1e-6) -> tuple[Term, Term]:
    inverse = _inverse_deviation((x * x).mean(_last_axes(x, gamma.rank)), epsilon)
    return x * inverse * gamma, inverse


@expands("RmsNormGrad")
def rms_norm_grad(dy: Term, x: Term, inverse: Term, gamma: Term) -> tuple[Term, Term]:
    y, scaled = x * inverse, dy * gamma
    return (scaled - y * (scaled * y).mean(_last_axes(x, gamma.rank))) * inverse, (dy * y).sum_to(gamma.shape)


@expands("GroupNorm")
def group_norm(
    x: Term, num_groups: int, gamma: Term | None, beta: Term | None, epsilon: float = 1e-5
) -> tuple[Term, Term, Term]:
    groups = (x.shape[0], num_groups)
    centred, mean, variance = _moments(x.reshape((*groups, -1)), [2])
    inverse = _inverse_deviation(variance, epsilon)
    scale = None if gamma is None else per_channel(gamma, x)
    shift = None if beta is None else per_channel(beta, x)
    y = _affine((centred * inverse).reshape(x.shape), scale, shift)
    return y, mean.reshape(groups), inverse.reshape(groups)


@expands("GroupNormGrad")
def group_norm_grad(
    dy: Term,
    x: Term,
    mean: Term,
    inverse: Term,
    gamma: Term,
    num_groups: int,
    dx_is_require: bool = True,
    dgamma_is_require: bool = True,
    dbeta_is_require: bool = True,
) -> tuple[Term, Term, Term]:
    grouped, axes = (x.shape[0], num_groups, -1), other_axes(x, "NCHW")
    inverse = inverse.reshape(grouped)
    y = (x.reshape(grouped) - mean.reshape(grouped)) * inverse
    dx = _standardised_grad((dy * per_channel(gamma, x)).reshape(grouped), y, inverse, [2])
    return dx.reshape(x.shape), (dy * y.reshape(x.shape)).sum(axes, keep_dims=False), dy.sum(axes, keep_dims=False)


def _moving_statistics(attrs: Attrs) -> dict[int, int]:
    """In training, BatchNorm stores its last two results in its operands `mean` and `variance`."""
    return {3: 5, 4: 6} if attrs["is_training"] else {}


@expands("BatchNorm", positive=(4,), updates=_moving_statistics)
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
    """The result, and twice the statistics that it used. In training the new moving statistics follow."""
    moving: tuple[Term, ...] = ()
    if is_training:
        centred, *statistics = _moments(x, other_axes(x, format))
        batch_mean, batch_variance = (one.reshape(mean.shape) for one in statistics)
        count = x.type.size // mean.type.size
        unbiased = batch_variance * (count / max(count - 1, 1))
        moving = (mean + (batch_mean - mean) * momentum, variance + (unbiased - variance) * momentum)
        mean, variance = batch_mean, batch_variance
    else:
        centred = x - per_channel(mean, x, format)
    gain = scale * _inverse_deviation(variance, epsilon)
    y = _affine(centred, per_channel(gain, x, format), per_channel(offset, x, format))
    return y, mean, variance, mean, variance, *moving


@expands("BatchNormGrad", positive=(4,))
def batch_norm_grad(
    dy: Term,
    x: Term,
    scale: Term,
    mean: Term,
    variance: Term,
    reserve: Term | None,
    is_training: bool = False,
    epsilon: float = 1e-5,
    format: Any = "NCHW",
) -> tuple[Term, Term, Term]:
    axes, inverse = other_axes(x, format), _inverse_deviation(variance, epsilon)
    y = (x - per_channel(mean, x, format)) * per_channel(inverse, x, format)
    gain = per_channel(scale * inverse, x, format)
    dx = _standardised_grad(dy, y, gain, axes) if is_training else dy * gain
    return dx, (dy * y).sum(axes, keep_dims=False), dy.sum(axes, keep_dims=False)


def _length(x: Term, axis: Any, epsilon: float) -> Term:
    return (x * x).sum(x.axes(axis)).then("Maximum", epsilon).then("Sqrt")


@expands("L2Normalize")
def l2_normalize(x: Term, axis: Any = 0, epsilon: float = 1e-4) -> Term:
    return x / _length(x, axis, epsilon)


@expands("L2NormalizeGrad")
def l2_normalize_grad(x: Term, y: Term, dy: Term, axis: Any = 0, epsilon: float = 1e-4) -> Term:
    return (dy - y * (dy * y).sum(x.axes(axis))) / _length(x, axis, epsilon)
