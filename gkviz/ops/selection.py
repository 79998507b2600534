"""Ops that choose elements by a mask or by indices, written with the few that kernels and libraries have."""

from __future__ import annotations

from typing import Any

from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.fills import diagonals, zeros, zeros_like
from gkviz.ops.indexing import axis_length


@expands("MaskedFill", "MaskedFillScalar", widens=False)
def masked_fill(x: Term, mask: Term, value: Term) -> Term:
    return where(mask, value.cast(x.dtype), x)


@expands("Tril", "TrilExt", widens=False)
def lower_triangle(x: Term, diagonal: int = 0) -> Term:
    return where(diagonals(x.shape) <= diagonal, x, 0)


@expands("Triu", widens=False)
def upper_triangle(x: Term, diagonal: int = 0) -> Term:
    return where(diagonals(x.shape) >= diagonal, x, 0)


@expands("IndexSelect", index_limit=axis_length, widens=False)
def index_select(x: Term, axis: int, indices: Term) -> Term:
    return x.then("Gather", indices, axis=axis)


@expands("IndexAddExt", "InplaceIndexAddExt", index_limit=axis_length)
def index_add(x: Term, axis: int, indices: Term, source: Term, alpha: float = 1) -> Term:
    later_axes = x.rank - 1 - x.axis(axis)
    spread = indices.reshape((-1,) + (1,) * later_axes).broadcast(source.shape)
    return scatter_add(x, axis, spread, source * alpha)


@expands("Scatter", "InplaceScatterSrc", index_limit=axis_length, widens=False)
def scatter(x: Term, axis: int, indices: Term, source: Term, reduce: Any = "none") -> Term:
    return x.then("TensorScatterElements", indices, source, axis=axis, reduce=reduce)


@expands("ScatterAddExt", index_limit=axis_length)
def scatter_add(x: Term, axis: int, indices: Term, source: Term) -> Term:
    return scatter(x, axis, indices, source, "add")


@expands("GatherDGradV2", index_limit=axis_length)
def gather_d_grad(x: Term, axis: int, indices: Term, dy: Term) -> Term:
    return scatter_add(zeros_like(x), axis, indices, dy)


@expands("ScatterNd", index_operand=0, index_limit=lambda types, attrs: min(attrs["shape"][: types[0].shape[-1]]))
def scatter_nd(indices: Term, updates: Term, shape: Any) -> Term:
    return zeros(shape, updates.dtype).then("TensorScatterAdd", indices, updates)
