"""What the inliner asks about a call site: its gates, and its criteria."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

from gkviz.ir import Editor, Kind, Node
from gkviz.ir.calls import scope
from gkviz.ir.dag import reachable
from gkviz.ir.errors import not_one_of
from gkviz.ir.words import count

Verdict: TypeAlias = tuple[bool, str]  # whether it holds, and the values that it saw


class CallGraph:
    """Which functions each function names. The inliner says when one has changed."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._named: dict[int, dict[int, list[Node]]] = {}
        self._branching: dict[int, bool] = {}

    def forget(self, graph: int) -> None:
        self._named.pop(graph, None)
        self._branching.pop(graph, None)

    def named(self, graph: int) -> dict[int, list[Node]]:
        """The functions that a graph names, each with the nodes that name it."""
        if graph not in self._named:
            found = self._named[graph] = defaultdict(list)
            for node in self._editor.members(graph):
                for operand in self._editor.operands(node):
                    if operand.is_function:
                        found[operand.id].append(node)
        return self._named[graph]

    def is_recursive(self, graph: int) -> bool:
        return graph in reachable(self.named(graph), self.named)

    def has_branch(self, graph: int) -> bool:
        """Whether the function, or one that it calls or binds, chooses a branch at run time."""

        def entered(function: int) -> Iterator[int]:
            for callee, nodes in self.named(function).items():
                if any(node.inputs[0] == callee and (node.kind is Kind.CALL or node.op == "Partial") for node in nodes):
                    yield callee

        return any(map(self._branches_itself, reachable([graph], entered)))

    def _branches_itself(self, graph: int) -> bool:
        if graph not in self._branching:
            switches = (node for node in self._editor.members(graph) if node.op == "Switch")
            self._branching[graph] = any(self._editor[node.inputs[0]].kind is not Kind.CONSTANT for node in switches)
        return self._branching[graph]


class CallSite:
    """A direct call, as a criterion sees it."""

    def __init__(self, editor: Editor, calls: CallGraph, call: Node) -> None:
        self.editor = editor
        self.calls = calls
        self.call = call
        self.caller = editor[call.graph]
        self.callee = editor[call.inputs[0]]

    @cached_property
    def uses(self) -> int:
        """How often the callee is named."""
        return max(self.editor.user_count(self.callee.id), self.call.inputs.count(self.callee.id))

    @cached_property
    def size(self) -> int:
        """The callee's nodes, counting its return and not its parameters."""
        return len(self.editor.members(self.callee.id)) - len(self.callee.value.params)

    @cached_property
    def is_recursive(self) -> bool:
        return self.calls.is_recursive(self.callee.id)


Criterion: TypeAlias = Callable[[CallSite], Verdict | bool]


def _flag(function: Node, name: str) -> Verdict:
    value = bool(function.attrs.get(name))
    return value, f"{function.name} {'has' if value else 'does not have'} the flag {name}"


def trivial(site: CallSite) -> Verdict:
    return (site.size <= 2, f"{site.callee.name} has {count(site.size, 'node')} with its return; the limit is 2")


def inline_inside(site: CallSite) -> Verdict:
    return _flag(site.caller, "inline_inside")


def core(site: CallSite) -> Verdict:
    return _flag(site.callee, "core")


def force_inline(site: CallSite) -> Verdict:
    return _flag(site.callee, "force_inline")


def not_recursive(site: CallSite) -> Verdict:
    return (not site.is_recursive, f"{site.callee.name} {'reaches' if site.is_recursive else 'never reaches'} itself")


def unique_use(site: CallSite) -> Verdict:
    return site.uses == 1, f"{site.callee.name} has {count(site.uses, 'use')}"


def direct_parent_call(site: CallSite) -> Verdict:
    if not site.is_recursive:
        return False, f"{site.callee.name} is not recursive"
    if site.uses != 1:
        return unique_use(site)
    nested = site.callee.id in scope(site.editor, site.caller.id)
    return (nested, f"{site.callee.name} is {'a' if nested else 'no'} closure of {site.caller.name}, and has one use")


CRITERIA = {
    one.__name__: one
    for one in (trivial, inline_inside, core, force_inline, not_recursive, unique_use, direct_parent_call)
}


def criterion(given: str | Criterion) -> Criterion:
    if not callable(given) and given not in CRITERIA:
        raise not_one_of("criterion", given, CRITERIA)
    return given if callable(given) else CRITERIA[given]


def verdict(test: Criterion, site: CallSite) -> Verdict:
    """A user's criterion may give a bare truth value."""
    answer = test(site)
    return answer if isinstance(answer, tuple) else (bool(answer), f"it gives {bool(answer)} for {site.callee.name}")


def flag_gates(callee: Node, pipeline_stages: int) -> Iterator[tuple[str, Verdict]]:
    """The gates that look at the callee alone."""
    for name in ("defer_inline", "stub", "output_no_recompute"):
        is_set, fact = _flag(callee, name)
        yield f"not {name}", (not is_set, fact)
    stage = callee.attrs.get("stage", -1)
    fact = f"{callee.name} is {'in no stage' if stage == -1 else f'stage {stage}'} of a pipeline of {pipeline_stages}"
    yield "not a pipeline stage", (stage == -1 or pipeline_stages <= 1, fact)


def argument_gate(site: CallSite) -> tuple[str, Verdict]:
    given, expected = len(site.call.inputs) - 1, len(site.callee.value.params)
    return "arguments match", (given == expected, f"{count(given, 'argument')} for {count(expected, 'parameter')}")
