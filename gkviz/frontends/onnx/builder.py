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
from gkviz.ops.building import build_nodes
from gkviz.ops.expansion import Term
from gkviz.ops.meaning import specialise
from gkviz.reference.evaluator import evaluate_op

MAX_FOLDED = 4096  # elements; a larger tensor is computed while reading only if a setting depends on it


class Builder:
    """Adds ops to the program, and folds those whose operands are small constants."""

    def __init__(self, name: str) -> None:
        self.editor = Editor()
        self.editor.entry = self.editor.function(name).id
        self.arguments: dict[int, int] = {}  # for a function's parameter, what the call that was read passed
        self.known: dict[int, Array] = {}  # the nodes whose values some setting was computed from
        self._weights: dict[int, Array] = {}

    def add_weights(self, weights: Mapping[str, Array]) -> dict[str, Node]:
        """Make each weight an input of the program, with the array as its default. Return the inputs by name."""
        types = [(name, TensorType.of(array)) for name, array in weights.items()]
        params = self.editor.parameters(self.editor.entry, types)
        self._weights |= {param.id: weights[param.name] for param in params}
        return {param.name: param for param in params}

    def emit(self, graph: int, terms: Sequence[Term], fields: Mapping[str, Any]) -> list[Node]:
        """Make the nodes of some formulas. A term's `position` is the id of the node that it stands for."""
        return build_nodes(terms, self.editor.__getitem__, self._add, graph=graph, **fields)

    def _add(self, draft: Node) -> Node:
        """Add a constant or an op. A small op on constants is folded, and one with several results gives its first."""
        editor = self.editor
        if draft.kind is Kind.CONSTANT:
            return editor.constant(draft.value)
        operands = editor.operands(draft)
        # The op infers its own type, since the term of one with several results has only that of the first.
        untyped = Node(0, Kind.APPLY, draft.op, UNKNOWN, op=draft.op, attrs=draft.attrs)
        if draft.tensor.size <= MAX_FOLDED and all(isinstance(operand.value, np.ndarray) for operand in operands):
            value = _evaluate(untyped, [operand.value for operand in operands])
            return editor.constant(value[0] if isinstance(value, tuple) else value)
        with _as_fault():
            exact = specialise(untyped, [operand.type for operand in operands])
        name = editor.numbered(f"{draft.op}_")
        node = editor.add(draft._replace(id=editor.new_id(), name=name, type=exact.type, attrs=exact.attrs))
        return getitem(editor, node, 0) if isinstance(node.type, TupleType) else node

    def value(self, node: Node) -> Array | None:
        """What a node computes, or None if that depends on more than constants and weights.

        The weights that a value was computed from become constants in `finish`, so that they cannot be changed later.
        """
        needed = [self.editor[node_id] for node_id in sorted(reachable([node.id], self._sources))]
        if not all(self._can_compute(one) for one in needed):
            return None
        for one in needed:
            if one.id not in self.known:
                operands = [self.known[source] for source in self._sources(one.id)]
                self.known[one.id] = self._compute(one, operands)
        return self.known[node.id]

    def _sources(self, node_id: int) -> Sequence[int]:
        """The nodes whose values are still needed to compute this one."""
        if node_id in self.known:
            return ()
        if node_id in self.arguments:
            return [self.arguments[node_id]]
        return self.editor[node_id].inputs

    def _can_compute(self, node: Node) -> bool:
        """Whether a node's value is known once those of its sources are."""
        is_given = node.id in self._weights or node.id in self.arguments or isinstance(node.value, np.ndarray)
        return is_given or node.op in OPS or node.op == "TupleGetItem"

    def _compute(self, node: Node, operands: Sequence[Any]) -> Any:
        if node.id in self.arguments:
            return operands[0]
        if node.kind is not Kind.APPLY:
            return self._weights.get(node.id, node.value)
        if node.op == "TupleGetItem":
            items, index = operands
            return items[index]
        return _evaluate(node, operands)

    def finish(self) -> tuple[Module, dict[str, Array]]:
        """The program, and the defaults of its inputs."""
        self._freeze_known_weights()
        self._drop_unused_weights()
        self._name_ops()
        inputs = self.editor.params(self.editor.entry)
        defaults = {param.name: self._weights[param.id] for param in inputs if param.id in self._weights}
        return self.editor.snapshot(), defaults

    def _freeze_known_weights(self) -> None:
        """Replace each weight that a setting was computed from by a constant."""
        editor = self.editor
        frozen = [param for param in self._weights if param in self.known]
        editor.replace({param: editor.constant(self.known[param]).id for param in frozen})
        editor.remove_unreachable()

    def _drop_unused_weights(self) -> None:
        editor = self.editor
        entry = editor[editor.entry].value
        # The entry itself is one user of each of its parameters.
        unused = {param for param in self._weights if editor.user_count(param) <= 1}
        params = tuple(param for param in entry.params if param not in unused)
        editor.update(editor.entry, value=entry._replace(params=params))
        editor.remove_unreachable()

    def _name_ops(self) -> None:
        """Number the ops of each kind. This comes last, so that those that were folded away leave no gaps."""
        counts: Counter[str] = Counter()
        for node_id in sorted(self.editor.nodes):
            node = self.editor[node_id]
            if node.kind in (Kind.APPLY, Kind.CALL):
                stem = node.op or "call"
                counts[stem] += 1
                self.editor.update(node_id, name=f"{stem}_{counts[stem]}")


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
