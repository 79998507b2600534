"""Convolution and pooling. gkviz's ops work on images, so other ranks are brought to those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gkviz.frontends.onnx.operators.reductions import reduced
from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import arange, combined, constant, on_axis, padded, sliced, stacked
from gkviz.frontends.onnx.refusals import supported
from gkviz.ir.integers import ceil_div
from gkviz.ir.types import FLOATS, Array, Shape
from gkviz.ops.expansion import Term
from gkviz.ops.table import require

FIRST_SPATIAL_AXIS = 2  # after the batch and the channels
MAX_TAPS = 1024  # along one axis, of a window that is read slice by slice


class _Axis(NamedTuple):
    """How a window moves along one spatial axis."""

    size: int  # of the input
    taps: int  # the size of the kernel
    stride: int = 1
    dilation: int = 1
    head: int = 0  # the padding before the input
    tail: int = 0  # and after it

    @property
    def span(self) -> int:
        """The distance from a window's first tap to its last, both included."""
        return (self.taps - 1) * self.dilation + 1

    def extent(self, steps: int) -> int:
        """How many elements of the padded input the first `steps` windows reach over."""
        return (steps - 1) * self.stride + self.span

    def output_size(self, *, ceil_mode: bool = False) -> int:
        """The number of windows. In `ceil_mode` the last may overhang, if it starts before the trailing padding."""
        room = self.size + self.head + self.tail - self.span
        steps = room // self.stride + 1
        leaves_elements = room % self.stride != 0
        next_starts_in_input = steps * self.stride < self.head + self.size
        if ceil_mode and leaves_elements and next_starts_in_input:
            return steps + 1
        return steps

    def slices(self, x: Term, axis: int, steps: int) -> list[Term]:
        """For each tap, what it sees of the padded tensor `x` in `steps` windows."""
        supported(self.taps <= MAX_TAPS, f"a kernel_shape of {self.taps}")
        length = (steps - 1) * self.stride + 1
        starts = range(0, self.span, self.dilation)
        return [sliced(x, {axis: slice(start, start + length, self.stride)}) for start in starts]


@dataclass(frozen=True, kw_only=True)
class Window:
    """The attributes that these operators share."""

    auto_pad: str = "NOTSET"
    dilations: Shape = ()
    kernel_shape: Shape = ()
    pads: Shape = ()
    strides: Shape = ()

    @property
    def pads_to_same_size(self) -> bool:
        return self.auto_pad.startswith("SAME")

    def axes(self, x: Term, kernel: Shape = ()) -> list[_Axis]:
        """The window on each spatial axis of `x`. A convolution gives the `kernel` that its weights have."""
        rank = x.rank - FIRST_SPATIAL_AXIS
        supported(self.auto_pad in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"auto_pad={self.auto_pad}")
        require(not kernel or self.kernel_shape in ((), kernel), f"kernel_shape is not that of the weights, {kernel}")
        kernel = kernel or self.kernel_shape
        strides = self.strides or (1,) * rank
        dilations = self.dilations or (1,) * rank
        pads = self.pads if self.pads and self.auto_pad == "NOTSET" else (0,) * (2 * rank)

        misfit = f"its kernel, strides, dilations and pads do not fit a {x.type}"
        require(rank > 0 and len(pads) == 2 * rank and min(pads) >= 0, misfit)
        for setting in (kernel, strides, dilations):
            require(len(setting) == rank and min(setting) > 0, misfit)

        axes = []
        for i, size in enumerate(x.shape[FIRST_SPATIAL_AXIS:]):
            axis = _Axis(size, kernel[i], strides[i], dilations[i], head=pads[i], tail=pads[rank + i])
            if self.pads_to_same_size:
                padding = axis.extent(ceil_div(size, axis.stride)) - size
                axis = self.with_padding(axis, max(padding, 0))
            axes.append(axis)
        return axes

    def with_padding(self, axis: _Axis, padding: int) -> _Axis:
        """`axis` with `padding` shared between its two ends. `auto_pad` says which gets an odd element."""
        head = padding // 2 if self.auto_pad == "SAME_UPPER" else padding - padding // 2
        return axis._replace(head=head, tail=padding - head)


