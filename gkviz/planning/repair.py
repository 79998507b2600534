"""Making a valid plan of areas that form a cycle."""

from __future__ import annotations

from gkviz.ir import Decision, Regroup
from gkviz.planning import sentences
from gkviz.planning.area_graph import CyclicPlan, running_order
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, alone


def without_cycles(graph: OpGraph, areas: list[Area], planner: str, decisions: list[Decision]) -> Plan:
    """A plan of `areas`, with each cycle repaired, and a decision for each repair added to `decisions`.

    MindSpore's areas take no account of the order of reads and writes, or of tuples inside a kernel.
    """
    while True:
        plan = Plan(tuple(areas))
        try:
            running_order(graph, plan)
        except CyclicPlan as cycle:
            areas, decision = _repaired(graph, areas, cycle, planner)
            decisions.append(decision)
        else:
            return plan


def _repaired(graph: OpGraph, areas: list[Area], cycle: CyclicPlan, planner: str) -> tuple[list[Area], Decision]:
    """Join the areas on a cycle. If a call or a tuple is on it too, no kernel can hold it all: take them apart."""
    on_cycle = [areas[index] for index in cycle.areas]
    held = {name for area in on_cycle for name in area.ops}
    names = graph.in_order(held)
    if cycle.passes_host:
        replacement = [alone(graph.ops[name]) for name in names]
        change = Regroup("detach", names)
    else:
        copies = dict.fromkeys(name for area in on_cycle for name in area.recomputed if name not in held)
        stitch = tuple(name for area in on_cycle for name in area.stitch)
        replacement = [Area(names, stitch=stitch, recomputed=tuple(copies))]
        change = Regroup("merge", names)

    repaired = []
    gone = set(cycle.areas)
    for index, area in enumerate(areas):
        if index == cycle.areas[0]:
            repaired += replacement
        elif index not in gone:
            repaired.append(area)
    firsts = tuple(area.ops[0] for area in on_cycle)
    explanation = sentences.cycle_repaired(areas=firsts, is_joined=not cycle.passes_host, cycle=str(cycle))
    return repaired, Decision(planner, firsts, "differs", explanation, changes=(change,))
