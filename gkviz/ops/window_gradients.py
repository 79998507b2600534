"""The gradients of convolution and pooling, in NCHW, and the transposed convolution, which is one of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

from gkviz.ir import UNKNOWN, Attrs, TensorType, Type
from gkviz.ir.types import Array, Shape
from gkviz.ops.expansion import Expanded, Term, expands
from gkviz.ops.layers import NCHW
from gkviz.ops.library import Library, Matmul, Product
from gkviz.ops.table import OPS, Normalise, Types, declared, integers, require
from gkviz.ops.windows import NO_DILATION, NO_PADDING, adaptive_blocks, columns, coverage, taps


def _spread(
    xp: Any,
    parts: Iterable[Array],
    image: Shape,
    window: Shape,
    stride: Shape,
    dilation: Shape,
    pad_list: Shape,
    dtype: Any,
) -> Array:
    """The reverse of `taps`: add each part onto the pixels that its position in the window sees."""
    top, bottom, left, right = pad_list
    total = xp.zeros((*image[:2], top + image[2] + bottom, left + image[3] + right), dtype)
    for pixels, part in zip(taps(xp, total, window, stride, dilation, NO_PADDING, fill=0), parts, strict=True):
        pixels += part
    return total[:, :, top : top + image[2], left : left + image[3]]


def _forward_settings(name: str, operands: Callable[[Types, Shape], Types]) -> Normalise:
    """The normaliser of a gradient of the op `name`, which shares that op's settings.

    `operands` gives the forward op's operand types, from the gradient op's and the shape of its result. It is
    checked that the forward op then gives a result like the gradient that is passed in.
    """

    def normalise(attrs: Attrs, types: Types, result: Type) -> Attrs:
        forward = OPS[name]
        shape = integers(attrs["shape"]) or getattr(declared(result), "shape", ())
        given = operands(types, shape)
        settings = forward.normalise({key: attrs[key] for key in forward.settings}, given, UNKNOWN)
        require(settings["format"] in NCHW, "its layout is not NCHW")
        made = forward.infer(given, settings)
        require(isinstance(made, TensorType) and made.shape == types[0].shape, f"it needs the gradient of a {made}")
        return {"shape": shape, **settings}

    return normalise


def _gradient(
    name: str,
    forward: str,
    operands: Callable[[Types, Shape], Types],
    function: Any,
    kind: type[Library] = Library,
    **more: Any,
) -> None:
    """Define the gradient of `forward` for its operand of some `shape`. It takes the result's gradient first."""
    kind(
        name=name,
        settings={"shape": None, **OPS[forward].settings},
        normalise=_forward_settings(forward, operands),
        result=lambda dy, *others, shape, **settings: TensorType(shape, dy.dtype),
        function=function,
        sums=True,
        **more,
    )


def _by_group(dy: Array, groups: int) -> Array:
    return dy.reshape(len(dy), groups, dy.shape[1] // groups, math.prod(dy.shape[2:]))


def _input_gradient(xp: Any, matmul: Matmul, dy: Array, w: Array, shape: Shape, **attrs: Any) -> Array:
    filters = w.reshape(attrs["group"], -1, math.prod(w.shape[1:]))
    parts = matmul(filters.swapaxes(1, 2), _by_group(dy, attrs["group"]))
    parts = xp.moveaxis(parts.reshape(*shape[:2], math.prod(w.shape[2:]), *dy.shape[2:]), 2, 0)
    return _spread(xp, parts, shape, w.shape[2:], attrs["stride"], attrs["dilation"], attrs["pad_list"], parts.dtype)


def _filter_gradient(xp: Any, matmul: Matmul, dy: Array, x: Array, shape: Shape, **attrs: Any) -> Array:
    seen = columns(xp, x, shape[2:], attrs)
    return matmul(_by_group(dy, attrs["group"]), seen.swapaxes(2, 3)).sum(0).reshape(shape)


def _average_spread(
    xp: Any, dy: Array, shape: Shape, kernel_size: Shape, strides: Shape, pad_list: Shape, **_: Any
) -> Array:
    share = dy / coverage(xp, shape[2:], kernel_size, strides, pad_list, dy.dtype)
    return _spread(
        xp, [share] * math.prod(kernel_size), shape, kernel_size, strides, NO_DILATION, pad_list, share.dtype
    )


def _winner_spread(
    xp: Any, dy: Array, winners: Array, shape: Shape, kernel_size: Shape, strides: Shape, pad_list: Shape, **_: Any
) -> Array:
    parts = (xp.where(winners == tap, dy, 0) for tap in range(math.prod(kernel_size)))
    return _spread(xp, parts, shape, kernel_size, strides, NO_DILATION, pad_list, dy.dtype)


def _image(types: Types, shape: Shape) -> Types:
    return [TensorType(shape, types[0].dtype)]


_gradient(
    "Conv2DBackpropInput",
    "Conv2D",
    lambda types, shape: [*_image(types, shape), types[1]],
    _input_gradient,
    Product,
    sums_again=True,
    arity=2,
    aliases={"Conv2DTranspose": None},
)
_gradient(
    "Conv2DBackpropFilter",
    "Conv2D",
    lambda types, shape: [types[1], *_image(types, shape)],
    _filter_gradient,
    Product,
    sums_again=True,
    arity=2,
)
_gradient("AvgPoolSpread", "AvgPool", _image, _average_spread)
_gradient(
    "MaxPoolSpread",
    "MaxPool",
    _image,
    _winner_spread,
    arity=2,
    index_limit=lambda types, attrs: math.prod(attrs["kernel_size"]),
)


def _average_pool_grad(x: Term, y: Term, dy: Term, **pool: Any) -> Term:
    return dy.then("AvgPoolSpread", shape=x.shape, **pool)


def _max_pool_grad(x: Term, y: Term, dy: Term, **pool: Any) -> Term:
    return dy.then("MaxPoolSpread", x.then("MaxPoolWinner", **pool), shape=x.shape, **pool)


Expanded(name="AvgPoolGrad", arity=3, settings=OPS["AvgPool"].settings, formula=_average_pool_grad)
Expanded(name="MaxPoolGrad", arity=3, settings=OPS["MaxPool"].settings, formula=_max_pool_grad)


@expands("AdaptiveAvgPool2DGrad")
def adaptive_average_pool_grad(dy: Term, orig_input_shape: Any) -> Term:
    shape = integers(orig_input_shape)
    blocks = adaptive_blocks(shape, dy.shape[-2:])
    *leading, rows, height, cols, width = blocks
    return (dy / float(height * width)).reshape((*leading, rows, 1, cols, 1)).broadcast(blocks).reshape(shape)