def _convolved(x: Term, w: Term, axes: Sequence[_Axis], group: int) -> Term:
    """A convolution over any number of spatial axes, as a Conv2D."""
    if len(axes) == 1:
        return _convolved_as_row(x, w, axes[0], group)
    if len(axes) > 2:
        return _convolved_without_first_axis(x, w, axes, group)
    rows, columns = axes
    return x.then(
        "Conv2D",
        w,
        kernel_size=(rows.taps, columns.taps),
        stride=(rows.stride, columns.stride),
        dilation=(rows.dilation, columns.dilation),
        group=group,
        pad_list=[rows.head, rows.tail, columns.head, columns.tail],
    )


def _convolved_as_row(x: Term, w: Term, axis: _Axis, group: int) -> Term:
    """A 1-D convolution is that of an image whose height is 1."""
    image = x.reshape((*x.shape[:2], 1, x.shape[2]))
    filters = w.reshape((*w.shape[:2], 1, w.shape[2]))
    y = _convolved(image, filters, [_Axis(size=1, taps=1), axis], group)
    batch, channels, _, width = y.shape
    return y.reshape((batch, channels, width))


def _convolved_without_first_axis(x: Term, w: Term, axes: Sequence[_Axis], group: int) -> Term:
    """Remove one spatial axis: the taps along it become channels, and its steps join the batch."""
    first, *rest = axes
    batch, channels, _, *image = x.shape
    steps = first.output_size()
    no_padding = [0] * len(rest)
    x = padded(x, [first.head, *no_padding], [first.tail, *no_padding])
    x = stacked(first.slices(x, FIRST_SPATIAL_AXIS, steps), axis=2)  # [batch, channels, taps, steps, *image]
    x = x.transpose((0, 3, 1, 2, *range(4, x.rank)))  # [batch, steps, channels, taps, *image]
    x = x.reshape((batch * steps, channels * first.taps, *image))
    w = w.reshape((w.shape[0], w.shape[1] * first.taps, *w.shape[3:]))
    y = _convolved(x, w, rest, group)
    y = y.reshape((batch, steps, *y.shape[1:]))
    return y.transpose((0, 2, 1, *range(3, y.rank)))  # [batch, filters, steps, *image]


def _biased(y: Term, bias: Term | None) -> Term:
    return y.then("BiasAdd", bias) if bias else y


@lowers("Conv")
def convolution(x: Term, w: Term, bias: Term | None = None, *, group: int = 1, window: Window) -> Term:
    require(group > 0 and w.shape[0] % group == 0, f"{w.shape[0]} filters do not make {group} groups")
    axes = window.axes(x, kernel=w.shape[FIRST_SPATIAL_AXIS:])
    return _biased(_convolved(x, w, axes, group), bias)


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
    """A convolution, with the filters flipped, of the image with zeros between its pixels."""
    axes = window.axes(x, kernel=w.shape[FIRST_SPATIAL_AXIS:])
    rank = len(axes)
    if output_shape:
        output_sizes = list(output_shape[-rank:])
    elif window.pads_to_same_size:
        output_sizes = [axis.size * axis.stride for axis in axes]
    else:
        output_sizes = [0] * rank  # the pads decide

    heads, tails = [], []
    for axis, extra, output_size in zip(axes, output_padding or [0] * rank, output_sizes, strict=True):
        # Here an axis's padding is what is cropped from the full result.
        excess = axis.extent(axis.size) + extra - output_size
        if output_size == 0:
            crop = axis
        elif excess > 0:
            crop = window.with_padding(axis, excess)
        else:
            crop = axis._replace(head=0, tail=excess)
        heads.append(axis.span - 1 - crop.head)
        tails.append(axis.span - axis.stride + extra - crop.tail)

    x = padded(_with_zeros_between(x, axes), heads, tails)
    sizes = x.shape[FIRST_SPATIAL_AXIS:]
    unstrided = [_Axis(size, axis.taps, dilation=axis.dilation) for size, axis in zip(sizes, axes, strict=True)]
    return _biased(_convolved(x, _flipped_filters(w, group), unstrided, group), bias)


def _with_zeros_between(x: Term, axes: Sequence[_Axis]) -> Term:
    """`x` with `stride - 1` zeros after each element, along each spatial axis."""
    batch_and_channels = x.shape[:FIRST_SPATIAL_AXIS]
    shape, gaps = list(batch_and_channels), []
    for axis in axes:  # each gets an axis of size 1 after it, which is padded
        shape += [axis.size, 1]
        gaps += [0, axis.stride - 1]
    spread = padded(x.reshape(tuple(shape)), [0] * len(gaps), gaps)
    return spread.reshape((*batch_and_channels, *(axis.size * axis.stride for axis in axes)))


