"""cuBLAS's matrix products, on NumPy. Each public method replaces the function of its name in CuPy's `cublas`."""

from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np
from cupy.cuda import get_current_stream
from cupy_backends.cuda.api import runtime as cudart
from cupy_backends.cuda.libs import cublas

from tests.stand_in.errors import Violation
from tests.stand_in.memory import bytes_at
from tests.stand_in.records import Gemm

VERSION = 130000
STATUS_INVALID_VALUE, STATUS_NOT_SUPPORTED = 7, 15
TF32_TENSOR_OP_MATH, MATH_MODE_MASK = 3, 0xF
TF32_DROPPED_BITS = 13

F16, BF16, F32, F64 = cudart.CUDA_R_16F, cudart.CUDA_R_16BF, cudart.CUDA_R_32F, cudart.CUDA_R_64F
DTYPES = {F16: "float16", BF16: "bfloat16", F32: "float32", F64: "float64"}

# CuPy takes a compute type either as a data type or as one of cuBLAS's own.
COMPUTE_TYPES = {
    F16: "float16",
    F32: "float32",
    F64: "float64",
    cublas.CUBLAS_COMPUTE_16F: "float16",
    cublas.CUBLAS_COMPUTE_16F_PEDANTIC: "float16",
    cublas.CUBLAS_COMPUTE_32F: "float32",
    cublas.CUBLAS_COMPUTE_32F_PEDANTIC: "float32",
    cublas.CUBLAS_COMPUTE_32F_FAST_TF32: "tf32",
    cublas.CUBLAS_COMPUTE_64F: "float64",
    cublas.CUBLAS_COMPUTE_64F_PEDANTIC: "float64",
}

# For each compute type, the types of A and B and of C that cuBLAS supports.
SUPPORTED = {
    "float16": {(F16, F16)},
    "float32": {(F16, F16), (F16, F32), (BF16, BF16), (BF16, F32), (F32, F32)},
    "tf32": {(F32, F32)},
    "float64": {(F64, F64)},
}

_set_real_stream = cublas.setStream


class Operand(NamedTuple):
    """A batch of column-major matrices. With no `stride`, `address` is that of a device array of their addresses."""

    address: int
    type: int
    leading: int
    stride: int | None = 0
    operation: int = cublas.CUBLAS_OP_N

    def stored_shape(self, rows, columns):
        return (rows, columns) if self.operation == cublas.CUBLAS_OP_N else (columns, rows)

    def matrix(self, memory, index, rows, columns):
        """One matrix, after its transposition, as an array that writes through."""
        dtype = np.dtype(DTYPES[self.type])
        if rows == 0 or columns == 0:
            return np.empty((rows, columns), dtype)
        if self.stride is None:
            pointer_bytes = np.dtype(np.uintp).itemsize
            address = memory.view(self.address + index * pointer_bytes, pointer_bytes).view(np.uintp).item()
        else:
            address = self.address + index * self.stride * dtype.itemsize
        shape = self.stored_shape(rows, columns)
        extent = (shape[1] - 1) * self.leading + shape[0]
        data = memory.view(address, extent * dtype.itemsize)
        stored = np.ndarray(shape, dtype, data, strides=(dtype.itemsize, self.leading * dtype.itemsize))
        return stored if self.operation == cublas.CUBLAS_OP_N else stored.T


@dataclass
class Handle:
    math_mode: int = cublas.CUBLAS_DEFAULT_MATH
    pointer_mode: int = cublas.CUBLAS_POINTER_MODE_HOST


