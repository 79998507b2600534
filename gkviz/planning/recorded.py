"""The planner that repeats the split which a dump already holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gkviz.frontends.composite import is_from_json
from gkviz.frontends.dump import kernel_of
from gkviz.ir import Decision, Node, Regroup
from gkviz.ir.words import count, listing
from gkviz.ops import OPS
from gkviz.planning.plan import Area
from gkviz.planning.planner import OpGraph, Proposal, alone
from gkviz.planning.repair import without_cycles
from gkviz.program import Program


def holds_split(program: Program) -> bool:
    """Whether a program is a dump that has fused kernels. A composite JSON is one cluster, which awaits its split."""
    module = program.module
    ops = (op for function in module.functions if function.is_kernel for op in module.members[function.id])
    return any(came_fused(op) and op.written and op.written.entry is None for op in ops)


@dataclass(frozen=True)
class Recorded:
    """Each kernel of the file is an area, and so is each op outside them, whatever gkviz expanded it into."""

    name = "recorded"

    def propose(self, graph: OpGraph) -> Proposal:
        kernels = [cluster for cluster in graph.clusters if any(map(came_fused, cluster.ops))]
        fused = {op.name for kernel in kernels for op in kernel.ops}
        areas, decisions = [], []
        for kernel in kernels:
            areas.append(_area(kernel.ops))
            sentence = (
                f"The file's kernel {kernel.name} holds {count(len(kernel.ops), 'op')}: {listing(areas[-1].ops)}."
            )
            decisions.append(self._decision(areas[-1], sentence))
        for ops in _as_written(op for name, op in graph.ops.items() if name not in fused):
            if len(ops) == 1:
                areas.append(alone(ops[0]))
                sentence = f"{ops[0].label} stays alone: the file has it outside every kernel."
            else:
                areas.append(_area(ops))
                sentence = (
                    f"The file has one op where gkviz has {len(ops)}, so they stay together: {listing(areas[-1].ops)}."
                )
            decisions.append(self._decision(areas[-1], sentence))
        position = {name: index for index, name in enumerate(graph.ops)}
        areas.sort(key=lambda area: position[area.ops[0]])  # so that their numbers follow the flow
        return Proposal(without_cycles(graph, areas, self.name, decisions), tuple(decisions))

    def _decision(self, area: Area, sentence: str) -> Decision:
        if len(area.ops) == 1:
            return Decision(self.name, area.ops, "kept apart", sentence)
        return Decision(self.name, area.ops, "merged", sentence, changes=(Regroup("merge", area.ops),))


def came_fused(op: Node) -> bool:
    """By the time that a planner sees them, gkviz's own clusters look like the file's. Their ops do not."""
    return is_from_json(op) or bool(kernel_of(op))


def _as_written(ops: Iterable[Node]) -> list[list[Node]]:
    """The ops in groups that were each one op in the file: an expansion, and the Assigns that store its results."""
    homes: dict[int, int] = {}
    groups = defaultdict(list)
    for op in ops:
        if op.origin and f".{op.op}" in op.name:
            homes[op.id] = op.origin
        elif op.origin and op.op == "Assign" and not op.written:
            homes[op.id] = homes.get(op.inputs[-1], op.id)
        groups[homes.get(op.id, op.id)].append(op)
    return list(groups.values())


def _area(ops: Sequence[Node]) -> Area:
    """They ran as one kernel, so a reduction that is read among them stays on the chip."""
    read = {used for op in ops for used in op.inputs}
    stitched = tuple(op.name for op in ops if op.id in read and op.op in OPS and OPS[op.op].pattern == "reduce")
    return Area(tuple(op.name for op in ops), stitch=stitched)
