"""Ops that a library runs, each written once over NumPy or CuPy; and the matrix products among them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType
from gkviz.ir.types import FLOATS, Array, widened
from gkviz.ops.elementwise import promoted
from gkviz.ops.table import Backend, Op, Types, require

MAX_INNER_SIZE = 4096  # of a product that is left to BLAS in one piece


@dataclass(frozen=True, kw_only=True)
class Library(Op):
    pattern = "library"

    result: Callable[..., TensorType]  # of the operand types, and the settings by keyword
    function: Callable[..., Array]  # of the array module, the operands, and the settings by keyword

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        return self.result(*types, **attrs)

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        if self.sums and result.dtype in FLOATS:
            dtype = "float64" if backend.reference else widened(result.dtype)
            operands = [x.astype(dtype, copy=False) if x.dtype.name in FLOATS else x for x in operands]
        return self.function(backend.xp, *operands, **attrs)


def _product_type(a: TensorType, b: TensorType, transpose_a: bool, transpose_b: bool) -> TensorType:
    """As in NumPy, a vector has no rows on the left, and no columns on the right."""
    ranks_fit = len(a.shape) > transpose_a and len(b.shape) > transpose_b
    require(ranks_fit, "a matrix product needs matrices, or vectors that are not transposed")
    *rows, inner_a = a.shape[-2:][:: -1 if transpose_a else 1]
    inner_b, *columns = b.shape[-2:][:: -1 if transpose_b else 1]
    require(inner_a == inner_b, f"the inner sizes of {a} and {b} differ")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return TensorType((*batch, *rows, *columns), promoted([a.dtype, b.dtype]))


def blocked_matmul(xp: Any, a: Array, b: Array) -> Array:
    """`xp.matmul(a, b)`, with a long inner axis summed pairwise in blocks.

    BLAS adds along that axis in turn, so its error grows with the length. Here it grows with the logarithm.
    """
    inner = a.shape[-1]
    if inner <= MAX_INNER_SIZE or a.dtype.kind != "f":
        return xp.matmul(a, b)
    half = inner // 2
    top, bottom = (b[:half], b[half:]) if b.ndim == 1 else (b[..., :half, :], b[..., half:, :])
    total = blocked_matmul(xp, a[..., :half], top)
    total += blocked_matmul(xp, a[..., half:], bottom)
    return total


def _product(xp: Any, a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return blocked_matmul(xp, a.swapaxes(-1, -2) if transpose_a else a, b.swapaxes(-1, -2) if transpose_b else b)


TRANSPOSES = {"transpose_a": False, "transpose_b": False}

for _name in ("MatMul", "BatchMatMul"):
    Library(
        name=_name,
        arity=2,
        settings=TRANSPOSES,
        aliases={f"{_name}Ext": None},
        result=_product_type,
        function=_product,
        sums=True,
    )
