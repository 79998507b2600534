"""Changing a plan by hand. Each edit gives the areas that take the place of some others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import Decision, PlanError, Regroup
from gkviz.ir.dag import reachable
from gkviz.ir.words import listing
from gkviz.ops import OPS
from gkviz.planning.area_graph import CyclicPlan, areas_between, running_order
from gkviz.planning.costs import Pricer, change_in_words, prediction
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, Planner, Proposal, alone

NAME = "edit"

Replacement: TypeAlias = tuple[dict[int, list[Area]], str]  # by the index of each area that goes; what was done


class Edit(NamedTuple):
    action: Callable[..., Replacement]
    ops: tuple[str, ...]
    settings: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Edited:
    """Another planner's plan, after some edits."""

    base: Planner
    edits: tuple[Edit, ...]
    planned: Proposal  # what `base` proposes

    name = "edited"

    def propose(self, graph: OpGraph) -> Proposal:
        proposal, pricer = self.planned, Pricer(graph)
        for edit in self.edits:
            try:
                proposal = edited(pricer, proposal, edit)
            except PlanError as error:
                cause = "it would make a cycle" if isinstance(error, CyclicPlan) else error
                what = f"{edit.action.__name__}({', '.join(edit.ops)})"
                raise PlanError(f"the later edit {what} would no longer apply: {cause}. Veto that one first") from None
        return proposal


def edited(pricer: Pricer, proposal: Proposal, edit: Edit) -> Proposal:
    """The proposal after one more edit, with a decision that says what that gained."""
    old = proposal.plan
    new, made, what = applied(pricer.graph, old, edit)
    before, after = pricer.change(old, new)
    if new == old:
        sentence = f"Nothing changed: {what[0].lower()}{what[1:]}."
    else:
        sentence = f"{what}: {change_in_words(before, after)}."
        if edit.action in (merge, move, recompute) and after.launches >= before.launches:
            sentence += f" It saves no launch, because {_why_no_saving(pricer, old, new, made[0], edit)}."
    changes = [Regroup("detach", tuple(op for area in made for op in area.ops))]
    for area in made:
        changes += (Regroup("merge", area.ops), Regroup("copy", area.ops[:1] + area.recomputed))
    outcome = "unchanged" if new == old else edit.action.__name__
    decision = Decision(NAME, edit.ops, outcome, sentence, prediction(before, after), tuple(changes))
    return Proposal(new, (*proposal.decisions, decision))


def applied(graph: OpGraph, plan: Plan, edit: Edit) -> tuple[Plan, list[Area], str]:
    """The new plan, its new areas, and what was done. A cycle is refused, with the merge that would be legal."""
    for op in edit.ops:
        plan.area_of(op)
    replaced, what = edit.action(graph, plan, *edit.ops, *edit.settings)
    made = {index: [_tidied(graph, area) for area in areas if area.ops] for index, areas in replaced.items()}
    for area in (area for areas in made.values() for area in areas):
        _refuse_unknown(graph, plan, area)
    # Areas keep their places as far as they can, and with those their numbers and colours.
    kept = (new for index, area in enumerate(plan.areas) for new in made.get(index, [area])[:1])
    new = replace(plan, areas=(*kept, *(area for areas in made.values() for area in areas[1:])))
    try:
        running_order(graph, new)
    except CyclicPlan as cycle:
        ends = {plan.home[op] for op in edit.ops}
        if len(ends) == 1:
            offer = f"Cutting the area after {edit.ops[0]} would be legal"
        else:
            cycle.larger = tuple(plan.areas[index].ops[0] for index in areas_between(graph, plan, ends))
            offer = f"Merging the areas of {listing(cycle.larger, 12)} would be legal"
            offer = offer if cycle.larger else "No kernel can hold the call or the tuple on that cycle"
        cycle.args = (f"{cycle}. {offer}.",)
        raise
    return new, [area for areas in made.values() for area in areas], what


def _refuse_unknown(graph: OpGraph, old: Plan, area: Area) -> None:
    """Whatever joined an op that no kernel can hold could no longer be timed."""
    held = area.ops + area.recomputed
    for op in map(graph.ops.__getitem__, held):
        if op.op not in OPS and not any(set(held) <= {*one.ops, *one.recomputed} for one in old.holders[op.name]):
            raise PlanError(f"{op.label} is an unknown op, so a kernel that held it could not run")


def _why_no_saving(pricer: Pricer, old: Plan, new: Plan, area: Area, edit: Edit) -> str:
    cost, first = pricer.area(new, area), edit.ops[0]
    if cost.launches > pricer.area(old, old.area_of(edit.ops[-1])).launches and cost.reason:
        return cost.reason
    if idle := [op for op in edit.ops if not pricer.area(old, old.area_of(op)).launches]:
        return f"the area of {idle[0]} launched nothing as it was"
    if edit.action is merge:
        return cost.reason or "its ops need as many launches together as apart"
    return f"the area that held {first} still has other work to do" if len(edit.ops) > 1 else "it runs on its own"


