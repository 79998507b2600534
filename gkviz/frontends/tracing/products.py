"""Which ops NumPy's products are traced to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.numpy_shapes import moveaxis
from gkviz.frontends.tracing.recorder import refusal
from gkviz.frontends.tracing.tensor import Tensor, axes_of, lift, promoted, traces
from gkviz.frontends.tracing.ufuncs import matmul
from gkviz.ir.types import FLOATS


def _arrays(values: Sequence[Any]) -> list[Tensor]:
    return promoted([lift(value).as_array() for value in values])


@traces(np.einsum)
def _einsum(subscripts: str, /, *operands: Any, optimize: Any = False) -> Tensor:
    if not isinstance(subscripts, str):
        raise refusal("np.einsum can be traced with its subscripts as a string")
    first, *others = _arrays(operands)
    probes = [np.zeros((1,) * x.ndim) for x in (first, *others)]
    if np.shares_memory(np.einsum(subscripts, *probes), probes[0]):
        return first.viewed("Einsum", equation=subscripts)
    return first.then("Einsum", *others, equation=subscripts)


def _keeps_negative_zero(left: Tensor, right: Tensor) -> bool:
    """Whether NumPy gives a lone product of -0.0 as it is, and does not add it to 0.0. That varies with the shapes."""
    if left.dtype.name not in FLOATS or not (left.size and right.size):
        return True
    zeros, ones = (
        np.full([min(size, 2) for size in x.shape], value, x.dtype) for x, value in ((left, -0.0), (right, 1.0))
    )
    return bool(np.signbit(np.dot(zeros, ones)).all())


def _summed_product(left: Tensor, right: Tensor) -> Tensor:
    """`np.dot` of a vector or a matrix on the right."""
    if left.size == right.size == 1 and left.dtype.name in FLOATS and _keeps_negative_zero(left, right):
        return left.then("Mul", right).then("Reshape", shape=left.shape[:-1] + right.shape[1:])
    return matmul(left, right)


@traces(np.dot)
def _dot(a: Any, b: Any) -> Tensor:
    left, right = _arrays([a, b])
    if not (left.ndim and right.ndim):
        product = left.then("Mul", right)
        return product if _keeps_negative_zero(left, right) else lift(product + 0)
    if right.ndim > 2:
        return _contracted(matmul, left, right, [-1], [-2])
    return _summed_product(left, right)


@traces(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    left, right = _arrays([a, b])
    inner_a, inner_b = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return _contracted(_summed_product, left, right, inner_a, inner_b)


def _contracted(multiply: Callable[..., Tensor], left: Tensor, right: Tensor, inner_a: Any, inner_b: Any) -> Tensor:
    """The sum over the given axes, as one product of matrices."""
    inner_a, inner_b = axes_of(left, inner_a), axes_of(right, inner_b)
    sizes = [left.shape[axis] for axis in inner_a]
    if sizes != [right.shape[axis] for axis in inner_b]:
        raise refusal(f"the axes to sum over differ in size between a {left.kind} and a {right.kind}")
    left, right = moveaxis(left, inner_a, range(-len(sizes), 0)), moveaxis(right, inner_b, range(len(sizes)))
    rows, columns = left.shape[: left.ndim - len(sizes)], right.shape[len(sizes) :]
    depth = math.prod(sizes)
    product = multiply(left.reshape(math.prod(rows), depth), right.reshape(depth, math.prod(columns)))
    return product.reshape(rows + columns)


traces(np.inner)(lambda a, b: _tensordot(a, b, ([-1], [-1])) if np.ndim(a) and np.ndim(b) > 1 else _dot(a, b))
traces(np.outer)(lambda a, b: lift(a).reshape(-1, 1) * lift(b).reshape(-1))
