"""Convolution and pooling. They work in NCHW, and move the channels of an NHWC image there and back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.integers import ceil_div
from gkviz.ir.types import FLOATS, Array, Shape
from gkviz.ops.expansion import Term, expands
from gkviz.ops.layers import NCHW, NHWC
from gkviz.ops.library import Library, Matmul, Product
from gkviz.ops.table import Types, integers, require

MAX_PADDING = 4096
NO_DILATION = (1, 1)
NO_PADDING = (0, 0, 0, 0)
_SAME = ("same", "1")  # the pad_mode, by name and by MindSpore's number


def _pair(value: Any) -> tuple[int, ...]:
    """The height and the width of a setting that gives one number for both, two, or one for each axis of NCHW."""
    numbers = integers(value)
    return numbers * 2 if len(numbers) == 1 else numbers[-2:]


def _channels_first(shape: Shape, layout: str) -> Shape:
    require(len(shape) == 4, "it needs images of rank 4")
    return shape if layout == "NCHW" else (shape[0], shape[3], shape[1], shape[2])


def _padding(attrs: Attrs, image: Shape, window: Shape, stride: Shape, dilation: Shape) -> tuple[int, ...]:
    """Top, bottom, left and right."""
    if attrs.get("pad_list") is not None:
        return integers(attrs["pad_list"])
    if str(attrs["pad_mode"]).lower() not in _SAME:
        return NO_PADDING
    pad_list: list[int] = []
    for size, tap_count, step, gap in zip(image, window, stride, dilation, strict=True):
        last_start = (ceil_div(size, step) - 1) * step
        total = max(last_start + _span(tap_count, gap) - size, 0)
        pad_list += [total // 2, total - total // 2]
    return tuple(pad_list)


def _span(tap_count: int, dilation: int) -> int:
    """The distance from a window's first tap to its last, both included."""
    return (tap_count - 1) * dilation + 1


