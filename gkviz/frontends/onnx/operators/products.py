"""Matrix products."""

from gkviz.frontends.onnx.operators.table import lowers
from gkviz.ir.types import INTEGERS
from gkviz.ops.expansion import Term, applied


@lowers("MatMul")
def matmul(a: Term, b: Term) -> Term:
    return a.then("MatMul" if b.rank <= 2 else "BatchMatMul", b)


@lowers("Gemm")
def gemm(
    a: Term, b: Term, c: Term | None = None, *, alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0
) -> Term:
    product = a.then("MatMul", b, transpose_a=bool(transA) and a.rank > 1, transpose_b=bool(transB))
    y = _scaled(product, alpha)
    if c is not None and beta != 0:
        y = y + _scaled(c, beta)
    return y.cast(a.dtype)


def _scaled(x: Term, factor: float) -> Term:
    """`x * factor`. Integers are scaled by a fraction in float64."""
    if factor == 1:
        return x
    is_fraction = factor % 1 != 0
    if x.dtype in INTEGERS and is_fraction:
        x = x.cast("float64")
    return x * factor


@lowers("Einsum")
def einsum(*operands: Term, equation: str) -> Term:
    return applied("Einsum", *operands, equation=equation)
