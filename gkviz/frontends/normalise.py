"""Turning an op as some dialect wrote it into the one form that the op table knows."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from gkviz.ir import MONAD, Editor, Kind, Node, TensorType, TupleType
from gkviz.ir.calls import getitem
from gkviz.ops import Op, Unsupported, host, lookup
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
    if op := lookup(node.op):
        kept, attrs = _settings(editor, op, node, kept)
    elif waits and node.op not in host.HOST:
        attrs = {"side_effect": True}
    if node.op in ("Load", "Assign") and kept and kept[0].op == "Assign":
        # An Assign yields a value here, and its buffer in MindSpore.
        waits, kept = [*waits, kept[0]], [editor[kept[0].inputs[0]], *kept[1:]]
    after = tuple(sorted({wait.id for wait in waits if wait.kind is not Kind.CONSTANT}))
    editor.update(node.id, inputs=tuple(operand.id for operand in kept), after=after, attrs=attrs)


def _settings(editor: Editor, op: Op, node: Node, operands: list[Node]) -> tuple[list[Node], dict[str, Any]]:
    assert node.written
    attrs = {name: value for name, value in node.written.attrs.items() if name in op.settings}
    names = op.aliases.get(node.written.op.removeprefix("PrimFunc_")) or tuple(op.settings)
    if op.arity is None:
        count = len(operands) - sum(
            name not in attrs and operands[-1].kind is Kind.CONSTANT for name in names if operands
        )
        operands, extra = ([item for operand in operands[:count] for item in _items(editor, operand)], operands[count:])
    else:
        if op.among_operands and len(operands) > op.arity:
            name, position = op.among_operands
            attrs[name] = _plain(operands.pop(position).value)
        operands, extra = operands[: op.arity], operands[op.arity :]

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
