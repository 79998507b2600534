"""The areas as they stood after some of a planner's decisions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from gkviz.ir import Decision, Regroup
from gkviz.planning.plan import Area, Plan


@dataclass(eq=False)
class _Group:
    ops: list[str]
    copies: list[str] = field(default_factory=list)


def replayed(ops: Iterable[str], decisions: Iterable[Decision]) -> Plan:
    groups = {op: _Group([op]) for op in ops}
    for action, names in (c for decision in decisions for c in decision.changes if isinstance(c, Regroup)):
        first = groups[names[0]]
        first.copies += names[1:] if action == "copy" else ()
        for name in names:
            if action == "merge" and (other := groups[name]) is not first:
                first.ops, first.copies = first.ops + other.ops, first.copies + other.copies
                groups |= dict.fromkeys(other.ops, first)
            elif action == "detach":
                groups[name].ops.remove(name)
                groups[name] = _Group([name])
    return Plan(tuple(Area(tuple(one.ops), recomputed=tuple(one.copies)) for one in dict.fromkeys(groups.values())))
