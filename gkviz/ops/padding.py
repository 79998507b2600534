"""Ops that set a tensor inside a larger one: pads, writes to a slice, and the gradients of slices."""

from __future__ import annotations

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
    key = []
    for (before, after), size in zip(margins, x.shape, strict=True):
        start = max(-before, 0)
        stop = max(size + min(after, 0), 0)
        key.append(slice(start, stop))
    crops = any(before < 0 or after < 0 for before, after in margins)
    return x[key] if crops else x


def _padded(x: Term, margins: Margins, value: float = 0) -> Term:
    """`x` with margins of `value`. A negative margin crops."""
    head = tuple(max(before, 0) for before, _ in margins)
    tail = tuple(max(after, 0) for _, after in margins)
    x = _cropped(x, margins)
    return x.then("PadAkg", head=head, tail=tail, pad_val=value) if any(head) or any(tail) else x


def _placed(x: Term, shape: Shape, key: Sequence[Any]) -> Term:
    """Zeros of `shape`, with `x` where NumPy's basic index `key` points."""
    items = [item for item in per_axis(key, len(shape)) if item is not None]
    spans = []  # the indices that `key` selects on each axis
    for item, size in zip(items, shape, strict=True):
        spans.append(range(size)[item] if isinstance(item, slice) else [range(size)[item]])
    x = x.reshape([len(span) for span in spans])
    if x.type.size == 0:
        return x.like(0).broadcast(shape)

    for axis, span in enumerate(spans):
        step = span[1] - span[0] if len(span) > 1 else 1
        if step < 0:
            x = reverse(x, axis)
        if abs(step) > 1:
            x = _with_gaps(x, axis, abs(step) - 1)
    margins = []
    for span, size, used in zip(spans, shape, x.shape, strict=True):
        start = min(span[0], span[-1])
        margins.append((start, size - start - used))
    return _padded(x, margins)


def _with_gaps(x: Term, axis: int, gap: int) -> Term:
    """`x` with `gap` zeros after each element along `axis`. They are padded onto a new axis, which is merged in."""
    margins = [(0, 0)] * (x.rank + 1)
    margins[axis + 1] = (0, gap)
    spread = _padded(x.then("ExpandDims", axis=axis + 1), margins)
    return spread.reshape((*x.shape[:axis], -1, *x.shape[axis + 1 :]))


def _borders(mode: str, size: int, before: int, after: int) -> tuple[slice, slice]:
    """The elements that the two margins of an axis repeat."""
    choices = {  # for each mode: the widest margin that it allows, and the sources of the two margins
        "edge": (math.inf if size else 0, slice(min(before, 1)), slice(size - min(after, 1), size)),
        "circular": (size, slice(size - before, size), slice(after)),
        "reflect": (size - 1, slice(before, 0, -1), slice(-2, -2 - after, -1)),
        "symmetric": (size, slice(before - 1 - size, None, -1), slice(-1, -1 - after, -1)),
    }
    require(mode in choices, f"the mode {mode} is not supported")
    widest, head, tail = choices[mode]
    fits = 0 <= before <= widest and 0 <= after <= widest
    require(fits, f"an axis of {size} cannot {mode}-pad by that much")
    return head, tail


def _padded_axes(margins: Margins) -> list[tuple[int, int, int]]:
    return [(axis, before, after) for axis, (before, after) in enumerate(margins) if before or after]


def _extended(x: Term, margins: Margins, mode: str) -> Term:
    """`x` with margins that repeat its own elements, as `mode` says."""
    for axis, before, after in _padded_axes(margins):
        head_source, tail_source = _borders(mode, x.shape[axis], before, after)
        head = x.along(axis, head_source).broadcast((*x.shape[:axis], before, *x.shape[axis + 1 :]))
        tail = x.along(axis, tail_source).broadcast((*x.shape[:axis], after, *x.shape[axis + 1 :]))
        x = concatenate([head, x, tail], axis)
    return x