def _output_sizes(image: Shape, window: Shape, stride: Shape, dilation: Shape, pad_list: Shape) -> Shape:
    require(min(*window, *stride, *dilation) > 0, "its window, stride and dilation must be positive")
    require(len(pad_list) == 4 and all(0 <= side <= MAX_PADDING for side in pad_list), f"it cannot pad by {pad_list}")
    top, bottom, left, right = pad_list
    padded = (top + image[0] + bottom, left + image[1] + right)
    return tuple((padded[axis] - _span(window[axis], dilation[axis])) // stride[axis] + 1 for axis in (0, 1))


def taps(
    xp: Any, x: Array, window: Shape, stride: Shape, dilation: Shape, pad_list: Shape, *, fill: float
) -> Iterator[Array]:
    """For each position in the window, a view of what it sees from every output pixel."""
    height, width = _output_sizes(x.shape[2:], window, stride, dilation, pad_list)
    if any(pad_list):
        x = xp.pad(x, ((0, 0), (0, 0), pad_list[:2], pad_list[2:]), constant_values=fill)
    for i, j in itertools.product(*map(range, window)):
        yield x[:, :, i * dilation[0] :: stride[0], j * dilation[1] :: stride[1]][:, :, :height, :width]


def _image_type(batch: int, channels: int, sizes: Shape, layout: str, dtype: str) -> TensorType:
    require(min(sizes) > 0, "the window is larger than the image")
    return TensorType((batch, channels, *sizes) if layout == "NCHW" else (batch, *sizes, channels), dtype)


def _convolution_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    x, w = types
    window, groups = _pair(attrs["kernel_size"]), int(attrs["group"])
    # Files from GPU runs say NCHW of operands that were since laid out NHWC; the weights show which it is.
    fitting = [name for name in ("NCHW", "NHWC") if _channels_first(w.shape, name)[2:] == window]
    stated = "NHWC" if attrs["format"] in NHWC else "NCHW"
    layout = fitting[0] if len(fitting) == 1 else stated
    stride, dilation = _pair(attrs["stride"]), _pair(attrs["dilation"])
    pad_list = _padding(attrs, _channels_first(x.shape, layout)[2:], window, stride, dilation)
    kept = {"kernel_size": window, "stride": stride, "dilation": dilation, "group": groups, "format": layout}
    return kept | {"pad_mode": attrs["pad_mode"], "pad_list": pad_list if x.static else None}


def _convolution_type(x: TensorType, w: TensorType, **attrs: Any) -> TensorType:
    image, filters = (_channels_first(type_.shape, attrs["format"]) for type_ in (x, w))
    fits = image[1] == filters[1] * attrs["group"] and filters[0] % attrs["group"] == 0
    require(fits, f"the channels of {x} and {w} differ")
    sizes = _output_sizes(image[2:], filters[2:], attrs["stride"], attrs["dilation"], attrs["pad_list"])
    return _image_type(image[0], filters[0], sizes, attrs["format"], x.dtype)


def columns(xp: Any, x: Array, window: Shape, attrs: Attrs) -> Array:
    """For each image and group, a matrix with a column of all that one output pixel sees."""
    seen = xp.stack(list(taps(xp, x, window, attrs["stride"], attrs["dilation"], attrs["pad_list"], fill=0)), axis=2)
    return seen.reshape(len(x), attrs["group"], math.prod(seen.shape[1:3]) // attrs["group"], math.prod(seen.shape[3:]))


def _convolve(xp: Any, matmul: Matmul, x: Array, w: Array, **attrs: Any) -> Array:
    if attrs["format"] == "NHWC":
        x, w = x.transpose(0, 3, 1, 2), w.transpose(0, 3, 1, 2)
    sizes = _output_sizes(x.shape[2:], w.shape[2:], attrs["stride"], attrs["dilation"], attrs["pad_list"])
    y = matmul(w.reshape(attrs["group"], -1, math.prod(w.shape[1:])), columns(xp, x, w.shape[2:], attrs))
    y = y.reshape(len(x), len(w), *sizes)
    return y.transpose(0, 2, 3, 1) if attrs["format"] == "NHWC" else y


def _pool_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    require(attrs["format"] in NCHW, f"pooling in the layout {attrs['format']} is not supported")
    window, stride = _pair(attrs["kernel_size"]), _pair(attrs["strides"])
    pad_list = _padding(attrs, types[0].shape[2:], window, stride, NO_DILATION)
    return {**attrs, "kernel_size": window, "strides": stride, "pad_list": pad_list if types[0].static else None}


def _pool_type(x: TensorType, kernel_size: Shape, strides: Shape, pad_list: Shape, **_: Any) -> TensorType:
    require(x.dtype != "bool", "it pools numbers, not booleans")
    image = _channels_first(x.shape, "NCHW")
    return _image_type(
        image[0], image[1], _output_sizes(image[2:], kernel_size, strides, NO_DILATION, pad_list), "NCHW", x.dtype
    )


def _candidates(xp: Any, x: Array, kernel_size: Shape, strides: Shape, pad_list: Shape, **_: Any) -> Array:
    """What each tap of a MaxPool sees, stacked on a new first axis."""
    least = -np.inf if x.dtype.name in FLOATS else np.iinfo(x.dtype).min
    return xp.stack(list(taps(xp, x, kernel_size, strides, NO_DILATION, pad_list, fill=least)))


def coverage(xp: Any, image: Shape, window: Shape, stride: Shape, pad_list: Shape, dtype: Any) -> Array:
    """How many pixels of the image each window holds. An average leaves the padding out."""
    return sum(taps(xp, xp.ones((1, 1, *image), dtype), window, stride, NO_DILATION, pad_list, fill=0))


def _average_pool(xp: Any, x: Array, kernel_size: Shape, strides: Shape, pad_list: Shape, **_: Any) -> Array:
    total = sum(taps(xp, x, kernel_size, strides, NO_DILATION, pad_list, fill=0))
    return total / coverage(xp, x.shape[2:], kernel_size, strides, pad_list, x.dtype)


def _pool(name: str, function: Callable[..., Array], result: Any = _pool_type, **traits: Any) -> None:
    settings = {"kernel_size": 1, "strides": 1, "pad_mode": "valid", "format": "NCHW"}
    Library(name=name, settings=settings, normalise=_pool_settings, result=result, function=function, **traits)


Product(
    name="Conv2D",
    arity=2,
    settings={
        "kernel_size": 1,
        "stride": 1,
        "dilation": 1,
        "group": 1,
        "format": "NCHW",
        "pad_mode": "pad",
        "pad_list": None,
    },
    normalise=_convolution_settings,
    result=_convolution_type,
    function=_convolve,
)
_pool("AvgPool", _average_pool, sums=True)
_pool("MaxPool", lambda xp, x, **attrs: _candidates(xp, x, **attrs).max(0), extreme=True)
# The first position in each window that holds its largest value.
_pool(
    "MaxPoolWinner",
    lambda xp, x, **attrs: _candidates(xp, x, **attrs).argmax(0),
    lambda x, **attrs: TensorType(_pool_type(x, **attrs).shape, "int32"),
)


def adaptive_blocks(shape: Shape, output_size: Any) -> Shape:
    """`shape` with its last two axes each split into windows, and the pixels of a window.

    [8, 12] and the `output_size` (2, 3) give [2, 4, 3, 4]. An output size of -1 keeps the image's.
    """
    blocks = list(shape[:-2])
    for wanted, size in zip(_pair(output_size), shape[-2:], strict=True):
        count = size if wanted == -1 else wanted
        require(size % count == 0, "its output size does not divide the image's")
        blocks += [count, size // count]
    return tuple(blocks)


@expands("AdaptiveAvgPool2D", "AdaptiveAvgPool2DExt")
def adaptive_average_pool(x: Term, output_size: Any) -> Term:
    return x.reshape(adaptive_blocks(x.shape, output_size)).mean([-3, -1], keep_dims=False)
