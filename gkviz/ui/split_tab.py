"""The Split tab: the planner's decisions, replayed on a picture that holds still, and the plan as it now is."""

from __future__ import annotations

from gkviz.compilation import Compilation
from gkviz.compilation.what_if import reversal
from gkviz.draw import draw
from gkviz.draw.areas import draw_areas
from gkviz.draw.scene import role
from gkviz.ir import Decision, Regroup
from gkviz.ir.types import nbytes
from gkviz.ir.words import count, duration, listing, size
from gkviz.planning.area_graph import boundary
from gkviz.planning.edits import NAME as EDIT
from gkviz.ui.payloads import Json, decision_json, step_json
from gkviz.ui.subject import Look, Shown, Subject

# Past these, the front end asks for a step's checks, and for an area's facts, when it shows them.
MAX_WITH_CHECKS, MAX_WITH_FACTS = 400, 60


def steps(subject: Subject, whole: bool = False) -> Json:
    """The planner's steps. Those of the edits, and the result, come with `plan_json`, so an edit sends little."""
    ops, decisions = subject.compilation.split.graph.ops, subject.planned.decisions
    start = step_json("start", f"Each of the {count(len(ops), 'op')} starts as an area of its own.", "end")
    listed = [_step(subject, decision, whole or len(decisions) <= MAX_WITH_CHECKS) for decision in decisions]
    return {"steps": [start, *listed], "start": last_step(subject)}


def last_step(subject: Subject) -> int:
    return len(subject.compilation.split.decisions) + 1


def _step(subject: Subject, decision: Decision, with_checks: bool) -> Json:
    ops = subject.compilation.split.graph.ops
    label = " → ".join(ops[name].op if name in ops else name for name in decision.subjects[:2])
    return decision_json(
        decision,
        f"{decision.outcome.replace('_', ' ')} {label}" if decision.decider == EDIT else label,
        changes=[change for change in decision.changes if isinstance(change, Regroup)],
        heading=" → ".join(decision.subjects[:2]),
        reversal=reversal(decision, subject.compilation.planner),
        checks=decision.checks if with_checks else None,
        group="your edits" if decision.decider == EDIT else None,
    )


def plan_json(subject: Subject, whole: bool = False) -> Json:
    compilation = subject.compilation
    _, _, plan, decisions = compilation.split
    result = f"The {compilation.label} plan has {count(len(plan.areas), 'area')}: {summary(compilation)}."
    edits = [_step(subject, decision, True) for decision in decisions[len(subject.planned.decisions) :]]
    has_facts = whole or len(plan.areas) <= MAX_WITH_FACTS
    ending = step_json(
        "result", edits[-1]["sentence"] if edits else result, "end", group="your edits" if edits else None
    )
    return {
        "steps": [*edits, ending],
        "areas": [area.ops for area in plan.areas],
        "facts": facts(subject, list(range(len(plan.areas)))) if has_facts else None,
    }


def summary(compilation: Compilation, with_floor: bool = False) -> str:
    cost, program = compilation.cost, compilation.program
    if cost.problems:
        return f"{compilation.summary()} · {cost.problems:,} cannot run"
    # No plan moves less than what comes in and what goes out.
    floor = sum(
        map(nbytes, [*program.inputs.values(), *map(program.inputs.__getitem__, program.written), program.output])
    )
    note = f" (floor {size(floor)})" * (with_floor and 0 < floor <= cost.nbytes)
    per_turn = " per turn" if cost.per_turn else ""
    return f"{compilation.summary()}{note} · {duration(cost.seconds)} predicted{per_turn}"


def facts(subject: Subject, indices: list[int]) -> Json:
    _, graph, plan, _ = subject.compilation.split
    found = {}
    for index in indices:
        area = plan.areas[index]
        edge, cost = boundary(graph, plan, area), subject.compilation.pricer.area(plan, area)
        rows = {
            "pattern": listing(dict.fromkeys(role(graph.ops[name]) for name in area.ops)) + f", {area.mode}",
            "runs as": f"{count(cost.launches, 'launch', 'launches')} · {size(cost.nbytes)}",
            "because": cost.reason,
            "inputs": listing(edge.inputs),
            "outputs": listing(edge.outputs),
            "after area": listing(str(index + 1) for index in edge.needs),
            "stitch": listing(area.stitch),
            "atomic stitch": listing(area.atomic_stitch),
            "recomputes": listing(area.recomputed),
        }
        title = listing((graph.ops[name].op for name in area.ops), 5)
        marks = dict.fromkeys(area.stitch, "common") | dict.fromkeys(area.atomic_stitch, "atomic")
        found[str(index)] = {
            "title": title,
            "facts": [row for row in rows.items() if row[1]],
            "mode": area.mode,
            "stitch": marks,
        }
    return found


def other_plan(subject: Subject, name: str) -> Compilation:
    """Another plan for the same ops: a planner's, or this one before the user changed it."""
    return subject.untouched() if name == "planned" else subject.compilation.with_planner(name)


def beside(subject: Subject, name: str) -> Json:
    other = other_plan(subject, name)
    areas = [{"ops": area.ops, "copies": area.recomputed} for area in other.plan.areas]
    return {"areas": areas, "summary": summary(other).partition("→ ")[2]}


def why_not(subject: Subject, a: str, b: str) -> Json:
    answer = subject.compilation.why_not(a, b)
    ops = subject.compilation.split.graph.ops
    return {"editable": ops[a].graph == ops[b].graph} | {
        key: getattr(answer, key) for key in ("reason", "outlook", "checks", "path", "legal", "larger")
    }


def pictures(subject: Subject, step: int, look: Look) -> list[Shown]:
    compilation, focus = subject.compilation, [look.around]
    if look.mode == "areas":
        focus = [compilation.plan.area_of(look.around).ops[0]] if look.around in compilation.plan.home else []
        return [Shown("", draw_areas(compilation.plan, focus), None, focus)]
    # It is the plan before any edit that shapes the layout, so that an edit moves nothing.
    module, areas = compilation.split.graph.module, {op: index + 1 for op, index in subject.planned.plan.home.items()}
    return [Shown("", draw(module, focus=focus, areas=areas, toggled=look.toggled), module, focus)]
