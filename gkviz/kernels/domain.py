"""The loops of a nest, and which element of each operand an op reads within them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from gkviz.ir import Node
from gkviz.ir.integers import ceil_div
from gkviz.ir.types import Shape
from gkviz.kernels.index import Index, Var, coordinates, position
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise
from gkviz.ops.indexing import Concat, Gather
from gkviz.ops.reductions import Reduce
from gkviz.ops.views import View, broadcast_source

ALIGNMENT = 64  # of the start of a part of a row, in elements


class Domain(NamedTuple):
    """Two loops: `r` over the results of the reductions, and `c` over the elements that make up each."""

    rows: int
    cols: int
    element: Index  # the position of (r, c) in a tensor of rows × cols elements
    schedule: Literal["pointwise", "row", "column"]
    part: int = 0  # if set, a third loop, `p`, shares each row's columns out in parts of this many

    @property
    def row(self) -> Index:
        return Index.over("r", self.rows)

    @property
    def parts(self) -> int:
        return ceil_div(self.cols, self.part) if self.part else 1

    def place(self, size: int) -> Index | None:
        """Where the loops are in a tensor of `size` elements, if they visit each of those once."""
        if size == self.rows * self.cols:
            return self.element
        return self.row if size == self.rows and self.schedule != "pointwise" and not self.part else None


@functools.lru_cache(maxsize=4096)
def pointwise(size: int, cols: int | None = None) -> Domain:
    cols = cols or size
    return Domain(size // cols, cols, Index.over("r", size // cols) * cols + Index.over("c", cols), "pointwise")


@functools.lru_cache(maxsize=4096)
def reducing(shape: Shape, axes: tuple[int, ...]) -> Domain:
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows, cols = (math.prod(shape[axis] for axis in group) for group in (kept, axes))
    at: dict[int, Index] = {}
    for name, extent, group in (("r", rows, kept), ("c", cols, axes)):
        sizes = tuple(shape[axis] for axis in group)
        at.update(zip(group, coordinates(Index.over(name, extent), sizes), strict=True))
    innermost = max((axis for axis, size in enumerate(shape) if size > 1), default=None)
    element = position([at[axis] for axis in sorted(at)], shape)
    return Domain(rows, cols, element, "column" if innermost in kept else "row")


def is_partial(op: Node) -> bool:
    """Whether an op makes partial results: of a `part` of each row, or of a `group` of rows for each column."""
    return "part" in op.attrs or ("group" in op.attrs and isinstance(OPS[op.op], Reduce))


def is_atomic(op: Node) -> bool:
    """Whether an op adds its partial results into its second operand, which then holds the total."""
    return is_partial(op) and len(op.inputs) > 1


def domain_of(op: Node, nodes: Mapping[int, Node]) -> Domain | None:
    """The loops that a reduction needs. One over no elements is a constant, and needs none."""
    if not isinstance(OPS[op.op], Reduce) or not (operand := nodes[op.inputs[0]].tensor).size:
        return None
    axes = op.attrs["axis"]
    if "group" in op.attrs:  # it accumulates each column as the rows go by
        return reducing(operand.shape, tuple(axis for axis in range(len(operand.shape)) if axis not in axes))
    domain = reducing(operand.shape, axes)
    return domain._replace(part=op.attrs["part"]) if "part" in op.attrs else domain


def reads(op: Node, at: Index, nodes: Mapping[int, Node]) -> list[tuple[int, Index]]:
    """The operands that the element of `op` at position `at` is made from, and the position in each."""
    definition = OPS[op.op]
    if isinstance(definition, Reduce):
        return [(op.inputs[0], domain.element)] if (domain := domain_of(op, nodes)) else []
    if not op.inputs:
        return []
    shapes = tuple([nodes[used].tensor.shape for used in op.inputs])
    if isinstance(definition, Elementwise):
        found = list(zip(op.inputs, _broadcast(at, shapes), strict=True))
        return found[1:] if op.op == "Assign" else found
    if isinstance(definition, View):
        if definition.source is None:
            return [(op.inputs[0], at)]
        source = definition.source(coordinates(at, definition.shape(shapes[0], op.attrs)), shapes[0], op.attrs)
        return [(op.inputs[0], position(source, shapes[0]))]
    where = coordinates(at, natural_shape(op, nodes))
    if isinstance(definition, Gather):
        return [(op.inputs[0], position(_picked(op, where, shapes), shapes[0]))]
    assert isinstance(definition, Concat)
    # Each operand is read at the nearest place that it has, and the op then chooses among them.
    return [
        (used, position(list(itertools.starmap(_clamped, zip(where, corner, shape, strict=True))), shape))
        for used, shape, corner in zip(op.inputs, shapes, definition.corners(shapes, op.attrs), strict=True)
    ]


def natural_shape(op: Node, nodes: Mapping[int, Node]) -> Shape:
    """An op's shape by its type rule. A file may declare it with more or fewer axes of size 1."""
    return getattr(OPS[op.op].infer([nodes[used].tensor for used in op.inputs], op.attrs), "shape", ())


@functools.lru_cache(maxsize=16384)
def _broadcast(at: Index, shapes: tuple[Shape, ...]) -> list[Index]:
    whole = np.broadcast_shapes(*shapes)
    return [
        at if math.prod(shape) == math.prod(whole) else position(broadcast_source(coordinates(at, whole), shape), shape)
        for shape in shapes
    ]


def _picked(op: Node, where: list[Index], shapes: tuple[Shape, ...]) -> list[Index]:
    table, indices = shapes
    if "axis" in op.attrs:
        first, count, rank = op.attrs["axis"], 1, len(indices)
        start = position(where[first : first + rank], indices)
    else:  # the last axis of the indices holds coordinates
        first, count, rank = 0, indices[-1], len(indices) - 1
        start = position(where[:rank], indices[:-1]) * count
    picks = [Index.of(Var("pick", table[first + k], start + k, op.inputs[1])) for k in range(count)]
    return where[:first] + picks + where[first + rank :]


def _clamped(coordinate: Index, start: int, size: int) -> Index:
    shifted = coordinate + -start
    return shifted if shifted.least >= 0 and shifted.extent <= size else Index.of(Var("clamp", size, shifted))
