"""Making a valid plan of areas that form a cycle."""

from __future__ import annotations

from gkviz.ir import Decision, Regroup
from gkviz.ir.words import listing
from gkviz.planning.area_graph import CyclicPlan, running_order
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, alone


def without_cycles(graph: OpGraph, areas: list[Area], planner: str, decisions: list[Decision]) -> Plan:
    """MindSpore's areas take no account of the order of reads and writes, or of tuples inside a kernel."""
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
            decisions.append(Decision(planner, firsts, "differs", sentence, changes=(change,)))
        else:
            return plan