def _tidied(graph: OpGraph, area: Area) -> Area:
    """In running order, and with only the copies and the marks that still mean something."""
    copies = {graph.ops[name].id for name in area.recomputed if name not in area.ops}
    read = reachable((graph.ops[name].id for name in area.ops), lambda op: copies.intersection(graph.module[op].inputs))
    recomputed = graph.in_order(graph.module[op].name for op in copies & read)
    held = {*area.ops, *recomputed}
    return replace(
        area,
        ops=graph.in_order(area.ops),
        recomputed=recomputed,
        stitch=tuple(dict.fromkeys(name for name in area.stitch if name in held)),
        atomic_stitch=tuple(dict.fromkeys(name for name in area.atomic_stitch if name in held)),
    )


def _joined(areas: Sequence[Area]) -> Area:
    lists = {
        field: tuple(name for area in areas for name in getattr(area, field))
        for field in ("ops", "stitch", "atomic_stitch", "recomputed")
    }
    return replace(areas[0], mode="composite", **lists)  # type: ignore[arg-type]


def _part(graph: OpGraph, area: Area, ops: Iterable[str]) -> Area:
    names = tuple(ops)
    part = _tidied(graph, replace(area, ops=names))
    is_alone = len(names) == 1 and not part.recomputed and area.mode == "composite"
    return replace(part, mode=alone(graph.ops[names[0]]).mode) if is_alone else part


# The edits


def merge(graph: OpGraph, plan: Plan, *ops: str) -> Replacement:
    first, *others = indices = sorted({plan.home[op] for op in ops})
    if not others:
        return {}, f"One area already holds {listing(ops)}"
    merged = _joined([plan.areas[index] for index in indices])
    return {first: [merged]} | {index: [] for index in others}, f"Merged the areas of {listing(ops)}"


def move(graph: OpGraph, plan: Plan, op: str, to: str | None = None) -> Replacement:
    source = plan.area_of(op)
    if plan.home.get(to or "") == plan.home[op] or (to is None and len(source.ops) == 1):
        return {}, f"The op {op} is there already"
    moved, rest = _part(graph, source, [op]), _part(graph, source, (name for name in source.ops if name != op))
    if to is None:
        return {plan.home[op]: [rest, moved]}, f"Moved {op} into an area of its own"
    return {
        plan.home[to]: [_joined([plan.area_of(to), moved])],
        plan.home[op]: [rest],
    }, f"Moved {op} to the area of {to}"


def cut(graph: OpGraph, plan: Plan, op: str) -> Replacement:
    """After `op`, so that it and all that it needs come first; or before it, if nothing else would be left."""
    area, module = plan.area_of(op), graph.module
    inside = {graph.ops[name].id for name in area.ops + area.recomputed}
    upstream = reachable([graph.ops[op].id], lambda key: inside & module.needs(module[key]))
    early, side = {name for name in area.ops if graph.ops[name].id in upstream}, "after"
    if len(area.ops) == 1:
        return {}, f"The op {op} is alone in its area"
    if len(early) == len(area.ops):
        early, side = early - {op}, "before"
    halves = [_part(graph, area, early), _part(graph, area, set(area.ops) - early)]
    return {plan.home[op]: halves}, f"Cut the area {side} {op}"


def recompute(graph: OpGraph, plan: Plan, op: str, consumer: str) -> Replacement:
    area = plan.area_of(consumer)
    if op in area.ops + area.recomputed:
        return {}, f"The area of {consumer} computes {op} already"
    new = replace(area, mode="composite", recomputed=(*area.recomputed, op))
    if graph.ops[op].graph != graph.ops[consumer].graph:
        raise PlanError(f"an area cannot cross a function's boundary, and one lies between {op} and {consumer}")
    if op not in _tidied(graph, new).recomputed:
        return {}, f"No op in the area of {consumer} reads {op}"
    return {plan.home[consumer]: [new]}, f"Copied {op} into the area of {consumer}"


def set_stitch(graph: OpGraph, plan: Plan, op: str, kind: str | None) -> Replacement:
    if kind not in ("common", "atomic", None):
        raise PlanError(f"a stitch is 'common', 'atomic' or None, not {kind!r}")
    area, node = plan.area_of(op), graph.ops[op]
    marks = {
        field: (*(name for name in getattr(area, field) if name != op), *[op] * (kind == wanted))
        for field, wanted in (("stitch", "common"), ("atomic_stitch", "atomic"))
    }
    what = f"Gave {op} {'an' if kind == 'atomic' else 'a'} {kind} stitch" if kind else f"Took the stitch off {op}"
    is_sum = node.op == "ReduceSum" and getattr(node.type, "dtype", "") == "float32"
    if kind == "atomic" and not is_sum:
        what += " (only a float32 sum can use atomic adds)"
    elif kind == "common":
        is_reduction = node.op in OPS and OPS[node.op].pattern == "reduce"
        what += " (a reduction stays on the chip wherever it can)" if is_reduction else " (it is no reduction)"
    return {plan.home[op]: [replace(area, **marks)]}, what  # type: ignore[arg-type]


def set_mode(graph: OpGraph, plan: Plan, op: str, mode: Any) -> Replacement:
    return {plan.home[op]: [replace(plan.area_of(op), mode=mode)]}, f"Made the area of {op} {mode}"


def set_launch(graph: OpGraph, plan: Plan, op: str, block: int, unroll: int) -> Replacement:
    area = replace(plan.area_of(op), block=block, unroll=unroll)
    return {plan.home[op]: [area]}, f"Set the area of {op} to block {block or 'default'}, unroll {unroll or 'default'}"
