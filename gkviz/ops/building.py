"""The one builder that turns formulas into nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gkviz.ir import Kind, Node, TensorType, TupleType
from gkviz.ops.expansion import Expanded, Term, postorder


def build_nodes(
    terms: Sequence[Term], operand_at: Callable[[int], Node], add: Callable[[Node], Node], **fields: Any
) -> list[Node]:
    """Make the nodes of some formulas, and return the node of each of `terms`.

    A term that has a `position` is the node `operand_at(position)`. Every other becomes a draft: a constant, or an op
    with the `fields` of a Node that are given, such as its `graph`. `add` gives a draft its id and its name, stores
    it, and returns the node that stands for the term. It sees each term once, after its inputs.
    """
    nodes: dict[Term, Node] = {}
    for term in postorder(terms):
        if term.position is not None:
            nodes[term] = operand_at(term.position)
        elif term.op:
            inputs = tuple(nodes[operand].id for operand in term.inputs)
            nodes[term] = add(Node(0, Kind.APPLY, "", term.type, op=term.op, inputs=inputs, attrs=term.attrs, **fields))
        else:
            nodes[term] = add(Node(0, Kind.CONSTANT, "", term.type, value=term.constant))
    return [nodes[term] for term in terms]


def expand_node(op: Expanded, node: Node, operands: Sequence[Node], add: Callable[[Node], Node]) -> list[Node]:
    """Make the nodes of the formula of a specialised `node`, and return one for each of its results.

    They inherit its graph, its ordering edges and its source line. `add` is as for `build_nodes`.
    """
    assert isinstance(node.type, TensorType | TupleType)
    terms = op.result_terms([operand.tensor for operand in operands], node.attrs, node.type)
    return build_nodes(
        terms, operands.__getitem__, add, graph=node.graph, after=node.after, origin=node.id, source=node.source
    )
