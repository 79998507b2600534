"""The Split tab: the planner's decisions, replayed on a picture that holds still, and the plan as it now is.

Step 0 is the start, step n is the nth decision, and the last step is the result.
"""

from __future__ import annotations

from collections.abc import Iterable

from gkviz.compilation import Compilation
from gkviz.compilation.what_if import reversal
from gkviz.draw import draw
from gkviz.draw.areas import draw_areas
from gkviz.draw.labels import role
from gkviz.ir import Check, Decision, Regroup
from gkviz.ir.types import nbytes
from gkviz.ir.words import count, duration, listing, size
from gkviz.planning import Area, edits
from gkviz.planning.area_graph import boundary
from gkviz.planning.registry import make_planner
from gkviz.program import Program
from gkviz.ui.payloads import Json, decision_json, fact_rows, step_json
from gkviz.ui.subject import Subject
from gkviz.ui.view_types import ShownPicture, ViewOptions

# Past these, the front end asks for a step's checks, and for an area's facts, when it shows them.
MAX_STEPS_WITH_CHECKS = 400
MAX_AREAS_WITH_FACTS = 60

MAX_OPERATORS_IN_TITLE = 5
EDITS_GROUP = "your edits"
UNTOUCHED_PLAN = "planned"  # in place of a planner's name: this plan, before the user changed it


def steps(subject: Subject, *, all_checks: bool = False) -> Json:
    """List the planner's steps. Those of the edits, and the result, come with `plan_json`, so an edit sends little."""
    op_count = len(subject.compilation.split.graph.ops)
    decisions = subject.planned.decisions
    with_checks = all_checks or len(decisions) <= MAX_STEPS_WITH_CHECKS
    listed = [step_json("start", f"Each of the {count(op_count, 'op')} starts as an area of its own.", mark="end")]
    listed += [_decision_step(subject.compilation, decision, with_checks=with_checks) for decision in decisions]
    return {"steps": listed, "start": last_step(subject)}


def last_step(subject: Subject) -> int:
    return len(subject.compilation.split.decisions) + 1


def checks(subject: Subject, step: int) -> tuple[Check, ...]:
    return subject.compilation.split.decisions[step - 1].checks


def _decision_step(compilation: Compilation, decision: Decision, *, with_checks: bool) -> Json:
    ops = compilation.split.graph.ops
    names = decision.subjects[:2]
    label = " → ".join(ops[name].op if name in ops else name for name in names)
    is_edit = decision.decider == edits.NAME
    if is_edit:
        label = f"{decision.outcome.replace('_', ' ')} {label}"
    elif decision.is_failure:
        label = "planner failed"
    return decision_json(
        decision,
        label,
        changes=[change for change in decision.changes if isinstance(change, Regroup)],
        heading=" → ".join(names),
        reversal=reversal(decision, compilation.planner),
        checks=decision.checks if with_checks else None,
        group=EDITS_GROUP if is_edit else None,
    )


def plan_json(subject: Subject, *, all_facts: bool = False) -> Json:
    """Return all that an edit changes: the last steps, the areas, their facts, and the plan's cost."""
    compilation = subject.compilation
    areas = compilation.plan.areas
    edit_decisions = compilation.split.decisions[len(subject.planned.decisions) :]
    listed = [_decision_step(compilation, decision, with_checks=True) for decision in edit_decisions]
    if edit_decisions:
        listed.append(step_json("result", edit_decisions[-1].sentence, mark="end", group=EDITS_GROUP))
    else:
        sentence = f"The {compilation.label} plan has {count(len(areas), 'area')}: {summary(compilation)}."
        listed.append(step_json("result", sentence, mark="end", group=None))
    with_facts = all_facts or len(areas) <= MAX_AREAS_WITH_FACTS
    return {
        "steps": listed,
        "areas": [area.ops for area in areas],
        "facts": facts(subject, range(len(areas))) if with_facts else None,
        "cost": cost_summary(compilation, with_floor=True),
    }


def summary(compilation: Compilation, *, with_floor: bool = False) -> str:
    """Return a line such as "12 ops → 4 kernels · 118 MB moved · 259 µs predicted"."""
    ops = count(len(compilation.split.graph.ops), "op")
    return f"{ops} → {cost_summary(compilation, with_floor=with_floor)}"


