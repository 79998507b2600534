"""Matching the nodes of two stages of a program by structure, since dumps keep no link between them.

Nodes that compute the same thing from the same inputs are matched first. Matches then spread along the edges, to
neighbours that are ever less alike. Each round looks at each edge once.
"""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from gkviz.ir import Editor, Graph, Kind, Module, Node

Link: TypeAlias = tuple[Hashable, int]  # the role of a neighbour, such as its position among the inputs, and its id


class _Keys(NamedTuple):
    """One measure of likeness: a key for each node of the two programs. Nodes are alike if their keys are equal."""

    old: Mapping[int, Hashable]
    new: Mapping[int, Hashable]


def aligned(before: Module, after: Module) -> Module:
    """`after`, with the id and name of its match in `before` on each node that has one, and new ones on the others."""
    matches = _Matcher(_Structure(before), _Structure(after)).run()
    fresh = Editor(before)  # it only supplies ids and names that `before` does not use
    ids = {0: 0}  # 0 stands for no node
    for node_id in sorted(after.nodes):
        ids[node_id] = matches[node_id] if node_id in matches else fresh.new_id()

    def name(node: Node) -> str:
        if node.id in matches:
            return before[matches[node.id]].name
        if node.kind in (Kind.APPLY, Kind.CALL):
            return fresh.numbered(f"{node.op or 'call'}_")
        return fresh.unique(node.name) if node.is_function else node.name

    def renamed(node_ids: Iterable[int]) -> tuple[int, ...]:
        return tuple(ids[node_id] for node_id in node_ids)

    nodes = {
        ids[node_id]: node._replace(
            id=ids[node_id],
            name=name(node),
            graph=ids[node.graph],
            inputs=renamed(node.inputs),
            after=tuple(sorted(renamed(node.after))),
            value=Graph(renamed(node.value.params), ids[node.value.ret]) if node.is_function else node.value,
            origin=ids.get(node.origin, 0),
        )
        for node_id, node in sorted(after.nodes.items())
    }
    return Module(nodes, ids[after.entry], fresh.new_id())


class _Structure:
    """A module's nodes under three keys, and the links between them.

    From the weakest to the strongest, the keys are:
    - `kinds`: the op, which two nodes must share to match at all;
    - `labels`: the kind, with the type and the attributes;
    - `meanings`: the label, with the meanings of all that the node is computed from.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.kinds = {node.id: self._kind(node) for node in module.nodes.values()}
        self.labels = {node.id: hash((self.kinds[node.id], self._details(node))) for node in module.nodes.values()}
        self.meanings = dict(self.labels)
        self.uses: dict[int, list[Link]] = defaultdict(list)
        self.users: dict[int, list[Link]] = defaultdict(list)
        # An op that moves into a kernel is still the same op, so edges are followed through a kernel's boundary.
        # This maps a kernel's parameters to the arguments of its call, and the call to the kernel's results.
        self._stands_for: dict[int, int] = {}
        for function in module.functions:
            self._link_function(function)
            if not self._is_seen_through(function):
                for node in self._running_order(function):
                    self._link(node, function)

    def is_input(self, node: Node) -> bool:
        return node.kind is Kind.PARAMETER and node.graph == self.module.entry

    def anchors(self) -> list[Link]:
        """The nodes that may match with no matched neighbour. Any other, such as a constant, goes with its user."""
        return [
            (None, node_id)
            for node_id, node in sorted(self.module.nodes.items())
            if node.kind in (Kind.APPLY, Kind.CALL) or self.is_input(node)
        ]

    def _kind(self, node: Node) -> Hashable:
        function = node if node.is_function else self.module.callee(node)
        kernel = str(function.attrs.get("graph_kernel")) if function else ""
        return node.kind, node.op, kernel, self.is_input(node)

    def _details(self, node: Node) -> Hashable:
        """What a node's label adds to its kind."""
        if node.is_function:
            return re.sub(r"[\d_.]+", "", node.name)  # each pass numbers its copy of a graph anew
        if node.kind is Kind.CONSTANT:
            contents = node.value.tobytes() if isinstance(node.value, np.ndarray) else repr(node.value)
            return node.type, contents
        has_own_name = self.is_input(node) and not node.attrs.get("elided")
        return node.type, repr(node.attrs), node.name if has_own_name else ""

    def _is_seen_through(self, function: Node) -> bool:
        """Whether a function is a kernel whose ops count as its caller's: it is called once, and not by a kernel."""
        users = self.module.readers[function.id]
        if len(users) != 1:
            return False
        (call,) = users
        return (
            call.inputs[0] == function.id and self.module.calls_kernel(call) and not self.module[call.graph].is_kernel
        )

    def _running_order(self, function: Node) -> Iterator[Node]:
        """A function's nodes, with each kernel's nodes in front of its call. It fills in `_stands_for` on the way."""
        module, stands_for = self.module, self._stands_for
        for node in module.order(function.id):
            callee = module.callee(node)
            index = module.item_index(node)
            if callee is not None and self._is_seen_through(callee):
                for param, argument in zip(callee.value.params, node.inputs[1:], strict=True):
                    stands_for[param] = self._source(argument)
                yield from module.order(callee.id)
                stands_for[node.id] = self._source(module.output(callee.id).id)
            elif index is not None and node.inputs[0] in stands_for:
                results = module[stands_for[node.inputs[0]]]
                if results.op == "MakeTuple" and index < len(results.inputs):
                    stands_for[node.id] = self._source(results.inputs[index])
            yield node

    def _source(self, node_id: int) -> int:
        """The node that makes a value, which may be on the other side of a kernel's boundary."""
        return self._stands_for.get(node_id, node_id)

    def _link_function(self, function: Node) -> None:
        for position, param in enumerate(function.value.params):
            self._add_link(function.id, ("parameter", position), param)
        self._add_link(function.id, "return", function.value.ret)

    def _link(self, node: Node, function: Node) -> None:
        """Record the edges of a node of `function`, and work out its meaning."""
        operand_keys = []
        for position, operand in enumerate(node.inputs):
            source = self._source(operand)
            self._add_link(node.id, position, source)
            # Whether a captured node has its meaning yet depends on the order of the functions, so its label stands in.
            is_captured = self.module[operand].graph not in (function.id, node.graph)
            operand_keys.append(self.labels[source] if is_captured else self.meanings[source])
        for position, operand in enumerate(node.inputs):
            if operand in self._stands_for:
                self._add_link(node.id, ("direct", position), operand)
        for earlier in node.after:
            self._add_link(node.id, "after", earlier)
        order_keys = sorted(self.meanings[earlier] for earlier in node.after)
        self.meanings[node.id] = hash((self.labels[node.id], *operand_keys, *order_keys))

    def _add_link(self, user: int, role: Hashable, used: int) -> None:
        self.uses[user].append((role, used))
        self.users[used].append((role, user))


