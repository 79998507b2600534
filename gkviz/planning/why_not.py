"""Why two ops are not in one kernel, and what putting them there would do."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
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
from gkviz.planning.costs import Cost, Pricer, change_in_words, fits_a_kernel
from gkviz.planning.mindspore import MindSpore
from gkviz.planning.plan import Plan
from gkviz.planning.planner import Cluster, OpGraph, Planner, Proposal
from gkviz.planning.recorded import Recorded, came_fused
from gkviz.planning.simple import Unfused
from gkviz.planning.traffic import Traffic

MAX_PRICED_OPS = 1000  # the time to schedule an area grows faster than its size
MAX_ARROWS = 8  # a longer path is shown by its ends
SHOWN_AT_START, SHOWN_AT_END = 4, 3

# What to say of two areas that a planner made no decision about.
_POLICIES: dict[type, str] = {
    Unfused: "The unfused planner never merges.",
    MindSpore: "MindSpore's rules only merge an area with one that it reads, or that reads it.",
    Traffic: "The traffic planner joins such areas only if that saves time, and they share an input or are small.",
}


class WhyNot(NamedTuple):
    reason: str
    checks: tuple[Check, ...]  # the conditions that the planner tested, with their values
    path: tuple[str, ...]  # the shortest from one op to the other, if there is one
    legal: bool  # whether their two areas can be merged
    larger: tuple[str, ...]  # if not, an op of each area that a legal merge would have to take in
    before: Cost  # of the areas that merging, or the larger merge, would change; zero if that was not priced
    after: Cost
    outlook: str

    def __repr__(self) -> str:
        return f"{self.reason} {self.outlook}".strip()


class _Reason(NamedTuple):
    text: str
    checks: tuple[Check, ...] = ()


class _Outlook(NamedTuple):
    """What merging some areas would do."""

    text: str
    legal: bool
    larger: tuple[str, ...] = ()
    before: Cost = Cost()
    after: Cost = Cost()


class _Prediction(NamedTuple):
    before: Cost = Cost()
    after: Cost = Cost()
    extra_launch: str = ""  # why the merged area needs as many launches as its parts, if it does
    unpriced: str = ""  # why there are no figures to give, if there are none

    def gain(self) -> str:
        """Such as "would give 1 launch fewer, and 288 B less to move."."""
        text = f"would give {change_in_words(self.before, self.after)}."
        return f"{text} It saves no launch, because {self.extra_launch}." if self.extra_launch else text


def why_not(pricer: Pricer, planner: Planner, proposal: Proposal, a: str, b: str) -> WhyNot:
    graph, plan = pricer.graph, proposal.plan
    if plan.area_of(a) is plan.area_of(b):
        cost = pricer.area(plan, plan.area_of(a))
        text = f"{a} and {b} are in one area already."
        if cost.reason:
            text += f" It takes {cost.launches} launches, because {cost.reason}."
        return WhyNot(text, checks=(), path=(), legal=True, larger=(), before=cost, after=cost, outlook="")
    path = _path(graph, graph.ops[a], graph.ops[b]) or _path(graph, graph.ops[b], graph.ops[a])
    reason = _reason(graph, planner, proposal, a, b, path)
    outlook = _outlook(pricer, plan, (a, b))
    names = tuple(node.name for node in path)
    return WhyNot(
        reason.text, reason.checks, names, outlook.legal, outlook.larger, outlook.before, outlook.after, outlook.text
    )


# What merging would do


def _outlook(pricer: Pricer, plan: Plan, ops: tuple[str, ...]) -> _Outlook:
    try:
        prediction = _predict(pricer, plan, _merged(pricer.graph, plan, ops))
    except CyclicPlan as cycle:
        return _outlook_of_larger_merge(pricer, plan, cycle)
    except PlanError as refusal:
        return _Outlook(f"They cannot be merged: {refusal}.", legal=False)
    rest = f"but {prediction.unpriced}." if prediction.unpriced else f"and {prediction.gain()}"
    return _Outlook(f"Merging them is legal, {rest}", legal=True, before=prediction.before, after=prediction.after)


def _outlook_of_larger_merge(pricer: Pricer, plan: Plan, cycle: CyclicPlan) -> _Outlook:
    text = f"They cannot be merged, because {cycle}"
    if not cycle.larger:
        return _Outlook(text, legal=False)
    try:
        prediction = _predict(pricer, plan, _merged(pricer.graph, plan, cycle.larger))
    except PlanError as refusal:
        prediction = _Prediction(unpriced=str(refusal))
    rest = f"But {prediction.unpriced}." if prediction.unpriced else f"That {prediction.gain()}"
    return _Outlook(
        f"{text} {rest}", legal=False, larger=cycle.larger, before=prediction.before, after=prediction.after
    )


def _merged(graph: OpGraph, plan: Plan, ops: tuple[str, ...]) -> edits.Applied:
    return edits.applied(graph, plan, edits.Edit(edits.merge, ops))


def _predict(pricer: Pricer, plan: Plan, merged: edits.Applied) -> _Prediction:
    (area,) = merged.new_areas
    if len(area.ops) > MAX_PRICED_OPS:
        return _Prediction(unpriced=f"the area would have {len(area.ops):,} ops, which is too many to price here")
    before, after = pricer.change(plan, merged.plan)
    if after.problems:
        return _Prediction(before, after, unpriced="the kernel could not run")
    if after.launches < before.launches:
        return _Prediction(before, after)
    return _Prediction(before, after, extra_launch=pricer.area(merged.plan, area).reason)


# Why the planner left them apart


def _reason(graph: OpGraph, planner: Planner, proposal: Proposal, a: str, b: str, path: Sequence[Node]) -> _Reason:
    """The first explanation that applies, from the most specific to the least."""
    first, second = graph.ops[a], graph.ops[b]
    if first.graph != second.graph:
        here, there = graph.module[first.graph].name, graph.module[second.graph].name
        return _Reason(f"{a} is in the function {here} and {b} in {there}; an area stays within one function.")
    if isinstance(planner, edits.Edited):
        return _reason_before_edits(graph, planner, proposal.plan, a, b, path)
    if isinstance(planner, Recorded):
        return _reason_in_dump(graph, a, b, path)

    refusals = _Refusals(proposal)
    refusal = refusals.of(a, b)
    copies = [
        f"{op} is recomputed in the area of {other}."
        for op, other in ((a, b), (b, a))
        if op in proposal.plan.area_of(other).recomputed
    ]
    if refusal:
        return _Reason(" ".join([*copies, refusal.sentence]), refusal.checks)
    if copies:
        return _Reason(f"{copies[0]} So nothing passes from one to the other, and the planner saw no more to gain.")
    if not isinstance(planner, Unfused):
        barrier = _unfusible_node(graph, planner, first, second, path) or _cluster_boundary(graph, planner, a, b)
        if barrier:
            return _Reason(barrier)
    for source, target in itertools.pairwise(path):
        refusal = refusals.of(source.name, target.name)
        if refusal:
            text = f"Their areas are not neighbours: the path is {_arrows(path)}. {refusal.sentence}"
            return _Reason(text, refusal.checks)
    policy = _policy(planner, proposal, a, b)
    return _Reason(policy if path else f"Neither needs the other. {policy}")


def _reason_before_edits(
    graph: OpGraph, planner: edits.Edited, plan: Plan, a: str, b: str, path: Sequence[Node]
) -> _Reason:
    original, name = planner.planned.plan, planner.base.name
    if original.home[a] == original.home[b]:
        return _Reason(f"The {name} planner put them in one area, and an edit parted them.")
    reason = _reason(graph, planner.base, planner.planned, a, b, path)
    if all(plan.area_of(op) == original.area_of(op) for op in (a, b)):
        return reason
    return _Reason(f"Edits have changed their areas. In the {name} plan, before those: {reason.text}", reason.checks)


def _reason_in_dump(graph: OpGraph, a: str, b: str, path: Sequence[Node]) -> _Reason:
    """For the split that a dump holds: what the file shows, and then what the rules that gkviz knows would do."""
    shown = "A dump records no reasons, and other MindSpore versions and devices use other rules."
    model = "the 1.5.1 GPU model"
    outside = [op for op in (a, b) if not came_fused(graph.ops[op])]
    if outside:
        shown = (
            f"The file has {listing(outside)} outside every kernel: in that run, MindSpore did not expand or"
            f" cluster such an op, or its splitter left it alone. {shown}"
        )
    clusters = tuple(Cluster(ops[0].name, tuple(ops)) for ops in fusible_clusters(graph.module))
    clustered = OpGraph(graph.module, clusters)
    modelled = MindSpore().propose(clustered)
    if modelled.plan.home[a] == modelled.plan.home[b]:
        return _Reason(f"{shown} Given them in one cluster, {model} would have merged them.")
    reason = _reason(clustered, MindSpore(), modelled, a, b, path)
    premise = ", given one cluster" if outside else ""
    return _Reason(f"{shown} By {model}{premise}: {reason.text}", reason.checks)


class _Refusals:
    """A planner's refusals and vetoes, by the areas that they keep apart."""

    def __init__(self, proposal: Proposal) -> None:
        self._home = proposal.plan.home
        self._by_areas: dict[frozenset[int | None], list[Decision]] = defaultdict(list)
        for decision in proposal.decisions:
            if decision.outcome in ("refused", "vetoed"):
                self._by_areas[frozenset(self._home.get(op) for op in decision.subjects)].append(decision)

    def of(self, a: str, b: str) -> Decision | None:
        """What keeps the areas of two ops apart. A veto comes first, and then a decision about the very ops."""
        home = self._home
        if a not in home or b not in home or home[a] == home[b]:
            return None
        found = self._by_areas.get(frozenset((home[a], home[b])), [])
        return min(found, key=lambda one: (one.outcome != "vetoed", set(one.subjects) != {a, b}), default=None)


