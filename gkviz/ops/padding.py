"""Ops that set a tensor inside a larger one: pads, writes to a slice, and the gradients of slices."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gkviz.ir import UNKNOWN
from gkviz.ir.types import Shape
from gkviz.ops.expansion import Expanded, Term, expands, number, where
from gkviz.ops.layout import concatenate, reverse, window
from gkviz.ops.table import OPS, integers, require
from gkviz.ops.views import per_axis, slice_key

Margins: TypeAlias = Sequence[tuple[int, int]]  # before and after, for each axis


def _cropped(x: Term, margins: Margins) -> Term:
    """`x` without what its negative margins cut off."""
    pairs = zip(margins, x.shape, strict=True)
    key = [slice(max(-before, 0), max(size + min(after, 0), 0)) for (before, after), size in pairs]
    return x[key] if min(itertools.chain(*margins), default=0) < 0 else x


def _padded(x: Term, margins: Margins, value: float = 0) -> Term:
    head, tail = (tuple(max(pair[side], 0) for pair in margins) for side in (0, 1))
    x = _cropped(x, margins)
    return x.then("PadAkg", head=head, tail=tail, pad_val=value) if any(head + tail) else x


def _placed(x: Term, shape: Shape, key: Sequence[Any]) -> Term:
    """Zeros of `shape`, with `x` where NumPy's basic index `key` points."""
    items = zip((item for item in per_axis(key, len(shape)) if item is not None), shape, strict=True)
    spans = [range(size)[item] if isinstance(item, slice) else [range(size)[item]] for item, size in items]
    x = x.reshape([len(span) for span in spans])
    if not x.type.size:
        return x.like(0).broadcast(shape)
    for axis, span in enumerate(spans):
        if (step := span[1] - span[0] if len(span) > 1 else 1) < 0:
            x = reverse(x, axis)
        if abs(step) > 1:  # each element is followed by its gap, on an axis of its own
            gaps = [(0, (abs(step) - 1) * (one == axis + 1)) for one in range(x.rank + 1)]
            x = _padded(x.then("ExpandDims", axis=axis + 1), gaps).reshape((*x.shape[:axis], -1, *x.shape[axis + 1 :]))
    starts = (min(span[0], span[-1]) for span in spans)
    return _padded(x, [(start, size - start - used) for start, size, used in zip(starts, shape, x.shape, strict=True)])


def _borders(mode: str, size: int, before: int, after: int) -> tuple[slice, slice]:
    """The elements that the two margins of an axis repeat."""
    choices = {
        "edge": (math.inf if size else 0, slice(min(before, 1)), slice(size - min(after, 1), size)),
        "circular": (size, slice(size - before, size), slice(after)),
        "reflect": (size - 1, slice(before, 0, -1), slice(-2, -2 - after, -1)),
        "symmetric": (size, slice(before - 1 - size, None, -1), slice(-1, -1 - after, -1)),
    }
    require(mode in choices, f"the mode {mode} is not supported")
    most, head, tail = choices[mode]
    require(0 <= min(before, after) <= max(before, after) <= most, f"an axis of {size} cannot {mode}-pad by that much")
    return head, tail


def _padded_axes(margins: Margins) -> list[tuple[int, int, int]]:
    return [(axis, before, after) for axis, (before, after) in enumerate(margins) if before or after]


def _extended(x: Term, margins: Margins, mode: str) -> Term:
    for axis, before, after in _padded_axes(margins):
        head, tail = (
            x.along(axis, span).broadcast((*x.shape[:axis], width, *x.shape[axis + 1 :]))
            for span, width in zip(_borders(mode, x.shape[axis], before, after), (before, after), strict=True)
        )
        x = concatenate([head, x, tail], axis)
    return x


