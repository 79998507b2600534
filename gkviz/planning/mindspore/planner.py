"""Turning the model's answer for each cluster into a valid plan for the whole program."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gkviz.frontends import composite
from gkviz.frontends.files import writing
from gkviz.ir import Decision, Node, Regroup
from gkviz.planning.mindspore import ops as model_ops
from gkviz.planning.mindspore.model import NAME, Model
from gkviz.planning.mindspore.recompute import recompute
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import Cluster, OpGraph, Override, Proposal, alone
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
        found = [self._split(graph, cluster, decisions) for _, cluster in graph.clusters_last_first()]
        areas = [*(area for areas in reversed(found) for area in areas), *map(alone, graph.loose_ops)]
        if self.dump_as_text:
            _dump_as_text(graph, found[::-1])
        return Proposal(without_cycles(graph, areas, NAME, decisions), tuple(decisions))

    def _split(self, graph: OpGraph, cluster: Cluster, decisions: list[Decision]) -> list[Area]:
        ops, unseen = model_ops.load(graph.module, cluster)
        model = Model(ops, self.stitch, self.overrides)
        for op, fault in model_ops.faults(ops):
            model.record_difference(op, f"it stops with an error on {op.node.label}, because {fault}")
            break
        for _ in itertools.chain([None], model.force()):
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
        if node.written and node.written.entry:
            third = composite.flat(node.written.entry["input_desc"])[2].get("tensor_name")
            result = results[node.name] = results.get(third, third)
            holders = [i for i, area in enumerate(areas) if result in area.ops or result in area.recomputed]
            if set(holders) - {home[node.name]}:
                sentence = (
                    f"MindSpore would not give this plan: it lists {node.label} a second time, in the area of {result}."
                )
                decisions.append(Decision(NAME, (node.name,), "differs", sentence))


def _dump_as_text(graph: OpGraph, found: Sequence[Sequence[Area]]) -> None:
    lines = []
    for cluster, areas in zip(graph.clusters, found, strict=True):
        lines.append(cluster.name)
        for index, area in enumerate(areas):
            lines.append(f"  area {index}, {area.mode}")
            for op in (graph.ops[name] for name in area.recomputed + area.ops):
                operands = ", ".join(x.name or "constant" for x in graph.module.operands(op))
                notes = " recomputed" * (op.name in area.recomputed) + " stitched" * (op.name in area.stitch)
                lines.append(f"    {op.name} = {op.op}({operands}) : {op.type}{notes}")
    with writing(TEXT_DUMP) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())