def _unfusible_node(graph: OpGraph, planner: Planner, first: Node, second: Node, path: Sequence[Node]) -> str:
    """A sentence on one of the two ops, or a node between them, that no generated kernel holds; or else ""."""
    for op in (first, second):
        kind = _unfusible_kind(graph, planner, op)
        if kind:
            return f"{op.label} is {kind}, which no generated kernel holds."
    for node in _between(graph, path):
        kind = _unfusible_kind(graph, planner, node)
        if kind:
            through = _path(graph, path[0], node) + _path(graph, node, path[-1])[1:]
            return f"{node.label}, {kind}, lies on a path between them: {_arrows(through)}."
    return ""


def _unfusible_kind(graph: OpGraph, planner: Planner, node: Node) -> str:
    """What a node is, if that keeps it out of generated kernels; or else ""."""
    if node.name not in graph.ops:
        return "a call or a tuple, run by the host"
    if not isinstance(planner, Traffic) and node.name in graph.cluster_of:  # a composite kernel may hold anything
        return ""
    if node.op not in OPS:
        return "an unknown op"
    if isinstance(OPS[node.op], Expanded):
        return "an op that was not expanded"
    return "" if fits_a_kernel(node) else "a library call"


def _cluster_boundary(graph: OpGraph, planner: Planner, a: str, b: str) -> str:
    """A sentence on their clusters, if those differ and the planner keeps to clusters; or else ""."""
    clusters = [graph.cluster_of[op].name if op in graph.cluster_of else "none" for op in (a, b)]
    if isinstance(planner, Traffic) or clusters[0] == clusters[1]:
        return ""
    text = f"They are in different clusters, {listing(clusters)}, and this planner splits each on its own."
    if came_fused(graph.ops[a]) or came_fused(graph.ops[b]):
        text += " The file's kernels count as clusters."
    return text


