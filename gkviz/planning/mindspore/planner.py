"""Turning the model's answer for each cluster into a valid plan for the whole program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from gkviz.frontends import composite
from gkviz.ir import Decision, Node, Regroup
from gkviz.ir.words import listing
from gkviz.planning.area_graph import CyclicPlan, running_order
from gkviz.planning.mindspore import ops as model_ops
from gkviz.planning.mindspore.model import NAME, Model
from gkviz.planning.mindspore.recompute import recompute
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import Cluster, OpGraph, Proposal, alone


@dataclass(frozen=True)
class MindSpore:
    """The answer of MindSpore 1.5.1's GPU model. The defaults are those of its normal optimisation level."""

    stitch: bool = False
    recompute: bool = True

    name = NAME

    def propose(self, graph: OpGraph) -> Proposal:
        areas: list[Area] = []
        decisions: list[Decision] = []
        for cluster in graph.clusters:
            areas += self._split(graph, cluster, decisions)
        clustered = {op.name for cluster in graph.clusters for op in cluster.ops}
        areas += (alone(op) for name, op in graph.ops.items() if name not in clustered)
        return Proposal(_without_cycles(graph, areas, decisions), tuple(decisions))

    def _split(self, graph: OpGraph, cluster: Cluster, decisions: list[Decision]) -> list[Area]:
        ops, unseen = model_ops.load(graph.module, cluster)
        model = Model(ops, self.stitch)
        for op, fault in model_ops.faults(ops):
            model.record_difference(op, f"it stops with an error on {op.node.label}, because {fault}")
            break
        model.fuse()
        if self.recompute:
            recompute(model)
        model.record_refusals()
        model.peel_reshapes()
        decisions += model.decisions

        areas = []
        for group in model.areas.values():
            names = {op.node.name: None for op in group.ops if not op.is_copy}
            copies = {
                op.node.name: None for op in sorted(group.ops, key=lambda op: op.position) if op.node.name not in names
            }
            mode = "basic" if group.is_basic else "composite"
            areas.append(Area(tuple(names), mode, tuple(sorted(group.stitched)), recomputed=tuple(copies)))  # type: ignore[arg-type]
        _put_back(graph, unseen, areas, decisions)
        position = {op.name: index for index, op in enumerate(cluster.ops)}
        return [replace(area, ops=tuple(sorted(area.ops, key=position.__getitem__))) for area in areas]


def _put_back(graph: OpGraph, unseen: Sequence[Node], areas: list[Area], decisions: list[Decision]) -> None:
    """An InplaceAssign joins the area that makes its value, and a reshape that the reader added joins its user."""
    module, home = graph.module, dict(Plan(tuple(areas)).home)
    for node in sorted(unseen, key=lambda node: node.written is None):
        partner = module[node.inputs[1]] if node.written else module.readers[node.id][0]
        if partner.name not in home:
            home[node.name] = len(areas)
            areas.append(alone(node))
            continue
        index = home[node.name] = home[partner.name]
        areas[index] = replace(areas[index], ops=(*areas[index].ops, node.name), mode="composite")
        names = (partner.name, node.name)
        sentence = f"{node.label} is no op to the model; it joins the area of {partner.label}."
        decisions.append(Decision(NAME, names, "merged", sentence, changes=(Regroup("merge", names),)))

    # The third operand of an InplaceAssign is its result, which may be another one's result in turn.
    results: dict[str, str] = {}
    for node in unseen:
        if node.written:
            third = composite.flat(node.written.entry["input_desc"])[2].get("tensor_name")
            result = results[node.name] = results.get(third, third)
            holders = [i for i, area in enumerate(areas) if result in area.ops or result in area.recomputed]
            if set(holders) - {home[node.name]}:
                sentence = (
                    f"MindSpore would not give this plan: it lists {node.label} a second time, in the area of {result}."
                )
                decisions.append(Decision(NAME, (node.name,), "differs", sentence))


def _without_cycles(graph: OpGraph, areas: list[Area], decisions: list[Decision]) -> Plan:
    """The model knows nothing of the order of reads and writes, so that order can make its areas cyclic."""
    while True:
        try:
            running_order(graph, plan := Plan(tuple(areas)))
        except CyclicPlan as cycle:
            caught = [areas[index] for index in cycle.areas]
            held = {name for area in caught for name in area.ops}
            names = tuple(name for name in graph.ops if name in held)
            if cycle.passes_host:  # no kernel can hold the whole cycle
                repaired, how, change = (
                    [alone(graph.ops[name]) for name in names],
                    "taken apart",
                    Regroup("detach", names),
                )
            else:
                copies = {name: None for area in caught for name in area.recomputed if name not in held}
                stitch = tuple(name for area in caught for name in area.stitch)
                repaired, how, change = (
                    [Area(names, stitch=stitch, recomputed=tuple(copies))],
                    "joined",
                    Regroup("merge", names),
                )
            areas = [
                new for area in areas for new in (repaired if area is caught[0] else [] if area in caught else [area])
            ]
            firsts = tuple(area.ops[0] for area in caught)
            sentence = f"MindSpore would not give this plan: the areas of {listing(firsts)} are {how}, because {cycle}."
            decisions.append(Decision(NAME, firsts, "differs", sentence, changes=(change,)))
        else:
            return plan