class _Matcher:
    def __init__(self, old: _Structure, new: _Structure) -> None:
        self.old = old
        self.new = new
        self.matches: dict[int, int] = {}  # from new to old
        self.matched_old: set[int] = set()

    def run(self) -> dict[int, int]:
        """For each node of the new program that has a match, the id of that match in the old one."""
        old, new = self.old, self.new
        meanings = _Keys(old.meanings, new.meanings)
        labels = _Keys(old.labels, new.labels)
        kinds = _Keys(old.kinds, new.kinds)

        self._match(old.module.entry, new.module.entry)
        for old_id, new_id in self._pairs(old.anchors(), new.anchors(), meanings, only_unique=True):
            self._match(old_id, new_id)
        for keys in (meanings, labels, kinds):
            self._spread(self.matches, keys, only_unique=True)

        # What is left looks the same as some other node, so the order in the file decides.
        for keys in (meanings, labels):
            self._spread(self.matches, keys, only_unique=False)
            for old_id, new_id in self._pairs(old.anchors(), new.anchors(), keys, only_unique=False):
                if self._match(old_id, new_id):
                    self._spread([new_id], labels, only_unique=True)
        self._spread(self.matches, kinds, only_unique=True)
        return self.matches

    def _match(self, old_id: int, new_id: int) -> bool:
        """Match two nodes unless either has a match already. Return whether it did."""
        if old_id in self.matched_old or new_id in self.matches:
            return False
        self.matches[new_id] = old_id
        self.matched_old.add(old_id)
        return True

    def _spread(self, starts: Iterable[int], keys: _Keys, *, only_unique: bool) -> None:
        """Match the neighbours of the matched new nodes `starts`, then their neighbours, and so on."""
        queue = deque(starts)
        while queue:
            new_id = queue.popleft()
            old_id = self.matches[new_id]
            operands = self.old.uses[old_id], self.new.uses[new_id]
            users = self.old.users[old_id], self.new.users[new_id]
            for old_links, new_links in (operands, users):
                for old_neighbour, new_neighbour in self._pairs(old_links, new_links, keys, only_unique=only_unique):
                    if self._match(old_neighbour, new_neighbour):
                        queue.append(new_neighbour)

    def _pairs(
        self, old: Iterable[Link], new: Iterable[Link], keys: _Keys, *, only_unique: bool
    ) -> list[tuple[int, int]]:
        """Pairs of an old and a new node, both unmatched, that have the same role and the same key.

        Where several nodes of one side share those, they are paired in order, or with `only_unique` not at all.
        """
        old_groups: dict[Hashable, list[int]] = {}
        for role, node_id in old:
            if node_id not in self.matched_old:
                old_groups.setdefault((role, keys.old[node_id]), []).append(node_id)
        if not old_groups:
            return []
        new_groups: dict[Hashable, list[int]] = {}
        for role, node_id in new:
            if node_id not in self.matches:
                new_groups.setdefault((role, keys.new[node_id]), []).append(node_id)

        pairs: list[tuple[int, int]] = []
        for group, old_ids in old_groups.items():
            new_ids = new_groups.get(group, [])
            is_unique = len(old_ids) == 1 and len(new_ids) == 1
            if is_unique or not only_unique:
                pairs.extend(zip(old_ids, new_ids, strict=False))
        return pairs
