"""The planners that have no rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gkviz.ir import Decision
from gkviz.ir.errors import described
from gkviz.planning import sentences
from gkviz.planning.area_graph import running_order
from gkviz.planning.carry_over import carried_over
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, Planner, Proposal, alone
from gkviz.planning.regroup import changes_that_build
from gkviz.planning.repair import without_cycles


@dataclass(frozen=True)
class Unfused:
    """One kernel per op: the baseline."""

    name = "unfused"

    def propose(self, graph: OpGraph) -> Proposal:
        ops = graph.ops.values()
        decisions = (Decision(self.name, (op.name,), "kept apart", sentences.never_merged(op=op.label)) for op in ops)
        return Proposal(Plan(tuple(map(alone, ops))), tuple(decisions))


@dataclass(frozen=True)
class Given:
    """Proposes a plan that was made elsewhere."""

    plan: Plan
    name: str = "given"

    def propose(self, graph: OpGraph) -> Proposal:
        plan = carried_over(self.plan, graph)
        return Proposal(plan, tuple(describe(self.name, plan.areas)))


@dataclass(frozen=True)
class AsClustered:
    """Splits nothing: each cluster is an area. It is what runs where the splitter is switched off."""

    name = "unsplit"

    def propose(self, graph: OpGraph) -> Proposal:
        whole = [Area(tuple(op.name for op in cluster.ops)) for cluster in graph.clusters]
        decisions = list(describe(self.name, whole))
        plan = without_cycles(graph, [*whole, *map(alone, graph.loose_ops)], self.name, decisions)
        return Proposal(plan, tuple(decisions))


@dataclass(frozen=True)
class Guarded:
    """A user's planner. If it fails, or proposes nonsense, every cluster stays whole."""

    planner: Planner

    @property
    def name(self) -> str:
        return self.planner.name

    def propose(self, graph: OpGraph) -> Proposal:
        try:
            return _checked(self.planner.propose(graph), graph)
        except Exception as error:  # the planner is the user's
            explanation = sentences.planner_failed(planner=self.name, error=described(error))
        plan, decisions = AsClustered().propose(graph)
        return Proposal(plan, (Decision(self.name, (), "refused", explanation, is_failure=True), *decisions))


def _checked(answer: object, graph: OpGraph) -> Proposal:
    """A user's answer as a Proposal. Raises if it is not one, or if its plan is not valid for the graph."""
    if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[0], Plan)):
        raise TypeError(f"propose must return a Proposal of a Plan and its decisions, not {answer!r:.60}")
    plan, decisions = answer[0], tuple(answer[1])
    for decision in decisions:
        if not isinstance(decision, Decision):
            raise TypeError(f"each of its decisions must be a Decision, not {decision!r:.60}")
    plan.require_made_for(graph.summaries)
    running_order(graph, plan)
    return Proposal(plan, decisions)


def describe(planner: str, areas: Iterable[Area]) -> Iterator[Decision]:
    """Decisions that build areas which came with no reasons."""
    for area in areas:
        if len(area.ops) > 1 or area.recomputed:
            explanation = sentences.area_given(ops=area.ops, copies=area.recomputed)
            yield Decision(planner, area.ops, "merged", explanation, changes=changes_that_build(area))
