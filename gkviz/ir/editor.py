"""The one place where programs change."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from gkviz.ir.dag import reachable
from gkviz.ir.errors import MAX_NODES, InputError
from gkviz.ir.explanations import Explanation
from gkviz.ir.history import Change, Check, Decision
from gkviz.ir.module import Module, NodeTable
from gkviz.ir.nodes import Attrs, Graph, Kind, Node
from gkviz.ir.types import FUNCTION, UNKNOWN, Type, type_of
from gkviz.ir.wide import Rewiring, WideNode, is_wide

_UNCHANGED: Mapping[int, int] = {}


class Editor(NodeTable):
    """Makes changes, keeps the users index, and files the changes under the decision that caused them.

    A node lives while something refers to it. The others go when the decision is recorded, so a
    rewrite may leave a node unused for a moment.
    """

    def __init__(self, module: Module | None = None) -> None:
        self.entry = module.entry if module else 0
        self.decisions: list[Decision] = []
        self._nodes: dict[int, Node] = {}
        self._last_id = module.last_id if module else 0
        self._users: dict[int, set[int]] = defaultdict(set)
        self._waiters: dict[int, set[int]] = defaultdict(set)  # the users that have an ordering edge
        self._members: dict[int, set[int]] = defaultdict(set)
        self._names: set[str] = set()
        self._numbered: Counter[str] = Counter()
        # The edges of a wide node change in `_wide`. Its entry in `_nodes` is then stale until it is next read.
        self._wide: dict[int, WideNode] = {}
        self._stale: set[int] = set()
        # Since the last decision:
        self._before: dict[int, Node | None] = {}
        self._rewirings: list[Rewiring] = []
        self._maybe_unused: list[int] = []
        if module:
            for node in module.nodes.values():
                self._put(node.id, node)
        self._before.clear()
        self._maybe_unused.clear()
        self._snapshot = module

    # Reading

    @property
    def nodes(self) -> dict[int, Node]:  # type: ignore[override]
        """Every node by id. This brings each wide node up to date: in a loop of changes, use `get` and `in`."""
        for node_id in list(self._stale):
            self._refresh(node_id)
        return self._nodes

    @property
    def node_count(self) -> int:
        return len(self._nodes)

    def __contains__(self, node_id: int) -> bool:
        return node_id in self._nodes

    def __getitem__(self, node_id: int) -> Node:
        if node_id in self._stale:
            self._refresh(node_id)
        return self._nodes[node_id]

    def get(self, node_id: int) -> Node | None:
        """A node, or None if it has been removed."""
        if node_id in self._stale:
            self._refresh(node_id)
        return self._nodes.get(node_id)

    def users(self, node_id: int) -> list[Node]:
        """The nodes that read a node, wait for it, or list it as a function's parameter or return."""
        return [self[user] for user in self.user_ids(node_id)]

    def user_ids(self, node_id: int) -> list[int]:
        return sorted(self._users[node_id])

    def waiter_ids(self, node_id: int) -> list[int]:
        """The users that have an ordering edge from a node."""
        return sorted(self._waiters.get(node_id, ()))

    def user_count(self, node_id: int) -> int:
        return len(self._users[node_id])

    def reads(self, user: int, operand: int) -> bool:
        wide = self._as_wide(user)
        return operand in (wide.slots if wide else self._nodes[user].inputs)

    def members(self, graph: int) -> list[Node]:
        return [self[member] for member in sorted(self._members[graph])]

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
            name = f"{stem}{self._numbered[stem]}"
            if name not in self._names:
                return name

    def unique(self, name: str) -> str:
        """`name` if no node has had it, and otherwise `name.1`, `name.2`, ..."""
        return self.numbered(f"{name}.") if name in self._names else name

    def add(self, node: Node) -> Node:
        if len(self._nodes) >= MAX_NODES:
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
        node = self[node_id]._replace(**fields)
        self._put(node_id, node)
        return node

    def set_output(self, graph: int, output: Node) -> None:
        self.update(self.ret(graph).id, inputs=(output.id,), type=output.type)

    def set_after(self, node_id: int, after: Iterable[int]) -> None:
        """Give a node exactly these ordering edges."""
        edges = tuple(sorted(set(after)))
        if edges != self[node_id].after:
            self.update(node_id, after=edges)

    def add_after(self, node_id: int, after: Iterable[int]) -> None:
        """Make a node wait for these too."""
        wide = self._as_wide(node_id)
        if wide:
            self._rewire_wide(node_id, inputs={}, dropped=frozenset(), added=frozenset(after) - wide.after)
        else:
            self.set_after(node_id, (*self._nodes[node_id].after, *after))

    def relink(
        self, node_id: int, *, inputs: Mapping[int, int] = _UNCHANGED, after: Mapping[int, int] = _UNCHANGED
    ) -> None:
        """Make one node read `inputs[n]` wherever it reads `n`, and wait for `after[n]` if it waits for `n`."""
        wide = self._as_wide(node_id)
        if wide:
            replaced = {old: inputs[old] for old in inputs.keys() & wide.slots.keys() if inputs[old] != old}
            dropped = frozenset(old for old in wide.after.intersection(after) if after[old] != old)
            self._rewire_wide(node_id, inputs=replaced, dropped=dropped, added=frozenset(after[old] for old in dropped))
            return
        node = self._nodes[node_id]
        new_inputs = tuple(inputs.get(used, used) for used in node.inputs)
        new_after = tuple(sorted({after.get(used, used) for used in node.after}))
        if new_inputs != node.inputs or new_after != node.after:
            self.update(node_id, inputs=new_inputs, after=new_after)

    def rewire(self, node_id: int, new: Mapping[int, int]) -> None:
        """Make one node use `new[n]` wherever it uses `n`."""
        self.relink(node_id, inputs=new, after=new)

    def replace(self, new: Mapping[int, int]) -> None:
        """Make every node use `new[n]` wherever it uses `n`."""
        users = {user for old in new for user in self._users[old]}
        for user in sorted(users):
            self.rewire(user, new)

    def remove_unreachable(self) -> int:
        """Remove what the entry does not reach, such as functions that only call each other."""
        live = reachable([self.entry], lambda node_id: self[node_id].references)
        dead = [node_id for node_id in self._nodes if node_id not in live]
        for node_id in dead:
            self._put(node_id, None)
        return len(dead)

    # Recording

    def record(
        self,
        decider: str,
        subjects: Iterable[str],
        outcome: str,
        sentence: Explanation | str,
        checks: Iterable[Check] = (),
    ) -> None:
        """Log a decision, with every change made since the last one."""
        changes = self.take_changes()
        self.decisions.append(Decision(decider, tuple(subjects), outcome, sentence, tuple(checks), changes))

    @property
    def has_changes(self) -> bool:
        return bool(self._before or self._rewirings)

    def take_changes(self) -> tuple[Change | Rewiring, ...]:
        """Remove the nodes that nothing uses any more, and return all that has changed since the last call."""
        self._remove_unused()
        changes: list[Change | Rewiring] = [*self._rewirings]
        for node_id, before in self._before.items():
            after = self.get(node_id)
            if after is not before:
                changes.append(Change(node_id, before, after))
        self._before = {}
        self._rewirings = []
        return tuple(changes)

    def _remove_unused(self) -> None:
        removed = []
        while self._maybe_unused:
            node_id = self._maybe_unused.pop()
            if node_id in self._nodes and not self._users[node_id] and node_id != self.entry:
                self._put(node_id, None)
                removed.append(node_id)
        if any(self._members.get(node_id) for node_id in removed):  # a dead function's closures call each other
            self.remove_unreachable()

    # Keeping the indexes

    def _put(self, node_id: int, new: Node | None) -> None:
        """Add, replace or (with None) remove a node."""
        old = self.get(node_id)
        self._before.setdefault(node_id, old)
        self._wide.pop(node_id, None)
        self._snapshot = None
        if old is None:
            self._maybe_unused.append(node_id)
        else:
            self._members[old.graph].discard(node_id)
            for used in old.references:
                self._users[used].discard(node_id)
                self._maybe_unused.append(used)
            for awaited in old.after:
                self._waiters[awaited].discard(node_id)
        if new is None:
            del self._nodes[node_id]
        else:
            self._nodes[node_id] = new
            self._members[new.graph].add(node_id)
            self._names.add(new.name)
            for used in new.references:
                self._users[used].add(node_id)
            for awaited in new.after:
                self._waiters[awaited].add(node_id)

    def _as_wide(self, node_id: int) -> WideNode | None:
        if node_id not in self._wide and is_wide(self._nodes[node_id]):
            self._wide[node_id] = WideNode(self._nodes[node_id])
        return self._wide.get(node_id)

    def _rewire_wide(
        self, node_id: int, *, inputs: Mapping[int, int], dropped: frozenset[int], added: frozenset[int]
    ) -> None:
        if not (inputs or dropped or added):
            return
        rewiring = Rewiring(node_id, self._nodes[node_id].graph, inputs, dropped, added)
        wide = self._wide[node_id]
        wide.apply(rewiring)
        self._stale.add(node_id)
        self._snapshot = None
        if node_id not in self._before:  # or else its Change will hold the whole of the new node
            self._rewirings.append(rewiring)
        for old in (*inputs, *dropped):
            if not wide.uses(old):
                self._users[old].discard(node_id)
                self._maybe_unused.append(old)
        for new in (*inputs.values(), *added):
            self._users[new].add(node_id)
        for old in dropped:
            self._waiters[old].discard(node_id)
        for new in added:
            self._waiters[new].add(node_id)

    def _refresh(self, node_id: int) -> None:
        self._nodes[node_id] = self._wide[node_id].frozen()
        self._stale.remove(node_id)
