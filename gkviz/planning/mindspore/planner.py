"""Turning the model's answer for each cluster into a valid plan for the whole program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gkviz.frontends import composite
from gkviz.frontends.files import writing
from gkviz.ir import Decision, Node, Regroup
from gkviz.planning.mindspore import ops as model_ops
from gkviz.planning.mindspore import sentences
from gkviz.planning.mindspore.areas import Group
from gkviz.planning.mindspore.model import NAME, Model
from gkviz.planning.mindspore.recompute import recompute
from gkviz.planning.mindspore.refusals import record_refusals
from gkviz.planning.overrides import Override
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import Cluster, OpGraph, Proposal, alone
from gkviz.planning.repair import without_cycles

TEXT_DUMP = Path("graph_kernel_dump", "graph_kernel_split_mode.txt")


@dataclass(frozen=True)
class MindSpore:
    """The answer of MindSpore 1.5.1's GPU model. The defaults are those of its normal optimisation level."""

    stitch: bool = False
    recompute: bool = True
    dump_as_text: bool = False
    overrides: tuple[Override, ...] = ()

    name = NAME

    def propose(self, graph: OpGraph) -> Proposal:
        decisions: list[Decision] = []
        splits = {index: self._split(graph, cluster, decisions) for index, cluster in graph.clusters_last_first()}
        by_cluster = [splits[index] for index in range(len(graph.clusters))]
        if self.dump_as_text:
            _dump_as_text(graph, by_cluster)
        areas = [area for split in by_cluster for area in split]
        areas += map(alone, graph.loose_ops)
        return Proposal(without_cycles(graph, areas, NAME, decisions), tuple(decisions))

    def _split(self, graph: OpGraph, cluster: Cluster, decisions: list[Decision]) -> list[Area]:
        """A cluster's areas. The decisions that made them are added to `decisions`."""
        ops, hidden = model_ops.load(graph.module, cluster)
        model = Model(ops, self.overrides, stitch=self.stitch)
        first_fault = next(model_ops.faults(ops), None)
        if first_fault:
            op, fault = first_fault
            model.record_difference(op, sentences.stops_on_op(op=op.node.label, fault=fault))
        self._apply_rules(model)
        for pair in model.forced_merges():
            if model.force(pair):
                self._apply_rules(model)
        record_refusals(model)
        model.detach_reshapes()
        decisions += model.decisions

        areas = [_area(group) for group in model.areas.values()]
        if hidden:
            _place_hidden_ops(graph, hidden, areas, decisions)
            _note_repeated_stores(hidden, Plan(tuple(areas)), decisions)
        position = {op.name: index for index, op in enumerate(cluster.ops)}
        return [replace(area, ops=tuple(sorted(area.ops, key=position.__getitem__))) for area in areas]

    def _apply_rules(self, model: Model) -> None:
        model.fuse()
        if self.recompute:
            recompute(model)


def _area(group: Group) -> Area:
    own = dict.fromkeys(op.node.name for op in group.ops if not op.is_copy)
    in_order = sorted(group.ops, key=lambda op: op.position)
    copies = dict.fromkeys(op.node.name for op in in_order if op.node.name not in own)
    mode: Literal["composite", "basic"] = "basic" if group.is_basic else "composite"
    return Area(tuple(own), mode, stitch=tuple(sorted(group.stitched)), recomputed=tuple(copies))


def _place_hidden_ops(graph: OpGraph, hidden: Sequence[Node], areas: list[Area], decisions: list[Decision]) -> None:
    """An InplaceAssign joins the area that makes its value, and then a reshape that the reader added joins its user."""
    module = graph.module
    home = dict(Plan(tuple(areas)).home)
    stores = [(node, module[node.inputs[1]]) for node in hidden if node.written]
    reshapes = [(node, module.readers[node.id][0]) for node in hidden if not node.written]
    for node, partner in stores + reshapes:
        if partner.name not in home:
            home[node.name] = len(areas)
            areas.append(alone(node))
            continue
        index = home[node.name] = home[partner.name]
        areas[index] = replace(areas[index], ops=(*areas[index].ops, node.name), mode="composite")
        names = (partner.name, node.name)
        explanation = sentences.hidden_op_placed(op=node.label, partner=partner.label)
        decisions.append(Decision(NAME, names, "merged", explanation, changes=(Regroup("merge", names),)))


def _note_repeated_stores(hidden: Sequence[Node], plan: Plan, decisions: list[Decision]) -> None:
    """MindSpore also lists an InplaceAssign in each other area that computes its result, which is a fault."""
    # The third operand of an InplaceAssign is its result, which may be another one's result in turn.
    results: dict[str, str] = {}
    for node in hidden:
        if node.written and node.written.entry:
            third = composite.flat(node.written.entry["input_desc"])[2].get("tensor_name")
            result = results[node.name] = results.get(third, third)
            if any(holder is not plan.area_of(node.name) for holder in plan.holders.get(result, ())):
                reason = sentences.lists_op_twice(op=node.label, area=result)
                decisions.append(
                    Decision(NAME, (node.name,), "differs", sentences.differs_from_mindspore(reason=reason))
                )


def _dump_as_text(graph: OpGraph, by_cluster: Sequence[Sequence[Area]]) -> None:
    lines = []
    for cluster, areas in zip(graph.clusters, by_cluster, strict=True):
        lines.append(cluster.name)
        for index, area in enumerate(areas):
            lines.append(f"  area {index}, {area.mode}")
            lines += (_op_line(graph, area, name) for name in area.recomputed + area.ops)
    with writing(TEXT_DUMP) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def _op_line(graph: OpGraph, area: Area, name: str) -> str:
    op = graph.ops[name]
    operands = ", ".join(operand.name or "constant" for operand in graph.module.operands(op))
    line = f"    {name} = {op.op}({operands}) : {op.type}"
    if name in area.recomputed:
        line += " recomputed"
    if name in area.stitch:
        line += " stitched"
    return line
