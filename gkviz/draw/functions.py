"""The scene of a function. A kernel is drawn where it is called: as a frame around its ops, or as one box."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gkviz.draw.labels import operand_text, role, selection_name, short_type, truncate
from gkviz.draw.scene import NO_GROUP, Box, Edge, Frame, Scene
from gkviz.ir import MONAD, Kind, Module, Node
from gkviz.ir.types import nbytes
from gkviz.ir.words import count
from gkviz.ops.host import HOST
from gkviz.program.adapters import CONTROL_FLOW, Adapters

MAX_DRAWN_INPUTS = 8  # more inputs, or more uses of one, are written into the ops that read them
MAX_OPERANDS_LENGTH = 22  # characters
MAX_CACHED_SCENES = 4  # of each function


class CollapsedKernels(NamedTuple):
    """Which kernels are drawn as one box. It lists only exceptions, so it is small however large the program is."""

    by_default: bool = False
    exceptions: frozenset[int] = frozenset()

    def includes(self, kernel: int) -> bool:
        if kernel in self.exceptions:
            return not self.by_default
        return self.by_default


NONE_COLLAPSED = CollapsedKernels()

_SCENES: WeakKeyDictionary[Module, dict[int, dict[CollapsedKernels, Scene]]] = WeakKeyDictionary()


def function_scene(module: Module, function: Node, collapsed: CollapsedKernels = NONE_COLLAPSED) -> Scene:
    """Return the scene of `function`. It is cached and shared, so the caller must not change it."""
    cache = _SCENES.setdefault(module, {}).setdefault(function.id, {})
    if collapsed not in cache:
        if len(cache) == MAX_CACHED_SCENES:
            oldest = next(iter(cache))
            del cache[oldest]
        cache[collapsed] = _SceneBuilder(module, function).build(collapsed)
    return cache[collapsed]


def collapsed_function_scene(module: Module, function: Node) -> Scene:
    """Return a scene in which one box stands for the whole of `function`."""
    title = count(len(module.members[function.id]), "node")
    box = Box(function, f"@{function.name}", role="collapsed", title=title, note="", expands=function.name)
    return Scene(function, {function.id: box})


class _SceneBuilder:
    def __init__(self, module: Module, function: Node) -> None:
        self.module = module
        self.function = function
        self.adapters = Adapters(module)
        self.scene = Scene(function)
        # Edges run through a kernel's frame: a parameter stands for its argument, and the call for the results.
        self.aliases: dict[int, list[int]] = {}

    def build(self, collapsed: CollapsedKernels) -> Scene:
        module = self.module
        for node in module.order(self.function.id):
            calls_kernel = module.calls_kernel(node)
            if calls_kernel and collapsed.includes(node.inputs[0]):
                self._add_collapsed_kernel(node)
            elif calls_kernel and len(module.readers[node.inputs[0]]) == 1:
                self._add_expanded_kernel(node)
            elif not self._is_written_into_readers(node):
                self._add_node(node)
        return self.scene

    def _is_written_into_readers(self, node: Node) -> bool:
        if node.kind is not Kind.PARAMETER:
            return node.kind is Kind.CONSTANT
        has_many_inputs = len(self.function.value.params) > MAX_DRAWN_INPUTS
        return has_many_inputs or len(self.module.readers[node.id]) > MAX_DRAWN_INPUTS

    def _add_collapsed_kernel(self, call: Node) -> None:
        kernel = self.module[call.inputs[0]]
        ops = [op for op in self.module.members[kernel.id] if op.kind is Kind.APPLY and op.op not in HOST]
        self._add_edges(call, self._operand_sources(call))
        self.scene.boxes[call.id] = Box(
            call,
            call.name,
            role="collapsed",
            title=truncate(kernel.kernel_name),
            note=count(len(ops), "op"),
            expands=kernel.name,
        )

    def _add_expanded_kernel(self, call: Node) -> None:
        module = self.module
        kernel, *arguments = module.operands(call)
        for param, argument in zip(module.params(kernel.id), arguments, strict=True):
            self.aliases[param.id] = [argument.id]

        ops = [op for op in module.order(kernel.id) if op.kind is Kind.APPLY]
        output = module.output(kernel.id)
        if output.op == "MakeTuple":
            ops = [op for op in ops if op.id != output.id]
        if ops:
            ops[0] = ops[0]._replace(after=ops[0].after + call.after)
        for op in ops:
            self._add_node(op, group=kernel.id)

        results = module.results(kernel.id)
        # A kernel that runs only for its side effects has no results, and its last op stands for it.
        self.aliases[call.id] = [node.id for node in results or ops[-1:]]
        self.scene.frames[kernel.id] = Frame(kernel.name, truncate(kernel.kernel_name), len(results))

    def _add_node(self, node: Node, group: int = NO_GROUP) -> None:
        sources = self._operand_sources(node)
        self._add_edges(node, sources)
        adapter = self.adapters.name(node)
        undrawn_operands = [operand_text(source) for source in sources if source.id not in self.scene.boxes]
        shows_type = node.kind is not Kind.RETURN and self.module.item_index(node) is None
        self.scene.boxes[node.id] = Box(
            node,
            selection_name(self.module, node),
            role="control" if adapter in CONTROL_FLOW else role(node),
            title=self._title(node, adapter, undrawn_operands),
            note=truncate(short_type(node.type)) if shows_type else "",
            group=group,
        )

    def _title(self, node: Node, adapter: str, undrawn_operands: list[str]) -> str:
        """Return the node's label, followed in brackets by the operands that have no box."""
        if self.module.callee(node):
            callee, *undrawn_operands = undrawn_operands
            verb = adapter if adapter in CONTROL_FLOW else "call"
            label = f"{verb} {callee}"
        elif node.kind is Kind.APPLY and adapter != node.op:
            label = f"{adapter} {node.name}"
        elif self.module.item_index(node) is not None:
            label = "item"
        elif adapter in CONTROL_FLOW:
            label = adapter
        else:
            label = node.label
        if not undrawn_operands:
            return truncate(label)
        return f"{truncate(label)}({truncate(', '.join(undrawn_operands), MAX_OPERANDS_LENGTH)})"

    def _add_edges(self, node: Node, sources: list[Node]) -> None:
        edges = {}
        for source in sources:
            edges[source.id] = Edge(source.id, node.id, is_ordering=source.type == MONAD, nbytes=nbytes(source.type))
        for awaited in node.after:
            awaited_sources = list(self._resolve(awaited))
            if awaited_sources:
                last = awaited_sources[-1]
                edges.setdefault(last, Edge(last, node.id, is_ordering=True))
        self.scene.edges.extend(edge for edge in edges.values() if edge.source in self.scene.boxes)

    def _operand_sources(self, node: Node) -> list[Node]:
        item = self.module.item_index(node)
        return [self.module[source] for operand in node.inputs for source in self._resolve(operand, item)]

    def _resolve(self, node_id: int, item: int | None = None) -> Iterator[int]:
        """Yield the nodes that `node_id` stands for, or only the one for `item` of a kernel's results."""
        if node_id not in self.aliases:
            yield node_id
            return
        targets = self.aliases[node_id]
        if item is not None:
            targets = targets[item : item + 1]
        for target in targets:
            yield from self._resolve(target)
