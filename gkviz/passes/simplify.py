"""Constant folding, common subexpressions and dead code."""

from __future__ import annotations

from typing import Any

import numpy as np

from gkviz.ir import Editor, Explanation, InputError, Kind, Node, TensorType
from gkviz.ops import OPS, Unsupported
from gkviz.ops.host import HOST
from gkviz.passes import sentences
from gkviz.program.effects import has_effect
from gkviz.reference.evaluator import evaluate_op

NAME = "simplifier"
MAX_FOLDED = 4096  # elements; a larger constant costs more to load than to compute


def fold_structure(editor: Editor, node: Node) -> bool:
    """Resolve a tuple item, a branch or a callee that is already known. Inlining both needs and exposes these."""
    explanation = resolve(editor, node)
    if explanation:
        editor.record(NAME, [node.name], "folded", explanation)
    return explanation is not None


def resolve(editor: Editor, node: Node) -> Explanation | None:
    """The rewrite of `fold_structure`, unrecorded. It says what it changed, or returns None."""
    operands = editor.operands(node)
    if node.kind is Kind.CALL and operands[0].op == "Partial":
        partial = operands[0]
        editor.update(node.id, inputs=partial.inputs + node.inputs[1:])
        return sentences.partial_call_resolved(call=node.name, partial=partial.name)
    if node.op == "Switch" and len(operands) == 3:
        condition, if_true, if_false = operands
        return _resolve_branch(editor, node, condition, if_true, if_false)
    if node.op == "TupleGetItem" and len(operands) == 2:
        return _resolve_item(editor, node, items=operands[0], index=operands[1])
    if node.op == "switch_layer" and len(operands) == 2:
        return _resolve_item(editor, node, items=operands[1], index=operands[0])
    return None


def _resolve_branch(editor: Editor, node: Node, condition: Node, if_true: Node, if_false: Node) -> Explanation | None:
    taken = _number(condition)
    if taken is None:
        return None
    _forward(editor, node, if_true if taken else if_false)
    return sentences.branch_resolved(switch=node.name, taken=bool(taken))


def _resolve_item(editor: Editor, node: Node, *, items: Node, index: Node) -> Explanation | None:
    position = _number(index)
    length = len(items.inputs)
    if items.op != "MakeTuple" or position is None or position not in range(-length, length):
        return None
    _forward(editor, node, editor[items.inputs[int(position)]])
    return sentences.item_resolved(item=node.name, position=position, source=items.name)


def _forward(editor: Editor, node: Node, value: Node) -> None:
    """Replace a node by a value, through a Depend if the node has ordering edges to keep."""
    if node.after:
        value = editor.apply(node.graph, "Depend", [value.id], value.type, after=node.after)
    editor.replace({node.id: value.id})


def _number(node: Node) -> Any:
    """The value of a constant of one element, or else None."""
    return node.value.item() if isinstance(node.value, np.ndarray) and node.value.size == 1 else None


def fold_constants(editor: Editor) -> None:
    module = editor.snapshot()
    for body in module.bodies:
        for original in module.order(body.id):
            node = editor.get(original.id)  # an earlier fold may have changed it, or removed it
            if node is None or fold_structure(editor, node):
                continue
            if node.op == "ScalarCheck":
                _fold_check(editor, node)
            else:
                _fold_op(editor, node)


def _fold_check(editor: Editor, node: Node) -> None:
    operands = editor.operands(node)
    if node.after or not all(operand.kind is Kind.CONSTANT for operand in operands):
        return
    try:
        HOST[node.op](*(operand.value for operand in operands))
    except (Unsupported, TypeError):
        return  # it stays, and says so if it is ever run
    editor.replace({node.id: operands[0].id})
    editor.record(NAME, [node.name], "folded", sentences.check_folded(op=node.label))


def _fold_op(editor: Editor, node: Node) -> None:
    is_small = isinstance(node.type, TensorType) and node.type.size <= MAX_FOLDED
    if node.op not in OPS or has_effect(node) or not is_small:
        return
    values = [operand.value for operand in editor.operands(node)]
    if not all(isinstance(value, np.ndarray) for value in values):
        return
    try:
        result = evaluate_op(node, values)
    except InputError:
        return  # it stays, and says so if it is ever run
    editor.replace({node.id: editor.constant(result).id})
    editor.record(NAME, [node.name], "folded", sentences.constant_folded(op=node.label))


def eliminate_common_subexpressions(editor: Editor) -> None:
    module = editor.snapshot()
    for body in module.bodies:
        seen: dict[Any, Node] = {}
        for original in module.order(body.id):
            node = editor[original.id]
            is_pure = (node.op in OPS or node.op == "TupleGetItem") and not has_effect(node)
            if not is_pure:
                continue
            # Reads that wait for different writes see different values, so the ordering edges count.
            key = (node.op, node.type, repr(node.attrs), node.after, *map(_identity, editor.operands(node)))
            first = seen.setdefault(key, node)
            if first is not node:
                editor.replace({node.id: first.id})
                explanation = sentences.duplicate_removed(op=node.label, original=first.label)
                editor.record(NAME, [node.name, first.name], "merged", explanation)


def _identity(node: Node) -> Any:
    """What tells operands apart: a constant's contents, and any other node's id."""
    return (node.type, node.value.tobytes()) if isinstance(node.value, np.ndarray) else node.id


def eliminate_dead_code(editor: Editor) -> None:
    """The editor drops a node once nothing uses it, so what is left are functions that only call each other."""
    removed = editor.remove_unreachable()
    if removed:
        editor.record(NAME, (), "removed", sentences.dead_code_removed(nodes=removed))
