"""Tracing whole functions: the program itself, the functions that it keeps, and control flow."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import UNNAMED, Recorder, active, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.ir import FUNCTION, Attrs, InputError, Kind, Node, TensorType, TupleType, Type
from gkviz.ir.calls import closures_of
from gkviz.ir.types import ITEMSIZE
from gkviz.program import Program
from gkviz.program.effects import order_as_created

FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stage", "stub")


def trace(function: Callable[..., Any], *inputs: Any, **named_inputs: Any) -> Program:
    """Record what a NumPy function does. Give a TensorType, or an example array, for each of its inputs."""
    if not callable(function):
        raise InputError(f"trace takes a function, not a {type(function).__name__}")
    function = getattr(function, "traced", function)
    try:
        bound = inspect.signature(function).bind(*inputs, **named_inputs)
    except (TypeError, ValueError) as error:
        raise InputError(f"the inputs do not fit {_name(function)}: {error}") from None
    recorder = Recorder()
    editor = recorder.editor
    editor.entry = editor.function(_name(function)).id
    token = active.set(recorder)
    try:
        _fill(recorder, editor.entry, function, bound, _input_type)
    finally:
        active.reset(token)
    order_as_created(editor, [editor.entry, *(kept.id for kept in recorder.functions.values())])
    editor.remove_unreachable()
    for node in [editor[node_id] for node_id in sorted(editor.nodes) if editor[node_id].name == UNNAMED]:
        editor.update(node.id, name=editor.numbered(f"{node.op or 'call'}_"))
    return Program(editor.snapshot(), _name(function))


def function(body: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """Keep a function as a subgraph when it is traced. `flags` are the inliner's, such as `defer_inline=True`."""
    for flag in flags.keys() - set(FLAGS):
        raise InputError(f"there is no function flag {flag!r}; choose from {', '.join(FLAGS)}")
    if body is None:
        return functools.partial(function, **flags)

    @functools.wraps(body)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (recorder := active.get()) is None:
            return body(*args, **kwargs)
        callee, arguments = _keep(recorder, body, flags, args, kwargs)
        return _call(recorder, callee, [callee], arguments)

    wrapper.traced = body  # type: ignore[attr-defined]
    return wrapper


