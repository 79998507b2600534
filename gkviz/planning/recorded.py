"""The planner that repeats the split which a dump already holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gkviz.frontends.composite import is_from_json
from gkviz.frontends.dump import kernel_of
from gkviz.ir import Decision, Explanation, Node, Regroup
from gkviz.planning import sentences
from gkviz.planning.plan import Area
from gkviz.planning.planner import OpGraph, Proposal, alone, reductions_read_inside
from gkviz.planning.repair import without_cycles
from gkviz.program import Program


def holds_split(program: Program) -> bool:
    """Whether a program is a dump that has fused kernels. A composite JSON is one cluster, which awaits its split."""
    module = program.module
    ops = (op for function in module.functions if function.is_kernel for op in module.members[function.id])
    return any(came_fused(op) and op.written is not None and op.written.entry is None for op in ops)


@dataclass(frozen=True)
class Recorded:
    """Each kernel of the file is an area, and so is each op outside them, whatever gkviz expanded it into."""

    name = "recorded"

    def propose(self, graph: OpGraph) -> Proposal:
        kernels = [cluster for cluster in graph.clusters if any(map(came_fused, cluster.ops))]
        fused = {op.name for kernel in kernels for op in kernel.ops}
        areas, decisions = [], []
        for kernel in kernels:
            area = _area(kernel.ops)
            areas.append(area)
            decisions.append(self._decision(area, sentences.kernel_in_file(kernel=kernel.name, ops=area.ops)))
        for ops in _as_written(op for name, op in graph.ops.items() if name not in fused):
            if len(ops) == 1:
                area = alone(ops[0])
                explanation = sentences.alone_in_file(op=ops[0].label)
            else:
                area = _area(ops)
                explanation = sentences.one_op_in_file(ops=area.ops)
            areas.append(area)
            decisions.append(self._decision(area, explanation))
        position = {name: index for index, name in enumerate(graph.ops)}
        areas.sort(key=lambda area: position[area.ops[0]])  # so that their numbers follow the flow
        return Proposal(without_cycles(graph, areas, self.name, decisions), tuple(decisions))

    def _decision(self, area: Area, explanation: Explanation) -> Decision:
        if len(area.ops) == 1:
            return Decision(self.name, area.ops, "kept apart", explanation)
        return Decision(self.name, area.ops, "merged", explanation, changes=(Regroup("merge", area.ops),))


def came_fused(op: Node) -> bool:
    """Whether the file had an op inside a kernel. A planner cannot tell that from its cluster, which may be gkviz's."""
    return is_from_json(op) or bool(kernel_of(op))


def _as_written(ops: Iterable[Node]) -> list[list[Node]]:
    """The ops in groups that were each one op in the file: an expansion, and the Assigns that store its results."""
    written_op: dict[int, int] = {}  # for each op that gkviz made, the one in the file that it stands for
    groups = defaultdict(list)
    for op in ops:
        if op.origin and op.is_expanded:
            written_op[op.id] = op.origin
        elif op.origin and op.op == "Assign" and op.written is None:
            stored = op.inputs[-1]
            written_op[op.id] = written_op.get(stored, op.id)
        groups[written_op.get(op.id, op.id)].append(op)
    return list(groups.values())


def _area(ops: Sequence[Node]) -> Area:
    return Area(tuple(op.name for op in ops), stitch=reductions_read_inside(ops))
