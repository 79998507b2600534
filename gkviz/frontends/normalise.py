"""Turning an op as some dialect wrote it into the one form that the op table knows."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gkviz.ir import MONAD, UNKNOWN, Editor, Kind, Node, TensorType, TupleType
from gkviz.ir.calls import getitem, make_tuple
from gkviz.ops import OPS, Op, Unsupported, host, lookup
from gkviz.ops.meaning import MALFORMED


def canonical_name(spelling: str) -> str:
    name = spelling.removeprefix("PrimFunc_")
    return op.name if (op := lookup(name)) else host.ALIASES.get(name, name)


def normalise(editor: Editor, node: Node) -> None:
    """Move monads to ordering edges and constant settings to attributes, for a node that has `written`."""
    operands = editor.operands(node)
    if node.op in ("Depend", "UpdateState"):
        kept = operands[: node.op == "Depend"]
        waits = operands[len(kept) :]
    elif node.op in host.HOST and node.op != "Print":
        return
    else:
        # A dump without types does not say which operand is the monad.
        arity = {"Load": 1, "Assign": 2}.get(node.op, len(operands))
        waits = [operand for i, operand in enumerate(operands) if operand.type == MONAD or i >= arity]
        kept = [operand for operand in operands[:arity] if operand.type != MONAD]
    attrs: dict[str, Any] = {}
    if (op := lookup(node.op)) and not _is_as_good_as_pure(editor, node):
        cause = "it changes a tensor that other nodes can see, which only Assign may do"
        op, attrs = None, {"side_effect": True, "cause": cause}
        node = editor.update(node.id, op=_spelling(node))
    elif op:
        kept, attrs = _settings(editor, op, node, kept)
    elif waits and node.op not in host.HOST:
        attrs = {"side_effect": True}
    if node.op in ("Load", "Assign") and kept and kept[0].op == "Assign":
        # An Assign yields a value here, and its buffer in MindSpore.
        waits, kept = [*waits, kept[0]], [editor[kept[0].inputs[0]], *kept[1:]]
    after = tuple(sorted({wait.id for wait in waits if wait.kind is not Kind.CONSTANT}))
    node = editor.update(node.id, inputs=tuple(operand.id for operand in kept), after=after, attrs=attrs)
    if op and len(kept) == op.arity and (updates := op.updates({**op.settings, **attrs})):
        _store_results(editor, node, updates)


def _spelling(node: Node) -> str:
    assert node.written
    return node.written.op.removeprefix("PrimFunc_")


def _is_as_good_as_pure(editor: Editor, node: Node) -> bool:
    """An in-place op is read as its pure twin, which is the same if nothing else sees the tensor that it changes."""
    if node.op == "Assign" or not _spelling(node).startswith("Inplace") or not node.inputs:
        return True
    target = editor[node.inputs[0]]
    is_fresh = target.op in OPS and target.op != "Load" and not (target.written and "View" in target.written.op)
    return is_fresh and all(user.id == node.id or user.op == "UpdateState" for user in editor.users(target.id))


def _store_results(editor: Editor, node: Node, updates: Mapping[int, int]) -> None:
    """Make an op that works in place give its new values, and store each of them with an Assign."""
    users, declared = editor.users(node.id), node.type
    types = dict(enumerate(declared.items if isinstance(declared, TupleType) else [declared]))
    visible = len(types)
    types |= {result: editor[node.inputs[operand]].type for operand, result in updates.items()}
    results = [node]
    if count := max(types):
        node = editor.update(node.id, type=TupleType(tuple(types.get(i, UNKNOWN) for i in range(count + 1))))
        results = [getitem(editor, node, i) for i in range(count + 1)]
    fields = {"after": (node.id,), "origin": node.id, "source": node.source}
    stores = [
        editor.apply(node.graph, "Assign", [node.inputs[operand], results[result].id], types[result], **fields).id
        for operand, result in updates.items()
    ]
    value = results[0] if isinstance(declared, TensorType) else node
    if isinstance(declared, TupleType) and visible < len(results):
        value = make_tuple(editor, node.graph, results[:visible])
    done = editor.apply(node.graph, "Depend", [value.id], value.type, after=tuple(stores))
    for user in users:
        editor.rewire(user.id, {node.id: done.id})


def _settings(editor: Editor, op: Op, node: Node, operands: list[Node]) -> tuple[list[Node], dict[str, Any]]:
    assert node.written
    attrs = {name: value for name, value in node.written.attrs.items() if name in op.settings}
    trailing = tuple(name for name in op.settings if name not in op.among_operands)
    names = op.aliases.get(_spelling(node)) or trailing
    if op.arity is None:
        count = len(operands) - sum(
            name not in attrs and operands[-1].kind is Kind.CONSTANT for name in names if operands
        )
        operands, extra = ([item for operand in operands[:count] for item in _items(editor, operand)], operands[count:])
    else:
        for name, position in reversed(list(op.among_operands.items())):
            if len(operands) > op.arity - op.optional * (name not in attrs):
                attrs[name] = _plain(operands.pop(position).value)
        operands, extra = operands[: op.arity], operands[op.arity :]
        if op.optional:
            absent = [i for i, x in enumerate(operands) if x.kind is Kind.CONSTANT and x.value is None]
            operands, attrs["absent"] = [x for i, x in enumerate(operands) if i not in absent], tuple(absent)

    if len(extra) <= len(names) and all(setting.kind is Kind.CONSTANT for setting in extra):
        attrs |= {name: _plain(setting.value) for name, setting in zip(names, extra, strict=False)}
    elif names != ("shape",) or not (isinstance(node.type, TensorType) and node.type.static):
        return operands + extra, attrs  # settings that are computed: it can be drawn and planned, but not run

    attrs = {name: attrs.get(name, default) for name, default in op.settings.items()}
    types = [operand.type for operand in operands if isinstance(operand.type, TensorType)]
    if len(types) == len(operands):
        with contextlib.suppress(Unsupported, *MALFORMED):  # reported if the op is ever run
            attrs = dict(op.normalise(attrs, types, node.type))
    return operands, attrs


def _items(editor: Editor, operand: Node) -> list[Node]:
    if operand.op == "MakeTuple":
        return editor.operands(operand)
    if isinstance(operand.type, TupleType) and operand.kind is not Kind.CONSTANT:
        return [getitem(editor, operand, index) for index in range(len(operand.type.items))]
    return [editor.constant(item) for item in operand.value] if type(operand.value) is tuple else [operand]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist()) if value.ndim else value.item()
    return tuple(map(_plain, value)) if type(value) is tuple else value
