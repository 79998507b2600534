"""Resize, one axis at a time: each new element is a weighted sum of a few old ones."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import axes_of, constant, counting, on_axis, taken
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import FLOATS, Array
from gkviz.ops.expansion import Term
from gkviz.ops.table import integers, require

MAX_TAPS = 256

# Where the new elements `i` lie among the old, given the scale and the two sizes.
_PLACES: dict[str, Callable[[Array, float, int, int], Array]] = {
    "half_pixel": lambda i, scale, old, new: (i + 0.5) / scale - 0.5,
    "half_pixel_symmetric": lambda i, scale, old, new: (old - new / scale) / 2 + (i + 0.5) / scale - 0.5,
    "pytorch_half_pixel": lambda i, scale, old, new: (i + 0.5) / scale - 0.5 if new > 1 else i * 0.0,
    "align_corners": lambda i, scale, old, new: i * (old - 1) / max(new - 1, 1),
    "asymmetric": lambda i, scale, old, new: i / scale,
    "tf_half_pixel_for_nn": lambda i, scale, old, new: (i + 0.5) / scale,
}
# Rounding error must not decide a tie.
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda place: np.ceil(place.round(5) - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place.round(5) + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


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
    supported(transformation in _PLACES, f"coordinate_transformation_mode={transformation}")
    supported(nearest_mode in _NEAREST, f"nearest_mode={nearest_mode}")
    supported(mode == "nearest" or (mode in ("linear", "cubic") and x.dtype in FLOATS), f"mode={mode} of a {x.type}")
    chosen = axes_of(axes or range(x.rank), x.rank)
    targets = _targets([x.shape[axis] for axis in chosen], scales, sizes, keep_aspect_ratio_policy)
    if [new for _, new in targets] == [x.shape[axis] for axis in chosen]:
        return x  # as in PyTorch and ONNX Runtime, whatever the scales
    for axis, (scale, new) in zip(chosen, targets, strict=True):
        old = x.shape[axis]
        if scale == 1:
            continue
        # In float32, a place between two elements falls to the same side as in ONNX Runtime.
        steps = counting(new).astype("float32" if mode == "nearest" else "float64")
        places = _PLACES[transformation](steps, scale, old, new)
        if mode == "nearest":
            x = taken(x, np.clip(_NEAREST[nearest_mode](places), 0, old - 1), axis)
            continue
        squeeze = min(scale, 1) if antialias else 1
        reach = math.ceil((1 if mode == "linear" else 2) / squeeze)
        supported(2 * reach <= MAX_TAPS, f"antialias=1 at the scale {scale:.3g}")
        taps = np.floor(places) + np.arange(1 - reach, reach + 1)[:, None]
        distance = np.abs(taps - places) * squeeze
        weights = np.maximum(1 - distance, 0) if mode == "linear" else _cubic(distance, cubic_coeff_a)
        weights *= (taps >= 0) & (taps < old) if exclude_outside else 1
        parts = (
            taken(x, np.clip(tap, 0, old - 1), axis) * on_axis(constant(weight, x.dtype), axis, x.rank)
            for tap, weight in zip(taps, weights / weights.sum(0), strict=True)
        )
        x = functools.reduce(operator.add, parts)
    return x


def _targets(old: list[int], scales: Array, sizes: Array, policy: str) -> list[tuple[float, int]]:
    """The scale and the new size of each axis."""
    if not integers(sizes):
        require(scales is not None and scales.size == len(old) and (scales > 0).all(), "it needs a scale for each axis")
        # In float32, as the scales are: 10 × 0.7 is 7 there, and just under it in float64.
        return [(float(scale), int(np.float32(size) * scale)) for size, scale in zip(old, scales, strict=True)]
    supported(policy in ("stretch", "not_larger", "not_smaller"), f"keep_aspect_ratio_policy={policy}")
    require(sizes.size == len(old) and sizes.min() > 0, "it needs a positive size for each axis")
    ratios = [new / size for new, size in zip(integers(sizes), old, strict=True)]
    if policy != "stretch":
        ratios = [min(ratios) if policy == "not_larger" else max(ratios)] * len(old)
    return [(ratio, int(ratio * size + 0.5)) for ratio, size in zip(ratios, old, strict=True)]


def _cubic(distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    near, far = np.polyval([a + 2, -a - 3, 0, 1], distance), a * np.polyval([1, -5, 8, -4], distance)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))
