"""The one place where programs change."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from gkviz.ir.dag import reachable
from gkviz.ir.errors import MAX_NODES, InputError
from gkviz.ir.history import Change, Check, Decision
from gkviz.ir.module import Module, NodeTable
from gkviz.ir.nodes import Attrs, Graph, Kind, Node
from gkviz.ir.types import FUNCTION, UNKNOWN, Type, type_of


class Editor(NodeTable):
    """Makes changes, keeps the users index, and files the changes under the decision that caused them.

    A node lives while something refers to it. The others go when the decision is recorded, so a
    rewrite may leave a node unused for a moment.
    """

    def __init__(self, module: Module | None = None) -> None:
        self.nodes: dict[int, Node] = {}
        self.entry = module.entry if module else 0
        self.decisions: list[Decision] = []
        self._last_id = module.last_id if module else 0
        self._users: dict[int, set[int]] = defaultdict(set)
        self._members: dict[int, set[int]] = defaultdict(set)
        self._names: set[str] = set()
        self._numbered: Counter[str] = Counter()
        self._before: dict[int, Node | None] = {}
        self._maybe_unused: list[int] = []
        for node in module.nodes.values() if module else ():
            self._put(node.id, node)
        self._before.clear()
        self._maybe_unused.clear()
        self._snapshot = module

    def users(self, node_id: int) -> list[Node]:
        return [self.nodes[user] for user in sorted(self._users[node_id])]

    def user_count(self, node_id: int) -> int:
        return len(self._users[node_id])

    def members(self, graph: int) -> list[Node]:
        return [self.nodes[member] for member in sorted(self._members[graph])]

    def snapshot(self) -> Module:
        if self._snapshot is None:
            self._snapshot = Module(dict(self.nodes), self.entry, self._last_id)
        return self._snapshot

    # Making nodes

    def new_id(self) -> int:
        self._last_id += 1
        return self._last_id

    def numbered(self, stem: str) -> str:
        """The first unused name among `stem` + 1, `stem` + 2, ..."""
        while True:
            self._numbered[stem] += 1
            if (name := f"{stem}{self._numbered[stem]}") not in self._names:
                return name

    def unique(self, name: str) -> str:
        return self.numbered(f"{name}.") if name in self._names else name

    def add(self, node: Node) -> Node:
        if len(self.nodes) >= MAX_NODES:
            raise InputError(f"the program is past the limit of {MAX_NODES:,} nodes")
        self._put(node.id, node)
        return node

    def constant(self, value: Any, type_: Type | None = None) -> Node:
        return self.add(Node(self.new_id(), Kind.CONSTANT, "", type_ or type_of(value), value=value))

    def function(self, name: str, flags: Attrs | None = None) -> Node:
        """A function with no parameters, which returns None until `set_output` is called."""
        graph = self.new_id()
        nothing = self.constant(None)
        ret = self.add(Node(self.new_id(), Kind.RETURN, "return", UNKNOWN, graph, inputs=(nothing.id,)))
        value = Graph((), ret.id)
        return self.add(Node(graph, Kind.CONSTANT, self.unique(name), FUNCTION, attrs=flags or {}, value=value))

    def parameters(self, graph: int, declared: Iterable[tuple[str, Type]]) -> list[Node]:
        """Append parameters to a function."""
        added = [self.add(Node(self.new_id(), Kind.PARAMETER, name, type_, graph)) for name, type_ in declared]
        old = self._graph(graph)
        self.update(graph, value=old._replace(params=old.params + tuple(param.id for param in added)))
        return added

    def apply(self, graph: int, op: str, inputs: Iterable[int], type_: Type, **fields: Any) -> Node:
        name = fields.pop("name", None) or self.numbered(f"{op}_")
        return self.add(Node(self.new_id(), Kind.APPLY, name, type_, graph, op, tuple(inputs), **fields))

    def call(self, graph: int, inputs: Iterable[int], type_: Type, **fields: Any) -> Node:
        name = fields.pop("name", None) or self.numbered("call_")
        return self.add(Node(self.new_id(), Kind.CALL, name, type_, graph, inputs=tuple(inputs), **fields))

    # Changing nodes

    def update(self, node_id: int, **fields: Any) -> Node:
        node = self.nodes[node_id]._replace(**fields)
        self._put(node_id, node)
        return node

    def set_output(self, graph: int, output: Node) -> None:
        self.update(self.ret(graph).id, inputs=(output.id,), type=output.type)

    def set_after(self, node_id: int, after: Iterable[int]) -> None:
        if (edges := tuple(sorted(set(after)))) != self.nodes[node_id].after:
            self.update(node_id, after=edges)

    def rewire(self, node_id: int, new: Mapping[int, int]) -> None:
        """Make one node use `new[n]` wherever it uses `n`."""
        node = self.nodes[node_id]
        inputs = tuple(new.get(used, used) for used in node.inputs)
        after = tuple(sorted({new.get(used, used) for used in node.after}))
        if (inputs, after) != (node.inputs, node.after):
            self.update(node_id, inputs=inputs, after=after)

    def replace(self, new: Mapping[int, int]) -> None:
        """Make every node use `new[n]` wherever it uses `n`."""
        for user in sorted(set().union(*(self._users[old] for old in new))):
            self.rewire(user, new)

    def remove_unreachable(self) -> int:
        """Remove what the entry does not reach, such as functions that only call each other."""
        live = reachable([self.entry], lambda node_id: self.nodes[node_id].references)
        dead = [node_id for node_id in self.nodes if node_id not in live]
        for node_id in dead:
            self._put(node_id, None)
        return len(dead)

    # Recording

    def record(
        self, decider: str, subjects: Iterable[str], outcome: str, sentence: str, checks: Iterable[Check] = ()
    ) -> None:
        """Log a decision, with every change made since the last one."""
        changes = self.take_changes()
        self.decisions.append(Decision(decider, tuple(subjects), outcome, sentence, tuple(checks), changes))

    @property
    def has_changes(self) -> bool:
        return bool(self._before)

    def take_changes(self) -> tuple[Change, ...]:
        orphaned = []
        while self._maybe_unused:
            node_id = self._maybe_unused.pop()
            if node_id in self.nodes and not self._users[node_id] and node_id != self.entry:
                self._put(node_id, None)
                orphaned.append(node_id)
        if any(self._members.get(node_id) for node_id in orphaned):  # a dead function's closures call each other
            self.remove_unreachable()
        changes = (Change(node_id, old, self.nodes.get(node_id)) for node_id, old in self._before.items())
        taken = tuple(change for change in changes if change.before is not change.after)
        self._before = {}
        return taken

    def _put(self, node_id: int, new: Node | None) -> None:
        old = self.nodes.get(node_id)
        self._before.setdefault(node_id, old)
        self._snapshot = None
        if old is None:
            self._maybe_unused.append(node_id)
        else:
            self._members[old.graph].discard(node_id)
            for used in old.references:
                self._users[used].discard(node_id)
                self._maybe_unused.append(used)
        if new is None:
            del self.nodes[node_id]
        else:
            self.nodes[node_id] = new
            self._members[new.graph].add(node_id)
            self._names.add(new.name)
            for used in new.references:
                self._users[used].add(node_id)
