"""The program being read: its nodes, its weights, and the values that are known before it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from gkviz.ir import UNKNOWN, Editor, InputError, Kind, Module, Node, TensorType, TupleType
from gkviz.ir.calls import getitem
from gkviz.ir.dag import reachable
from gkviz.ir.types import Array
from gkviz.ops import OPS, Unsupported
from gkviz.ops.expansion import Term
from gkviz.ops.meaning import specialise
from gkviz.program.evaluator import evaluate_op

MAX_FOLDED = 4096  # elements; a larger tensor is computed while reading only if a setting depends on it


class Builder:
    def __init__(self, name: str) -> None:
        self.editor = Editor()
        self.editor.entry = self.editor.function(name).id
        self.arguments: dict[int, int] = {}  # for a function's parameter, what the call that was read passed
        self.known: dict[int, Array] = {}  # the nodes whose values some setting was computed from
        self._weights: dict[int, Array] = {}

    def add_weights(self, weights: Mapping[str, Array]) -> dict[str, Node]:
        types = ((name, TensorType.of(array)) for name, array in weights.items())
        params = self.editor.parameters(self.editor.entry, types)
        self._weights |= {param.id: weights[param.name] for param in params}
        return {param.name: param for param in params}

    def emit(self, graph: int, terms: Sequence[Term], fields: Mapping[str, Any]) -> list[Node]:
        """Make the nodes of some formulas. A term's `position` is the id of the node that it stands for."""
        made: dict[Term, Node] = {}
        stack = list(terms[::-1])
        while stack:
            if waiting := [operand for operand in stack[-1].inputs if operand not in made]:
                stack += waiting[::-1]
            elif (term := stack.pop()) not in made:
                made[term] = self._node(graph, term, [made[operand] for operand in term.inputs], fields)
        return [made[term] for term in terms]

    def _node(self, graph: int, term: Term, operands: list[Node], fields: Mapping[str, Any]) -> Node:
        if not term.op:
            return self.editor[term.position] if term.position else self.editor.constant(term.constant)
        node = Node(0, Kind.APPLY, term.op, UNKNOWN, op=term.op, attrs=term.attrs)
        values = [operand.value for operand in operands]
        if term.type.size <= MAX_FOLDED and all(isinstance(value, np.ndarray) for value in values):
            value = _evaluate(node, values)
            return self.editor.constant(value[0] if isinstance(value, tuple) else value)
        with _as_fault():
            exact = specialise(node, [operand.type for operand in operands])
        node = self.editor.apply(graph, term.op, (x.id for x in operands), exact.type, attrs=exact.attrs, **fields)
        return getitem(self.editor, node, 0) if isinstance(node.type, TupleType) else node  # see `first_result`

    def value(self, node: Node) -> Array | None:
        """What a node computes, if that depends on constants and weights alone. Those weights become constants."""

        def sources(node_id: int) -> Sequence[int]:
            if node_id in self.known:
                return ()
            return [self.arguments[node_id]] if node_id in self.arguments else self.editor[node_id].inputs

        def is_known(one: Node) -> bool:
            given = one.id in self._weights or one.id in self.arguments or isinstance(one.value, np.ndarray)
            return given or one.op in OPS or one.op == "TupleGetItem"

        needed = [self.editor[node_id] for node_id in sorted(reachable([node.id], sources))]
        if not all(map(is_known, needed)):
            return None
        for one in needed:
            if one.id not in self.known:
                self.known[one.id] = self._compute(one, [self.known[source] for source in sources(one.id)])
        return self.known[node.id]

    def _compute(self, node: Node, operands: Sequence[Any]) -> Any:
        if node.kind is not Kind.APPLY:
            return operands[0] if operands else self._weights.get(node.id, node.value)
        return _evaluate(node, operands) if node.op in OPS else operands[0][operands[1]]

    def finish(self) -> tuple[Module, dict[str, Array]]:
        """The program, and its inputs' defaults. Ops are named only now, so that those folded away leave no gaps."""
        editor = self.editor
        editor.replace({param: editor.constant(self.known[param]).id for param in self._weights if param in self.known})
        editor.remove_unreachable()
        entry = editor[editor.entry].value
        # The entry itself is one user of each of its parameters.
        params = tuple(param for param in entry.params if param not in self._weights or editor.user_count(param) > 1)
        editor.update(editor.entry, value=entry._replace(params=params))
        editor.remove_unreachable()

        numbers: Counter[str] = Counter()
        for node in [editor[node_id] for node_id in sorted(editor.nodes)]:
            if node.kind in (Kind.APPLY, Kind.CALL):
                numbers[stem := node.op or "call"] += 1
                editor.update(node.id, name=f"{stem}_{numbers[stem]}")
        return editor.snapshot(), {editor[p].name: self._weights[p] for p in params if p in self._weights}


def _evaluate(node: Node, operands: Sequence[Array]) -> Any:
    with _as_fault():
        return evaluate_op(node._replace(name=node.op), operands)


@contextmanager
def _as_fault() -> Iterator[None]:
    """An op that cannot run is a fault of the ONNX node being read, which the reader names."""
    try:
        yield
    except InputError as error:
        raise Unsupported(str(error)) from None
