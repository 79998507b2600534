"""If, Loop and Scan. What constants decide is decided while reading."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gkviz.frontends.onnx.operators.terms import sliced, stacked
from gkviz.frontends.onnx.refusals import Refused, supported
from gkviz.frontends.onnx.site import Site, term_of
from gkviz.frontends.onnx.types import UNKNOWN_SIZE
from gkviz.ir import FUNCTION, UNKNOWN, Node, TensorType, TupleType, Type
from gkviz.ir.calls import set_results
from gkviz.ops.table import require

ALWAYS_UNROLLED = 32  # iterations; an unrolled body may use the iteration number in a shape, or reshape its state
MAX_UNROLLED = 4096  # iterations of a Scan, or of a Loop with scan outputs, which are read only by unrolling


class _ScanAxis(NamedTuple):
    """The axis along which a Scan reads an input or stacks an output."""

    axis: int
    reverse: bool


def _if(site: Site) -> list[Node]:
    """A Switch between two functions and a call of it, or just one branch if the condition is a constant."""
    reader, editor = site.reader, site.editor
    (condition,) = site.given_operands
    then_branch, else_branch = site.attributes["then_branch"], site.attributes["else_branch"]
    count = len(site.proto.output)
    fits = len(then_branch.output) == count and len(else_branch.output) == count
    require(fits, f"its branches do not each give {count} outputs")
    if isinstance(condition.value, np.ndarray):
        return reader.read_graph(then_branch if condition.value.item() else else_branch, {})

    then_graph = editor.function("then").id
    else_graph = editor.function("else").id
    then_results = reader.in_branch(then_graph).read_graph(then_branch, {})
    else_results = reader.in_branch(else_graph).read_graph(else_branch, {})
    set_results(editor, then_graph, then_results)
    set_results(editor, else_graph, else_results)
    types = [_common_type(one.type, other.type) for one, other in zip(then_results, else_results, strict=True)]
    call = _switch(site, reader.graph, condition, [then_graph, else_graph], _result_type(types))
    return site.unpack(call, count)


def _common_type(one: Type, other: Type) -> Type:
    """The type of a value that has either: float32[2, 3] and float32[2, 4] give float32[2, ?]."""
    if isinstance(one, TensorType) and isinstance(other, TensorType) and len(one.shape) == len(other.shape):
        require(one.dtype == other.dtype, f"one branch gives a {one}, and the other a {other}")
        shape = [a if a == b else UNKNOWN_SIZE for a, b in zip(one.shape, other.shape, strict=True)]
        return TensorType(shape, one.dtype)
    return one if one == other else UNKNOWN


def _result_type(types: Sequence[Type]) -> Type:
    """The type of a function that returns values of these types."""
    return types[0] if len(types) == 1 else TupleType(tuple(types))


def _switch(site: Site, graph: int, condition: Node, functions: Sequence[int], type_: Type) -> Node:
    """Add to `graph` a call of the first of two functions if `condition` holds, and else of the second."""
    chosen = site.editor.apply(graph, "Switch", [condition.id, *functions], FUNCTION, **site.fields)
    return site.editor.call(graph, [chosen.id], type_, **site.fields)


def _loop(site: Site) -> list[Node]:
    """Unroll a loop while its trip count and its condition are known, and leave the rest to `_while`.

    The body maps (iteration number, condition, *state) to (condition, *state, *scan outputs).
    """
    editor, body = site.editor, site.attributes["body"]
    limit = site.operand(0)
    has_condition = site.operand(1) is not None  # without one, the condition that the body gives is ignored
    condition = site.operand(1) or editor.constant(np.array(True))
    state = [operand for operand in site.operands[2:] if operand is not None]
    has_scan_outputs = len(body.output) > 1 + len(state)

    def known(node: Node) -> Any:
        """A scalar's value, or None. Only a loop that has to be unrolled may turn weights into constants for it."""
        value = site.reader.builder.value(node) if has_scan_outputs else node.value
        return None if value is None else value.item()

    trip_count = None if limit is None else known(limit)
    max_unrolled = MAX_UNROLLED if has_scan_outputs else ALWAYS_UNROLLED
    rows: list[list[Node]] = []  # the scan outputs of each unrolled iteration
    if trip_count is not None and trip_count <= max_unrolled:
        while len(rows) < trip_count and known(condition):
            number = editor.constant(np.array(len(rows)))
            next_condition, *results = _read_body(site, site.reader.graph, [number, condition, *state])
            if has_condition:
                condition = next_condition
            state = results[: len(state)]
            rows.append(results[len(state) :])
        has_ended = len(rows) == trip_count or known(condition) is not None
        if has_ended:
            supported(bool(rows) or not has_scan_outputs, "a loop that has scan outputs and takes no turn")
            return state + [_stack(site, column, axis=0) for column in zip(*rows, strict=True)]
    if has_scan_outputs:
        raise Refused(f"a loop with scan outputs must take a known number of turns, of {MAX_UNROLLED:,} at most")
    number = editor.constant(np.array(len(rows)))
    return _while(site, [number, condition, *state], limit=limit, has_condition=has_condition)


