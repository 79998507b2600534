"""Matching the nodes of two stages of a program by structure, since dumps keep no link between them.

Nodes that compute the same thing from the same inputs are matched first. Matches then spread along the edges, to
neighbours that are ever less alike. Each round looks at each edge once.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from gkviz.ir import Editor, Graph, Kind, Module, Node

Keys: TypeAlias = Mapping[int, Hashable]
Link: TypeAlias = tuple[Hashable, int]  # the part that a neighbour plays, and its id


def aligned(before: Module, after: Module) -> Module:
    """`after`, with the id and name of its match in `before` on each node that has one, and new ones on the others."""
    matches = _Matcher(_Structure(before), _Structure(after)).run()
    fresh = Editor(before)
    ids = {0: 0} | {key: matches.get(key) or fresh.new_id() for key in sorted(after.nodes)}

    def name(node: Node) -> str:
        if node.id in matches:
            return before[matches[node.id]].name
        if node.kind in (Kind.APPLY, Kind.CALL):
            return fresh.numbered(f"{node.op or 'call'}_")
        return fresh.unique(node.name) if node.is_function else node.name

    def renamed(keys: Iterable[int]) -> tuple[int, ...]:
        return tuple(ids[key] for key in keys)

    nodes = {
        ids[key]: node._replace(
            id=ids[key],
            name=name(node),
            graph=ids[node.graph],
            inputs=renamed(node.inputs),
            after=tuple(sorted(renamed(node.after))),
            value=Graph(renamed(node.value.params), ids[node.value.ret]) if node.is_function else node.value,
            origin=ids.get(node.origin, 0),
        )
        for key, node in sorted(after.nodes.items())
    }
    return Module(nodes, ids[after.entry], fresh.new_id())


class _Structure:
    """A module's nodes under three keys, each weaker than the last, and the links between them."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.kinds = {key: self._kind(node) for key, node in module.nodes.items()}
        self.labels = {key: hash((self.kinds[key], self._details(node))) for key, node in module.nodes.items()}
        self.meanings = dict(self.labels)  # a node's label, and those of all that it is computed from
        self.uses: dict[int, list[Link]] = defaultdict(list)
        self.users: dict[int, list[Link]] = defaultdict(list)
        # An op that moves into a kernel is still the same op, so edges are followed through a kernel's boundary.
        self._stands_for: dict[int, int] = {}
        for function in module.functions:
            self._link_function(function)
            if not self._is_opened(function):
                for node in self._running_order(function):
                    self._link(node, function)

    def _kind(self, node: Node) -> Hashable:
        """What two nodes must share to match at all."""
        function = node if node.is_function else self.module.callee(node)
        kernel = str(function.attrs.get("graph_kernel")) if function else ""
        return node.kind, node.op, kernel, node.kind is Kind.PARAMETER and node.graph == self.module.entry

    def _details(self, node: Node) -> Hashable:
        if node.is_function:
            return re.sub(r"[\d_.]+", "", node.name)  # each pass numbers its copy of a graph anew
        if node.kind is Kind.CONSTANT:
            return node.type, node.value.tobytes() if isinstance(node.value, np.ndarray) else repr(node.value)
        is_input = node.kind is Kind.PARAMETER and node.graph == self.module.entry
        return node.type, repr(node.attrs), node.name if is_input and not node.attrs.get("elided") else ""

    def _is_opened(self, function: Node) -> bool:
        callers = self.module.readers[function.id]
        is_called_once = len(callers) == 1 and callers[0].inputs[0] == function.id
        return is_called_once and self.module.calls_kernel(callers[0]) and not self.module[callers[0].graph].is_kernel

    def _running_order(self, function: Node) -> Iterator[Node]:
        """With each kernel's nodes in front of its call."""
        module, stands_for = self.module, self._stands_for
        for node in module.order(function.id):
            if (kernel := module.callee(node)) and self._is_opened(kernel):
                stands_for.update(zip(kernel.value.params, map(self._source, node.inputs[1:]), strict=True))
                yield from module.order(kernel.id)
                stands_for[node.id] = self._source(module.output(kernel.id).id)
            elif (index := module.item_index(node)) is not None and node.inputs[0] in stands_for:
                results = module[stands_for[node.inputs[0]]]
                if results.op == "MakeTuple" and index < len(results.inputs):
                    stands_for[node.id] = self._source(results.inputs[index])
            yield node

    def _source(self, key: int) -> int:
        return self._stands_for.get(key, key)

    def _link_function(self, function: Node) -> None:
        links: list[Link] = [(("parameter", position), key) for position, key in enumerate(function.value.params)]
        self._add(function.id, [*links, ("return", function.value.ret)])

    def _link(self, node: Node, function: Node) -> None:
        sources = list(map(self._source, node.inputs))
        links: list[Link] = list(enumerate(sources))
        links += ((("direct", position), key) for position, key in enumerate(node.inputs) if key in self._stands_for)
        self._add(node.id, [*links, *(("after", key) for key in node.after)])
        # Whether a captured node has its meaning yet depends on the order of the functions, so its label stands in.
        is_captured = (self.module[key].graph not in (function.id, node.graph) for key in node.inputs)
        known = [(self.labels if far else self.meanings)[key] for key, far in zip(sources, is_captured, strict=True)]
        self.meanings[node.id] = hash((self.labels[node.id], *known, *sorted(self.meanings[key] for key in node.after)))

    def _add(self, user: int, links: Iterable[Link]) -> None:
        for part, key in links:
            self.uses[user].append((part, key))
            self.users[key].append((part, user))


