"""The planners that have no rules."""

from __future__ import annotations

from dataclasses import dataclass

from gkviz.ir import Decision, Regroup
from gkviz.ir.words import count, listing
from gkviz.planning.plan import Plan
from gkviz.planning.planner import OpGraph, Proposal, alone


@dataclass(frozen=True)
class Unfused:
    """One kernel per op: the baseline."""

    name = "unfused"

    def propose(self, graph: OpGraph) -> Proposal:
        ops = graph.ops.values()
        decisions = (
            Decision(self.name, (op.name,), "kept apart", f"{op.label} stays alone: this planner never merges.")
            for op in ops
        )
        return Proposal(Plan(tuple(map(alone, ops))), tuple(decisions))


@dataclass(frozen=True)
class Given:
    """Proposes a plan that was made elsewhere."""

    plan: Plan
    name: str = "edited"

    def propose(self, graph: OpGraph) -> Proposal:
        decisions = []
        for area in self.plan.areas:
            if len(area.ops) > 1 or area.recomputed:
                changes = [Regroup("merge", area.ops), Regroup("copy", area.ops[:1] + area.recomputed)]
                sentence = f"The plan puts {count(len(area.ops), 'op')} in one area: {listing(area.ops)}."
                decisions.append(Decision(self.name, area.ops, "merged", sentence, changes=tuple(changes)))
        return Proposal(self.plan, tuple(decisions))
