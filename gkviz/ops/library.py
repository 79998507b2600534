"""Ops that a library runs, each written once over NumPy or CuPy; and the matrix products among them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir import Attrs, TensorType
from gkviz.ir.types import FLOATS, HALVES, Array, dtype_name, widened
from gkviz.ops.elementwise import promoted
from gkviz.ops.table import Backend, Op, Types, require

MAX_INNER_SIZE = 4096  # of a product that is left to BLAS in one piece

Matmul: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True, kw_only=True)
class Library(Op):
    pattern = "library"

    result: Callable[..., TensorType]  # of the operand types, and the settings by keyword
    function: Callable[..., Array]  # of the array module, the operands, and the settings by keyword

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        return self.result(*types, **attrs)

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        return self.function(backend.xp, *self._working_operands(backend, operands, result), **attrs)

    def _working_operands(self, backend: Backend, operands: Sequence[Array], result: TensorType) -> Sequence[Array]:
        if not self.sums or result.dtype not in FLOATS:
            return operands
        dtype = "float64" if backend.reference else widened(result.dtype)
        return [x.astype(dtype, copy=False) if dtype_name(x.dtype) in FLOATS else x for x in operands]


@dataclass(frozen=True, kw_only=True)
class Product(Library):
    """An op built on one matrix product. After the array module, its function takes the `matmul` to use."""

    sums: bool = True
    sums_again: bool = False  # it adds up parts of the product, which must therefore not be rounded to a half type

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        given = {dtype_name(x.dtype) for x in operands}
        is_one_half_type = len(given) == 1 and given.issubset(HALVES)
        if backend.gemm and is_one_half_type and result.dtype in (*given, "float32"):
            gemm = functools.partial(backend.gemm, dtype="float32" if self.sums_again else result.dtype)
            return self.function(backend.xp, gemm, *operands, **attrs)
        a, b = self._working_operands(backend, operands, result)
        matmul = backend.xp.matmul
        if backend.gemm and a.dtype == b.dtype and dtype_name(a.dtype) in FLOATS:
            matmul = functools.partial(backend.gemm, dtype=dtype_name(a.dtype))
        return self.function(backend.xp, functools.partial(blocked_matmul, matmul), a, b, **attrs)


def _product_type(a: TensorType, b: TensorType, transpose_a: bool, transpose_b: bool) -> TensorType:
    """As in NumPy, a vector has no rows on the left, and no columns on the right."""
    ranks_fit = len(a.shape) >= (2 if transpose_a else 1) and len(b.shape) >= (2 if transpose_b else 1)
    require(ranks_fit, "a matrix product needs matrices, or vectors that are not transposed")
    matrix_a, matrix_b = a.shape[-2:], b.shape[-2:]
    *rows, inner_a = reversed(matrix_a) if transpose_a else matrix_a
    inner_b, *columns = reversed(matrix_b) if transpose_b else matrix_b
    require(inner_a == inner_b, f"the inner sizes of {a} and {b} differ")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return TensorType((*batch, *rows, *columns), promoted([a.dtype, b.dtype]))


def blocked_matmul(matmul: Matmul, a: Array, b: Array) -> Array:
    """`matmul(a, b)`, with a long inner axis summed pairwise in blocks.

    BLAS adds along that axis in turn, so its error grows with the length. Here it grows with the logarithm.
    """
    inner = a.shape[-1]
    if inner <= MAX_INNER_SIZE or a.dtype.kind != "f":
        return matmul(a, b)
    half = inner // 2
    top, bottom = (b[:half], b[half:]) if b.ndim == 1 else (b[..., :half, :], b[..., half:, :])
    total = blocked_matmul(matmul, a[..., :half], top)
    total += blocked_matmul(matmul, a[..., half:], bottom)
    return total


def _product(xp: Any, matmul: Matmul, a: Array, b: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return matmul(a.swapaxes(-1, -2) if transpose_a else a, b.swapaxes(-1, -2) if transpose_b else b)


TRANSPOSES = {"transpose_a": False, "transpose_b": False}

for _name in ("MatMul", "BatchMatMul"):
    Product(
        name=_name, arity=2, settings=TRANSPOSES, aliases={f"{_name}Ext": None}, result=_product_type, function=_product
    )
