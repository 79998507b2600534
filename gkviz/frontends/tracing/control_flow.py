"""Branches and loops, which work on traced tensors and on plain arrays alike."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.graphs import Traced, call, fill, keep, lifted, packed_type, unpack
from gkviz.frontends.tracing.operators import drop_counter_check
from gkviz.frontends.tracing.recorder import Recorder, active, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.frontends.tracing.trees import leaves, mapped, outline
from gkviz.ir import FUNCTION, TupleType


def cond(condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """`if_true(*operands)` if the one-element `condition` holds, else `if_false(*operands)`."""
    if not isinstance(condition, Tensor):
        return (if_true if condition else if_false)(*operands)
    recorder, branches = _branches(condition, [if_true, if_false], operands)
    chosen = recorder.host("Switch", [condition.node, *(branch.function for branch in branches)], FUNCTION)
    return call(recorder, chosen, branches)


def switch(index: Any, functions: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """`functions[index](*operands)`."""
    if not isinstance(index, Tensor):
        return functions[np.asarray(index).item()](*operands)
    recorder, branches = _branches(index, functions, operands)
    table = recorder.host("MakeTuple", [branch.function for branch in branches], TupleType((FUNCTION,) * len(branches)))
    return call(recorder, recorder.host("switch_layer", [index.node, table], FUNCTION), branches)


def _branches(
    selector: Tensor, bodies: Sequence[Callable[..., Any]], operands: Sequence[Any]
) -> tuple[Recorder, list[Traced]]:
    if selector.node.tensor.size != 1:
        raise refusal(f"a branch is chosen by one element, not by a {selector.node.type}; use np.where")
    recorder = active.get()
    assert recorder
    branches = [keep(recorder, body, {}, operands, {}) for body in bodies]
    types = [outline(branch.result, lambda leaf: str(leaf.node.type)) for branch in branches]
    if len(set(types)) != 1:
        raise refusal(f"every branch must give the same types, and these give {' and '.join(types)}")
    return recorder, branches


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

    start = lifted(state)
    while True:
        try:
            return _loop(recorder, condition, advance, finish, start)
        except _StateWidened as widened:
            start = widened.start


class _StateWidened(Exception):
    """A loop's variable is a Python number on some turns and a NumPy scalar on others, so it must be traced as both."""

    def __init__(self, start: tuple[Any, ...]) -> None:
        self.start = start


def _loop(
    recorder: Recorder,
    condition: Callable[..., Any],
    advance: Callable[..., tuple[Any, ...]],
    finish: Callable[..., Any],
    start: tuple[Any, ...],
) -> Any:
    """As in MindSpore, a header chooses between the body, which calls the header again, and the exit."""
    header = recorder.editor.function("while", {"is_while_header": 1})

    def loop(*values: Any) -> Any:
        def turn() -> Any:
            following = lifted(advance(values))
            _require_same_state(recorder, start, following)
            again = recorder.call([header, *(x.node for x in leaves(following))], packed_type(finish(start)))
            for first, before, after in zip(leaves(start), leaves(values), leaves(following), strict=True):
                drop_counter_check(recorder, first, before, after)
            return unpack(recorder, again, [finish(following)])

        def leave() -> Any:
            return finish(values)

        return cond(lift(condition(*values)), turn, leave)

    traced = fill(recorder, header.id, loop, inspect.signature(loop).bind(*start))
    recorder.functions[header.id] = header
    return call(recorder, header, [traced])


def _require_same_state(recorder: Recorder, start: tuple[Any, ...], following: tuple[Any, ...]) -> None:
    pairs = list(zip(leaves(start), leaves(following), strict=False))
    mixed = {position for position, (first, after) in enumerate(pairs) if _is_newly_mixed(first, after)}
    if mixed:
        positions = itertools.count()

        def widen(_: str, leaf: Tensor) -> Tensor:
            if next(positions) not in mixed:
                return leaf
            return Tensor(recorder, leaf.node).standing_for([leaf]).mark_python(surely=False)

        raise _StateWidened(mapped(widen, start))
    before, after = (outline(group, lambda leaf: leaf.kind) for group in (start, following))
    if before != after:
        raise refusal(f"a loop's body must keep the types of its state, {before}, and this gives {after}")


def _is_newly_mixed(first: Tensor, after: Tensor) -> bool:
    stops_being_python = first.is_python and not after.is_python
    becomes_python = after.may_be_python and not first.may_be_python
    return first.kind == after.kind and first.is_scalar and (stops_being_python or becomes_python)
