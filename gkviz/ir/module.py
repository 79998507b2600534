"""An immutable snapshot of a program's nodes, and the questions that can be asked of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from gkviz.ir.dag import topological_order
from gkviz.ir.nodes import NO_OWNER, Graph, Kind, Node


class NodeTable:
    """The look-ups that a snapshot and the editor share."""

    nodes: Mapping[int, Node]
    entry: int

    def __getitem__(self, node_id: int) -> Node:
        return self.nodes[node_id]

    def operands(self, node: Node) -> list[Node]:
        return [self[operand] for operand in node.inputs]

    def params(self, graph: int) -> list[Node]:
        return [self[param] for param in self._graph(graph).params]

    def ret(self, graph: int) -> Node:
        """A graph's return node."""
        return self[self._graph(graph).ret]

    def output(self, graph: int) -> Node:
        return self[self.ret(graph).inputs[0]]

    def results(self, graph: int) -> list[Node]:
        """The items of the tuple that a graph returns, or else its one output."""
        output = self.output(graph)
        return self.operands(output) if output.op == "MakeTuple" else [output]

    def callee(self, node: Node) -> Node | None:
        """The function that `node` calls, if it is a direct call."""
        if node.kind is not Kind.CALL:
            return None
        called = self[node.inputs[0]]
        return called if called.is_function else None

    def calls_kernel(self, node: Node) -> bool:
        """Whether `node` is a direct call of a fused kernel, with the right number of arguments."""
        callee = self.callee(node)
        return callee is not None and callee.is_kernel and len(callee.value.params) == len(node.inputs) - 1

    def item_index(self, node: Node) -> int | None:
        """Which item a TupleGetItem takes, if that is a constant and not negative."""
        if node.op != "TupleGetItem" or len(node.inputs) != 2:
            return None
        value = self[node.inputs[1]].value
        if not (isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "iu"):
            return None
        index = int(value.item())
        return index if index >= 0 else None

    def _graph(self, graph: int) -> Graph:
        value: Graph = self[graph].value
        return value


class Module(NodeTable):
    """A program's nodes by id. `entry` is its main function, and `last_id` the highest id that it has ever used."""

    def __init__(self, nodes: Mapping[int, Node], entry: int, last_id: int) -> None:
        self.nodes = nodes
        self.entry = entry
        self.last_id = last_id
        self._orders: dict[int, list[Node]] = {}

    @cached_property
    def functions(self) -> list[Node]:
        """Every function, the entry first."""
        found = (node for node in self.nodes.values() if node.is_function)
        return sorted(found, key=lambda node: (node.id != self.entry, node.id))

    @cached_property
    def bodies(self) -> list[Node]:
        """The functions that are not fused kernels."""
        return [function for function in self.functions if not function.is_kernel]

    @cached_property
    def steps(self) -> Mapping[str, Node]:
        """The applications and calls, by name."""
        return {node.name: node for node in self.nodes.values() if node.kind in (Kind.APPLY, Kind.CALL)}

    @cached_property
    def step_count(self) -> int:
        return sum(node.kind in (Kind.APPLY, Kind.CALL) for node in self.nodes.values())

    @cached_property
    def members(self) -> Mapping[int, list[Node]]:
        """The nodes that each graph owns."""
        members = defaultdict(list)
        for node in self.nodes.values():
            members[node.graph].append(node)
        return members

    @cached_property
    def readers(self) -> Mapping[int, list[Node]]:
        """The nodes that take each node as an operand, once per use."""
        readers = defaultdict(list)
        for node in self.nodes.values():
            for operand in node.inputs:
                readers[operand].append(node)
        return readers

    @cached_property
    def awaited(self) -> Collection[int]:
        """The nodes that an ordering edge waits for."""
        return {used for node in self.nodes.values() for used in node.after}

    @cached_property
    def captured(self) -> Mapping[int, Collection[int]]:
        """For each graph, the nodes of other graphs that it, or a function that it names, uses."""
        captured: dict[int, set[int]] = {function.id: set() for function in self.functions}
        named_by = defaultdict(set)
        for node in self.nodes.values():
            for used in node.inputs + node.after:
                if used in captured:
                    named_by[used].add(node.graph)
                elif self.nodes[used].graph not in (NO_OWNER, node.graph):
                    captured[node.graph].add(used)
        # A function that names a closure captures what that one does, but for its own nodes.
        stack = [graph for graph, variables in captured.items() if variables]
        while stack:
            inner = stack.pop()
            for outer in named_by[inner]:
                inherited = {used for used in captured[inner] if self.nodes[used].graph != outer}
                if not inherited <= captured[outer]:
                    captured[outer] |= inherited
                    stack.append(outer)
        return captured

    def needs(self, node: Node) -> set[int]:
        """The nodes of its own graph that must run before `node`. Naming a closure needs what it captures."""
        needed = set(node.inputs + node.after)
        for function in self.captured.keys() & needed:
            needed.update(self.captured[function])
        return {used for used in needed if self.nodes[used].graph == node.graph}

    def order(self, graph: int) -> list[Node]:
        """A graph's nodes in running order: the order of creation, wherever the edges allow it."""
        if graph not in self._orders:
            needs = {node.id: self.needs(node) for node in self.members[graph]}
            ret = self.ret(graph)
            del needs[ret.id]
            self._orders[graph] = [*(self.nodes[node_id] for node_id in topological_order(needs)), ret]
        return self._orders[graph]
