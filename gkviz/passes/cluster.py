"""Gathering fusible ops into clusters: the largest connected sets that no path leaves and re-enters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from gkviz.ir import Editor, Module, Node, TensorType
from gkviz.ir.calls import outline
from gkviz.ir.dag import Contraction
from gkviz.ir.words import count, listing
from gkviz.ops import OPS
from gkviz.program.effects import has_effect

MAX_NAMED_OPS = 8


def kernel_name(ops: Sequence[Node], suffix: str) -> str:
    """MindSpore's naming: the operators, then how the kernel came about."""
    names = [op.op for op in ops]
    return "_".join([*names[:MAX_NAMED_OPS], *["more"] * (len(names) > MAX_NAMED_OPS), suffix])


def make_kernel(editor: Editor, ops: Sequence[Node], name: str, **flags: str) -> Node:
    effects = (op.id for op in ops if has_effect(op))
    return outline(editor, [op.id for op in ops], name, {"graph_kernel": name, **flags}, effects)


def cluster(editor: Editor) -> None:
    module = editor.snapshot()
    for body in module.bodies:
        for ops in _clusters(module, module.order(body.id)):
            call = make_kernel(editor, ops, kernel_name(ops, "fusion"))
            sentence = f"Clustered {count(len(ops), 'fusible op')}: {listing(op.label for op in ops)}."
            editor.record("cluster", [call.name, *(op.name for op in ops)], "clustered", sentence)


def _is_fusible(module: Module, node: Node) -> bool:
    typed = all(isinstance(x.type, TensorType) for x in (node, *module.operands(node)))
    return node.op in OPS and OPS[node.op].fusible and typed


def _clusters(module: Module, sequence: Sequence[Node]) -> list[list[Node]]:
    fusible = {node.id for node in sequence if _is_fusible(module, node)}
    groups = Contraction({node.id: module.needs(node) for node in sequence})
    edges = [(x, node.id) for node in sequence if node.id in fusible for x in node.inputs if x in fusible]
    while edges:
        # An edge with a detour through fusible ops can be merged once the detour has been.
        blocked = []
        for producer, consumer in edges:
            if groups.group(producer) == groups.group(consumer):
                continue
            if groups.has_detour(producer, consumer):
                blocked.append((producer, consumer))
            else:
                groups.merge(producer, consumer)
        edges = blocked if len(blocked) < len(edges) else []
    members = defaultdict(list)
    for node in sequence:
        if node.id in fusible:
            members[groups.group(node.id)].append(node)
    return list(members.values())
