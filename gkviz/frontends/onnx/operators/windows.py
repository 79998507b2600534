"""Convolution and pooling. gkviz's ops work on images, so other ranks are brought to those."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gkviz.frontends.onnx.operators.reductions import reduced
from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import constant, counting, on_axis, padded, sliced, stacked
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.types import FLOATS, Shape
from gkviz.ops.expansion import Term
from gkviz.ops.table import require

MAX_TAPS = 1024  # along one axis, of a window that is read slice by slice


class _Axis(NamedTuple):
    """How a window moves along one axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    head: int
    tail: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def steps(self, ceil: int = 0) -> int:
        """The size of the result. With `ceil`, a last window may overhang, if it starts before the padding."""
        room = self.size + self.head + self.tail - self.span
        steps = room // self.stride + 1
        return steps + bool(ceil and room % self.stride and steps * self.stride < self.size + self.head)

    def slices(self, x: Term, axis: int, steps: int) -> list[Term]:
        """For each tap, what it sees of a padded tensor."""
        supported(self.taps <= MAX_TAPS, f"a kernel_shape of {self.taps}")
        starts = range(0, self.span, self.dilation)
        return [sliced(x, {axis: slice(at, at + (steps - 1) * self.stride + 1, self.stride)}) for at in starts]


@dataclass(frozen=True, kw_only=True)
class Window:
    """The attributes that these operators share."""

    auto_pad: str = "NOTSET"
    dilations: Shape = ()
    kernel_shape: Shape = ()
    pads: Shape = ()
    strides: Shape = ()

    def axes(self, x: Term, kernel: Shape = ()) -> list[_Axis]:
        rank = x.rank - 2
        supported(self.auto_pad in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"auto_pad={self.auto_pad}")
        require(not kernel or self.kernel_shape in ((), kernel), f"kernel_shape is not that of the weights, {kernel}")
        pads = self.pads if self.pads and self.auto_pad == "NOTSET" else (0,) * 2 * rank
        moves = (kernel or self.kernel_shape, self.strides or (1,) * rank, self.dilations or (1,) * rank)
        fits = rank > 0 and len(pads) == 2 * rank and all(len(move) == rank and min(move) > 0 for move in moves)
        require(fits and min(pads) >= 0, f"its kernel, strides, dilations and pads do not fit a {x.type}")
        axes = list(map(_Axis, x.shape[2:], *moves, pads[:rank], pads[rank:]))
        if self.auto_pad.startswith("SAME"):
            return [self.shared(a, max((a.size - 1) // a.stride * a.stride + a.span - a.size, 0)) for a in axes]
        return axes

    def shared(self, axis: _Axis, padding: int) -> _Axis:
        """`padding` shared between the two ends."""
        head = padding // 2 if self.auto_pad == "SAME_UPPER" else padding - padding // 2
        return axis._replace(head=head, tail=padding - head)


def _convolved(x: Term, w: Term, axes: Sequence[_Axis], group: int) -> Term:
    if len(axes) == 1:
        x, w = (one.reshape((*one.shape[:2], 1, one.shape[2])) for one in (x, w))
        y = _convolved(x, w, [_Axis(1, 1, 1, 1, 0, 0), *axes], group)
        return y.reshape((*y.shape[:2], y.shape[3]))
    if len(axes) > 2:  # the taps along the first axis become channels, and its steps join the batch
        (first, *rest), (batch, channels, _, *image), others = axes, x.shape, [0] * (len(axes) - 1)
        steps = first.steps()
        taps = stacked(first.slices(padded(x, [first.head, *others], [first.tail, *others]), 2, steps), 2)
        x = taps.transpose((0, 3, 1, 2, *range(4, taps.rank)))
        x = x.reshape((batch * steps, channels * first.taps, *image))
        y = _convolved(x, w.reshape((w.shape[0], w.shape[1] * first.taps, *w.shape[3:])), rest, group)
        return y.reshape((batch, steps, *y.shape[1:])).transpose((0, 2, 1, *range(3, y.rank + 1)))
    _, taps_, strides, dilations, *_ = zip(*axes, strict=True)
    pad_list = [side for axis in axes for side in (axis.head, axis.tail)]
    return x.then("Conv2D", w, kernel_size=taps_, stride=strides, dilation=dilations, group=group, pad_list=pad_list)


def _biased(y: Term, bias: Term | None) -> Term:
    return y.then("BiasAdd", bias) if bias else y


@lowers("Conv")
def convolution(x: Term, w: Term, bias: Term | None = None, *, group: int = 1, window: Window) -> Term:
    require(group > 0 and w.shape[0] % group == 0, f"{w.shape[0]} filters do not make {group} groups")
    return _biased(_convolved(x, w, window.axes(x, w.shape[2:]), group), bias)


@lowers("ConvTranspose")
def transposed_convolution(
    x: Term,
    w: Term,
    bias: Term | None = None,
    *,
    group: int = 1,
    output_padding: Shape = (),
    output_shape: Shape = (),
    window: Window,
) -> Term:
    """A convolution, with the filters turned round, of the image with zeros between its pixels."""
    axes = window.axes(x, w.shape[2:])
    rank = len(axes)
    wanted = output_shape[-rank:] or [a.size * a.stride if window.auto_pad.startswith("SAME") else 0 for a in axes]
    heads, tails = [], []
    for axis, extra, size in zip(axes, output_padding or [0] * rank, wanted, strict=True):
        spare = (axis.size - 1) * axis.stride + axis.span + extra - size
        cut = axis if not size else window.shared(axis, spare) if spare > 0 else axis._replace(head=0, tail=spare)
        heads.append(axis.span - 1 - cut.head)
        tails.append(axis.span - axis.stride + extra - cut.tail)

    pixels = x.reshape((*x.shape[:2], *(size for axis in axes for size in (axis.size, 1))))
    spread = padded(pixels, [0] * 2 * rank, [gap for axis in axes for gap in (0, axis.stride - 1)])
    x = padded(spread.reshape((*x.shape[:2], *(axis.size * axis.stride for axis in axes))), heads, tails)

    inputs, outputs, *kernel = w.shape
    w = sliced(w, dict.fromkeys(range(2, 2 + rank), slice(None, None, -1)))
    w = w.reshape((group, inputs // group, outputs, math.prod(kernel))).transpose((0, 2, 1, 3))
    plain = [_Axis(size, a.taps, 1, a.dilation, 0, 0) for size, a in zip(x.shape[2:], axes, strict=True)]
    return _biased(_convolved(x, w.reshape((group * outputs, inputs // group, *kernel)), plain, group), bias)


def _pooled(name: str, x: Term, axes: Sequence[_Axis], ceil: int, fill: float) -> Term:
    """MaxPool or AvgPool, over windows that count their padding and their overhang as `fill`."""
    steps = [axis.steps(ceil) for axis in axes]
    require(min(steps) > 0, "the window is larger than the image")
    overhangs = ((count - 1) * a.stride + a.span - a.head - a.size for a, count in zip(axes, steps, strict=True))
    x = padded(x, [axis.head for axis in axes], [max(overhang, 0) for overhang in overhangs], fill)
    if [axis.dilation for axis in axes] == [1, 1]:
        return x.then(name, kernel_size=[axis.taps for axis in axes], strides=[axis.stride for axis in axes])
    combine = "Maximum" if name == "MaxPool" else "Add"
    for place, (axis, count) in enumerate(zip(axes, steps, strict=True), 2):
        x = functools.reduce(lambda a, b: a.then(combine, b), axis.slices(x, place, count))
    return x if name == "MaxPool" else x / math.prod(axis.taps for axis in axes)


@lowers("MaxPool")
def max_pool(x: Term, *, ceil_mode: int = 0, storage_order: int = 0, window: Window) -> Term:
    return _pooled("MaxPool", x, window.axes(x), ceil_mode, -math.inf if x.dtype in FLOATS else np.iinfo(x.dtype).min)


@lowers("AveragePool", wide=True)
def average_pool(x: Term, *, ceil_mode: int = 0, count_include_pad: int = 0, window: Window) -> Term:
    axes = window.axes(x)
    y = _pooled("AvgPool", x, axes, ceil_mode, 0)
    for place, axis in enumerate(axes, 2):
        low, high = (-axis.head, axis.size + axis.tail) if count_include_pad else (0, axis.size)
        starts = counting(y.shape[place]) * axis.stride - axis.head
        first, stop = (np.clip(-((starts - end) // axis.dilation), 0, axis.taps) for end in (low, high))
        if (stop - first < axis.taps).any():  # some windows count fewer elements than they were divided by
            y = y * on_axis(constant(axis.taps / np.maximum(stop - first, 1), y.dtype), place, y.rank)
    return y


@lowers("LpPool", wide=True)
def lp_pool(x: Term, *, ceil_mode: int = 0, p: int = 2, window: Window) -> Term:
    axes = window.axes(x)
    mean = _pooled("AvgPool", x.then("Abs").then("Pow", p), axes, ceil_mode, 0)
    return (mean * math.prod(axis.taps for axis in axes)).then("Pow", 1 / p)


@lowers("GlobalLpPool", wide=True)
def global_lp_pool(x: Term, *, p: int = 2) -> Term:
    return x.then("Abs").then("Pow", p).sum(range(2, x.rank)).then("Pow", 1 / p)


@lowers("GlobalAveragePool")
def global_average_pool(x: Term) -> Term:
    return reduced("ReduceMean", x, range(2, x.rank), True)


@lowers("GlobalMaxPool")
def global_max_pool(x: Term) -> Term:
    return reduced("ReduceMax", x, range(2, x.rank), True)