def _extended_grad(dy: Term, margins: Margins, mode: str) -> Term:
    for axis, before, after in _padded_axes(margins):
        end = dy.shape[axis] - after
        dx = dy.along(axis, slice(before, end))
        sources = _borders(mode, end - before, before, after)
        for source, margin in zip(sources, (slice(before), slice(end, None)), strict=True):
            if (part := dy.along(axis, margin)).shape[axis]:
                dx += _placed(part.sum([axis] * (mode == "edge")), dx.shape, [*[slice(None)] * axis, source])
        dy = dx
    return dy


def _margins(x: Term, paddings: Any) -> Margins:
    sizes = integers(paddings)
    require(len(sizes) == 2 * x.rank, f"{list(sizes)} is not two margins for each axis of a {x.type}")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def _margins_last_first(x: Term, paddings: Any, in_pairs: bool = True) -> Margins:
    """Later ops list the last axis first, and leave out the leading axes."""
    sizes, count = integers(paddings), len(integers(paddings)) // 2
    require(paddings is not None, "its paddings are not given")
    pairs = zip(sizes[::2], sizes[1::2], strict=True) if in_pairs else zip(sizes[:count], sizes[count:], strict=True)
    return _margins(x, [(0, 0)] * (x.rank - count) + list(pairs)[::-1])


@expands("Pad", widens=False)
def pad(x: Term, paddings: Any) -> Term:
    return _padded(x, _margins(x, paddings))


@expands("ConstantPadND", widens=False)
def constant_pad(x: Term, paddings: Any, value: float = 0) -> Term:
    return _padded(x, _margins_last_first(x, paddings), value)


@expands("PadV3", widens=False)
def pad_v3(
    x: Term, paddings: Any, value: Term | None, mode: str = "constant", paddings_contiguous: bool = True
) -> Term:
    margins = _margins_last_first(x, paddings, paddings_contiguous)
    if mode != "constant":
        return _extended(x, margins, mode)
    if value is None:
        return _padded(x, margins)
    inside = _padded(number(True, "bool").broadcast(x.shape), margins)
    return where(inside, _padded(x, margins), value.reshape(()).cast(x.dtype))


@expands("PadV3Grad")
def pad_v3_grad(dy: Term, paddings: Any, mode: str = "reflect", paddings_contiguous: bool = True) -> Term:
    return _extended_grad(dy, _margins_last_first(dy, paddings, paddings_contiguous), mode)


@expands("MirrorPad", widens=False)
def mirror_pad(x: Term, paddings: Any, mode: str = "REFLECT") -> Term:
    return _extended(x, _margins(x, paddings), str(mode).lower())


@expands("MirrorPadGrad")
def mirror_pad_grad(dy: Term, paddings: Any, mode: str = "REFLECT") -> Term:
    return _extended_grad(dy, _margins(dy, paddings), str(mode).lower())


@expands("SliceGrad", widens=False)
def slice_grad(dy: Term, x: Term, begin: Any, size: Any) -> Term:
    return _placed(dy, x.shape, window(x.shape, begin, size))


def _slicing(name: str, formula: Callable[..., Term], arity: int, **leading: Any) -> None:
    """Define an op whose last settings are those of a StridedSlice."""
    strided = OPS["StridedSlice"]

    def keyed(*operands: Term, **attrs: Any) -> Term:
        key = slice_key(strided.normalise({name: attrs[name] for name in strided.settings}, [], UNKNOWN))
        return formula(*operands, *(attrs[name] for name in leading), key)

    Expanded(name=name, arity=arity, settings={**leading, **strided.settings}, formula=keyed, widens=False)


def _with_slice(x: Term, value: Term, key: Sequence[Any]) -> Term:
    shape = x[key].shape
    inside = _placed(number(True, "bool").broadcast(shape), x.shape, key)
    return where(inside, _placed(value.cast(x.dtype).broadcast(shape), x.shape, key), x)


_slicing("StridedSliceGrad", lambda dy, shape, key: _placed(dy, integers(shape), key), 1, shapex=None)
_slicing("TensorCopySlices", _with_slice, 2)
