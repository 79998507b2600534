"""The largest connected sets of fusible ops that no path leaves and re-enters."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from gkviz.ir import Module, Node, TensorType
from gkviz.ir.contraction import Contraction
from gkviz.ops import OPS


def fusible_clusters(module: Module) -> list[list[Node]]:
    """Each cluster's ops, in running order."""
    return [ops for body in module.bodies for ops in _clusters(module, module.order(body.id))]


def _is_fusible(module: Module, node: Node) -> bool:
    typed = all(isinstance(x.type, TensorType) for x in (node, *module.operands(node)))
    return node.op in OPS and OPS[node.op].fusible and typed


def _clusters(module: Module, sequence: Sequence[Node]) -> list[list[Node]]:
    fusible = {node.id for node in sequence if _is_fusible(module, node)}
    groups = Contraction({node.id: module.needs(node) for node in sequence})
    consumers = (node for node in sequence if node.id in fusible)
    edges = [(producer, node.id) for node in consumers for producer in node.inputs if producer in fusible]
    # An edge with a detour through fusible ops can be merged once the detour has been, so go on while any is.
    while True:
        blocked = []
        for producer, consumer in edges:
            if groups.has_detour(producer, consumer):
                blocked.append((producer, consumer))
            else:
                groups.merge(producer, consumer)
        if len(blocked) == len(edges):
            break
        edges = blocked
    members = defaultdict(list)
    for node in sequence:
        if node.id in fusible:
            members[groups.group(node.id)].append(node)
    return list(members.values())
