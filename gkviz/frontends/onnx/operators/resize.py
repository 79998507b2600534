"""Resize, one axis at a time: each new element is a weighted sum of a few old ones."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import arange, axes_of, combined, constant, gathered, on_axis
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import FLOATS, Array
from gkviz.ops.expansion import Term
from gkviz.ops.table import integers, require

MAX_TAPS = 256  # old elements that one new element is made of, along one axis
_RADIUS = {"linear": 1, "cubic": 2}  # of each mode's filter, in old elements
_TIE_DECIMALS = 5  # a coordinate is rounded to these first, so that rounding error does not decide a tie

# The coordinates of the new elements `i` among the old, given the scale and the two sizes.
_COORDINATES: dict[str, Callable[[Array, float, int, int], Array]] = {
    "half_pixel": lambda i, scale, old, new: (i + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda i, scale, old, new: (old - new / scale) / 2 + (i + 0.5) / scale - 0.5,
    "pytorch_half_pixel": lambda i, scale, old, new: (i + 0.5) / scale - 0.5 if new > 1 else i * 0.0,
    "align_corners": lambda i, scale, old, new: i * (old - 1) / max(new - 1, 1),
    "asymmetric": lambda i, scale, old, new: i / scale,
    "tf_half_pixel_for_nn": lambda i, scale, old, new: (i + 0.5) / scale,
}
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda coordinate: np.ceil(coordinate.round(_TIE_DECIMALS) - 0.5),
    "round_prefer_ceil": lambda coordinate: np.floor(coordinate.round(_TIE_DECIMALS) + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Target(NamedTuple):
    """What becomes of one axis."""

    scale: float
    size: int


@lowers("Resize", wide=True)
def resize(
    x: Term,
    roi: Any = None,
    scales: Known = None,
    sizes: Known = None,
    *,
    antialias: int = 0,
    axes: tuple[int, ...] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,  # like `roi`, only for tf_crop_and_resize
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Term:
    transformation = coordinate_transformation_mode
    supported(transformation in _COORDINATES, f"coordinate_transformation_mode={transformation}")
    supported(nearest_mode in _NEAREST, f"nearest_mode={nearest_mode}")
    supported(mode == "nearest" or (mode in _RADIUS and x.dtype in FLOATS), f"mode={mode} of a {x.type}")
    resized_axes = axes_of(axes or range(x.rank), x.rank)
    old_sizes = [x.shape[axis] for axis in resized_axes]
    if integers(sizes):
        targets = _targets_from_sizes(old_sizes, sizes, keep_aspect_ratio_policy)
    else:
        targets = _targets_from_scales(old_sizes, scales)
    if [target.size for target in targets] == old_sizes:
        return x  # as in PyTorch and ONNX Runtime, whatever the scales

    for axis, old, (scale, new) in zip(resized_axes, old_sizes, targets, strict=True):
        if scale == 1:
            continue
        # In float32, a coordinate between two elements falls to the same side as in ONNX Runtime.
        indices = arange(new).astype("float32" if mode == "nearest" else "float64")
        coordinates = _COORDINATES[transformation](indices, scale, old, new)
        if mode == "nearest":
            x = gathered(x, np.clip(_NEAREST[nearest_mode](coordinates), 0, old - 1), axis)
            continue
        taps, weights = _filter(coordinates, mode, scale, antialias=bool(antialias), cubic_coeff_a=cubic_coeff_a)
        if exclude_outside:
            weights *= (taps >= 0) & (taps < old)
        x = _weighted_sum(x, axis, np.clip(taps, 0, old - 1), weights / weights.sum(axis=0))
    return x


def _filter(
    coordinates: Array, mode: str, scale: float, *, antialias: bool, cubic_coeff_a: float
) -> tuple[Array, Array]:
    """The old elements around each coordinate, and their weights, as two arrays of the shape [taps, coordinates].

    An index may lie outside the input, and the weights are not yet normalised.
    """
    filter_scale = min(scale, 1) if antialias else 1  # antialiasing widens the filter when the axis shrinks
    radius = math.ceil(_RADIUS[mode] / filter_scale)
    supported(2 * radius <= MAX_TAPS, f"antialias=1 at the scale {scale:.3g}")
    taps = np.floor(coordinates) + np.arange(1 - radius, radius + 1)[:, None]
    distance = np.abs(taps - coordinates) * filter_scale
    weights = np.maximum(1 - distance, 0) if mode == "linear" else _cubic(distance, cubic_coeff_a)
    return taps, weights


def _weighted_sum(x: Term, axis: int, taps: Array, weights: Array) -> Term:
    products = [
        gathered(x, indices, axis) * on_axis(constant(factors, x.dtype), axis, x.rank)
        for indices, factors in zip(taps, weights, strict=True)
    ]
    return combined("Add", *products)


def _targets_from_scales(old_sizes: list[int], scales: Array) -> list[_Target]:
    fits = scales is not None and scales.size == len(old_sizes) and (scales > 0).all()
    require(fits, "it needs a scale for each axis")
    # In float32, as the scales are: 10 × 0.7 is 7 there, and just under it in float64.
    return [_Target(float(scale), int(np.float32(old) * scale)) for old, scale in zip(old_sizes, scales, strict=True)]


def _targets_from_sizes(old_sizes: list[int], sizes: Array, policy: str) -> list[_Target]:
    """Any `policy` but "stretch" keeps the aspect ratio, by using one scale for every axis."""
    supported(policy in ("stretch", "not_larger", "not_smaller"), f"keep_aspect_ratio_policy={policy}")
    require(sizes.size == len(old_sizes) and sizes.min() > 0, "it needs a positive size for each axis")
    scales = [new / old for new, old in zip(integers(sizes), old_sizes, strict=True)]
    if policy == "not_larger":
        scales = [min(scales)] * len(scales)
    elif policy == "not_smaller":
        scales = [max(scales)] * len(scales)
    return [_Target(scale, int(scale * old + 0.5)) for scale, old in zip(scales, old_sizes, strict=True)]


def _cubic(distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    near = np.polyval([a + 2, -a - 3, 0, 1], distance)
    far = a * np.polyval([1, -5, 8, -4], distance)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
