"""A plan in the making, as the changes that a planner's decisions hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from gkviz.ir import Decision, Regroup
from gkviz.planning.plan import Area, Plan


@dataclass(eq=False)
class _Group:
    ops: dict[str, None]  # an ordered set
    copies: list[str] = field(default_factory=list)


def changes_that_build(area: Area) -> tuple[Regroup, Regroup]:
    """The changes that make an area out of ops that are each on their own."""
    return Regroup("merge", area.ops), Regroup("copy", (area.ops[0], *area.recomputed))


def replayed(ops: Iterable[str], decisions: Iterable[Decision]) -> Plan:
    """The areas as they stood after some of a planner's decisions. Each op starts as an area of its own."""
    groups = {op: _Group({op: None}) for op in ops}
    for decision in decisions:
        for change in decision.changes:
            if isinstance(change, Regroup) and change.ops:
                _apply(change, groups)
    distinct = dict.fromkeys(groups.values())
    return Plan(tuple(Area(tuple(group.ops), recomputed=tuple(group.copies)) for group in distinct))


def _apply(change: Regroup, groups: dict[str, _Group]) -> None:
    first = groups[change.ops[0]]
    if change.action == "copy":
        first.copies += change.ops[1:]
    elif change.action == "merge":
        for name in change.ops:
            other = groups[name]
            if other is not first:
                first.ops |= other.ops
                first.copies += other.copies
                groups |= dict.fromkeys(other.ops, first)
    elif change.action == "detach":
        for name in change.ops:
            del groups[name].ops[name]
            groups[name] = _Group({name: None})
