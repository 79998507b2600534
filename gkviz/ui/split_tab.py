"""The Split tab: the planner's decisions, replayed on a picture that holds still."""

from __future__ import annotations

from gkviz.compilation import Compilation
from gkviz.draw import draw
from gkviz.ir import Decision, Regroup
from gkviz.ir.words import count, listing
from gkviz.planning import Area, OpGraph, Plan
from gkviz.planning.area_graph import boundary
from gkviz.ui.payloads import Json, decision_json, picture_json, step_json


def steps(compilation: Compilation) -> Json:
    planner, graph, plan, decisions = compilation.split

    def step(decision: Decision) -> Json:
        changes = [change for change in decision.changes if isinstance(change, Regroup)]
        label = " → ".join(graph.ops[name].op if name in graph.ops else name for name in decision.subjects[:2])
        return decision_json(
            decision, label, aside=decision.outcome, changes=changes, heading=" → ".join(decision.subjects[:2])
        )

    listed = [
        step_json("start", f"Each of the {count(len(graph.ops), 'op')} starts as an area of its own.", "end"),
        *map(step, decisions),
        step_json(
            "result", f"The {planner.name} plan has {count(len(plan.areas), 'area')}: {compilation.summary()}.", "end"
        ),
    ]
    return {"steps": listed, "start": len(listed) - 1, "areas": [_area(graph, plan, area) for area in plan.areas]}


def _area(graph: OpGraph, plan: Plan, area: Area) -> Json:
    edge = boundary(graph, plan, area)
    facts = {
        "mode": area.mode,
        "inputs": listing(edge.inputs),
        "outputs": listing(edge.outputs),
        "after area": listing(str(index + 1) for index in edge.needs),
        "stitch": listing(area.stitch),
        "atomic stitch": listing(area.atomic_stitch),
        "recomputes": listing(area.recomputed),
    }
    title = listing((graph.ops[name].op for name in area.ops), 5)
    return {"ops": area.ops, "title": title, "facts": [fact for fact in facts.items() if fact[1]]}


def view(compilation: Compilation, step: int, around: str) -> Json:
    module = compilation.split.graph.module
    areas = {op: index + 1 for op, index in compilation.plan.home.items()}
    return picture_json(draw(module, focus=[around], areas=areas), module, [around])
