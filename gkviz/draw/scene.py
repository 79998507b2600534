"""What to draw of a program: boxes, edges and frames, with no positions yet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gkviz.ir import MONAD, Kind, Module, Node, TensorType, TupleType, Type
from gkviz.ir.types import nbytes
from gkviz.ir.words import count
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.program.adapters import CONTROL_FLOW, Adapters

MAX_DRAWN_INPUTS = 8  # more inputs, or more uses of one, are written into the ops that read them
MAX_TEXT = 34
SHOWN_FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stub")

_SHORT_DTYPES = (("bfloat", "bf"), ("float", "f"), ("uint", "u"), ("int", "i"))


class Box(NamedTuple):
    node: Node
    name: str  # what selects it
    role: str
    title: str
    note: str
    group: int  # the kernel or area that it is laid out with, or 0
    expands: str = ""  # the kernel or the function that it stands for


class Edge(NamedTuple):
    source: int
    target: int
    orders: bool  # an ordering edge, which carries no value
    nbytes: int


class Frame(NamedTuple):
    name: str
    caption: str


@dataclass
class Sheet:
    """One function."""

    function: Node
    boxes: dict[int, Box] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    frames: dict[int, Frame] = field(default_factory=dict)  # around each kernel
    partial: set[int] = field(default_factory=set)  # boxes with neighbours that are not drawn

    @property
    def caption(self) -> str:
        return " · ".join([f"@{clipped(self.function.name)}", *filter(self.function.attrs.get, SHOWN_FLAGS)])


def clipped(text: str, most: int = MAX_TEXT) -> str:
    printable = "".join(char if char.isprintable() else "�" for char in text[: most + 1])
    return printable if len(printable) <= most else printable[: most - 1] + "…"


def short(type_: Type) -> str:
    if isinstance(type_, TupleType):
        return f"tuple of {len(type_.items)}"
    if not isinstance(type_, TensorType):
        return "" if type_.name == "unknown" else type_.name
    text = str(type_).replace(", ", ",")
    return next((brief + text.removeprefix(long) for long, brief in _SHORT_DTYPES if text.startswith(long)), text)


def operand_text(node: Node) -> str:
    if node.kind is not Kind.CONSTANT or node.is_function:
        return "@" * node.is_function + node.name
    if isinstance(node.value, np.ndarray):
        return f"{node.value.item():.4g}" if node.value.size == 1 else short(node.type)
    return short(node.type) if type(node.value) is tuple else str(node.value)


def selection_name(module: Module, node: Node) -> str:
    """Ops and calls have unique names. Parameters and returns are qualified by their function."""
    own = node.kind in (Kind.APPLY, Kind.CALL) or (node.kind is Kind.PARAMETER and node.graph == module.entry)
    return node.name if own else f"{module[node.graph].name}/{node.name}"


def role(node: Node) -> str:
    if node.kind is not Kind.APPLY:
        return str(node.kind.value)
    return OPS[node.op].pattern if node.op in OPS else "host" if node.op in HOST else "unknown"


def sheet(module: Module, function: Node, groups: Mapping[str, int], collapsed: frozenset[int] = frozenset()) -> Sheet:
    """`groups` numbers the ops to lay out together, and `collapsed` holds the kernels to draw as one box."""
    key = (function.id, collapsed)
    if key not in (known := _SHEETS.setdefault(module, {})):
        known[key] = _SheetBuilder(module, function, collapsed).sheet
        if len(known) > len(module.functions) + 8:
            del known[next(iter(known))]
    if not groups:
        return known[key]
    boxes = known[key].boxes.items()
    return replace(known[key], boxes={key: box._replace(group=groups.get(box.name, 0)) for key, box in boxes})


def collapsed_sheet(module: Module, function: Node) -> Sheet:
    title = count(len(module.members[function.id]), "node")
    return Sheet(function, {function.id: Box(function, f"@{function.name}", "collapsed", title, "", 0, function.name)})


_SHEETS: WeakKeyDictionary[Module, dict[tuple[int, frozenset[int]], Sheet]] = WeakKeyDictionary()


class _SheetBuilder:
    """A kernel is drawn where it is called: as a frame around its ops, with the edges running through."""

    def __init__(self, module: Module, function: Node, collapsed: frozenset[int]) -> None:
        self.module = module
        self.adapters = Adapters(module)
        self.sheet = Sheet(function)
        self.stands_for: dict[int, list[int]] = {}  # a kernel's parameters and its call are not drawn themselves
        self.many_inputs = len(function.value.params) > MAX_DRAWN_INPUTS
        for node in module.order(function.id):
            if module.calls_kernel(node) and node.inputs[0] in collapsed:
                self._add_collapsed(node)
            elif module.calls_kernel(node) and len(module.readers[node.inputs[0]]) == 1:
                self._add_kernel(node)
            elif not self._is_folded(node):
                self._add(node, 0)

    def _add_collapsed(self, call: Node) -> None:
        kernel = self.module[call.inputs[0]]
        ops = sum(op.kind is Kind.APPLY and op.op not in HOST for op in self.module.members[kernel.id])
        self._add(call, 0)
        self.sheet.boxes[call.id] = Box(
            call, call.name, "collapsed", clipped(kernel.kernel_name), count(ops, "op"), 0, kernel.name
        )

    def _is_folded(self, node: Node) -> bool:
        if node.kind is Kind.PARAMETER:
            return self.many_inputs or len(self.module.readers[node.id]) > MAX_DRAWN_INPUTS
        return node.kind is Kind.CONSTANT

    def _add_kernel(self, call: Node) -> None:
        module, kernel = self.module, call.inputs[0]
        self.stands_for |= {
            param.id: [argument] for param, argument in zip(module.params(kernel), call.inputs[1:], strict=False)
        }
        results = module.results(kernel)
        ops = [
            op
            for op in module.order(kernel)
            if op.kind is Kind.APPLY and (op.op, op.id) != ("MakeTuple", module.output(kernel).id)
        ]
        for op in ops:
            self._add(op._replace(after=op.after + call.after) if op is ops[0] else op, kernel)
        self.stands_for[call.id] = [result.id for result in results] or [op.id for op in ops[-1:]]
        outputs = f" · {count(len(results), 'output')}" * (len(results) != 1)
        self.sheet.frames[kernel] = Frame(module[kernel].name, clipped(module[kernel].kernel_name) + outputs)

    def _sources(self, node_id: int, item: int | None = None) -> Iterator[int]:
        if node_id not in self.stands_for:
            yield node_id
            return
        behind = self.stands_for[node_id]
        if item is not None:
            behind = behind[item:][:1]
        for inner in behind:
            yield from self._sources(inner)

    def _add(self, node: Node, group: int) -> None:
        module, boxes = self.module, self.sheet.boxes
        item = module.item_index(node)
        sources = [module[source] for used in node.inputs for source in self._sources(used, item)]
        edges = {source.id: Edge(source.id, node.id, source.type == MONAD, nbytes(source.type)) for source in sources}
        for awaited in node.after:
            for source in list(self._sources(awaited))[-1:]:
                edges.setdefault(source, Edge(source, node.id, True, 0))
        self.sheet.edges += (edge for edge in edges.values() if edge.source in boxes)

        folded = [operand_text(source) for source in sources if source.id not in boxes]
        adapter = self.adapters.name(node)
        word = adapter if adapter in CONTROL_FLOW else "call"
        if module.callee(node):
            title, folded = f"{word} {folded[0]}", folded[1:]
        elif node.kind is Kind.APPLY and adapter != node.op:
            title = f"{adapter} {node.name}"
        else:
            title = "item" if item is not None else word if adapter in CONTROL_FLOW else node.label
        title = clipped(title) + (f"({clipped(', '.join(folded), 22)})" if folded else "")
        note = "" if node.kind is Kind.RETURN or item is not None else clipped(short(node.type))
        boxes[node.id] = Box(
            node, selection_name(module, node), "control" if adapter in CONTROL_FLOW else role(node), title, note, group
        )
