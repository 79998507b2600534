"""Why two ops are not in one kernel, and what putting them there would do."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from gkviz.ir import Check, Decision, Node, PlanError
from gkviz.ir.dag import reachable
from gkviz.ir.words import listing
from gkviz.ops import OPS
from gkviz.ops.expansion import Expanded
from gkviz.planning import edits
from gkviz.planning.area_graph import CyclicPlan
from gkviz.planning.clusters import fusible_clusters
from gkviz.planning.costs import Cost, Pricer, change_in_words
from gkviz.planning.mindspore import MindSpore
from gkviz.planning.plan import Plan
from gkviz.planning.planner import Cluster, OpGraph, Planner, Proposal
from gkviz.planning.recorded import came_fused

_SILENT = {
    "unfused": "The unfused planner never merges.",
    "mindspore": "MindSpore's rules only merge an area with one that it reads, or that reads it.",
    "traffic": "The traffic planner joins such areas only if that saves time, and they share an input or are small.",
}


class WhyNot(NamedTuple):
    reason: str
    checks: tuple[Check, ...]  # the conditions that the planner tested, with their values
    path: tuple[str, ...]  # the shortest from one op to the other, if there is one
    legal: bool  # whether their two areas can be merged
    larger: tuple[str, ...]  # if not, an op of each area that a legal merge would have to take in
    before: Cost  # of the areas that merging, or the larger merge, would change
    after: Cost
    outlook: str

    def __repr__(self) -> str:
        return f"{self.reason} {self.outlook}".strip()


def why_not(pricer: Pricer, planner: Planner, proposal: Proposal, a: str, b: str) -> WhyNot:
    graph, plan = pricer.graph, proposal.plan
    if plan.area_of(a) is plan.area_of(b):
        cost = pricer.area(plan, plan.area_of(a))
        launches = f" It takes {cost.launches} launches, because {cost.reason}." if cost.reason else ""
        return WhyNot(f"{a} and {b} are in one area already.{launches}", (), (), True, (), cost, cost, "")
    path = _path(graph, graph.ops[a], graph.ops[b]) or _path(graph, graph.ops[b], graph.ops[a])
    reason, checks = _reason(graph, planner, proposal, a, b, path)
    return WhyNot(reason, checks, tuple(node.name for node in path), *_outlook(pricer, plan, (a, b)))


def _outlook(pricer: Pricer, plan: Plan, ops: tuple[str, ...]) -> tuple[bool, tuple[str, ...], Cost, Cost, str]:
    try:
        merged, (area,), _ = edits.applied(pricer.graph, plan, edits.Edit(edits.merge, ops))
    except CyclicPlan as cycle:
        before, after, gain = _outlook(pricer, plan, cycle.larger)[2:] if cycle.larger else (Cost(), Cost(), "")
        offer = gain.replace("Merging them is legal, and", " That")
        return False, cycle.larger, before, after, f"They cannot be merged, because {cycle}{offer}"
    except PlanError as refusal:
        return False, (), Cost(), Cost(), f"They cannot be merged: {refusal}."
    before, after = pricer.change(plan, merged)
    if after.problems:
        return True, (), before, after, "Merging them is legal, but the kernel could not run."
    limit = pricer.area(merged, area).reason if after.launches >= before.launches else ""
    outlook = f"Merging them is legal, and would give {change_in_words(before, after)}."
    return True, (), before, after, outlook + f" It saves no launch, because {limit}." * bool(limit)


def _reason(
    graph: OpGraph, planner: Planner, proposal: Proposal, a: str, b: str, path: Sequence[Node]
) -> tuple[str, tuple[Check, ...]]:
    first, second, plan = graph.ops[a], graph.ops[b], proposal.plan
    if first.graph != second.graph:
        here, there = (graph.module[op.graph].name for op in (first, second))
        return f"{a} is in the function {here} and {b} in {there}; an area stays within one function.", ()
    if isinstance(planner, edits.Edited):
        planned = planner.planned
        if planned.plan.home[a] == planned.plan.home[b]:
            return f"The {planner.base.name} planner put them in one area, and an edit parted them.", ()
        reason, checks = _reason(graph, planner.base, planned, a, b, path)
        is_changed = any(plan.area_of(op) != planned.plan.area_of(op) for op in (a, b))
        return (
            f"Edits have changed their areas. In the {planner.base.name} plan, before those: " * is_changed + reason,
            checks,
        )
    if planner.name == "recorded":
        return _modelled_reason(graph, a, b, path)

    copied = [f"{x} is recomputed in the area of {y}. " for x, y in ((a, b), (b, a)) if x in plan.area_of(y).recomputed]
    if refusal := _refusal(proposal, a, b):
        return "".join(copied) + refusal.sentence, refusal.checks
    if copied:
        return f"{copied[0]}So nothing passes from one to the other, and the planner saw no more to gain.", ()
    for op in (first, second):
        if kind := _obstacle(graph, planner, op):
            return f"{op.label} is {kind}, which no generated kernel holds.", ()
    for node in _between(graph, path):
        if kind := _obstacle(graph, planner, node):
            through = _path(graph, path[0], node) + _path(graph, node, path[-1])[1:]
            return f"{node.label}, {kind}, lies on a path between them: {_arrows(through)}.", ()
    homes = [graph.cluster_of[op].name if op in graph.cluster_of else "none" for op in (a, b)]
    if planner.name not in ("traffic", "unfused") and homes[0] != homes[1]:
        note = " The file's kernels count as clusters." * (came_fused(first) or came_fused(second))
        return f"They are in different clusters, {listing(homes)}, and this planner splits each on its own.{note}", ()
    for source, target in itertools.pairwise(path):
        if refusal := _refusal(proposal, source.name, target.name):
            return f"Their areas are not neighbours: the path is {_arrows(path)}. {refusal.sentence}", refusal.checks
    repairs = [d.sentence for d in proposal.decisions if d.outcome == "differs" and {a, b} & set(d.subjects)]
    policy = (
        repairs[0] if repairs else _SILENT.get(planner.name, f"The {planner.name} plan came with no reason for it.")
    )
    return policy if path else f"Neither needs the other. {policy}", ()


def _modelled_reason(graph: OpGraph, a: str, b: str, path: Sequence[Node]) -> tuple[str, tuple[Check, ...]]:
    """For the split that a dump holds: what the file shows, and then what the rules that gkviz knows would do."""
    said = "A dump records no reasons, and other MindSpore versions and devices use other rules."
    if outside := [op for op in (a, b) if not came_fused(graph.ops[op])]:
        said = (
            f"The file has {' and '.join(outside)} outside every kernel: in that run, MindSpore did not expand or"
            f" cluster such an op, or its splitter left it alone. {said}"
        )
    whole = OpGraph(graph.module, tuple(Cluster(ops[0].name, tuple(ops)) for ops in fusible_clusters(graph.module)))
    modelled = MindSpore().propose(whole)
    if modelled.plan.home[a] == modelled.plan.home[b]:
        return f"{said} Given them in one cluster, the 1.5.1 GPU model would have merged them.", ()
    reason, checks = _reason(whole, MindSpore(), modelled, a, b, path)
    return f"{said} By the 1.5.1 GPU model{', given one cluster' * bool(outside)}: {reason}", checks


def _refusal(proposal: Proposal, a: str, b: str) -> Decision | None:
    """What the planner last said of the two ops, or else of their two areas."""
    home = proposal.plan.home
    found = [
        decision
        for decision in proposal.decisions
        if decision.outcome in ("refused", "vetoed")
        and home[a] != home[b]
        and {home.get(op) for op in decision.subjects} == {home[a], home[b]}
    ]
    return min(found, key=lambda d: (d.outcome != "vetoed", set(d.subjects) != {a, b}), default=None)


def _obstacle(graph: OpGraph, planner: Planner, node: Node) -> str:
    """What a node is, if that keeps it out of generated kernels."""
    if planner.name == "unfused":
        return ""
    if node.name not in graph.ops:
        return "a call or a tuple, run by the host"
    if planner.name != "traffic" and node.name in graph.cluster_of:  # a composite kernel may hold anything
        return ""
    if node.op not in OPS:
        return "an unknown op"
    if isinstance(OPS[node.op], Expanded):
        return "an op that was not expanded"
    return "" if OPS[node.op].fusible else "a library call"


def _path(graph: OpGraph, start: Node, end: Node) -> list[Node]:
    module = graph.module
    toward, queue = {end.id: end.id}, deque([end.id])
    while queue and start.id not in toward:
        for needed in sorted(module.needs(module[key := queue.popleft()]) - toward.keys()):
            toward[needed] = key
            queue.append(needed)
    path = [start] if start.id in toward else []
    while path and path[-1].id != end.id:
        path.append(module[toward[path[-1].id]])
    return path


def _between(graph: OpGraph, path: Sequence[Node]) -> list[Node]:
    """The nodes on any path between the ends of one."""
    module = graph.module
    ancestors = reachable([node.id for node in path[-1:]], lambda key: module.needs(module[key]))
    found = {node.id: node for node in path[:1]}
    for node in module.order(path[0].graph) if path else ():
        if node.id in ancestors and not found.keys().isdisjoint(module.needs(node)):
            found[node.id] = node
    return list(found.values())[1:-1]


def _arrows(path: Sequence[Node]) -> str:
    names = [node.name for node in path]
    return " → ".join(names if len(names) <= 8 else [*names[:4], f"({len(names) - 7} more)", *names[-3:]])
