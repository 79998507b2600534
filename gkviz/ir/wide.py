"""Changing a few edges of a node that has thousands, without copying the rest.

A program's n outputs meet in one tuple, and a pass may replace them one at a time. To make a new node for each
replacement, and keep it in the history, would take time and memory in proportion to n².
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gkviz.ir.nodes import Node

WIDE_EDGES = 64  # a node with more edges than this is wide


def is_wide(node: Node) -> bool:
    return len(node.inputs) + len(node.after) > WIDE_EDGES


class Rewiring(NamedTuple):
    """A change to some edges of a wide node."""

    id: int
    graph: int  # the node's owner
    inputs: Mapping[int, int]  # each old operand, with the one that takes its place
    dropped_after: frozenset[int]
    added_after: frozenset[int]


class WideNode:
    """A node's edges in a form that can be changed in place."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.slots: dict[int, list[int]] = {}  # where each operand stands among the inputs
        for slot, operand in enumerate(node.inputs):
            self.slots.setdefault(operand, []).append(slot)
        self._inputs = list(node.inputs)
        self.after = set(node.after)

    def uses(self, node_id: int) -> bool:
        return node_id in self.slots or node_id in self.after

    def apply(self, rewiring: Rewiring) -> None:
        # All are taken out before any is put back, as two operands may swap.
        moved: dict[int, list[int]] = defaultdict(list)
        for old, new in rewiring.inputs.items():
            moved[new] += self.slots.pop(old)
        for new, slots in moved.items():
            self.slots.setdefault(new, []).extend(slots)
            for slot in slots:
                self._inputs[slot] = new
        self.after -= rewiring.dropped_after
        self.after |= rewiring.added_after

    def frozen(self) -> Node:
        return self._node._replace(inputs=tuple(self._inputs), after=tuple(sorted(self.after)))