def cost_summary(compilation: Compilation, *, with_floor: bool = False) -> str:
    """Return a line such as "4 kernels · 118 MB moved (floor 50.3 MB) · 259 µs predicted"."""
    cost = compilation.cost
    text = compilation.cost_summary()
    if cost.problems:
        return f"{text} · {cost.problems:,} cannot run"
    floor = _floor_bytes(compilation.program)
    if with_floor and 0 < floor <= cost.nbytes:
        text += f" (floor {size(floor)})"
    text += f" · {duration(cost.seconds)} predicted"
    if cost.per_turn:
        text += " per turn"
    return text


def _floor_bytes(program: Program) -> int:
    """Return the bytes of the inputs and the outputs, which no plan can avoid moving."""
    read = sum(nbytes(type_) for type_ in program.inputs.values())
    written_in_place = sum(nbytes(program.inputs[name]) for name in program.written)
    return read + written_in_place + nbytes(program.output)


def facts(subject: Subject, indices: Iterable[int]) -> Json:
    """Return the inspector's card for some areas, by index."""
    compilation = subject.compilation
    return {str(index): _area_json(compilation, compilation.plan.areas[index]) for index in indices}


def _area_json(compilation: Compilation, area: Area) -> Json:
    graph = compilation.split.graph
    ops = [graph.ops[name] for name in area.ops]
    border = boundary(graph, compilation.plan, area)
    cost = compilation.pricer.area(compilation.plan, area)
    patterns = listing(dict.fromkeys(role(op) for op in ops))
    area_facts = {
        "pattern": f"{patterns}, {area.mode}",
        "runs as": f"{count(cost.launches, 'launch', 'launches')} · {size(cost.nbytes)}",
        "because": cost.reason,
        "inputs": listing(border.inputs),
        "outputs": listing(border.outputs),
        "after area": listing(str(index + 1) for index in border.needs),
        "stitch": listing(area.stitch),
        "atomic stitch": listing(area.atomic_stitch),
        "recomputes": listing(area.recomputed),
    }
    return {
        "title": listing([op.op for op in ops], MAX_OPERATORS_IN_TITLE),
        "facts": fact_rows(area_facts),
        "mode": area.mode,
        "stitch": dict.fromkeys(area.stitch, "common") | dict.fromkeys(area.atomic_stitch, "atomic"),
    }


def other_plan(subject: Subject, name: str) -> Compilation:
    """Return another plan for the same ops: a planner's, or this one before the user changed it."""
    if name == UNTOUCHED_PLAN:
        return subject.untouched()
    compilation = subject.compilation
    planner = make_planner(name)
    if planner == compilation.planner:
        return compilation
    # Unlike `with_planner`, this builds no kernels, and prices each area only once for all plans.
    return compilation.with_plan(planner.propose(compilation.split.graph).plan)


def beside(subject: Subject, name: str) -> Json:
    """Return the areas and the cost of `other_plan`."""
    other = other_plan(subject, name)
    areas = [{"ops": area.ops, "copies": area.recomputed} for area in other.plan.areas]
    return {"areas": areas, "cost": cost_summary(other)}


def why_not(subject: Subject, first: str, second: str) -> Json:
    answer = subject.compilation.why_not(first, second)
    ops = subject.compilation.split.graph.ops
    return {
        "editable": ops[first].graph == ops[second].graph,
        "reason": answer.reason,
        "outlook": answer.outlook,
        "checks": answer.checks,
        "path": answer.path,
        "legal": answer.legal,
        "larger": answer.larger,
    }


def pictures(subject: Subject, step: int, options: ViewOptions) -> list[ShownPicture]:
    """Draw the ops or the area graph. The picture is the same at every step, and the front end colours it."""
    plan = subject.compilation.plan
    if options.mode == "areas":
        focus = [plan.area_of(options.around).ops[0]] if options.around in plan.home else []
        return [ShownPicture(draw_areas(plan, focus), focus=focus)]
    module = subject.compilation.split.graph.module
    focus = [options.around]
    # It is the plan before any edit that shapes the layout, so that an edit moves nothing.
    picture = draw(module, focus=focus, areas=subject.planned.plan.home, toggled=options.toggled)
    return [ShownPicture(picture, module, focus)]
