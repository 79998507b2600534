"""Removing the outputs of a kernel that are repeated or never used."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from gkviz.ir import Editor, Node, TupleType
from gkviz.ir.calls import getitem, make_tuple, set_results
from gkviz.ir.words import count, listing
from gkviz.program.effects import has_effect

NAME = "redundant outputs"


def eliminate(editor: Editor) -> None:
    module = editor.snapshot()
    calls = [node.id for body in module.bodies for node in module.order(body.id) if module.calls_kernel(node)]
    steps: Sequence[Callable[[Editor, Node], str | None]] = (
        _format_tuple,
        _unify_getitems,
        _unify_outputs,
        _unify_getitems,
        _drop_hanging_outputs,
    )
    for step in steps:
        # Last first: a kernel that loses its only user leaves hanging outputs in those before it.
        for call_id in reversed(calls):
            call = editor.nodes.get(call_id)
            if call and editor.output(call.inputs[0]).op == "MakeTuple" and (sentence := step(editor, call)):
                kernel, outcome = editor[call.inputs[0]], step.__name__.strip("_").replace("_", " ")
                editor.record(NAME, [call.name, kernel.name], outcome, f"{kernel.kernel_name}: {sentence}.")


def _readers(editor: Editor, call: Node) -> list[Node]:
    return [user for user in editor.users(call.id) if call.id in user.inputs]


def _index(editor: Editor, user: Node) -> int | None:
    """Which output a user takes, if it is a getitem with a constant, valid index."""
    index = editor.item_index(user)
    return index if index is not None and index < len(editor.results(editor[user.inputs[0]].inputs[0])) else None


def _getitems(editor: Editor, call: Node) -> list[tuple[int, Node]]:
    return [(index, user) for user in _readers(editor, call) if (index := _index(editor, user)) is not None]


def _set_index(editor: Editor, user: Node, index: int) -> None:
    if index != _index(editor, user):
        editor.update(user.id, inputs=(user.inputs[0], editor.constant(np.array(index)).id))


def _format_tuple(editor: Editor, call: Node) -> str | None:
    whole = [user for user in _readers(editor, call) if _index(editor, user) is None]
    if not whole:
        return None
    call = editor.update(call.id, type=editor.output(call.inputs[0]).type)
    assert isinstance(call.type, TupleType)
    rebuilt = make_tuple(editor, call.graph, [getitem(editor, call, i) for i in range(len(call.type.items))])
    for user in whole:
        editor.update(user.id, inputs=tuple(rebuilt.id if used == call.id else used for used in user.inputs))
    return f"{listing(user.name for user in whole)} took its whole tuple, and now takes the items one by one"


def _unify_getitems(editor: Editor, call: Node) -> str | None:
    first: dict[tuple[int, int], Node] = {}
    repeats = {}
    for index, user in _getitems(editor, call):
        if (kept := first.setdefault((user.graph, index), user)) is not user:
            repeats[user.id] = kept.id
    editor.replace(repeats)
    return f"removed {count(len(repeats), 'repeated getitem')}" if repeats else None


def _unify_outputs(editor: Editor, call: Node) -> str | None:
    results = [result.id for result in editor.results(call.inputs[0])]
    first = {result: index for index, result in reversed(list(enumerate(results)))}
    moved = [(index, user) for index, user in _getitems(editor, call) if first[results[index]] != index]
    for index, user in moved:
        _set_index(editor, user, first[results[index]])
    return listing(f"output {index} repeats output {first[results[index]]}" for index, _ in moved) or None


def _drop_hanging_outputs(editor: Editor, call: Node) -> str | None:
    kernel = call.inputs[0]
    results, getitems = editor.results(kernel), _getitems(editor, call)
    taken = {index for index, _ in getitems}
    kept = [index for index, result in enumerate(results) if index in taken or has_effect(result)]
    if len(kept) == len(results) or editor.user_count(kernel) > 1:
        return None
    for index, user in getitems:
        _set_index(editor, user, kept.index(index))
    set_results(editor, kernel, [results[index] for index in kept])
    editor.update(call.id, type=editor.output(kernel).type)
    dropped = listing(f"{index} ({result.name})" for index, result in enumerate(results) if index not in kept)
    if len(kept) != 1:
        return f"nothing uses output {dropped}"
    editor.replace({user.id: call.id for _, user in getitems})
    return f"nothing uses output {dropped}, and the one that is left needs no tuple"
