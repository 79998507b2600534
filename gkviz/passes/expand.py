"""Replacing ops such as Softmax by their formulas, so that the planner can fuse the parts."""

from __future__ import annotations

from gkviz.ir import Editor, InputError, Node, TensorType, TupleType
from gkviz.ir.calls import make_tuple
from gkviz.ops import OPS
from gkviz.ops.building import expand_node
from gkviz.ops.expansion import Expanded
from gkviz.ops.meaning import specialise
from gkviz.passes import sentences
from gkviz.passes.simplify import resolve

NAME = "expander"


def expand(editor: Editor) -> None:
    module = editor.snapshot()
    for function in module.functions:
        for node in module.order(function.id):
            definition = OPS.get(node.op)
            if node.id in editor and isinstance(definition, Expanded):
                _expand(editor, editor[node.id], definition)


def _expand(editor: Editor, node: Node, definition: Expanded) -> None:
    operands = editor.operands(node)
    try:
        if not all(isinstance(x.type, TensorType) and x.type.static for x in operands):
            raise InputError("its sizes are known only when it runs")
        exact = specialise(node, [x.type for x in operands])
    except InputError as error:
        editor.record(NAME, [node.name], "refused", sentences.op_not_expanded(op=node.label, error=str(error)))
        return

    parts: list[Node] = []

    def add(draft: Node) -> Node:
        if not draft.op:
            return editor.add(draft._replace(id=editor.new_id()))
        name = editor.unique(f"{node.name}.{draft.op}")
        part = editor.add(draft._replace(id=editor.new_id(), name=name, is_expanded=True))
        parts.append(part)
        return part

    results = expand_node(definition, exact, operands, add)

    # A write that waited for the op waits for each part that reads what the op read.
    first_parts = {part.id for part in parts if not set(node.inputs).isdisjoint(part.inputs)}
    for waiter in editor.waiter_ids(node.id):
        editor.set_after(waiter, first_parts.union(editor[waiter].after) - {node.id})

    if isinstance(exact.type, TupleType):
        users = editor.user_ids(node.id)
        editor.replace({node.id: make_tuple(editor, node.graph, results).id})
        for user in users:
            if editor[user].op == "TupleGetItem":
                resolve(editor, editor[user])
    else:
        editor.replace({node.id: results[0].id})
    explanation = sentences.op_expanded(op=node.label, parts=tuple(part.op for part in parts))
    editor.record(NAME, [node.name], "expanded", explanation)
