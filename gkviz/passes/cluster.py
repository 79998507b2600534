"""Gathering fusible ops into clusters, each a kernel until the splitter has its say."""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.ir import Editor, Node
from gkviz.ir.calls import outline
from gkviz.passes import sentences
from gkviz.planning.clusters import fusible_clusters
from gkviz.program.effects import has_effect

MAX_NAMED_OPS = 8


def kernel_name(ops: Sequence[Node], suffix: str) -> str:
    """MindSpore's naming: the operators, then how the kernel came about."""
    names = [op.op for op in ops[:MAX_NAMED_OPS]]
    if len(ops) > MAX_NAMED_OPS:
        names.append("more")
    return "_".join([*names, suffix])


def make_kernel(editor: Editor, ops: Sequence[Node], name: str, **flags: object) -> Node:
    """Move ops into a fused kernel, and return the call of it."""
    effects = (op.id for op in ops if has_effect(op))
    return outline(editor, [op.id for op in ops], name, {"graph_kernel": name, **flags}, effects)


def cluster(editor: Editor) -> None:
    for ops in fusible_clusters(editor.snapshot()):
        call = make_kernel(editor, ops, kernel_name(ops, "fusion"))
        explanation = sentences.ops_clustered(ops=tuple(op.label for op in ops))
        editor.record("cluster", [call.name, *(op.name for op in ops)], "clustered", explanation)