class _Matcher:
    def __init__(self, old: _Structure, new: _Structure) -> None:
        self.old, self.new = old, new
        self.matches: dict[int, int] = {}  # from new to old
        self.taken: set[int] = set()

    def run(self) -> dict[int, int]:
        old, new = self.old, self.new
        self._match(old.module.entry, new.module.entry)
        meanings: tuple[Keys, Keys] = (old.meanings, new.meanings)
        labels: tuple[Keys, Keys] = (old.labels, new.labels)
        kinds: tuple[Keys, Keys] = (old.kinds, new.kinds)
        for one, other in self._alike(*meanings, only_unique=True):
            self._match(one, other)
        for keys in (meanings, labels, kinds):
            self._spread(list(self.matches), *keys, only_unique=True)
        # What is left looks the same as some other node, so the order in the file decides.
        for keys in (meanings, labels):
            self._spread(list(self.matches), *keys, only_unique=False)
            for one, other in self._alike(*keys, only_unique=False):
                if self._match(one, other):
                    self._spread([other], *labels, only_unique=True)
        self._spread(list(self.matches), *kinds, only_unique=True)
        return self.matches

    def _match(self, one: int, other: int) -> bool:
        if is_free := one not in self.taken and other not in self.matches:
            self.matches[other] = one
            self.taken.add(one)
        return is_free

    def _alike(self, old_keys: Keys, new_keys: Keys, only_unique: bool) -> list[tuple[int, int]]:
        """Pairs from anywhere in the two programs. A constant, a return or a local parameter goes with its user."""
        old, new = (
            [
                (None, key)
                for key, node in sorted(module.nodes.items())
                if node.kind in (Kind.APPLY, Kind.CALL) or (node.kind is Kind.PARAMETER and node.graph == module.entry)
            ]
            for module in (self.old.module, self.new.module)
        )
        return self._pairs(old, new, old_keys, new_keys, only_unique)

    def _spread(self, queue: list[int], old_keys: Keys, new_keys: Keys, only_unique: bool) -> None:
        for other in queue:
            one = self.matches[other]
            for old, new in ((self.old.uses[one], self.new.uses[other]), (self.old.users[one], self.new.users[other])):
                queue += (
                    pair[1] for pair in self._pairs(old, new, old_keys, new_keys, only_unique) if self._match(*pair)
                )

    def _pairs(
        self, old: Iterable[Link], new: Iterable[Link], old_keys: Keys, new_keys: Keys, only_unique: bool
    ) -> list[tuple[int, int]]:
        """Unmatched nodes that play the same part and have the same key."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = {}
        for part, key in old:
            if key not in self.taken:
                groups.setdefault((part, old_keys[key]), ([], []))[0].append(key)
        for part, key in new if groups else ():
            if key not in self.matches and (group := groups.get((part, new_keys[key]))):
                group[1].append(key)
        return [
            pair
            for ones, others in groups.values()
            if len(ones) == len(others) == 1 or not only_unique
            for pair in zip(ones, others, strict=False)
        ]
