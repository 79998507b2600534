"""Linear quantisation to integers of 8 bits or more, and products of such integers."""

import numpy as np

from gkviz.frontends.onnx.operators.products import matmul
from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import clipped, counting, dtype_of, on_axis, taken
from gkviz.frontends.onnx.operators.windows import Window, convolution
from gkviz.ops.expansion import Term


def _spread(parameter: Term, x: Term, axis: int, block_size: int = 0) -> Term:
    """A scale or a zero point, which is for the whole tensor, for each place on an axis, or for each block."""
    if parameter.type.size == 1:
        return parameter.reshape(())
    axis = x.axis(axis)
    if block_size:
        return taken(parameter, counting(x.shape[axis]) // block_size, axis)
    return on_axis(parameter, axis, x.rank) if parameter.rank == 1 else parameter


def _centred(x: Term, zero: Term | None, axis: int, dtype: str, block_size: int = 0) -> Term:
    return x.cast(dtype) - _spread(zero, x, axis, block_size).cast(dtype) if zero else x.cast(dtype)


@lowers("QuantizeLinear")
def quantise(
    x: Term,
    scale: Term,
    zero: Term | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,  # only for the 8-bit floats
) -> Term:
    dtype = zero.dtype if zero else dtype_of("output_dtype", output_dtype) if output_dtype else "uint8"
    working = dtype_of("precision", precision) if precision else scale.dtype
    steps = (x.cast(working) / _spread(scale, x, axis, block_size).cast(working)).then("Rint").cast("float32")
    steps = steps + _spread(zero, x, axis, block_size).cast("float32") if zero else steps
    return clipped(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).cast(dtype)


@lowers("DequantizeLinear")
def dequantise(
    x: Term, scale: Term, zero: Term | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Term:
    y = _centred(x, zero, axis, "float32", block_size) * _spread(scale, x, axis, block_size).cast("float32")
    return y.cast(dtype_of("output_dtype", output_dtype) if output_dtype else scale.dtype)


# BLAS has no integer products. Those of 8-bit values are exact in float64, and many times faster.


@lowers("MatMulInteger")
def integer_matmul(a: Term, b: Term, a_zero: Term | None = None, b_zero: Term | None = None) -> Term:
    return matmul(_centred(a, a_zero, -2, "float64"), _centred(b, b_zero, -1, "float64")).cast("int32")


@lowers("ConvInteger")
def integer_convolution(
    x: Term, w: Term, x_zero: Term | None = None, w_zero: Term | None = None, *, group: int = 1, window: Window
) -> Term:
    x, w = _centred(x, x_zero, 1, "float64"), _centred(w, w_zero, 0, "float64")
    return convolution(x, w, group=group, window=window).cast("int32")
