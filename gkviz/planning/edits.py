"""Changing a plan by hand. Each edit gives the areas that take the place of some others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gkviz.ir import Decision, Explanation, PlanError, Regroup
from gkviz.ir.dag import reachable
from gkviz.ir.words import listing
from gkviz.ops import OPS
from gkviz.planning import sentences
from gkviz.planning.area_graph import CyclicPlan, areas_between, running_order
from gkviz.planning.costs import Pricer, prediction
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, Planner, Proposal, alone, is_reduction
from gkviz.planning.regroup import changes_that_build

NAME = "edit"
MAX_OFFERED = 12  # how many areas of a larger merge an error names


class Replacement(NamedTuple):
    """What an edit asks for."""

    description: Explanation
    areas: Mapping[int, list[Area]]  # by the index of each area that goes, those that take its place
    why_unchanged: Explanation | None = None


class Edit(NamedTuple):
    action: Callable[..., Replacement]  # one of the functions at the end of this module
    ops: tuple[str, ...]
    settings: tuple[Any, ...] = ()


class Applied(NamedTuple):
    plan: Plan
    new_areas: list[Area]
    replacement: Replacement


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
    """The proposal after one more edit, with a decision that says what that gained.

    The decision's field `description` says what the edit does, without the prediction.
    """
    old = proposal.plan
    new, new_areas, replacement = applied(pricer.graph, old, edit)
    before, after = pricer.change(old, new)
    description = replacement.description
    if new == old:
        outcome = "unchanged"
        reason = replacement.why_unchanged or sentences.already_set(op=edit.ops[0])
        explanation = sentences.plan_unchanged(description=description, reason=reason)
    else:
        outcome = edit.action.__name__
        no_saving = None
        if edit.action in (merge, move, recompute) and after.launches >= before.launches:
            no_saving = _why_no_saving(pricer, old, new, new_areas[0], edit)
        explanation = sentences.plan_edited(description=description, before=before, after=after, no_saving=no_saving)
    changes = [Regroup("detach", tuple(op for area in new_areas for op in area.ops))]
    for area in new_areas:
        changes += changes_that_build(area)
    decision = Decision(NAME, edit.ops, outcome, explanation, prediction(before, after), tuple(changes))
    return Proposal(new, (*proposal.decisions, decision))


def applied(graph: OpGraph, plan: Plan, edit: Edit) -> Applied:
    """The plan after an edit. A cycle is refused, with the merge that would be legal."""
    plan.require_ops(edit.ops)
    replacement = edit.action(graph, plan, *edit.ops, *edit.settings)
    # Areas keep their places as far as they can, and with those their numbers and colours.
    in_place: list[Area | None] = list(plan.areas)
    appended: list[Area] = []
    new_areas: list[Area] = []
    for index, areas in replacement.areas.items():
        successors = [_tidied(graph, area) for area in areas if area.ops]
        in_place[index] = successors[0] if successors else None
        appended += successors[1:]
        new_areas += successors
    for area in new_areas:
        _refuse_unknown(graph, plan, area)
    new = replace(plan, areas=tuple(area for area in (*in_place, *appended) if area is not None))
    try:
        running_order(graph, new)
    except CyclicPlan as cycle:
        raise _with_offer(graph, plan, edit, cycle) from None
    return Applied(new, new_areas, replacement)


def _with_offer(graph: OpGraph, plan: Plan, edit: Edit, cycle: CyclicPlan) -> CyclicPlan:
    """The same refusal, which goes on to say what would be legal."""
    ends = {plan.home[op] for op in edit.ops}
    larger: tuple[str, ...] = ()
    if len(ends) == 1:
        offer = f"Cutting the area after {edit.ops[0]} would be legal"
    else:
        larger = tuple(plan.areas[index].ops[0] for index in areas_between(graph, plan, ends))
        if larger:
            offer = f"Merging the areas of {listing(larger, MAX_OFFERED)} would be legal"
        else:
            offer = "No kernel can hold the call or the tuple on that cycle"
    return CyclicPlan(f"{cycle}. {offer}.", cycle.areas, cycle.cycle, passes_host=cycle.passes_host, larger=larger)


def _refuse_unknown(graph: OpGraph, old: Plan, area: Area) -> None:
    """Whatever joined an op that no kernel can hold could no longer be timed."""
    computed = set(area.computed)
    for name in area.computed:
        op = graph.ops[name]
        if op.op not in OPS and not any(computed.issubset(holder.computed) for holder in old.holders[name]):
            raise PlanError(f"{op.label} is an unknown op, so a kernel that held it could not run")


def _why_no_saving(pricer: Pricer, old: Plan, new: Plan, area: Area, edit: Edit) -> Explanation:
    """`area` is the first that the edit made."""

    def old_launches(op: str) -> int:
        return pricer.area(old, old.area_of(op)).launches

    cost = pricer.area(new, area)
    if cost.reason and cost.launches > old_launches(edit.ops[-1]):
        return sentences.needs_more_launches(cost=cost)
    for op in edit.ops:
        if old_launches(op) == 0:
            return sentences.launched_nothing(op=op)
    if edit.action is merge:
        return sentences.needs_more_launches(cost=cost)
    if len(edit.ops) > 1:
        return sentences.other_work_remains(op=edit.ops[0])
    return sentences.runs_alone()


def _tidied(graph: OpGraph, area: Area) -> Area:
    """In running order, and with only the copies and the marks that still mean something."""
    module = graph.module
    own = {graph.ops[name].id for name in area.ops}
    copies = {graph.ops[name].id for name in area.recomputed} - own
    needed = reachable(own, lambda op: copies.intersection(module[op].inputs))
    recomputed = graph.in_order(module[op].name for op in copies & needed)
    computed = {*area.ops, *recomputed}
    return replace(
        area,
        ops=graph.in_order(area.ops),
        recomputed=recomputed,
        stitch=tuple(name for name in dict.fromkeys(area.stitch) if name in computed),
        atomic_stitch=tuple(name for name in dict.fromkeys(area.atomic_stitch) if name in computed),
    )


def _joined(areas: Sequence[Area]) -> Area:
    """One area with all that these hold, and the launch settings of the first."""
    return replace(
        areas[0],
        mode="composite",
        ops=tuple(name for area in areas for name in area.ops),
        stitch=tuple(name for area in areas for name in area.stitch),
        atomic_stitch=tuple(name for area in areas for name in area.atomic_stitch),
        recomputed=tuple(name for area in areas for name in area.recomputed),
    )


def _part(graph: OpGraph, area: Area, ops: Iterable[str]) -> Area:
    """Some ops of an area, as an area of their own."""
    part = _tidied(graph, replace(area, ops=tuple(ops)))
    if len(part.computed) == 1 and area.mode == "composite":
        return replace(part, mode=alone(graph.ops[part.ops[0]]).mode)
    return part


# The edits


def merge(graph: OpGraph, plan: Plan, *ops: str) -> Replacement:
    description = sentences.merge_edit(ops=ops)
    indices = sorted({plan.home[op] for op in ops})
    if len(indices) == 1:
        return Replacement(description, {}, sentences.already_together(ops=ops))
    areas: dict[int, list[Area]] = {index: [] for index in indices}
    areas[indices[0]] = [_joined([plan.areas[index] for index in indices])]
    return Replacement(description, areas)


def move(graph: OpGraph, plan: Plan, op: str, to: str | None = None) -> Replacement:
    description = sentences.move_edit(op=op, to=to)
    source = plan.area_of(op)
    is_there = len(source.ops) == 1 if to is None else plan.home[to] == plan.home[op]
    if is_there:
        return Replacement(description, {}, sentences.already_there(op=op))
    moved = _part(graph, source, [op])
    rest = _part(graph, source, (name for name in source.ops if name != op))
    if to is None:
        return Replacement(description, {plan.home[op]: [rest, moved]})
    return Replacement(description, {plan.home[to]: [_joined([plan.area_of(to), moved])], plan.home[op]: [rest]})


def cut(graph: OpGraph, plan: Plan, op: str) -> Replacement:
    """After `op`, so that it and all that it needs come first; or before it, if nothing else would be left."""
    area, module = plan.area_of(op), graph.module
    if len(area.ops) == 1:
        return Replacement(sentences.cut_edit(op=op, side="after"), {}, sentences.already_alone(op=op))
    inside = {graph.ops[name].id for name in area.computed}
    upstream = reachable([graph.ops[op].id], lambda key: inside & module.needs(module[key]))
    early = {name for name in area.ops if graph.ops[name].id in upstream}
    side = "after"
    if len(early) == len(area.ops):
        early.remove(op)
        side = "before"
    halves = [_part(graph, area, early), _part(graph, area, set(area.ops) - early)]
    return Replacement(sentences.cut_edit(op=op, side=side), {plan.home[op]: halves})


def recompute(graph: OpGraph, plan: Plan, op: str, consumer: str) -> Replacement:
    description = sentences.recompute_edit(op=op, consumer=consumer)
    area = plan.area_of(consumer)
    if op in area.computed:
        return Replacement(description, {}, sentences.already_computed(op=op, consumer=consumer))
    if graph.ops[op].graph != graph.ops[consumer].graph:
        raise PlanError(f"an area cannot cross a function's boundary, and one lies between {op} and {consumer}")
    new = replace(area, mode="composite", recomputed=(*area.recomputed, op))
    if op not in _tidied(graph, new).recomputed:
        return Replacement(description, {}, sentences.never_read(op=op, consumer=consumer))
    return Replacement(description, {plan.home[consumer]: [new]})


def set_stitch(graph: OpGraph, plan: Plan, op: str, kind: str | None) -> Replacement:
    if kind not in ("common", "atomic", None):
        raise PlanError(f"a stitch is 'common', 'atomic' or None, not {kind!r}")
    area, node = plan.area_of(op), graph.ops[op]
    common = [name for name in area.stitch if name != op]
    atomic = [name for name in area.atomic_stitch if name != op]
    if kind == "common":
        common.append(op)
    elif kind == "atomic":
        atomic.append(op)
    is_float32_sum = node.op == "ReduceSum" and getattr(node.type, "dtype", "") == "float32"
    description = sentences.stitch_edit(
        op=op, stitch=kind, is_reduction=is_reduction(node), is_float32_sum=is_float32_sum
    )
    return Replacement(description, {plan.home[op]: [replace(area, stitch=tuple(common), atomic_stitch=tuple(atomic))]})


def set_mode(graph: OpGraph, plan: Plan, op: str, mode: Any) -> Replacement:
    area = replace(plan.area_of(op), mode=mode)
    return Replacement(sentences.mode_edit(op=op, mode=mode), {plan.home[op]: [area]})


def set_launch(graph: OpGraph, plan: Plan, op: str, block: int, unroll: int) -> Replacement:
    area = replace(plan.area_of(op), block=block, unroll=unroll)
    return Replacement(sentences.launch_edit(op=op, block=block, unroll=unroll), {plan.home[op]: [area]})
