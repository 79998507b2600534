"""Dense layers, biases and embeddings."""

from __future__ import annotations

import math
from typing import Any

from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.table import require

# The two ways in which a dump spells each layout: by name, and by MindSpore's number.
NCHW = ("NCHW", 0)
NHWC = ("NHWC", 1)


def channel_axis(x: Term, layout: Any = "NCHW") -> int:
    return x.rank - 1 if layout in NHWC else 1


def other_axes(x: Term, layout: Any) -> list[int]:
    """Every axis but that of the channels."""
    return [axis for axis in range(x.rank) if axis != channel_axis(x, layout)]


def per_channel(vector: Term, x: Term, layout: Any = "NCHW") -> Term:
    """A vector with an element for each channel, shaped to broadcast against `x`."""
    if x.rank <= 2:
        return vector
    later_axes = x.rank - 1 - channel_axis(x, layout)
    return vector.reshape([-1] + [1] * later_axes)


@expands("BiasAdd")
def bias_add(x: Term, bias: Term, format: Any = "NCHW") -> Term:
    return x + per_channel(bias, x, format)


@expands("BiasAddGrad")
def bias_add_grad(dy: Term, format: Any = "NCHW") -> Term:
    return dy.sum(other_axes(dy, format), keep_dims=False)


@expands("MatMulBiasAddFusion")
def matmul_bias(x: Term, w: Term, bias: Term, transpose_a: bool = False, transpose_b: bool = False) -> Term:
    return x.then("MatMul", w, transpose_a=transpose_a, transpose_b=transpose_b) + bias


@expands("MatMulBiasAddReluFusion")
def matmul_bias_relu(x: Term, w: Term, bias: Term, transpose_a: bool = False, transpose_b: bool = False) -> Term:
    return matmul_bias(x, w, bias, transpose_a, transpose_b).then("Maximum", 0)


@expands("Dense")
def dense(x: Term, w: Term, bias: Term | None) -> Term:
    rows, columns = (one.reshape((math.prod(one.shape[:-1]), one.shape[-1])) for one in (x, w))
    product = rows.then("MatMul", columns, transpose_b=True).reshape(x.shape[:-1] + w.shape[:-1])
    return product if bias is None else product + bias


@expands("Embedding", index_operand=0, index_limit=lambda types, attrs: types[1].shape[0], widens=False)
def embedding(
    ids: Term,
    table: Term,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Term:
    require(max_norm is None, "max_norm is not supported")
    return table.then("Gather", ids)


@expands("EmbeddingDenseBackward", index_limit=lambda types, attrs: attrs["num_weights"])
def embedding_grad(
    dy: Term, ids: Term, num_weights: int, padding_idx: Any = None, scale_grad_by_freq: bool = False
) -> Term:
    require(not scale_grad_by_freq, "scale_grad_by_freq is not supported")
    if padding_idx is not None:
        dy = where(ids.equals(padding_idx).reshape((*ids.shape, 1)), 0, dy)
    return dy.then("UnsortedSegmentSum", ids, num_segments=num_weights)