def _while(site: Site, initial: Sequence[Node], *, limit: Node | None, has_condition: bool) -> list[Node]:
    """A loop as three functions, and a call of the first with the `initial` values. It returns the final state.

    while(number, condition, *state) = turn() if number < limit and condition else leave()
    turn() = while(number + 1, *body(number, condition, *state))
    leave() = state
    """
    editor = site.editor
    result_type = _result_type([node.type for node in initial[2:]])
    header = editor.function("while", {"is_while_header": 1}).id
    names = [str(value.name) for value in site.attributes["body"].input]
    params = editor.parameters(header, zip(names, [node.type for node in initial], strict=True))
    number, condition, *state = params
    turn = editor.function("turn").id
    leave = editor.function("leave").id

    body_condition, *next_state = _read_body(site, turn, params)
    for before, after in zip(state, next_state, strict=True):
        change = f"whose state {before.name} changes from {before.type} to {after.type}"
        supported(before.type == after.type, f"a loop of over {ALWAYS_UNROLLED} turns, or an unknown number, {change}")
    next_number = term_of(number) + 1
    next_condition = term_of(body_condition if has_condition else condition).reshape(condition.tensor.shape)
    arguments = site.emit([next_number, next_condition], graph=turn) + next_state
    editor.set_output(turn, editor.call(turn, [header, *(node.id for node in arguments)], result_type, **site.fields))
    set_results(editor, leave, state)

    continues = term_of(condition)
    if limit is not None:
        within_limit = term_of(number) < term_of(limit)
        continues = within_limit & continues if has_condition else within_limit
    (test,) = site.emit([continues], graph=header)
    editor.set_output(header, _switch(site, header, test, [turn, leave], result_type))

    call = editor.call(site.reader.graph, [header, *(node.id for node in initial)], result_type, **site.fields)
    return site.unpack(call, len(state))


def _scan(site: Site) -> list[Node]:
    """Unroll a Scan. Its body maps (*state, *a slice of each scanned input) to (*state, *scan outputs)."""
    operands = site.given_operands
    count = site.attributes["num_scan_inputs"]
    require(0 < count <= len(operands), f"it cannot scan {count} of {len(operands)} inputs")
    state = operands[:-count]
    scanned = [term_of(node) for node in operands[-count:]]
    inputs = list(zip(scanned, _scan_axes(site, "input", count), strict=True))

    lengths = {x.shape[x.axis(along.axis)] for x, along in inputs}
    require(len(lengths) == 1, "its scanned inputs differ in length")
    (length,) = lengths
    supported(0 < length <= MAX_UNROLLED, f"a scan of {length:,} turns")

    rows = []  # the scan outputs of each iteration
    for step in range(length):
        slices = [sliced(x, {x.axis(along.axis): length - 1 - step if along.reverse else step}) for x, along in inputs]
        results = _read_body(site, site.reader.graph, state + site.emit(slices))
        state = results[: len(state)]
        rows.append(results[len(state) :])

    columns = zip(*rows, strict=True)
    outputs = []
    for column, along in zip(columns, _scan_axes(site, "output", len(rows[0])), strict=True):
        outputs.append(_stack(site, column[::-1] if along.reverse else column, along.axis))
    return state + outputs


def _scan_axes(site: Site, side: str, count: int) -> list[_ScanAxis]:
    """How each of a Scan's `count` tensors is traversed, on the `side` "input" or "output"."""
    axes = site.attributes.get(f"scan_{side}_axes", [0] * count)
    directions = site.attributes.get(f"scan_{side}_directions", [0] * count)
    return [_ScanAxis(axis, reverse=bool(direction)) for axis, direction in zip(axes, directions, strict=True)]


def _read_body(site: Site, graph: int, arguments: Sequence[Node]) -> list[Node]:
    """Add the ops of one iteration to `graph`, and return the body's outputs."""
    body = site.attributes["body"]
    require(len(body.input) == len(arguments), f"its body takes {len(body.input)} inputs, not {len(arguments)}")
    inputs = {value.name: argument for value, argument in zip(body.input, arguments, strict=True)}
    return site.reader.in_loop(graph).read_graph(body, inputs)


def _stack(site: Site, items: Sequence[Node], axis: int) -> Node:
    return site.emit([stacked([term_of(item) for item in items], axis)])[0]


READERS: dict[str, Callable[[Site], list[Node]]] = {"If": _if, "Loop": _loop, "Scan": _scan}
