"""Turning an op as some dialect wrote it into the one form that the op table knows."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gkviz.ir import MONAD, UNKNOWN, Editor, Kind, Node, TensorType, TupleType, Type
from gkviz.ir.calls import getitem, make_tuple
from gkviz.ops import OPS, Op, Unsupported, host, lookup
from gkviz.ops.elementwise import TYPE_NUMBERS
from gkviz.ops.meaning import MALFORMED

_COMPUTED = object()  # a setting that is known only when the program runs
_CONVERSIONS = ("Cast", "ScalarToTensor", "TupleToTensor", "TensorToTuple", "TensorToScalar")
_ARITY_BEFORE_MONAD = {"Load": 1, "Assign": 2}  # a dump without types does not say which operand is the monad


def canonical_name(spelling: str) -> str:
    """gkviz's name for an op that a file spells so. An unknown op keeps its own."""
    name = spelling.removeprefix("PrimFunc_")
    op = lookup(name)
    return op.name if op else host.ALIASES.get(name, name)


def normalise(editor: Editor, node: Node) -> None:
    """Move monads to ordering edges and constant settings to attributes, for a node that has `written`."""
    if node.op in host.HOST and node.op not in ("Depend", "UpdateState", "Print"):
        return
    operands, awaited = _values_and_dependencies(node, editor.operands(node))
    attrs: dict[str, Any] = {}
    op = lookup(node.op)
    if op and not _is_as_good_as_pure(editor, node):
        op = None
        attrs = {"side_effect": True, "cause": "it changes a tensor that other nodes can see, which only Assign may do"}
        node = editor.update(node.id, op=spelling_of(node))
    elif op:
        operands, attrs = _operands_and_settings(editor, op, node, operands)
    elif awaited and node.op not in host.HOST:
        attrs = {"side_effect": True}

    if node.op in ("Load", "Assign") and operands and operands[0].op == "Assign":
        # An Assign yields a value here, and its buffer in MindSpore.
        write = operands[0]
        awaited = [*awaited, write]
        operands = [editor[write.inputs[0]], *operands[1:]]
    after = tuple(sorted({other.id for other in awaited if other.kind is not Kind.CONSTANT}))
    node = editor.update(node.id, inputs=tuple(operand.id for operand in operands), after=after, attrs=attrs)
    if op and len(operands) == op.arity:
        updates = op.updates({**op.settings, **attrs})
        if updates:
            _store_results(editor, node, updates)


def _values_and_dependencies(node: Node, operands: list[Node]) -> tuple[list[Node], list[Node]]:
    """The operands whose values a node reads, and those that it only waits for."""
    if node.op == "Depend":
        return operands[:1], operands[1:]
    if node.op == "UpdateState":
        return [], operands
    arity = _ARITY_BEFORE_MONAD.get(node.op, len(operands))
    values, monads = [], []
    for position, operand in enumerate(operands):
        if operand.type == MONAD or operand.op == "UpdateState" or position >= arity:
            monads.append(operand)
        else:
            values.append(operand)
    return values, monads


def spelling_of(node: Node) -> str:
    """The name that its file gives an op, which may be an alias."""
    assert node.written
    return node.written.op.removeprefix("PrimFunc_")


def _is_as_good_as_pure(editor: Editor, node: Node) -> bool:
    """An in-place op is read as its pure twin, which is the same if nothing else sees the tensor that it changes."""
    if node.op == "Assign" or not spelling_of(node).startswith("Inplace") or not node.inputs:
        return True
    target = editor[node.inputs[0]]
    is_view = target.written is not None and "View" in target.written.op
    is_fresh = target.op in OPS and target.op != "Load" and not is_view
    return is_fresh and all(user.id == node.id or user.op == "UpdateState" for user in editor.users(target.id))


