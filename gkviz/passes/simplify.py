"""Constant folding, common subexpressions and dead code."""

from __future__ import annotations

from typing import Any

import numpy as np

from gkviz.ir import Editor, InputError, Kind, Node, TensorType
from gkviz.ir.words import count
from gkviz.ops import OPS, Unsupported
from gkviz.ops.host import HOST
from gkviz.program.effects import has_effect
from gkviz.program.evaluator import evaluate_op

NAME = "simplifier"
MAX_FOLDED = 4096  # elements; a larger constant costs more to load than to compute


def fold_structure(editor: Editor, node: Node) -> bool:
    """Resolve a tuple item, a branch or a callee that is already known. Inlining both needs and exposes these."""
    if sentence := resolve(editor, node):
        editor.record(NAME, [node.name], "folded", sentence)
    return bool(sentence)


def resolve(editor: Editor, node: Node) -> str | None:
    """The rewrite of `fold_structure`, unrecorded. It gives a sentence if it changed anything."""
    operands = editor.operands(node)
    if node.kind is Kind.CALL and operands[0].op == "Partial":
        editor.update(node.id, inputs=operands[0].inputs + node.inputs[1:])
        return f"{node.name} calls the function of {operands[0].name} directly."
    if node.op == "Switch" and len(operands) == 3 and (condition := _number(operands[0])) is not None:
        chosen, sentence = (
            operands[1 if condition else 2],
            f"{node.name} always takes its {str(bool(condition)).lower()} branch.",
        )
    elif node.op in ("TupleGetItem", "switch_layer") and len(operands) == 2:
        items, index = operands if node.op == "TupleGetItem" else operands[::-1]
        position = _number(index)
        if items.op != "MakeTuple" or position not in range(-len(items.inputs), len(items.inputs)):
            return None
        chosen, sentence = (editor[items.inputs[int(position)]], f"{node.name} is item {position} of {items.name}.")
    else:
        return None
    if node.after:
        chosen = editor.apply(node.graph, "Depend", [chosen.id], chosen.type, after=node.after)
    editor.replace({node.id: chosen.id})
    return sentence


def _number(node: Node) -> Any:
    return node.value.item() if isinstance(node.value, np.ndarray) and node.value.size == 1 else None


def fold_constants(editor: Editor) -> None:
    module = editor.snapshot()
    for body in module.bodies:
        for stale in module.order(body.id):
            if (node := editor.nodes.get(stale.id)) and not fold_structure(editor, node):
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
    editor.record(NAME, [node.name], "folded", f"{node.label} has only constant operands, and they pass.")


def _fold_op(editor: Editor, node: Node) -> None:
    values = [operand.value for operand in editor.operands(node)]
    small = isinstance(node.type, TensorType) and node.type.size <= MAX_FOLDED
    if node.op in OPS and not has_effect(node) and small and all(isinstance(value, np.ndarray) for value in values):
        try:
            value = evaluate_op(node, values)
        except InputError:
            return  # it stays, and says so if it is ever run
        editor.replace({node.id: editor.constant(value).id})
        editor.record(
            NAME, [node.name], "folded", f"{node.label} has only constant operands, so it becomes a constant."
        )


def eliminate_common_subexpressions(editor: Editor) -> None:
    module = editor.snapshot()
    for body in module.bodies:
        seen: dict[Any, Node] = {}
        for stale in module.order(body.id):
            node = editor[stale.id]
            if (node.op in OPS or node.op == "TupleGetItem") and not has_effect(node):
                # Reads that wait for different writes see different values, so the ordering edges count.
                key = (node.op, node.type, repr(node.attrs), node.after, *map(_identity, editor.operands(node)))
                if (first := seen.setdefault(key, node)) is not node:
                    editor.replace({node.id: first.id})
                    editor.record(
                        NAME, [node.name, first.name], "merged", f"{node.label} computes the same as {first.label}."
                    )


def _identity(node: Node) -> Any:
    return (node.type, node.value.tobytes()) if isinstance(node.value, np.ndarray) else node.id


def eliminate_dead_code(editor: Editor) -> None:
    """The editor drops a node once nothing uses it, so what is left are functions that only call each other."""
    if removed := editor.remove_unreachable():
        editor.record(NAME, (), "removed", f"Removed {count(removed, 'node')} that the entry does not reach.")
