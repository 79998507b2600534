"""How often each op runs in one run of a program, where its constants decide that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import InputError, Kind, Module, Node, TupleType, Type
from gkviz.ir.dag import reachable
from gkviz.ir.types import type_of
from gkviz.ops.host import muted
from gkviz.ops.meaning import compute, specialise
from gkviz.ops.table import Backend
from gkviz.planning.planner import is_compute
from gkviz.program.interpreter import Action, Interpreter

MAX_CALLS = 20_000  # a loop makes one or two in each turn; following them takes about a second


class RunCounts(NamedTuple):
    of_op: Mapping[str, int] | None  # by name; None if each op counts once
    per_turn: bool = False  # the program has a loop whose number of turns is not known


class _NotKnown(Exception):
    """The inputs choose a branch, or the program runs for too long to be followed."""


class _Data:
    """Stands for a tensor that depends on the inputs, or is more than one number."""

    size = 1

    def item(self) -> Any:
        raise _NotKnown


def run_counts(module: Module) -> RunCounts:
    """Follow the program with only its scalar constants, such as a loop's counter. `module` has no fused kernels."""
    if len(module.functions) == 1:
        return RunCounts(None)
    counts: Counter[str] = Counter()
    calls = 0

    def count_call() -> None:
        nonlocal calls
        calls += 1
        if calls > MAX_CALLS:
            raise _NotKnown

    def bind(node: Node) -> tuple[Action, tuple[int, ...]] | None:
        exact: Node | None = None

        def action(*operands: Any) -> Any:
            nonlocal exact
            counts[node.name] += 1
            is_scalar = getattr(node.type, "size", 0) == 1
            if not is_scalar or not all(isinstance(x, np.ndarray) and x.size == 1 for x in operands):
                return _data(node.type)
            exact = exact or specialise(node, [type_of(operand) for operand in operands])
            return compute(Backend(), exact, operands)

        return (action, node.inputs) if node.kind is Kind.APPLY else None

    try:
        with muted(), np.errstate(all="ignore"):
            Interpreter(module, bind, on_call=count_call)([_Data() for _ in module.params(module.entry)])
    except (_NotKnown, InputError):
        return RunCounts(None, per_turn=_has_loop(module))
    each_runs_once = all(counts[node.name] == 1 for node in module.steps.values() if is_compute(node))
    return RunCounts(None if each_runs_once else counts)


def _data(type_: Type) -> Any:
    return tuple(map(_data, type_.items)) if isinstance(type_, TupleType) else _Data()


def _has_loop(module: Module) -> bool:
    """A loop is a function that names itself, directly or through others."""
    named: dict[int, set[int]] = {function.id: set() for function in module.functions}
    for function, functions_named in named.items():
        for node in module.members[function]:
            functions_named.update(used for used in node.inputs if module[used].is_function)
    return any(function in reachable(named[function], named.__getitem__) for function in named)
