"""Products honour their layouts and compute types."""

import numpy as np
import pytest

from tests.stand_in import Gemm
from tests.support import assert_close

pytestmark = pytest.mark.usefixtures("stand_in")


def random(shape, dtype):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("shapes", [((3, 5), (5, 4)), ((2, 3, 5), (2, 5, 4)), ((2, 1, 3, 5), (3, 5, 4))])
def test_matmul(shapes, dtype, cupy, stand_in):
    a, b = (random(shape, dtype) for shape in shapes)
    expected = (a.astype("float64") @ b.astype("float64")).astype(dtype)
    assert_close((cupy.asarray(a) @ cupy.asarray(b)).get(), expected)
    assert stand_in.log.of(Gemm)


def product(cupy, a, b, compute, lda=None):
    """`a @ b.T` for each matrix of `a`. To cuBLAS, whose matrices are column-major, that is `b.T.T @ a`."""
    cublas, runtime = cupy.cuda.cublas, cupy.cuda.runtime
    (batch, rows, depth), (columns, _) = a.shape, b.shape
    type_ = {"float16": runtime.CUDA_R_16F, "float32": runtime.CUDA_R_32F}[a.dtype.name]
    alpha, beta = (np.array(value, "float16" if compute == "16F" else "float32") for value in (1, 0))
    a, b, c = cupy.asarray(a), cupy.asarray(b), cupy.empty((batch, rows, columns), a.dtype)
    cublas.gemmStridedBatchedEx(
        cupy.cuda.get_cublas_handle(),
        *(cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N, columns, rows, depth),
        *(alpha.ctypes.data, b.data.ptr, type_, lda or depth, 0),
        *(a.data.ptr, type_, depth, rows * depth),
        *(beta.ctypes.data, c.data.ptr, type_, columns, rows * columns),
        *(batch, getattr(cublas, f"CUBLAS_COMPUTE_{compute}"), cublas.CUBLAS_GEMM_DEFAULT),
    )
    return c.get()


def test_a_transposed_operand_with_a_stride_of_zero(cupy, stand_in):
    a, b = random((2, 3, 5), "float32"), random((4, 5), "float32")
    assert_close(product(cupy, a, b, "32F"), a @ b.T)
    assert stand_in.log.of(Gemm) == [Gemm("gemmStridedBatchedEx", 0, ("float32",) * 3, "float32", 4, 3, 5, 2)]


@pytest.mark.parametrize(("compute", "expected"), [("32F", 4096), ("16F", 2048)])
def test_a_sum_in_float16_stalls(compute, expected, cupy):
    ones = np.ones((1, 1, 4096), "float16")
    assert product(cupy, ones, ones[0], compute).item() == expected


@pytest.mark.parametrize(("compute", "expected"), [("32F", 1 + 2**-12), ("32F_FAST_TF32", 1)])
def test_tf32_drops_low_bits(compute, expected, cupy):
    assert product(cupy, np.full((1, 1, 1), 1 + 2**-12, "float32"), np.ones((1, 1), "float32"), compute) == expected


@pytest.mark.parametrize(("compute", "lda", "status"), [("16F", None, "NOT_SUPPORTED"), ("32F", 4, "INVALID_VALUE")])
def test_what_cublas_refuses(compute, lda, status, cupy):
    with pytest.raises(cupy.cuda.cublas.CUBLASError, match=status):
        product(cupy, random((2, 3, 5), "float32"), random((4, 5), "float32"), compute, lda)