def _flipped_filters(w: Term, group: int) -> Term:
    """A ConvTranspose's weights as a Conv's: each kernel reversed, and each group's inputs and outputs swapped."""
    inputs, outputs_per_group, *kernel = w.shape
    inputs_per_group = inputs // group
    w = sliced(w, {axis: slice(None, None, -1) for axis in range(FIRST_SPATIAL_AXIS, w.rank)})
    w = w.reshape((group, inputs_per_group, outputs_per_group, math.prod(kernel))).transpose((0, 2, 1, 3))
    return w.reshape((group * outputs_per_group, inputs_per_group, *kernel))


def _pooled(name: str, x: Term, axes: Sequence[_Axis], *, ceil_mode: bool, fill: float) -> Term:
    """MaxPool or AvgPool, over windows that count their padding and their overhang as `fill`."""
    steps = [axis.output_size(ceil_mode=ceil_mode) for axis in axes]
    require(min(steps) > 0, "the window is larger than the image")
    heads = [axis.head for axis in axes]
    tails = [max(axis.extent(count) - axis.head - axis.size, 0) for axis, count in zip(axes, steps, strict=True)]
    x = padded(x, heads, tails, fill)
    if len(axes) == 2 and all(axis.dilation == 1 for axis in axes):
        return x.then(name, kernel_size=[axis.taps for axis in axes], strides=[axis.stride for axis in axes])

    # No op pools such windows, so the taps are combined along one axis at a time.
    combine = "Maximum" if name == "MaxPool" else "Add"
    for position, (axis, count) in enumerate(zip(axes, steps, strict=True), start=FIRST_SPATIAL_AXIS):
        x = combined(combine, *axis.slices(x, position, count))
    return x if name == "MaxPool" else x / math.prod(axis.taps for axis in axes)


@lowers("MaxPool")
def max_pool(x: Term, *, ceil_mode: int = 0, storage_order: int = 0, window: Window) -> Term:
    axes = window.axes(x)
    lowest = -math.inf if x.dtype in FLOATS else np.iinfo(x.dtype).min
    return _pooled("MaxPool", x, axes, ceil_mode=bool(ceil_mode), fill=lowest)


@lowers("AveragePool", wide=True)
def average_pool(x: Term, *, ceil_mode: int = 0, count_include_pad: int = 0, window: Window) -> Term:
    """AvgPool divides each sum by the kernel's size, so a window that counts fewer elements is scaled back up."""
    axes = window.axes(x)
    y = _pooled("AvgPool", x, axes, ceil_mode=bool(ceil_mode), fill=0)
    for position, axis in enumerate(axes, start=FIRST_SPATIAL_AXIS):
        low, high = (-axis.head, axis.size + axis.tail) if count_include_pad else (0, axis.size)
        starts = arange(y.shape[position]) * axis.stride - axis.head
        counted = _taps_before(high, starts, axis) - _taps_before(low, starts, axis)
        if (counted < axis.taps).any():
            correction = constant(axis.taps / np.maximum(counted, 1), y.dtype)
            y = y * on_axis(correction, position, y.rank)
    return y


def _taps_before(index: int, starts: Array, axis: _Axis) -> Array:
    """For the windows that begin at `starts`, how many taps of each lie before `index`."""
    return np.clip(ceil_div(index - starts, axis.dilation), 0, axis.taps)


@lowers("LpPool", wide=True)
def lp_pool(x: Term, *, ceil_mode: int = 0, p: int = 2, window: Window) -> Term:
    axes = window.axes(x)
    mean = _pooled("AvgPool", x.then("Abs").then("Pow", p), axes, ceil_mode=bool(ceil_mode), fill=0)
    return (mean * math.prod(axis.taps for axis in axes)).then("Pow", 1 / p)


@lowers("GlobalLpPool", wide=True)
def global_lp_pool(x: Term, *, p: int = 2) -> Term:
    return x.then("Abs").then("Pow", p).sum(range(FIRST_SPATIAL_AXIS, x.rank)).then("Pow", 1 / p)


@lowers("GlobalAveragePool")
def global_average_pool(x: Term) -> Term:
    return reduced("ReduceMean", x, range(FIRST_SPATIAL_AXIS, x.rank), keep_dims=True)


@lowers("GlobalMaxPool")
def global_max_pool(x: Term) -> Term:
    return reduced("ReduceMax", x, range(FIRST_SPATIAL_AXIS, x.rank), keep_dims=True)
