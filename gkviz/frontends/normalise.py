"""Turning an op as some dialect wrote it into the one form that the op table knows."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from gkviz.ir import MONAD, UNKNOWN, Editor, Kind, Node, TensorType, TupleType
from gkviz.ir.calls import getitem, make_tuple
from gkviz.ops import OPS, Op, Unsupported, host, lookup
from gkviz.ops.elementwise import TYPE_NUMBERS
from gkviz.ops.meaning import MALFORMED

_COMPUTED = object()  # a setting that is known only when the program runs
_CONVERSIONS = ("Cast", "ScalarToTensor", "TupleToTensor", "TensorToTuple", "TensorToScalar")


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
        is_monad = [x.type == MONAD or x.op == "UpdateState" or i >= arity for i, x in enumerate(operands)]
        waits = list(itertools.compress(operands, is_monad))
        kept = [operand for operand, waited in zip(operands, is_monad, strict=True) if not waited]
    attrs: dict[str, Any] = {}
    if (op := lookup(node.op)) and not _is_as_good_as_pure(editor, node):
        cause = "it changes a tensor that other nodes can see, which only Assign may do"
        op, attrs = None, {"side_effect": True, "cause": cause}
        node = editor.update(node.id, op=spelling_of(node))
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


def spelling_of(node: Node) -> str:
    """The name that its file gives an op, which may be an alias."""
    assert node.written
    return node.written.op.removeprefix("PrimFunc_")


def _is_as_good_as_pure(editor: Editor, node: Node) -> bool:
    """An in-place op is read as its pure twin, which is the same if nothing else sees the tensor that it changes."""
    if node.op == "Assign" or not spelling_of(node).startswith("Inplace") or not node.inputs:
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


def _settings(editor: Editor, op: Op, node: Node, given: list[Node]) -> tuple[list[Node], dict[str, Any]]:
    assert node.written
    attrs = {name: value for name, value in node.written.attrs.items() if name in op.settings}
    trailing = op.aliases.get(spelling_of(node)) or tuple(name for name in op.settings if name not in op.among_operands)
    operands, passed = list(given), {}
    if op.arity is None:
        count = len(given) - sum(name not in attrs and given[-1].kind is Kind.CONSTANT for name in trailing if given)
        operands, extra = [item for operand in given[:count] for item in _items(editor, operand)], given[count:]
    else:
        for name, position in reversed(list(op.among_operands.items())):
            if len(operands) > max(op.arity - op.optional * (name not in attrs), position):
                passed[name] = _known_value(editor, operands.pop(position))
        operands, extra = operands[: op.arity], operands[op.arity :]
    passed |= {name: _known_value(editor, setting) for name, setting in zip(trailing, extra, strict=False)}
    if passed.get("shape") is _COMPUTED and isinstance(node.type, TensorType) and node.type.static:
        passed["shape"] = node.type.shape
    if len(extra) > len(trailing) or _COMPUTED in passed.values():
        return (operands + extra if op.arity is None else given), attrs  # it can be drawn and planned, but not run

    if op.optional:
        passed["absent"] = tuple(i for i, x in enumerate(operands) if x.kind is Kind.CONSTANT and x.value is None)
        operands = [x for i, x in enumerate(operands) if i not in passed["absent"]]
    attrs = {name: passed.get(name, attrs.get(name, default)) for name, default in op.settings.items()}
    types = [operand.type for operand in operands if isinstance(operand.type, TensorType)]
    if len(types) == len(operands):
        with contextlib.suppress(Unsupported, *MALFORMED):  # reported if the op is ever run
            attrs = dict(op.normalise(attrs, types, node.type))
    if node.type == UNKNOWN and isinstance(passed.get("dtype"), int | str):  # no declared type says it instead
        attrs["result_dtype"] = str(TYPE_NUMBERS.get(passed["dtype"], passed["dtype"]))
    return operands, attrs


def _known_value(editor: Editor, setting: Node) -> Any:
    """The value of an operand that is a constant, even if the back end converts it or an early stage assembles it."""
    parts = editor.operands(setting) if setting.op in ("MakeTuple", *_CONVERSIONS) else [setting]
    if not all(part.kind is Kind.CONSTANT and not part.is_function for part in parts):
        return _COMPUTED
    values = tuple(_plain(part.value) for part in parts)
    return values if setting.op == "MakeTuple" or not values else values[0]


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
