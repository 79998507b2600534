"""Branches and loops, which work on traced tensors and on plain arrays alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gkviz.frontends.tracing.graphs import Traced, call, fill, keep, lifted, packed_type, unpack
from gkviz.frontends.tracing.recorder import Recorder, active, refusal
from gkviz.frontends.tracing.tensor import Tensor, lift
from gkviz.frontends.tracing.trees import leaves, outline
from gkviz.ir import FUNCTION, TupleType
from gkviz.ir.dag import reachable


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

    # As in MindSpore, a header chooses between the body, which calls the header again, and the exit.
    start = lifted(state)
    header = recorder.editor.function("while", {"is_while_header": 1})

    def loop(*values: Any) -> Any:
        def turn() -> Any:
            following = lifted(advance(values))
            before, after = (outline(group, lambda leaf: leaf.kind) for group in (start, following))
            if before != after:
                raise refusal(f"a loop's body must keep the types of its state, {before}, and this gives {after}")
            for old, new in zip(leaves(values), leaves(following), strict=True):
                if old.kind == "Python int" and _is_multiplied(recorder, old, new):
                    raise refusal(
                        "a Python int that a loop multiplies may outgrow 64 bits; start it at 1.0, or at np.int64(1)"
                    )
            again = recorder.call([header, *(x.node for x in leaves(following))], packed_type(finish(start)))
            return unpack(recorder, again, [finish(following)])

        def leave() -> Any:
            return finish(values)

        return cond(lift(condition(*values)), turn, leave)

    traced = fill(recorder, header.id, loop, inspect.signature(loop).bind(*start))
    recorder.functions[header.id] = header
    return call(recorder, header, [traced])


def _is_multiplied(recorder: Recorder, old: Tensor, new: Tensor) -> bool:
    editor = recorder.editor
    between = reachable([new.node.id], lambda key: editor[key].inputs)
    between &= reachable([old.node.id], lambda key: (user.id for user in editor.users(key)))
    return any(editor[key].op in ("Mul", "Pow", "LeftShift") for key in between)
