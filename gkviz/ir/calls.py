"""Replacing a call by its body, and nodes by a call. When to do either is for the passes to decide."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gkviz.ir.dag import reachable
from gkviz.ir.editor import Editor
from gkviz.ir.nodes import Attrs, Graph, Kind, Node
from gkviz.ir.types import TupleType

_COPY_NUMBER = re.compile(r"\.\d+$")  # copies of Mul_1.1 are Mul_1.2 and so on, and not Mul_1.1.1


def scope(editor: Editor, graph: int) -> list[int]:
    """`graph`, and the closures that cannot be used without its nodes."""

    def dependants(function: int) -> Iterator[int]:
        for node in editor.members(function):
            yield from (user.graph for user in editor.users(node.id) if user.graph)
        if function != graph:
            yield from (user.graph for user in editor.users(function))

    return sorted(reachable([graph], dependants))


def clone(editor: Editor, nodes: Sequence[Node], given: dict[int, int]) -> dict[int, int]:
    """Copy `nodes`. The copies refer to each other, and to `given[n]` in place of any other node or graph `n`.

    Returns `given`, with the id of each node's copy added.
    """
    new = given | {node.id: editor.new_id() for node in nodes}

    def mapped(ids: Iterable[int]) -> tuple[int, ...]:
        return tuple(new.get(node_id, node_id) for node_id in ids)

    for node in nodes:
        name, value = node.name, node.value
        if node.kind not in (Kind.PARAMETER, Kind.RETURN):
            name = editor.numbered(_COPY_NUMBER.sub("", name) + ".")
        if node.is_function:
            value = Graph(mapped(value.params), new[value.ret])
        copy = node._replace(
            id=new[node.id],
            name=name,
            graph=new.get(node.graph, node.graph),
            inputs=mapped(node.inputs),
            after=mapped(node.after),
            value=value,
            origin=node.id,
        )
        editor.add(copy)
    return new


def closures_of(editor: Editor, graph: int) -> list[Node]:
    """Every node of the closures in a graph's scope, their function constants included."""
    nodes = []
    for function in scope(editor, graph):
        if function != graph:
            nodes += [editor[function], *editor.members(function)]
    return nodes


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
            editor.add_after(node_id, call.after)
    for waiter in editor.waiter_ids(call.id):
        editor.add_after(waiter, (*effects, *call.after))
    editor.add_after(editor[call.graph].value.ret, effects)
    editor.replace({call.id: output})
    return gained


def outline(editor: Editor, node_ids: Sequence[int], name: str, flags: Attrs, effects: Iterable[int]) -> Node:
    """Move nodes of one graph into a new function, and return the call that stands in for them.

    The nodes must be convex: no path may leave them and come back. `effects` are those that write.
    The function takes what the nodes read, constants aside, and returns those of them that others read.
    """
    nodes = [editor[node_id] for node_id in node_ids]
    inside = set(node_ids)
    users: list[int] = []
    outputs: list[Node] = []
    only_awaited: list[int] = []  # nothing outside reads them, but they must still run
    for node in nodes:
        outside_users = [user for user in editor.user_ids(node.id) if user not in inside]
        users += outside_users
        if any(editor.reads(user, node.id) for user in outside_users):
            outputs.append(node)
        elif outside_users:
            only_awaited.append(node.id)
    operands = (editor[used] for node in nodes for used in node.inputs if used not in inside)
    inputs = {operand.id: operand for operand in operands if operand.kind is not Kind.CONSTANT}

    function = editor.function(name, flags).id
    params = editor.parameters(function, ((_producer(editor, value).name, value.type) for value in inputs.values()))
    param_for = {operand: param.id for operand, param in zip(inputs, params, strict=True)}
    for node in nodes:
        editor.update(
            node.id,
            graph=function,
            inputs=tuple(param_for.get(used, used) for used in node.inputs),
            after=tuple(used for used in node.after if used in inside),
        )
    set_results(editor, function, outputs)
    editor.set_after(editor.ret(function).id, (*effects, *only_awaited))

    waits_for = {used for node in nodes for used in node.after} - inside
    call = editor.call(nodes[0].graph, [function, *inputs], editor.ret(function).type, after=tuple(sorted(waits_for)))
    if len(outputs) == 1:
        value_for = {outputs[0].id: call.id}
    else:
        value_for = {output.id: getitem(editor, call, index).id for index, output in enumerate(outputs)}
    call_for = dict.fromkeys(inside, call.id)
    for user in dict.fromkeys(users):
        editor.relink(user, inputs=value_for, after=call_for)
    return call


def _producer(editor: Editor, value: Node) -> Node:
    """The op inside a kernel that a call of it, or an item of that call, stands for. Any other node is its own."""
    if editor.calls_kernel(value):
        return editor.output(value.inputs[0])
    index = editor.item_index(value)
    if index is None:
        return value
    call = editor[value.inputs[0]]
    if not editor.calls_kernel(call):
        return value
    output = editor.output(call.inputs[0])
    results = output.inputs if output.op == "MakeTuple" else (output.id,)
    return editor[results[index]] if index < len(results) else value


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
