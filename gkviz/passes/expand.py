"""Replacing ops such as Softmax by their formulas, so that the planner can fuse the parts."""

from __future__ import annotations

from gkviz.ir import Editor, InputError, Node, TensorType, TupleType
from gkviz.ir.calls import make_tuple
from gkviz.ir.words import count, listing
from gkviz.ops import OPS
from gkviz.ops.building import expand_node
from gkviz.ops.expansion import Expanded
from gkviz.ops.meaning import specialise
from gkviz.passes.simplify import resolve

NAME = "expander"


def expand(editor: Editor) -> None:
    module = editor.snapshot()
    for function in module.functions:
        for node in module.order(function.id):
            if node.id in editor.nodes and isinstance(op := OPS.get(node.op), Expanded):
                _expand(editor, editor[node.id], op)


def _expand(editor: Editor, node: Node, op: Expanded) -> None:
    operands = editor.operands(node)
    try:
        if not all(isinstance(x.type, TensorType) and x.type.static for x in operands):
            raise InputError("its sizes are known only when it runs")
        exact = specialise(node, [x.type for x in operands])
    except InputError as error:
        editor.record(NAME, [node.name], "refused", f"Kept {node.label} whole: {error}.")
        return

    parts: list[Node] = []

    def add(draft: Node) -> Node:
        if not draft.op:
            return editor.add(draft._replace(id=editor.new_id()))
        part = editor.add(draft._replace(id=editor.new_id(), name=editor.unique(f"{node.name}.{draft.op}")))
        parts.append(part)
        return part

    results = expand_node(op, exact, operands, add)
    users = editor.users(node.id)
    for user in users:  # a write that waited for the op waits for each part that reads what it read
        if node.id in user.after:
            editor.set_after(
                user.id, {*user.after, *(p.id for p in parts if set(p.inputs) & set(node.inputs))} - {node.id}
            )
    whole = make_tuple(editor, node.graph, results) if isinstance(exact.type, TupleType) else results[0]
    editor.replace({node.id: whole.id})
    for user in users:
        if user.op == "TupleGetItem":
            resolve(editor, editor[user.id])
    sentence = f"Expanded {node.label} into {count(len(parts), 'op')}: {listing((part.op for part in parts), 8)}."
    editor.record(NAME, [node.name], "expanded", sentence)
