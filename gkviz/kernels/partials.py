"""Rewriting a reduction that would leave most of a device idle as partial results and a finishing reduction.

The choice depends on sizes alone, so a kernel has the same launches on every machine.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from gkviz.ir import Kind, Node, TensorType
from gkviz.ir.integers import ceil_div
from gkviz.ir.types import widened
from gkviz.kernels.domain import ALIGNMENT, reducing
from gkviz.kernels.kernel import Kernel
from gkviz.ops import OPS
from gkviz.ops.reductions import Reduce

MIN_SPLIT = 2**17  # elements; below this, one block or one core is done before a second launch starts
FEW_ROWS, FEW_COLUMNS = 32, 4096
MAX_PARTS, MIN_PART = 256, 4096
TALLY_WIDTHS = range(32, 16385)
MIN_TALLIED_ROWS = 512

_PARTIAL, _ZEROS, _ZERO = (2**40 * k for k in (1, 2, 3))  # added to an op's id, for the nodes made from it


def with_partials(kernel: Kernel) -> Kernel:
    splits = {op.id: split for op in kernel.ops if isinstance(OPS[op.op], Reduce) and (split := _split(op, kernel))}
    if not splits:
        return kernel
    made: list[Node] = []
    for op in kernel.ops:
        # It is the partial results that read a buffer, so they are what a write waits for.
        op = op._replace(after=tuple(other + _PARTIAL * (other in splits) for other in op.after))
        made += _rewritten(op, *splits[op.id]) if op.id in splits else [op]
    ops = tuple(node for node in made if node.kind is Kind.APPLY)
    nodes = {used: kernel.nodes[used] for op in kernel.ops for used in op.inputs} | {node.id: node for node in made}
    return replace(kernel, ops=ops, nodes=nodes)


def _split(op: Node, kernel: Kernel) -> tuple[dict[str, int], int] | None:
    """How to share the work, and into how many partial results for each final one."""
    operand, axes = kernel.nodes[op.inputs[0]].tensor, op.attrs["axis"]
    if not operand.size or (operand.size < MIN_SPLIT and not _asks_for_atomics(op)):
        return None
    domain = reducing(operand.shape, axes)
    rows, cols = domain.rows, domain.cols
    is_leading = domain.schedule == "column" and math.prod(operand.shape[: max(axes, default=-1) + 1]) == cols
    if is_leading and rows in TALLY_WIDTHS and cols >= MIN_TALLIED_ROWS:
        group = 32 if cols >= 16384 else 16
        return {"group": group}, ceil_div(cols, group)
    few = FEW_ROWS if domain.schedule == "row" else FEW_COLUMNS if operand.size >= 8 * MIN_SPLIT else 8 * FEW_ROWS
    if rows >= few and not _asks_for_atomics(op):
        return None
    # A column schedule gives a block 32 results at a time.
    blocks, least = (rows, MIN_PART) if domain.schedule == "row" else (ceil_div(rows, 32), MIN_PART // 32)
    wanted = max(min(ceil_div(MAX_PARTS, blocks), cols // least), 1)
    part = ceil_div(cols, wanted * ALIGNMENT) * ALIGNMENT
    return ({"part": part}, ceil_div(cols, part)) if part < cols or _asks_for_atomics(op) else None


def _asks_for_atomics(op: Node) -> bool:
    return op.attrs.get("stitch") == "atomic" and op.op == "ReduceSum" and op.tensor.dtype == "float32"


def _rewritten(op: Node, sharing: dict[str, int], parts: int) -> list[Node]:
    definition, results = OPS[op.op], op.tensor.size
    assert isinstance(definition, Reduce)
    partial = op._replace(id=op.id + _PARTIAL, name=f"{op.name}.partial", attrs={**op.attrs, **sharing}, origin=op.id)
    if _asks_for_atomics(op):
        zero = Node(op.id + _ZERO, Kind.CONSTANT, "", TensorType(()), value=np.zeros((), "float32"))
        zeros = Node(op.id + _ZEROS, Kind.APPLY, f"{op.name}.zeros", op.type, op.graph, "BroadcastTo", (zero.id,))
        adding = partial._replace(inputs=(*op.inputs, zeros.id))
        total = op._replace(op="Reshape", inputs=(adding.id,), after=(), attrs={"shape": op.tensor.shape})
        return [zero, zeros._replace(attrs={"shape": op.tensor.shape}, origin=op.id), adding, total]
    type_ = TensorType((parts, results), "bool" if definition.logical else widened(op.tensor.dtype))
    finishing = op._replace(inputs=(partial.id,), after=(), attrs={"axis": (0,), "keep_dims": False, "finishes": True})
    return [partial._replace(type=type_), finishing]
