"""Replacing a call by its body, and nodes by a call. When to do either is for the passes to decide."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gkviz.ir.dag import reachable
from gkviz.ir.editor import Editor
from gkviz.ir.nodes import Attrs, Graph, Kind, Node
from gkviz.ir.types import TupleType


def scope(editor: Editor, graph: int) -> list[int]:
    """`graph`, and the closures that cannot be used without its nodes."""

    def dependants(function: int) -> Iterator[int]:
        for node in editor.members(function):
            yield from (user.graph for user in editor.users(node.id) if user.graph)
        if function != graph:
            yield from (user.graph for user in editor.users(function))

    return sorted(reachable([graph], dependants))


def clone(editor: Editor, nodes: Sequence[Node], given: dict[int, int]) -> dict[int, int]:
    """Copy `nodes`, and return the id of each copy. `given` holds stand-ins for other nodes and graphs."""
    new = given | {node.id: editor.new_id() for node in nodes}

    def renamed(ids: Iterable[int]) -> tuple[int, ...]:
        return tuple(new.get(node_id, node_id) for node_id in ids)

    for node in nodes:
        named = node.kind not in (Kind.PARAMETER, Kind.RETURN)
        copy = node._replace(
            id=new[node.id],
            name=editor.numbered(re.sub(r"\.\d+$", "", node.name) + ".") if named else node.name,
            graph=new.get(node.graph, node.graph),
            inputs=renamed(node.inputs),
            after=renamed(node.after),
            value=Graph(renamed(node.value.params), new[node.value.ret]) if node.is_function else node.value,
            origin=node.id,
        )
        editor.add(copy)
    return new


def closures_of(editor: Editor, graph: int) -> list[Node]:
    """Every node of the closures in a graph's scope, their function constants included."""
    inner = [function for function in scope(editor, graph) if function != graph]
    return [node for function in inner for node in (editor[function], *editor.members(function))]


def inline(editor: Editor, call: Node, *, move: bool) -> list[int]:
    """Replace a direct call by its body, and return the nodes that the caller gained.

    `move` takes the callee's own nodes, which only its sole user may do; otherwise they are cloned.
    """
    callee = call.inputs[0]
    arguments = {param.id: argument for param, argument in zip(editor.params(callee), call.inputs[1:], strict=True)}
    ret = editor.ret(callee)
    body = [node for node in editor.members(callee) if node.kind in (Kind.APPLY, Kind.CALL)]
    if move:
        new = arguments
        for node in body:
            editor.update(node.id, graph=call.graph)
        editor.replace(arguments)
    else:
        new = clone(editor, body + closures_of(editor, callee), arguments)
        for node in body:
            editor.update(new[node.id], graph=call.graph)
    gained = [new.get(node.id, node.id) for node in body]
    output = new.get(ret.inputs[0], ret.inputs[0])
    effects = {new.get(effect, effect) for effect in ret.after}

    # The body takes the call's place in the order of reads and writes.
    if call.after:
        for node_id in gained:
            editor.set_after(node_id, editor[node_id].after + call.after)
    for user in editor.users(call.id):
        if call.id in user.after:
            editor.set_after(user.id, {*user.after, *effects, *call.after})
    caller_ret = editor.ret(call.graph)
    editor.set_after(caller_ret.id, {*caller_ret.after, *effects})
    editor.replace({call.id: output})
    return gained


def outline(editor: Editor, node_ids: Sequence[int], name: str, flags: Attrs, effects: Iterable[int]) -> Node:
    """Move nodes of one graph into a new function, and return the call that stands in for them.

    The nodes must be convex: no path may leave them and come back. `effects` are those that write.
    """
    nodes = [editor[node_id] for node_id in node_ids]
    inside = set(node_ids)
    caller = nodes[0].graph
    users = {user.id: user for node in nodes for user in editor.users(node.id) if user.id not in inside}
    read_outside = {used for user in users.values() for used in user.inputs}
    awaited = {used for user in users.values() for used in user.after} & inside
    outputs = [node for node in nodes if node.id in read_outside]
    operands = (editor[used] for node in nodes for used in node.inputs if used not in inside)
    inputs = {operand.id: operand for operand in operands if operand.kind is not Kind.CONSTANT}

    function = editor.function(name, flags).id
    params = editor.parameters(function, ((_maker(editor, operand).name, operand.type) for operand in inputs.values()))
    new = {operand: param.id for operand, param in zip(inputs, params, strict=True)}
    for node in nodes:
        editor.update(
            node.id,
            graph=function,
            inputs=tuple(new.get(used, used) for used in node.inputs),
            after=tuple(used for used in node.after if used in inside),
        )
    set_results(editor, function, outputs)
    editor.set_after(editor.ret(function).id, {*effects, *(awaited - read_outside)})

    waits_for = {used for node in nodes for used in node.after} - inside
    call = editor.call(caller, [function, *inputs], editor.ret(function).type, after=tuple(sorted(waits_for)))
    values = [call] if len(outputs) == 1 else [getitem(editor, call, i) for i in range(len(outputs))]
    new = {output.id: value.id for output, value in zip(outputs, values, strict=True)}
    for user in users.values():
        editor.update(
            user.id,
            inputs=tuple(new.get(used, used) for used in user.inputs),
            after=tuple(sorted({call.id if used in inside else used for used in user.after})),
        )
    return call


def _maker(editor: Editor, value: Node) -> Node:
    """The op inside a kernel that a call of it, or an item of that call, stands for. Any other node is its own."""
    if editor.calls_kernel(value):
        return editor.output(value.inputs[0])
    if (index := editor.item_index(value)) is None or not editor.calls_kernel(call := editor[value.inputs[0]]):
        return value
    return next(iter(editor.results(call.inputs[0])[index:]), value)


def set_results(editor: Editor, graph: int, results: Sequence[Node]) -> None:
    """Make a graph return `results`: one as it is, any other number as a tuple."""
    editor.set_output(graph, results[0] if len(results) == 1 else make_tuple(editor, graph, results))


def make_tuple(editor: Editor, graph: int, items: Sequence[Node]) -> Node:
    type_ = TupleType(tuple(item.type for item in items))
    return editor.apply(graph, "MakeTuple", (item.id for item in items), type_)


def getitem(editor: Editor, source: Node, index: int) -> Node:
    assert isinstance(source.type, TupleType)
    position = editor.constant(np.array(index))
    return editor.apply(source.graph, "TupleGetItem", (source.id, position.id), source.type.items[index])
