"""The loops of a launch, and which element of each operand an op reads within them."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from gkviz.ir import Node
from gkviz.ir.types import Shape
from gkviz.kernels.index import Index, coordinates, position
from gkviz.ops import OPS
from gkviz.ops.reductions import Reduce
from gkviz.ops.views import View, broadcast_source


class Domain(NamedTuple):
    """Two loops: `r` over the results of the reductions, and `c` over the elements that make up each."""

    rows: int
    cols: int
    element: Index  # the position of (r, c) in a tensor of rows × cols elements
    schedule: Literal["pointwise", "row", "column"]

    @property
    def row(self) -> Index:
        return Index.over("r", self.rows)

    def place(self, size: int) -> Index | None:
        """Where the loops are in a tensor of `size` elements, if they visit each of those once."""
        if size == self.rows * self.cols:
            return self.element
        return self.row if size == self.rows and self.schedule != "pointwise" else None


def pointwise(size: int, cols: int | None = None) -> Domain:
    cols = cols or size
    return Domain(size // cols, cols, Index.over("r", size // cols) * cols + Index.over("c", cols), "pointwise")


@functools.lru_cache(maxsize=4096)
def reducing(shape: Shape, axes: tuple[int, ...]) -> Domain:
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows, cols = (math.prod(shape[axis] for axis in group) for group in (kept, axes))
    at: dict[int, Index] = {}
    for name, extent, group in (("r", rows, kept), ("c", cols, axes)):
        at.update(zip(group, coordinates(Index.over(name, extent), tuple(shape[axis] for axis in group)), strict=True))
    innermost = max((axis for axis, size in enumerate(shape) if size > 1), default=None)
    return Domain(
        rows, cols, position([at[axis] for axis in sorted(at)], shape), "column" if innermost in kept else "row"
    )


def domain_of(op: Node, nodes: Mapping[int, Node]) -> Domain | None:
    """The loops that a reduction needs. One over no elements is a constant, and needs none."""
    if isinstance(OPS[op.op], Reduce) and (operand := nodes[op.inputs[0]].tensor).size:
        return reducing(operand.shape, op.attrs["axis"])
    return None


def reads(op: Node, at: Index, nodes: Mapping[int, Node]) -> list[tuple[int, Index]]:
    """The operands that the element of `op` at position `at` is made from, and the position in each."""
    definition = OPS[op.op]
    if isinstance(definition, Reduce):
        return [(op.inputs[0], domain.element)] if (domain := domain_of(op, nodes)) else []
    shapes = [nodes[used].tensor.shape for used in op.inputs]
    if isinstance(definition, View):
        if definition.source is None:
            return [(op.inputs[0], at)]
        source = definition.source(coordinates(at, definition.shape(shapes[0], op.attrs)), shapes[0], op.attrs)
        return [(op.inputs[0], position(source, shapes[0]))]
    found = [(used, _broadcast(at, shape, tuple(shapes))) for used, shape in zip(op.inputs, shapes, strict=True)]
    return found[1:] if op.op == "Assign" else found


@functools.lru_cache(maxsize=16384)
def _broadcast(at: Index, shape: Shape, shapes: tuple[Shape, ...]) -> Index:
    whole = np.broadcast_shapes(*shapes)
    if math.prod(shape) == math.prod(whole):
        return at
    return position(broadcast_source(coordinates(at, whole), shape), shape)
