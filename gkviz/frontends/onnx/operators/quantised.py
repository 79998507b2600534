"""Linear quantisation to integers of 8 bits or more, and products of such integers."""

import numpy as np

from gkviz.frontends.onnx.operators.products import matmul
from gkviz.frontends.onnx.operators.table import lowers
from gkviz.frontends.onnx.operators.terms import arange, clipped, dtype_of, gathered, on_axis
from gkviz.frontends.onnx.operators.windows import Window, convolution
from gkviz.ops.expansion import Term


def _broadcastable(parameter: Term, x: Term, axis: int, block_size: int = 0) -> Term:
    """A scale or a zero point, shaped to broadcast against `x`.

    It has one element for the whole tensor, for each index along `axis`, or for each block of indices.
    """
    if parameter.type.size == 1:
        return parameter.reshape(())
    axis = x.axis(axis)
    if block_size:
        return gathered(parameter, arange(x.shape[axis]) // block_size, axis)
    return on_axis(parameter, axis, x.rank) if parameter.rank == 1 else parameter


def _centred(x: Term, zero: Term | None, dtype: str, *, axis: int, block_size: int = 0) -> Term:
    """`x` minus its zero point, in `dtype`."""
    if zero is None:
        return x.cast(dtype)
    return x.cast(dtype) - _broadcastable(zero, x, axis, block_size).cast(dtype)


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
    if zero is not None:
        dtype = zero.dtype
    elif output_dtype:
        dtype = dtype_of("output_dtype", output_dtype)
    else:
        dtype = "uint8"
    division_dtype = dtype_of("precision", precision) if precision else scale.dtype
    quotient = x.cast(division_dtype) / _broadcastable(scale, x, axis, block_size).cast(division_dtype)
    levels = quotient.then("Rint").cast("float32")
    if zero is not None:
        levels = levels + _broadcastable(zero, x, axis, block_size).cast("float32")
    return clipped(levels, np.iinfo(dtype).min, np.iinfo(dtype).max).cast(dtype)


@lowers("DequantizeLinear")
def dequantise(
    x: Term, scale: Term, zero: Term | None = None, *, axis: int = 1, block_size: int = 0, output_dtype: int = 0
) -> Term:
    levels = _centred(x, zero, "float32", axis=axis, block_size=block_size)
    y = levels * _broadcastable(scale, x, axis, block_size).cast("float32")
    return y.cast(dtype_of("output_dtype", output_dtype) if output_dtype else scale.dtype)


# BLAS has no integer products. Those of 8-bit values are exact in float64, and many times faster.


@lowers("MatMulInteger")
def integer_matmul(a: Term, b: Term, a_zero: Term | None = None, b_zero: Term | None = None) -> Term:
    a = _centred(a, a_zero, "float64", axis=-2)
    b = _centred(b, b_zero, "float64", axis=-1)
    return matmul(a, b).cast("int32")


@lowers("ConvInteger")
def integer_convolution(
    x: Term, w: Term, x_zero: Term | None = None, w_zero: Term | None = None, *, group: int = 1, window: Window
) -> Term:
    x = _centred(x, x_zero, "float64", axis=1)
    w = _centred(w, w_zero, "float64", axis=0)
    return convolution(x, w, group=group, window=window).cast("int32")
