"""What the inliner asks about a call site: its gates, and its criteria."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

from gkviz.ir import Check, Editor, Kind, Node
from gkviz.ir.calls import scope
from gkviz.ir.dag import reachable
from gkviz.ir.errors import not_one_of
from gkviz.ir.words import count

MAX_TRIVIAL_NODES = 2  # one op and the return
NO_STAGE = -1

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
        return any(self._branches_itself(function) for function in reachable([graph], self._entered))

    def _entered(self, graph: int) -> Iterator[int]:
        """The functions that a graph calls or binds, and does not only pass on."""
        for function, nodes in self.named(graph).items():
            callers = (node for node in nodes if node.kind is Kind.CALL or node.op == "Partial")
            if any(caller.inputs[0] == function for caller in callers):
                yield function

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
    fact = f"{site.callee.name} has {count(site.size, 'node')} with its return; the limit is {MAX_TRIVIAL_NODES}"
    return site.size <= MAX_TRIVIAL_NODES, fact


def inline_inside(site: CallSite) -> Verdict:
    return _flag(site.caller, "inline_inside")


def core(site: CallSite) -> Verdict:
    return _flag(site.callee, "core")


def force_inline(site: CallSite) -> Verdict:
    return _flag(site.callee, "force_inline")


def not_recursive(site: CallSite) -> Verdict:
    if site.is_recursive:
        return False, f"{site.callee.name} reaches itself"
    return True, f"{site.callee.name} never reaches itself"


def unique_use(site: CallSite) -> Verdict:
    return site.uses == 1, f"{site.callee.name} has {count(site.uses, 'use')}"


def direct_parent_call(site: CallSite) -> Verdict:
    """Whether this is the one use of a recursive closure, by the function that holds it: a loop's first entry."""
    if not site.is_recursive:
        return False, f"{site.callee.name} is not recursive"
    if site.uses != 1:
        return unique_use(site)
    if site.callee.id in scope(site.editor, site.caller.id):
        return True, f"{site.callee.name} is a closure of {site.caller.name}, and has one use"
    return False, f"{site.callee.name} is not a closure of {site.caller.name}"


CRITERIA: dict[str, Criterion] = {
    "trivial": trivial,
    "inline_inside": inline_inside,
    "core": core,
    "force_inline": force_inline,
    "not_recursive": not_recursive,
    "unique_use": unique_use,
    "direct_parent_call": direct_parent_call,
}


def criterion(given: str | Criterion) -> Criterion:
    """A criterion from its name, or the user's own function."""
    if callable(given):
        return given
    if given not in CRITERIA:
        raise not_one_of("criterion", given, CRITERIA)
    return CRITERIA[given]


def check(group: str, test: Criterion, site: CallSite) -> Check:
    """Apply a criterion. One of the user's may give a bare truth value."""
    answer = test(site)
    if not isinstance(answer, tuple):
        answer = bool(answer), f"it gives {bool(answer)} for {site.callee.name}"
    label = getattr(test, "__name__", "own criterion").replace("_", " ")
    return Check(group, label, *answer)


def flag_gates(callee: Node, pipeline_stages: int) -> Iterator[Check]:
    """The gates that look at the callee alone."""
    for name in ("defer_inline", "stub", "output_no_recompute"):
        is_set, fact = _flag(callee, name)
        yield Check("gates", f"not {name}", not is_set, fact)
    stage = callee.attrs.get("stage", NO_STAGE)
    place = "in no stage" if stage == NO_STAGE else f"stage {stage}"
    fact = f"{callee.name} is {place} of a pipeline of {pipeline_stages}"
    yield Check("gates", "not a pipeline stage", stage == NO_STAGE or pipeline_stages <= 1, fact)


def argument_gate(site: CallSite) -> Check:
    given = len(site.call.inputs) - 1
    expected = len(site.callee.value.params)
    fact = f"{count(given, 'argument')} for {count(expected, 'parameter')}"
    return Check("gates", "arguments match", given == expected, fact)
