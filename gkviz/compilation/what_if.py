"""Turning one recorded decision the other way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

from gkviz.ir import Decision, InputError, PlanError
from gkviz.ir.errors import not_one_of
from gkviz.passes import Pass, PassRecord, inliner
from gkviz.passes.splitter import Split, Splitter
from gkviz.planning import Planner, edits
from gkviz.planning.edits import Edited
from gkviz.planning.overrides import Override
from gkviz.planning.simple import Given

# What can be done to a planner's decision, by its outcome.
_REVERSALS = {
    "merged": "veto",
    "recomputed": "veto",
    "detached": "veto",
    "forced": "veto",
    "refused": "force",
    "vetoed": "force",
}
_ALTERNATIVES = {"veto": "; it can be vetoed", "force": "; it can be forced", "": ", but the plan can be edited"}


def is_overruled(planner: Planner) -> bool:
    """Whether a planner has been given a veto or a forced merge."""
    return bool(getattr(planner, "overrides", None))


def position_in_split(history: Sequence[PassRecord], split: Split, row: int) -> int:
    """Where a row of the table of decisions stands among the planner's. An error if it is not the planner's."""
    decisions = [decision for record in history for decision in record.decisions]
    if not isinstance(row, Integral) or not 0 <= row < len(decisions):
        last = len(decisions) - 1
        raise InputError(f"a decision is a row number of `decisions`, from 0 to {last}, not {row!r:.40}")
    decision = decisions[row]
    if decision not in split.decisions:
        hint = "`with_inlining` changes those" if decision.decider == inliner.NAME else "`skip` leaves a pass out"
        raise PlanError(f"decision {row} is the {decision.decider}'s, and not the planner's; {hint}")
    return split.decisions.index(decision)


def reversal(decision: Decision, planner: Planner) -> str:
    """What can be done to a decision: "veto", "force", or "" for nothing."""
    if decision.decider == edits.NAME:
        return "veto"
    base = planner.base if isinstance(planner, Edited) else planner
    if not hasattr(base, "overrides") or decision.decider != base.name:
        return ""
    return _REVERSALS.get(decision.outcome, "")


def reversed_planner(split: Split, position: int, action: str) -> Planner:
    """A planner that decides as the last one did, but for the decision at `position`."""
    planner, decision = split.planner, split.decisions[position]
    possible = reversal(decision, planner)
    if possible != action:
        raise PlanError(f"cannot {action} this decision{_ALTERNATIVES[possible]}. It reads: {decision.sentence}")
    if decision.outcome == "refused":  # a cycle is refused here, with the merge that would be legal
        edits.applied(split.graph, split.plan, edits.Edit(edits.merge, decision.subjects))
    if not isinstance(planner, Edited):
        return _overruled(planner, decision)
    if decision.decider == edits.NAME:
        first_edit = len(split.decisions) - len(planner.edits)  # each edit has one decision, and they come last
        kept = tuple(edit for at, edit in enumerate(planner.edits, first_edit) if at != position)
        return replace(planner, edits=kept) if kept else planner.base
    base = _overruled(planner.base, decision)
    return Edited(base, planner.edits, base.propose(split.graph))


def _overruled(planner: Any, decision: Decision) -> Planner:
    """The planner with an override of a decision. If the decision came of an override, it loses that one instead."""
    others = tuple(one for one in planner.overrides if set(one.subjects) != set(decision.subjects))
    came_of_override = decision.outcome in ("forced", "vetoed") or len(others) < len(planner.overrides)
    overrides = others if came_of_override else (*others, Override(decision.outcome, decision.subjects))
    changed: Planner = replace(planner, overrides=overrides)
    return changed


def with_call_sites(
    pipeline: Sequence[Pass], history: Sequence[PassRecord], sites: Mapping[str, bool | None]
) -> list[Pass]:
    """The pipeline, with its inliners told to force (True), forbid (False) or decide (None) some call sites."""
    decisions = (decision for record in history for decision in record.decisions)
    known = {decision.subjects[0] for decision in decisions if decision.decider == inliner.NAME}
    for site in sites:
        if site not in known:
            raise not_one_of("call site", site, sorted(known))
    changed = []
    for one in pipeline:
        if isinstance(one.run, inliner.Inliner):
            choices = {**one.run.overrides, **sites}
            overrides = {site: bool(choice) for site, choice in choices.items() if choice is not None}
            one = replace(one, run=replace(one.run, overrides=overrides))
        elif isinstance(one.run, Splitter):
            _require_no_named_ops(one.run.planner)
        changed.append(one)
    return changed


def _require_no_named_ops(planner: Planner) -> None:
    if isinstance(planner, Given | Edited):
        raise PlanError("an edited plan names ops that inlining may change; choose a planner first")
    if is_overruled(planner):
        raise PlanError("a veto or a forced merge names ops that inlining may change; choose a planner first")
