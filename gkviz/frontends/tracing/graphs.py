"""Tracing a Python function into a graph, and calling such a graph."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.frontends.tracing.recorder import UNNAMED, Recorder, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.ir import Attrs, Kind, Node, TensorType, TupleType
from gkviz.ir.calls import closures_of

MAX_DEPTH = 50  # of kept functions inside each other


class Traced(NamedTuple):
    function: Node
    arguments: list[Any]  # what its parameters stood for
    results: list[Tensor]  # the tensors that it returned, flattened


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
        if type(argument) in (tuple, list):
            return type(argument)(declare(f"{name}_{i}", item) for i, item in enumerate(argument))
        if type(argument) is dict:
            return {key: declare(f"{name}_{key}", item) for key, item in argument.items()}
        if (type_ := type_of(name, argument)) is None:
            return argument
        while name in passed:
            name += "_"
        passed[name] = argument
        param = Tensor(recorder, recorder.editor.parameters(graph, [(name, type_)])[0])
        return param.standing_for([argument]) if isinstance(argument, Tensor) else param

    bound.arguments = type(bound.arguments)((name, declare(name, value)) for name, value in bound.arguments.items())
    results: list[Tensor] = []
    recorder.graphs.append(graph)
    try:
        recorder.editor.set_output(graph, _pack(recorder, body(*bound.args, **bound.kwargs), results))
    finally:
        recorder.graphs.pop()
    return Traced(recorder.editor[graph], list(passed.values()), results)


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
        return position.get(node.id, -node.id)

    return tuple((node.op, node.type, repr(node.attrs), *map(identify, editor.operands(node))) for node in nodes)


def call(recorder: Recorder, function: Node, targets: Sequence[Traced]) -> Any:
    """Call `function`, which is one of `targets` when the program runs."""
    arguments = [argument.node for argument in targets[0].arguments]
    node = recorder.call([function, *arguments], recorder.editor.output(targets[0].function.id).type)
    return unpack(recorder, node, zip(*(target.results for target in targets), strict=True))


def _pack(recorder: Recorder, result: Any, leaves: list[Tensor]) -> Node:
    if result is None or isinstance(result, tuple | list):
        items = [_pack(recorder, item, leaves) for item in result or ()]
        return recorder.host("MakeTuple", items, TupleType(tuple(item.type for item in items)))
    if isinstance(result, dict):
        raise refusal("a traced function returns a tensor or a tuple of them, not a dict")
    leaves.append(lift(result))
    node = leaves[-1].node
    # A function that hands an input back hands back its present value.
    return recorder.op("Load", [node]) if node.kind is Kind.PARAMETER and len(recorder.graphs) > 1 else node


def unpack(recorder: Recorder, node: Node, sources: Iterator[Sequence[Tensor]]) -> Any:
    """A call's result as tensors. `sources` gives, for each in turn, the tensors that it may be."""
    if not isinstance(node.type, TupleType):
        return Tensor(recorder, node).standing_for(next(sources))
    items = (recorder.host("TupleGetItem", [node, lift(i).node], item) for i, item in enumerate(node.type.items))
    return tuple(unpack(recorder, item, sources) for item in items)
