"""Tracing a Python function into a graph, and calling such a graph."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.frontends.tracing.recorder import UNNAMED, Recorder, obscured_refusal, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.frontends.tracing.trees import branches, leaves, mapped, rebuilt
from gkviz.ir import Attrs, Kind, Node, TensorType, TupleType, Type
from gkviz.ir.calls import closures_of

MAX_DEPTH = 50  # of kept functions inside each other


class Traced(NamedTuple):
    function: Node
    arguments: list[Any]  # what its parameters stood for
    result: Any  # what it returned, with a tensor for each leaf


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _tensor_type(name: str, argument: Any) -> TensorType | None:
    return argument.node.tensor if isinstance(argument, Tensor) else None


def fill(
    recorder: Recorder,
    graph: int,
    body: Callable[..., Any],
    bound: inspect.BoundArguments,
    type_of: Callable[[str, Any], TensorType | None] = _tensor_type,
) -> Traced:
    """Trace `body` into `graph`. The arguments that have a type become its parameters."""
    if len(recorder.graphs) > MAX_DEPTH:
        raise refusal(f"functions are nested more than {MAX_DEPTH} deep; write recursion as a gkviz.while_loop")
    passed: dict[str, Any] = {}

    def declare(name: str, argument: Any) -> Any:
        if (type_ := type_of(name, argument)) is None:
            return argument
        while name in passed:
            name += "_"
        passed[name] = argument
        param = Tensor(recorder, recorder.editor.parameters(graph, [(name, type_)])[0])
        param.is_scalar = isinstance(argument, np.generic)
        return param.standing_for([argument]) if isinstance(argument, Tensor) else param

    bound.arguments = {name: mapped(declare, value, name) for name, value in bound.arguments.items()}
    given = list(leaves(bound.arguments))
    recorder.graphs.append(graph)
    try:
        result = lifted(body(*bound.args, **bound.kwargs))
        if len(recorder.graphs) > 1 and list(map(id, leaves(bound.arguments))) != list(map(id, given)):
            raise refusal("a function cannot change a list or a dict that it is given; return the new one")
        recorder.editor.set_output(graph, _pack(recorder, result))
    except (TypeError, ValueError, IndexError) as error:
        if refused := obscured_refusal(recorder, error):
            raise refused from error
        raise
    finally:
        recorder.graphs.pop()
    return Traced(recorder.editor[graph], list(passed.values()), result)


def keep(recorder: Recorder, body: Callable[..., Any], flags: Attrs, args: Sequence[Any], kwargs: Attrs) -> Traced:
    """Trace a function anew, since what it captures may have changed, and reuse an earlier graph that is the same."""
    editor = recorder.editor
    graph = editor.function(UNNAMED, flags).id
    traced = fill(recorder, graph, body, inspect.signature(body).bind(*args, **kwargs))
    key = (name_of(body), tuple(flags.items()), _fingerprint(recorder, graph))
    if key not in recorder.functions:
        recorder.functions[key] = editor.update(graph, name=editor.unique(name_of(body)))
    return traced._replace(function=recorder.functions[key])


def _fingerprint(recorder: Recorder, graph: int) -> Any:
    editor = recorder.editor
    nodes = editor.members(graph) + closures_of(editor, graph)
    position = {node.id: index for index, node in enumerate(nodes)}

    def identify(node: Node) -> Any:
        if isinstance(node.value, np.ndarray):
            return node.type, node.value.tobytes()
        if isinstance(node.value, str):
            return node.value
        return position.get(node.id, -node.id)

    return tuple((node.op, node.type, repr(node.attrs), *map(identify, editor.operands(node))) for node in nodes)


def call(recorder: Recorder, function: Node, targets: Sequence[Traced]) -> Any:
    """Call `function`, which is one of `targets` when the program runs."""
    arguments = [argument.node for argument in targets[0].arguments]
    node = recorder.call([function, *arguments], packed_type(targets[0].result))
    return unpack(recorder, node, [target.result for target in targets])


def lifted(tree: Any) -> Any:
    return mapped(lambda _, leaf: lift(leaf), tree)


def packed_type(tree: Any) -> Type:
    items = branches(tree)
    return tree.node.type if items is None else TupleType(tuple(packed_type(item) for _, item in items))


def _pack(recorder: Recorder, tree: Any) -> Node:
    if (items := branches(tree)) is not None:
        return recorder.host("MakeTuple", [_pack(recorder, item) for _, item in items], packed_type(tree))
    node: Node = tree.node
    # A function that hands an input back hands back its present value.
    return recorder.op("Load", [node]) if node.kind is Kind.PARAMETER and len(recorder.graphs) > 1 else node


def unpack(recorder: Recorder, node: Node, sources: Sequence[Any]) -> Any:
    """A call's result, in the form of `sources`, which are the results that it may be."""
    if branches(sources[0]) is None:
        return Tensor(recorder, node).standing_for(sources)
    items = []
    for index, choices in enumerate(zip(*([item for _, item in branches(one) or ()] for one in sources), strict=True)):
        item = recorder.host("TupleGetItem", [node, lift(index).node], packed_type(choices[0]))
        items.append(unpack(recorder, item, choices))
    return rebuilt(sources[0], items)
