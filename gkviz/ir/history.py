"""What was decided, why, and what it changed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gkviz.ir.module import Module
from gkviz.ir.nodes import Node


class Check(NamedTuple):
    """One condition that was tested, with the values that it saw."""

    group: str
    condition: str
    passed: bool
    value: str = ""


class Change(NamedTuple):
    """A node that was added (no `before`), removed (no `after`) or rewritten."""

    id: int
    before: Node | None
    after: Node | None


class Regroup(NamedTuple):
    """A change to a plan in the making, where every op starts as an area of its own.

    `merge` joins the areas that hold `ops`. `detach` makes each of `ops` an area again.
    `copy` recomputes `ops[1:]` in the area that holds `ops[0]`.
    """

    action: Literal["merge", "detach", "copy"]
    ops: tuple[str, ...]


class Decision(NamedTuple):
    """One step of a pass or a planner. A refusal is a decision with no changes."""

    decider: str
    subjects: tuple[str, ...]  # names of nodes
    outcome: str
    sentence: str
    checks: tuple[Check, ...] = ()
    changes: tuple[Change | Regroup, ...] = ()
    is_failure: bool = False  # the decider raised an error or answered nonsense, and this is the fallback


def replay(checkpoint: Module, decisions: Iterable[Decision]) -> Module:
    """The program as it stood after `decisions` were carried out on `checkpoint`."""
    nodes = dict(checkpoint.nodes)
    for decision in decisions:
        for change in decision.changes:
            if isinstance(change, Change):
                if change.after is None:
                    del nodes[change.id]
                else:
                    nodes[change.id] = change.after
    return Module(nodes, checkpoint.entry, max(checkpoint.last_id, *nodes))