def _extended_grad(dy: Term, margins: Margins, mode: str) -> Term:
    """The gradient of `_extended`: that of each margin is added onto the elements that it repeats."""
    for axis, before, after in _padded_axes(margins):
        end = dy.shape[axis] - after
        dx = dy.along(axis, slice(before, end))
        sources = _borders(mode, end - before, before, after)
        for source, margin in zip(sources, (slice(before), slice(end, None)), strict=True):
            part = dy.along(axis, margin)
            if part.shape[axis] == 0:
                continue
            if mode == "edge":  # the whole margin repeats one element
                part = part.sum([axis])
            dx += _placed(part, dx.shape, [slice(None)] * axis + [source])
        dy = dx
    return dy


def _margins(x: Term, paddings: Any) -> Margins:
    sizes = integers(paddings)
    require(len(sizes) == 2 * x.rank, f"{list(sizes)} is not two margins for each axis of a {x.type}")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def _margins_last_first(x: Term, paddings: Any, *, in_pairs: bool = True) -> Margins:
    """Later ops list the last axis first, and leave out the leading axes.

    The list holds a (before, after) for each axis if it is `in_pairs`, and else every before and then every after.
    """
    sizes = integers(paddings)
    require(paddings is not None, "its paddings are not given")
    count = len(sizes) // 2
    befores, afters = (sizes[::2], sizes[1::2]) if in_pairs else (sizes[:count], sizes[count:])
    pairs = list(zip(befores, afters, strict=True))
    return _margins(x, [(0, 0)] * (x.rank - count) + pairs[::-1])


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
    margins = _margins_last_first(x, paddings, in_pairs=paddings_contiguous)
    if mode != "constant":
        return _extended(x, margins, mode)
    if value is None:
        return _padded(x, margins)
    inside = _padded(number(True, "bool").broadcast(x.shape), margins)
    return where(inside, _padded(x, margins), value.reshape(()).cast(x.dtype))


@expands("PadV3Grad")
def pad_v3_grad(dy: Term, paddings: Any, mode: str = "reflect", paddings_contiguous: bool = True) -> Term:
    return _extended_grad(dy, _margins_last_first(dy, paddings, in_pairs=paddings_contiguous), mode)


@expands("MirrorPad", widens=False)
def mirror_pad(x: Term, paddings: Any, mode: str = "REFLECT") -> Term:
    return _extended(x, _margins(x, paddings), str(mode).lower())


@expands("MirrorPadGrad")
def mirror_pad_grad(dy: Term, paddings: Any, mode: str = "REFLECT") -> Term:
    return _extended_grad(dy, _margins(dy, paddings), str(mode).lower())


@expands("SliceGrad", widens=False)
def slice_grad(dy: Term, x: Term, begin: Any, size: Any) -> Term:
    return _placed(dy, x.shape, window(x.shape, begin, size))


def _slicing(name: str, formula: Callable[..., Term], *, arity: int, **leading: Any) -> None:
    """Define an op whose settings are `leading`, and then those of a StridedSlice.

    `formula` takes the operands, the leading settings, and the slice as NumPy's basic index.
    """
    strided = OPS["StridedSlice"]

    def keyed(*operands: Term, **attrs: Any) -> Term:
        key = slice_key(strided.normalise({name: attrs[name] for name in strided.settings}, [], UNKNOWN))
        return formula(*operands, *(attrs[name] for name in leading), key)

    Expanded(name=name, arity=arity, settings={**leading, **strided.settings}, formula=keyed, widens=False)


def _with_slice(x: Term, value: Term, key: Sequence[Any]) -> Term:
    """`x` after `x[key] = value`."""
    shape = x[key].shape
    inside = _placed(number(True, "bool").broadcast(shape), x.shape, key)
    return where(inside, _placed(value.cast(x.dtype).broadcast(shape), x.shape, key), x)


_slicing("StridedSliceGrad", lambda dy, shape, key: _placed(dy, integers(shape), key), arity=1, shapex=None)
_slicing("TensorCopySlices", _with_slice, arity=2)