def _store_results(editor: Editor, node: Node, updates: Mapping[int, int]) -> None:
    """Make an op that works in place give its new values, and store each of them with an Assign.

    `updates` maps the position of each operand that is overwritten to that of its new value among the results.
    The op may gain results by this. Its users see only those that the file declared, after the stores.
    """
    users, declared = editor.users(node.id), node.type
    declared_types = declared.items if isinstance(declared, TupleType) else (declared,)
    types: dict[int, Type] = dict(enumerate(declared_types))
    for operand, result in updates.items():
        types[result] = editor[node.inputs[operand]].type
    count = max(types) + 1
    results = [node]
    if count > 1:
        node = editor.update(node.id, type=TupleType(tuple(types.get(index, UNKNOWN) for index in range(count))))
        results = [getitem(editor, node, index) for index in range(count)]

    fields = {"after": (node.id,), "origin": node.id, "source": node.source}
    stores = [
        editor.apply(node.graph, "Assign", [node.inputs[operand], results[result].id], types[result], **fields).id
        for operand, result in updates.items()
    ]
    if isinstance(declared, TensorType):
        value = results[0]
    elif isinstance(declared, TupleType) and len(declared_types) < count:
        value = make_tuple(editor, node.graph, results[: len(declared_types)])
    else:
        value = node
    done = editor.apply(node.graph, "Depend", [value.id], value.type, after=tuple(stores))
    for user in users:
        editor.rewire(user.id, {node.id: done.id})


def _operands_and_settings(editor: Editor, op: Op, node: Node, given: list[Node]) -> tuple[list[Node], dict[str, Any]]:
    """Separate an op's tensors from the settings that later dialects pass as operands, and normalise the settings.

    `ReduceSum(x, (1), true)` gives `[x]` and `{"axis": (1,), "keep_dims": True}`. If a setting is computed, or there
    are too many, the operands stay as they are: the op can then be drawn and planned, but not run.
    """
    assert node.written
    written = {name: value for name, value in node.written.attrs.items() if name in op.settings}
    trailing = op.aliases.get(spelling_of(node)) or tuple(name for name in op.settings if name not in op.among_operands)
    passed: dict[str, Any] = {}
    if op.arity is None:
        ends_in_constant = bool(given) and given[-1].kind is Kind.CONSTANT
        setting_count = sum(name not in written for name in trailing) if ends_in_constant else 0
        tensor_count = len(given) - setting_count
        operands = [item for operand in given[:tensor_count] for item in _items(editor, operand)]
        extra = given[tensor_count:]
    else:
        operands = list(given)
        for name, position in reversed(list(op.among_operands.items())):
            # One operand more than the tensors is this setting. If it is no attribute, the optional ones may be absent.
            tensor_count = op.arity if name in written else op.arity - op.optional
            if len(operands) > max(tensor_count, position):
                passed[name] = _known_value(editor, operands.pop(position))
        operands, extra = operands[: op.arity], operands[op.arity :]
    for name, setting in zip(trailing, extra, strict=False):
        passed[name] = _known_value(editor, setting)
    if passed.get("shape") is _COMPUTED and isinstance(node.type, TensorType) and node.type.static:
        passed["shape"] = node.type.shape
    if len(extra) > len(trailing) or _COMPUTED in passed.values():
        return (operands + extra if op.arity is None else given), written

    if op.optional:
        absent = tuple(position for position, x in enumerate(operands) if x.kind is Kind.CONSTANT and x.value is None)
        operands = [x for position, x in enumerate(operands) if position not in absent]
        passed["absent"] = absent
    attrs = {name: passed.get(name, written.get(name, default)) for name, default in op.settings.items()}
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
    """The tensors in an operand of a variadic op, which may be a tuple of them or just one."""
    if operand.op == "MakeTuple":
        return editor.operands(operand)
    if isinstance(operand.type, TupleType) and operand.kind is not Kind.CONSTANT:
        return [getitem(editor, operand, index) for index in range(len(operand.type.items))]
    if type(operand.value) is tuple:
        return [editor.constant(item) for item in operand.value]
    return [operand]


def _plain(value: Any) -> Any:
    """A constant as Python numbers and flat tuples of them."""
    if isinstance(value, np.ndarray):
        return tuple(value.ravel().tolist()) if value.ndim else value.item()
    return tuple(map(_plain, value)) if type(value) is tuple else value