def _policy(planner: Planner, proposal: Proposal, a: str, b: str) -> str:
    for decision in proposal.decisions:
        if decision.outcome == "differs" and (a in decision.subjects or b in decision.subjects):
            return decision.sentence
    return _POLICIES.get(type(planner), f"The {planner.name} plan came with no reason for it.")


# Paths


def _path(graph: OpGraph, start: Node, end: Node) -> list[Node]:
    """A shortest path, with both its ends, or an empty list. The search goes breadth first, backwards from `end`."""
    module = graph.module
    next_step = {end.id: end.id}
    queue = deque([end.id])
    while queue and start.id not in next_step:
        current = queue.popleft()
        for needed in sorted(module.needs(module[current])):
            if needed not in next_step:
                next_step[needed] = current
                queue.append(needed)
    if start.id not in next_step:
        return []
    path = [start]
    while path[-1].id != end.id:
        path.append(module[next_step[path[-1].id]])
    return path


def _between(graph: OpGraph, path: Sequence[Node]) -> list[Node]:
    """The nodes on any path between the ends of one, in running order and without those ends."""
    if not path:
        return []
    module, start, end = graph.module, path[0], path[-1]
    ancestors = reachable([end.id], lambda key: module.needs(module[key])) - {end.id}
    descendants = {start.id}
    found = []
    for node in module.order(start.graph):
        if node.id in ancestors and not descendants.isdisjoint(module.needs(node)):
            descendants.add(node.id)
            found.append(node)
    return found


def _arrows(path: Sequence[Node]) -> str:
    names = [node.name for node in path]
    if len(names) > MAX_ARROWS:
        hidden = len(names) - SHOWN_AT_START - SHOWN_AT_END
        names = [*names[:SHOWN_AT_START], f"({hidden} more)", *names[-SHOWN_AT_END:]]
    return " → ".join(names)
