"""Removing the outputs of a kernel that are repeated or never used.

Each step takes a call of a kernel that returns a tuple. It says what it changed, or returns None.
"""

from __future__ import annotations

import numpy as np

from gkviz.ir import Editor, Explanation, Node, TupleType
from gkviz.ir.calls import getitem, make_tuple, set_results
from gkviz.passes import sentences
from gkviz.program.effects import has_effect

NAME = "redundant outputs"


def eliminate(editor: Editor) -> None:
    module = editor.snapshot()
    calls = [node.id for body in module.bodies for node in module.order(body.id) if module.calls_kernel(node)]
    steps = (
        ("format tuple", _format_tuple),
        ("unify getitems", _unify_getitems),
        ("unify outputs", _unify_outputs),
        ("unify getitems", _unify_getitems),
        ("drop hanging outputs", _drop_hanging_outputs),
    )
    for outcome, step in steps:
        # Last first: a kernel that loses its only user leaves hanging outputs in those before it.
        for call_id in reversed(calls):
            call = editor.get(call_id)
            if call is None or editor.output(call.inputs[0]).op != "MakeTuple":
                continue
            explanation = step(editor, call)
            if explanation:
                editor.record(NAME, [call.name, editor[call.inputs[0]].name], outcome, explanation)


def _kernel_name(editor: Editor, call: Node) -> str:
    return editor[call.inputs[0]].kernel_name


def _readers(editor: Editor, call: Node) -> list[Node]:
    return [editor[user] for user in editor.user_ids(call.id) if editor.reads(user, call.id)]


def _getitems(editor: Editor, call: Node) -> list[tuple[int, Node]]:
    """The readers that take one output by a constant, valid index, each with that index."""
    outputs = len(editor.output(call.inputs[0]).inputs)
    getitems = []
    for reader in _readers(editor, call):
        index = editor.item_index(reader)
        if index is not None and index < outputs:
            getitems.append((index, reader))
    return getitems


def _set_index(editor: Editor, item: Node, index: int) -> None:
    if index != editor.item_index(item):
        editor.update(item.id, inputs=(item.inputs[0], editor.constant(np.array(index)).id))


def _format_tuple(editor: Editor, call: Node) -> Explanation | None:
    """Give whatever reads the whole tuple a new one made of getitems, so that only getitems read the call."""
    items = {item.id for _, item in _getitems(editor, call)}
    others = [reader for reader in _readers(editor, call) if reader.id not in items]
    if not others:
        return None
    call = editor.update(call.id, type=editor.output(call.inputs[0]).type)
    assert isinstance(call.type, TupleType)
    rebuilt = make_tuple(editor, call.graph, [getitem(editor, call, index) for index in range(len(call.type.items))])
    for reader in others:
        editor.relink(reader.id, inputs={call.id: rebuilt.id})
    return sentences.tuple_unpacked(kernel=_kernel_name(editor, call), users=tuple(reader.name for reader in others))


def _unify_getitems(editor: Editor, call: Node) -> Explanation | None:
    """Keep one getitem for each output, in each function that takes it."""
    first_items: dict[tuple[int, int], Node] = {}
    repeats = {}
    for index, item in _getitems(editor, call):
        first = first_items.setdefault((item.graph, index), item)
        if first is not item:
            repeats[item.id] = first.id
    if not repeats:
        return None
    editor.replace(repeats)
    return sentences.getitems_unified(kernel=_kernel_name(editor, call), removed=len(repeats))


def _unify_outputs(editor: Editor, call: Node) -> Explanation | None:
    """Where a kernel returns one value several times, point every getitem at the first."""
    results = editor.output(call.inputs[0]).inputs
    first_index: dict[int, int] = {}
    for index, result in enumerate(results):
        first_index.setdefault(result, index)
    repeats = []
    for index, item in _getitems(editor, call):
        first = first_index[results[index]]
        if first != index:
            _set_index(editor, item, first)
            repeats.append((index, first))
    if not repeats:
        return None
    return sentences.outputs_unified(kernel=_kernel_name(editor, call), repeats=tuple(repeats))


def _drop_hanging_outputs(editor: Editor, call: Node) -> Explanation | None:
    """Drop the outputs that no getitem takes and that write nothing, unless the kernel has another call."""
    kernel = call.inputs[0]
    results = editor.results(kernel)
    getitems = _getitems(editor, call)
    taken = {index for index, _ in getitems}
    kept = [index for index, result in enumerate(results) if index in taken or has_effect(result)]
    if len(kept) == len(results) or editor.user_count(kernel) > 1:
        return None
    new_index = {old: new for new, old in enumerate(kept)}
    for index, item in getitems:
        _set_index(editor, item, new_index[index])
    set_results(editor, kernel, [results[index] for index in kept])
    editor.update(call.id, type=editor.output(kernel).type)
    if len(kept) == 1:  # the call now gives the value itself
        editor.replace({item.id: call.id for _, item in getitems})
    dropped = tuple((index, result.name) for index, result in enumerate(results) if index not in new_index)
    return sentences.outputs_dropped(kernel=_kernel_name(editor, call), dropped=dropped, left=len(kept))
