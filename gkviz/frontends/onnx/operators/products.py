"""Matrix products."""

from gkviz.frontends.onnx.operators.table import lowers
from gkviz.ops.expansion import Term, applied


@lowers("MatMul")
def matmul(a: Term, b: Term) -> Term:
    return a.then("MatMul" if b.rank <= 2 else "BatchMatMul", b)


@lowers("Gemm")
def gemm(
    a: Term, b: Term, c: Term | None = None, *, alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0
) -> Term:
    y = _scaled(a.then("MatMul", b, transpose_a=bool(transA) and a.rank > 1, transpose_b=bool(transB)), alpha)
    return (y + _scaled(c, beta) if c and beta else y).cast(a.dtype)


def _scaled(x: Term, factor: float) -> Term:
    is_whole = x.dtype.startswith(("int", "uint"))
    return x if factor == 1 else (x.cast("float64") if is_whole and factor % 1 else x) * factor


@lowers("Einsum")
def einsum(*operands: Term, equation: str) -> Term:
    return applied("Einsum", *operands, equation=equation)
