"""Who reads and writes the program's buffers, and the ordering edges that follow from it.

A buffer is an input of the program that some `Assign` writes into. Every other value is immutable.
"""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gkviz.ir import Editor, Kind, Module, Node
from gkviz.ir.dag import reachable
from gkviz.ops.host import HOST

_OUTSIDE = 0  # stands for the world, which printing and unknown ops with effects write to


def has_effect(node: Node) -> bool:
    return node.op in ("Assign", "Print") or bool(node.attrs.get("side_effect"))


def written_inputs(module: Module) -> list[Node]:
    written = Effects(module).written
    return [param for param in module.params(module.entry) if param.id in written]


class Effects:
    """Follows each buffer through tuples, calls and closures. The answers may be too wide, never too narrow."""

    def __init__(self, module: Module) -> None:
        self._module = module
        doers = [node for node in module.nodes.values() if has_effect(node)]
        self._holds = self._flow() if doers else {}
        params = set(module[module.entry].value.params)
        targets = (node.inputs[0] for node in doers if node.op == "Assign" and node.inputs)
        self.written = params.intersection(set().union(*(self._holds[target] for target in targets)))
        self._effectful = reachable({node.graph for node in doers}, self._callers)
        self._any_effect = bool(doers)

    def buffers(self, node_id: int) -> set[int]:
        """The buffers that a value may be, or hold."""
        return self.written & self._holds[node_id] if self.written else set()

    def accesses(self, node: Node) -> tuple[set[int], set[int]]:
        """The buffers that a node may read, and those that it may write."""
        if not self._any_effect or (node.op in HOST and node.op not in ("Print", "Switch", "switch_layer")):
            return set(), set()
        reads = set().union(*map(self.buffers, node.inputs))
        if node.op == "Assign":
            return reads, self.buffers(node.inputs[0]) or {_OUTSIDE}
        if node.kind is not Kind.CALL:
            return reads, {_OUTSIDE} | (set() if node.op == "Print" else reads) if has_effect(node) else set()
        if self._module.calls_kernel(node):
            inner = [self.accesses(op) for op in self._module.members[node.inputs[0]] if op.kind is Kind.APPLY]
            return reads.union(*(r for r, _ in inner)), set().union(*(w for _, w in inner))
        writes = self._effectful.intersection(self._holds[node.inputs[0]])
        return set(self.written), self.written | {_OUTSIDE} if writes else set()

    def _callers(self, graph: int) -> Iterator[int]:
        return (call.graph for call in self._calls if graph in self._holds[call.inputs[0]])

    def _flow(self) -> dict[int, set[int]]:
        """For each value, the inputs and functions that it may be or hold."""
        module = self._module
        self._calls = [node for node in module.nodes.values() if node.kind is Kind.CALL]
        holds: dict[int, set[int]] = defaultdict(set)
        flows_to: dict[int, set[int]] = defaultdict(set)
        # A queue with no repeats, or a buffer with n readers would be visited n times.
        queue = OrderedDict.fromkeys([*module[module.entry].value.params, *(one.id for one in module.functions)])
        for source in queue:
            holds[source].add(source)

        def connect(source: int, target: int) -> None:
            if target not in flows_to[source]:
                flows_to[source].add(target)
                queue[source] = None

        for node in module.nodes.values():
            if node.op in HOST and node.op != "Print":
                chosen = node.inputs[1:] if node.op in ("Switch", "switch_layer") else node.inputs
                for operand in chosen:
                    connect(operand, node.id)
        while queue:
            source, _ = queue.popitem(last=False)
            for call in module.readers[source]:
                if call.kind is Kind.CALL and call.inputs[0] == source:
                    for edge in self._call_edges(call, holds[source]):
                        connect(*edge)
            for target in flows_to[source]:
                if not holds[source] <= holds[target]:
                    holds[target] |= holds[source]
                    queue[target] = None
        return holds

    def _call_edges(self, call: Node, held: Iterable[int]) -> Iterator[tuple[int, int]]:
        module = self._module
        for function in [one for one in held if module[one].is_function]:
            yield module.output(function).id, call.id
            params = module[function].value.params
            # A Partial binds the leading parameters; the function value holds what it bound.
            bound = max(len(params) - len(call.inputs) + 1, 0)
            yield from ((call.inputs[0], param) for param in params[:bound])
            yield from zip(call.inputs[1:], params[bound:], strict=False)


def order_accesses(editor: Editor, effects: Effects, graph: int, sequence: Sequence[Node]) -> None:
    """Give a graph exactly the ordering edges that make every read see what it sees when run in `sequence`."""
    last_write: dict[int, int] = {}
    reads_since: dict[int, list[int]] = defaultdict(list)
    writers = []
    for node in sequence:
        if node.id not in editor.nodes or node.kind not in (Kind.APPLY, Kind.CALL):
            continue
        reads, writes = effects.accesses(editor[node.id])
        after = {last_write[buffer] for buffer in reads | writes if buffer in last_write}
        for buffer in writes:
            after.update(reads_since.pop(buffer, ()))
            last_write[buffer] = node.id
        for buffer in reads - writes:
            reads_since[buffer].append(node.id)
        editor.set_after(node.id, after)
        if writes or node.attrs.get("keep"):
            writers.append(node.id)
    editor.set_after(editor.ret(graph).id, writers)


def order_as_created(editor: Editor, graphs: Iterable[int]) -> None:
    """Order accesses by the order in which their nodes were made, for sources that have no monads."""
    effects = Effects(editor.snapshot())
    for graph in graphs:
        order_accesses(editor, effects, graph, editor.members(graph))
