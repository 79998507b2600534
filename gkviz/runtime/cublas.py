"""Matrix products by cuBLAS, on operands as they lie in memory.

`cupy.matmul` is not used: it copies a transposed batch, multiplies two float16 vectors in float16, and lets the
environment turn float32 into TF32.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir.types import HALVES, Array, Shape
from gkviz.ops.table import require

# The names of the constants in CuPy's runtime module.
_DATA_TYPES = {"float16": "CUDA_R_16F", "bfloat16": "CUDA_R_16BF", "float32": "CUDA_R_32F", "float64": "CUDA_R_64F"}
# CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION. Without it, the parts of a long sum may be added in the half type.
_FULL_PRECISION_SUMS = 16
_MAX_SIZE = 2**31 - 1  # cuBLAS takes sizes as C ints


class _Matrices(NamedTuple):
    """A batch of matrices, as cuBLAS reads it."""

    array: Array
    is_transposed: bool  # whether it is the columns that are contiguous
    leading: int  # elements from one row, or column, to the next


class _BatchAxis(NamedTuple):
    size: int
    strides: tuple[int, ...]  # in elements, of a, b and the result


_A, _B, _RESULT = _OPERANDS = range(3)


def matmul(cupy: Any, a: Array, b: Array, dtype: str) -> Array:
    """NumPy's `a @ b` for two CuPy arrays of one float type, as a `dtype`. Half types are summed in float32."""
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *rows, *columns)
    if not a.size or not b.size:
        return cupy.zeros(shape, dtype)
    a = a[None, :] if a.ndim == 1 else a
    b = b[:, None] if b.ndim == 1 else b
    if math.prod(b.shape[:-2]) == 1 and a.flags.c_contiguous:  # one tall product is faster than a batch
        a, b, batch = a.reshape(-1, a.shape[-1]), b.reshape(b.shape[-2:]), ()

    result = cupy.empty((*batch, a.shape[-2], b.shape[-1]), dtype)
    left, right = _matrices(cupy, a, batch), _matrices(cupy, b, batch)
    # One call takes one batch axis, so the host loops over any others.
    *outer, inner = sorted(_batch_axes(batch, [left.array, right.array, result]))
    require(max(inner.size, *a.shape[-2:], b.shape[-1]) <= _MAX_SIZE, "it is too large for cuBLAS")
    for index in np.ndindex(*(axis.size for axis in outer)):
        offsets = [sum(at * axis.strides[k] for at, axis in zip(index, outer, strict=True)) for k in _OPERANDS]
        _gemm(cupy, left, right, result, offsets, inner)
    return result.reshape(shape)


def _matrices(cupy: Any, array: Array, batch: Shape) -> _Matrices:
    rows, columns = array.shape[-2:]
    row_step, column_step = (stride // array.itemsize for stride in array.strides[-2:])
    whole = cupy.broadcast_to(array, (*batch, rows, columns))
    if min(array.strides) >= 0:
        if (column_step == 1 or columns == 1) and (row_step >= columns or rows == 1):
            return _Matrices(whole, is_transposed=False, leading=max(row_step, columns))
        if (row_step == 1 or rows == 1) and column_step >= rows:
            return _Matrices(whole, is_transposed=True, leading=column_step)
    return _matrices(cupy, array.copy(order="C"), batch)


def _batch_axes(batch: Shape, arrays: list[Array]) -> list[_BatchAxis]:
    """The batch's axes, with neighbours joined wherever one stride serves both in every array. Never empty."""
    axes: list[_BatchAxis] = []
    for position, size in enumerate(batch):
        if size == 1:
            continue
        strides = tuple(array.strides[position] // array.itemsize for array in arrays)
        if axes and axes[-1].strides == tuple(stride * size for stride in strides):
            size *= axes.pop().size
        axes.append(_BatchAxis(size, strides))
    return axes or [_BatchAxis(1, (0, 0, 0))]


def _gemm(cupy: Any, a: _Matrices, b: _Matrices, result: Array, offsets: list[int], batch: _BatchAxis) -> None:
    """cuBLAS's matrices are column-major, so it is asked for the transposed product, `b.T @ a.T`."""
    from cupy_backends.cuda.libs import cublas

    def operand(array: Array, leading: int, which: int) -> tuple[int, ...]:
        data_type = getattr(cupy.cuda.runtime, _DATA_TYPES[array.dtype.name])
        return array.data.ptr + offsets[which] * array.itemsize, data_type, leading, batch.strides[which]

    def transposition(matrices: _Matrices) -> int:
        return int(cublas.CUBLAS_OP_T if matrices.is_transposed else cublas.CUBLAS_OP_N)

    (rows, columns), inner = result.shape[-2:], a.array.shape[-1]
    is_double = result.dtype == "float64"
    alpha, beta = (np.array(number, "float64" if is_double else "float32") for number in (1, 0))
    handle = cupy.cuda.device.get_cublas_handle()
    rounds_to_half = result.dtype.name in HALVES
    if rounds_to_half:
        usual_mode = cublas.getMathMode(handle)
        cublas.setMathMode(handle, _FULL_PRECISION_SUMS)
    try:
        cublas.gemmStridedBatchedEx(
            *(handle, transposition(b), transposition(a), columns, rows, inner, alpha.ctypes.data),
            *operand(b.array, b.leading, _B),
            *operand(a.array, a.leading, _A),
            beta.ctypes.data,
            *operand(result, columns, _RESULT),
            batch.size,
            cublas.CUBLAS_COMPUTE_64F if is_double else cublas.CUBLAS_COMPUTE_32F,
            cublas.CUBLAS_GEMM_DEFAULT,
        )
    finally:
        if rounds_to_half:  # the handle is CuPy's own
            cublas.setMathMode(handle, usual_mode)