class Blas:
    RELEASES = ()

    def __init__(self, gpu):
        self._gpu = gpu
        self._handles = {}

    def create(self):
        handle = self._gpu.new_handle()
        self._handles[handle] = Handle()
        return handle

    def getVersion(self, handle):
        return VERSION

    def getMathMode(self, handle):
        return self._handles[handle].math_mode

    def setMathMode(self, handle, mode):
        self._handles[handle].math_mode = mode

    def getPointerMode(self, handle):
        return self._handles[handle].pointer_mode

    def setPointerMode(self, handle, mode):
        self._handles[handle].pointer_mode = mode

    def setStream(self, handle, stream):
        """CuPy sets the current stream before each product, so only its refusal of a capturing one matters."""
        if self._gpu.stream(stream).capture is not None:
            _set_real_stream(handle, stream)

    # fmt: off
    def gemmEx(self, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb,
               beta, c, c_type, ldc, compute, algorithm):
        operands = Operand(a, a_type, lda, 0, op_a), Operand(b, b_type, ldb, 0, op_b), Operand(c, c_type, ldc)
        self._gemm("gemmEx", handle, (m, n, k), alpha, beta, operands, 1, compute)

    def sgemmEx(self, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc):
        operands = Operand(a, a_type, lda, 0, op_a), Operand(b, b_type, ldb, 0, op_b), Operand(c, c_type, ldc)
        self._gemm("sgemmEx", handle, (m, n, k), alpha, beta, operands, 1, F32)

    def gemmStridedBatchedEx(self, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, stride_a,
                             b, b_type, ldb, stride_b, beta, c, c_type, ldc, stride_c, batch, compute, algorithm):
        operands = (Operand(a, a_type, lda, stride_a, op_a), Operand(b, b_type, ldb, stride_b, op_b),
                    Operand(c, c_type, ldc, stride_c))
        self._gemm("gemmStridedBatchedEx", handle, (m, n, k), alpha, beta, operands, batch, compute)

    def gemmBatchedEx(self, handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb,
                      beta, c, c_type, ldc, batch, compute, algorithm):
        operands = (Operand(a, a_type, lda, None, op_a), Operand(b, b_type, ldb, None, op_b),
                    Operand(c, c_type, ldc, None))
        self._gemm("gemmBatchedEx", handle, (m, n, k), alpha, beta, operands, batch, compute)

    def _typed(self, function, type_, stride, handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, batch):
        operands = (Operand(a, type_, lda, stride, op_a), Operand(b, type_, ldb, stride, op_b),
                    Operand(c, type_, ldc, stride))
        self._gemm(function, handle, (m, n, k), alpha, beta, operands, batch, type_)

    def _typed_strided(self, function, type_, handle, op_a, op_b, m, n, k, alpha, a, lda, stride_a,
                       b, ldb, stride_b, beta, c, ldc, stride_c, batch):
        operands = (Operand(a, type_, lda, stride_a, op_a), Operand(b, type_, ldb, stride_b, op_b),
                    Operand(c, type_, ldc, stride_c))
        self._gemm(function, handle, (m, n, k), alpha, beta, operands, batch, type_)
    # fmt: on

    def sgemm(self, *arguments):
        self._typed("sgemm", F32, 0, *arguments, batch=1)

    def dgemm(self, *arguments):
        self._typed("dgemm", F64, 0, *arguments, batch=1)

    def sgemmBatched(self, *arguments):
        self._typed("sgemmBatched", F32, None, *arguments)

    def dgemmBatched(self, *arguments):
        self._typed("dgemmBatched", F64, None, *arguments)

    def sgemmStridedBatched(self, *arguments):
        self._typed_strided("sgemmStridedBatched", F32, *arguments)

    def dgemmStridedBatched(self, *arguments):
        self._typed_strided("dgemmStridedBatched", F64, *arguments)

    def _gemm(self, function, handle, sizes, alpha, beta, operands, batch, compute_type):
        """Queue `C = alpha * A @ B + beta * C` for each of a batch. `alpha` and `beta` are addresses."""
        memory, stream = self._gpu.memory, self._gpu.stream(get_current_stream().ptr)
        self.setStream(handle, stream.handle)
        m, n, k = sizes
        shapes = (m, k), (k, n), (m, n)
        compute = self._compute(handle, operands, compute_type)
        for operand, shape in zip(operands, shapes, strict=True):
            if min(*shape, batch) < 0 or operand.leading < max(operand.stored_shape(*shape)[0], 1):
                raise cublas.CUBLASError(STATUS_INVALID_VALUE)
        if batch > 1 and operands[-1].stride == 0 and m * n > 0:
            raise Violation(f"{function}: all the products of a batch write to one matrix")
        scalar_type = np.dtype("float32" if compute == "tf32" else compute)
        read_alpha, read_beta = (self._scalar(handle, address, scalar_type) for address in (alpha, beta))

        def work():
            for index in range(batch):
                a, b, c = (one.matrix(memory, index, *shape) for one, shape in zip(operands, shapes, strict=True))
                with np.errstate(all="ignore"):
                    result = read_alpha() * _product(a, b, compute)
                    if read_beta() != 0:  # otherwise C is not read, and may hold NaN
                        result += read_beta() * c.astype(scalar_type)
                    c[...] = result

        dtypes = tuple(DTYPES[operand.type] for operand in operands)
        self._gpu.submit(stream, work, Gemm(function, stream.handle, dtypes, compute, m, n, k, batch))

    def _compute(self, handle, operands, compute_type):
        a, b, c = (operand.type for operand in operands)
        if compute_type not in COMPUTE_TYPES or not {a, b, c} <= DTYPES.keys():
            raise Violation(f"the stand-in has no product of the types {a, b, c} with the compute type {compute_type}")
        compute = COMPUTE_TYPES[compute_type]
        if a != b or (a, c) not in SUPPORTED[compute]:
            raise cublas.CUBLASError(STATUS_NOT_SUPPORTED)
        allows_tf32 = self.getMathMode(handle) & MATH_MODE_MASK == TF32_TENSOR_OP_MATH
        is_pedantic = compute_type == cublas.CUBLAS_COMPUTE_32F_PEDANTIC
        return "tf32" if a == F32 and allows_tf32 and not is_pedantic else compute

    def _scalar(self, handle, address, dtype):
        """A function that gives the scalar. One on the host is read now, and one on the device with the matrices."""
        if self.getPointerMode(handle) == cublas.CUBLAS_POINTER_MODE_DEVICE:
            return lambda: self._gpu.memory.view(address, dtype.itemsize).view(dtype)[0]
        if address in self._gpu.memory:
            raise Violation("a product's scalar is on the device, but the pointer mode says that it is on the host")
        value = bytes_at(address, dtype.itemsize).view(dtype)[0]
        return lambda: value


def _product(a, b, compute):
    if compute == "tf32":
        return _as_tf32(a) @ _as_tf32(b)
    if compute == "float16":  # NumPy's own product would sum in float32
        total = np.zeros((a.shape[0], b.shape[1]), compute)
        for column, row in zip(a.T, b, strict=True):
            total += np.outer(column, row)
        return total
    return a.astype(compute) @ b.astype(compute)


def _as_tf32(matrix):
    return (matrix.view(np.uint32) >> TF32_DROPPED_BITS << TF32_DROPPED_BITS).view(np.float32)
