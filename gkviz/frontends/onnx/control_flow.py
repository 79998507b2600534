"""If, Loop and Scan. What constants decide is decided while reading."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.onnx.functions import unpacked
from gkviz.frontends.onnx.operators.terms import sliced, stacked
from gkviz.frontends.onnx.refusals import Refused, supported
from gkviz.frontends.onnx.site import Site, term_of
from gkviz.ir import FUNCTION, UNKNOWN, Node, TensorType, TupleType, Type
from gkviz.ir.calls import set_results
from gkviz.ops.table import require

ALWAYS_UNROLLED = 32  # turns; unrolled, a body may use the turn's number in a shape, and change its state's
MAX_UNROLLED = 4096


def _if(site: Site) -> list[Node]:
    (condition,), reader, editor = filter(None, site.operands), site.reader, site.editor
    branches = [site.attributes[name] for name in ("then_branch", "else_branch")]
    count = len(site.proto.output)
    require(all(len(branch.output) == count for branch in branches), f"its branches do not each give {count} outputs")
    if isinstance(condition.value, np.ndarray):
        return reader.read_graph(branches[not condition.value.item()], {})
    functions = [editor.function(name).id for name in ("then", "else")]
    results = [reader.in_branch(one).read_graph(branch, {}) for one, branch in zip(functions, branches, strict=True)]
    for function, nodes in zip(functions, results, strict=True):
        set_results(editor, function, nodes)
    types = [_either(one.type, other.type) for one, other in zip(*results, strict=True)]
    return unpacked(site, _switch(site, reader.graph, condition, functions, _packed(types)), count)


def _either(one: Type, other: Type) -> Type:
    if isinstance(one, TensorType) and isinstance(other, TensorType) and len(one.shape) == len(other.shape):
        require(one.dtype == other.dtype, f"one branch gives a {one}, and the other a {other}")
        return TensorType((a if a == b else -1 for a, b in zip(one.shape, other.shape, strict=True)), one.dtype)
    return one if one == other else UNKNOWN


def _packed(types: Sequence[Type]) -> Type:
    return types[0] if len(types) == 1 else TupleType(tuple(types))


def _switch(site: Site, graph: int, condition: Node, functions: Sequence[int], type_: Type) -> Node:
    chosen = site.editor.apply(graph, "Switch", [condition.id, *functions], FUNCTION, **site.fields)
    return site.editor.call(graph, [chosen.id], type_, **site.fields)


def _loop(site: Site) -> list[Node]:
    editor, body = site.editor, site.attributes["body"]
    limit, given, *_ = [*site.operands, None, None]
    go, state = given or editor.constant(np.array(True)), list(filter(None, site.operands[2:]))
    collects = len(body.output) > 1 + len(state)

    def known(node: Node | None) -> Any:
        value = node and (site.reader.builder.value(node) if collects else node.value)
        return None if value is None else value.item()

    turns = known(limit)
    rows: list[list[Node]] = []  # what each unrolled turn adds to the scan outputs
    if turns is not None and turns <= (MAX_UNROLLED if collects else ALWAYS_UNROLLED):
        while len(rows) < turns and known(go):
            again, *results = _read_body(site, site.reader.graph, [editor.constant(np.array(len(rows))), go, *state])
            go, state = again if given else go, results[: len(state)]
            rows.append(results[len(state) :])
        if len(rows) == turns or known(go) is not None:
            supported(bool(rows) or not collects, "a loop that has scan outputs and takes no turn")
            return state + [_stack(site, column, 0) for column in zip(*rows, strict=True)]
    if collects:
        raise Refused(f"a loop with scan outputs must take a known number of turns, of {MAX_UNROLLED:,} at most")
    return _while(site, limit, bool(given), [editor.constant(np.array(len(rows))), go, *state])


def _while(site: Site, limit: Node | None, tests: bool, start: Sequence[Node]) -> list[Node]:
    """A header that chooses between a turn, which calls the header again, and the exit.

    Its state is the number of the turn, the condition, and the loop's own variables.
    """
    editor, result = site.editor, _packed([node.type for node in start[2:]])
    header = editor.function("while", {"is_while_header": 1}).id
    names = (str(value.name) for value in site.attributes["body"].input)
    number, go, *state = params = editor.parameters(header, zip(names, (node.type for node in start), strict=True))
    turn, leave = editor.function("turn").id, editor.function("leave").id

    again, *following = _read_body(site, turn, params)
    for before, after in zip(state, following, strict=True):
        change = f"whose state {before.name} changes from {before.type} to {after.type}"
        supported(before.type == after.type, f"a loop of over {ALWAYS_UNROLLED} turns, or an unknown number, {change}")
    carried = site.emit([term_of(number) + 1, term_of(again if tests else go).reshape(go.tensor.shape)], turn)
    editor.set_output(turn, editor.call(turn, [header, *(x.id for x in (*carried, *following))], result, **site.fields))
    set_results(editor, leave, state)

    holds = term_of(go)
    if limit:
        within = term_of(number).then("Less", term_of(limit))
        holds = within.then("LogicalAnd", holds) if tests else within
    editor.set_output(header, _switch(site, header, site.emit([holds], header)[0], [turn, leave], result))
    call = editor.call(site.reader.graph, [header, *(node.id for node in start)], result, **site.fields)
    return unpacked(site, call, len(state))


def _scan(site: Site) -> list[Node]:
    operands, attributes = list(filter(None, site.operands)), site.attributes
    count = attributes["num_scan_inputs"]
    require(0 < count <= len(operands), f"it cannot scan {count} of {len(operands)} inputs")
    state, scanned = operands[:-count], [term_of(node) for node in operands[-count:]]

    def layout(side: str, count: int) -> list[tuple[int, int]]:
        """The axis of each scanned tensor, and whether it runs backwards."""
        lists = (attributes.get(f"scan_{side}_{name}", [0] * count) for name in ("axes", "directions"))
        return list(zip(*lists, strict=True))

    inputs = [(x, x.axis(axis), back) for x, (axis, back) in zip(scanned, layout("input", count), strict=True)]
    turns, *others = {x.shape[axis] for x, axis, _ in inputs}
    require(not others, "its scanned inputs differ in length")
    supported(0 < turns <= MAX_UNROLLED, f"a scan of {turns:,} turns")
    rows = []
    for turn in range(turns):
        items = site.emit([sliced(x, {axis: turns - 1 - turn if back else turn}) for x, axis, back in inputs])
        results = _read_body(site, site.reader.graph, state + items)
        state = results[: len(state)]
        rows.append(results[len(state) :])
    outputs = zip(zip(*rows, strict=True), layout("output", len(rows[0])), strict=True)
    return state + [_stack(site, column[:: -1 if back else 1], axis) for column, (axis, back) in outputs]


def _read_body(site: Site, graph: int, arguments: Sequence[Node]) -> list[Node]:
    body = site.attributes["body"]
    require(len(body.input) == len(arguments), f"its body takes {len(body.input)} inputs, not {len(arguments)}")
    inputs = {value.name: argument for value, argument in zip(body.input, arguments, strict=True)}
    return site.reader.in_loop(graph).read_graph(body, inputs)


def _stack(site: Site, items: Sequence[Node], axis: int) -> Node:
    return site.emit([stacked(list(map(term_of, items)), axis)])[0]


READERS: dict[str, Callable[[Site], list[Node]]] = {"If": _if, "Loop": _loop, "Scan": _scan}