def cond(condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """`if_true(*operands)` if the one-element `condition` holds, else `if_false(*operands)`."""
    if not isinstance(condition, Tensor):
        return (if_true if condition else if_false)(*operands)
    recorder = _recorder_for(condition)
    branches, arguments = _branches(recorder, [if_true, if_false], operands)
    return _call(recorder, recorder.host("Switch", [condition.node, *branches], FUNCTION), branches, arguments)


def switch(index: Any, functions: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """`functions[index](*operands)`."""
    if not isinstance(index, Tensor):
        return functions[np.asarray(index).item()](*operands)
    recorder = _recorder_for(index)
    branches, arguments = _branches(recorder, functions, operands)
    table = recorder.host("MakeTuple", branches, TupleType((FUNCTION,) * len(branches)))
    return _call(recorder, recorder.host("switch_layer", [index.node, table], FUNCTION), branches, arguments)


def while_loop(condition: Callable[..., Any], body: Callable[..., Any], *state: Any) -> Any:
    """Replace `state` by `body(*state)` while `condition(*state)` holds. One value of state needs no tuple."""

    def advance(values: Sequence[Any]) -> tuple[Any, ...]:
        result = body(*values)
        return (result,) if len(state) == 1 else tuple(result)

    def finish(values: Sequence[Any]) -> Any:
        return values[0] if len(state) == 1 else tuple(values)

    if (recorder := active.get()) is None:
        while condition(*state):
            state = advance(state)
        return finish(state)

    # As in MindSpore, a header chooses between the body, which calls the header again, and the exit.
    start = [lift(value) for value in state]
    types = TupleType(tuple(value.node.type for value in start))
    header = recorder.editor.function("while", {"is_while_header": 1})

    def loop(*values: Tensor) -> Any:
        def turn() -> Any:
            pairs = zip(advance(values), start, strict=False)
            following = [lift(new, None if hasattr(new, "dtype") else old.dtype).node for new, old in pairs]
            if (found := TupleType(tuple(node.type for node in following))) != types:
                raise refusal(f"the loop's body must keep its state {types}, and gives {found}")
            return _unpack(
                recorder, recorder.call([header, *following], finish(types.items) if len(state) == 1 else types)
            )

        def leave() -> Any:
            return finish(values)

        return cond(lift(condition(*values)), turn, leave)

    _fill(recorder, header.id, loop, inspect.signature(loop).bind(*start), _argument_type)
    recorder.functions[header.id] = header
    return _call(recorder, header, [header], start)


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


def _recorder_for(selector: Tensor) -> Recorder:
    if selector.node.tensor.size != 1:
        raise refusal(f"a branch is chosen by one element, not by a {selector.node.type}; use np.where")
    recorder = active.get()
    assert recorder
    return recorder


def _input_type(name: str, example: Any) -> TensorType:
    if not isinstance(example, TensorType) and not hasattr(example, "dtype"):
        raise InputError(f"the input {name} needs a TensorType or an example array, not a {type(example).__name__}")
    type_ = example if isinstance(example, TensorType) else TensorType.of(example)
    if type_.dtype not in ITEMSIZE or not type_.static:
        raise InputError(
            f"the input {name} is a {type_}; it needs known sizes, and a dtype among {', '.join(ITEMSIZE)}"
        )
    return type_


def _argument_type(name: str, argument: Any) -> TensorType | None:
    return argument.node.tensor if isinstance(argument, Tensor) else None


def _fill(
    recorder: Recorder,
    graph: int,
    body: Callable[..., Any],
    bound: inspect.BoundArguments,
    type_of: Callable[[str, Any], TensorType | None],
) -> list[Any]:
    """Trace `body` into `graph`. Arguments that have a type become parameters; they are returned in order."""
    passed = []

    def declare(name: str, argument: Any) -> Any:
        if type(argument) in (tuple, list):
            return type(argument)(declare(f"{name}_{i}", item) for i, item in enumerate(argument))
        if type(argument) is dict:
            return {key: declare(f"{name}_{key}", item) for key, item in argument.items()}
        if (type_ := type_of(name, argument)) is None:
            return argument
        passed.append(argument)
        return Tensor(recorder, recorder.editor.parameters(graph, [(name, type_)])[0])

    bound.arguments = type(bound.arguments)((name, declare(name, value)) for name, value in bound.arguments.items())
    recorder.graphs.append(graph)
    try:
        recorder.editor.set_output(graph, _pack(recorder, body(*bound.args, **bound.kwargs)))
    finally:
        recorder.graphs.pop()
    return passed


def _keep(
    recorder: Recorder, body: Callable[..., Any], flags: Attrs, args: Sequence[Any], kwargs: Attrs
) -> tuple[Node, list[Tensor]]:
    """Trace a function anew, since what it captures may have changed, and reuse an earlier graph that is the same."""
    editor = recorder.editor
    graph = editor.function(UNNAMED, flags).id
    arguments = _fill(recorder, graph, body, inspect.signature(body).bind(*args, **kwargs), _argument_type)
    key = (_name(body), tuple(flags.items()), _fingerprint(recorder, graph))
    if key not in recorder.functions:
        recorder.functions[key] = editor.update(graph, name=editor.unique(_name(body)))
    return recorder.functions[key], arguments


def _fingerprint(recorder: Recorder, graph: int) -> Any:
    editor = recorder.editor
    nodes = editor.members(graph) + closures_of(editor, graph)
    position = {node.id: index for index, node in enumerate(nodes)}

    def identify(node: Node) -> Any:
        if isinstance(node.value, np.ndarray):
            return node.type, node.value.tobytes()
        return position.get(node.id, -node.id)

    return tuple((node.op, node.type, repr(node.attrs), *map(identify, editor.operands(node))) for node in nodes)


def _branches(
    recorder: Recorder, bodies: Sequence[Callable[..., Any]], operands: Sequence[Any]
) -> tuple[list[Node], list[Tensor]]:
    kept = [_keep(recorder, body, {}, operands, {}) for body in bodies]
    types = [recorder.editor.output(branch.id).type for branch, _ in kept]
    if len(set(types)) != 1:
        raise refusal(f"every branch must give the same types, and these give {' and '.join(map(str, types))}")
    return [branch for branch, _ in kept], kept[0][1]


def _call(recorder: Recorder, function: Node, targets: Sequence[Node], arguments: Sequence[Tensor]) -> Any:
    call = recorder.call([function, *(x.node for x in arguments)], recorder.editor.output(targets[0].id).type)
    return _unpack(recorder, call)


def _pack(recorder: Recorder, result: Any) -> Node:
    if result is None or isinstance(result, tuple | list):
        items = [_pack(recorder, item) for item in result or ()]
        return recorder.host("MakeTuple", items, TupleType(tuple(item.type for item in items)))
    if isinstance(result, dict):
        raise refusal("a traced function returns a tensor or a tuple of them, not a dict")
    node = lift(result).node
    # A function that hands an input back hands back its present value.
    return recorder.op("Load", [node]) if node.kind is Kind.PARAMETER and len(recorder.graphs) > 1 else node


def _unpack(recorder: Recorder, node: Node) -> Any:
    type_: Type = node.type
    if not isinstance(type_, TupleType):
        return Tensor(recorder, node)
    positions = (lift(np.array(index)).node for index in range(len(type_.items)))
    items = (recorder.host("TupleGetItem", [node, i], item) for i, item in zip(positions, type_.items, strict=True))
    return tuple(_unpack(recorder, item) for item in items)
