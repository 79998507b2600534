"""Turning one recorded decision of a planner the other way."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from gkviz.ir import Decision, PlanError
from gkviz.passes.splitter import Split
from gkviz.planning import Planner, edits
from gkviz.planning.overrides import Override

_VETOABLE, _FORCEABLE = ("merged", "recomputed", "detached", "forced"), ("refused", "vetoed")


def reversal(decision: Decision, planner: Any) -> str:
    """What can be done to a decision: "veto", "force" or nothing."""
    if decision.decider == edits.NAME:
        return "veto"
    base = planner.base if isinstance(planner, edits.Edited) else planner
    if not hasattr(base, "overrides") or decision.decider != base.name:
        return ""
    return "veto" if decision.outcome in _VETOABLE else "force" if decision.outcome in _FORCEABLE else ""


def reversed_planner(split: Split, position: int, action: str) -> Planner:
    """A planner that decides as the last one did, but for the decision at `position`."""
    planner: Any = split.planner
    decision = split.decisions[position]
    if (possible := reversal(decision, planner)) != action:
        other = (
            f"; it can be {'forced' if possible == 'force' else 'vetoed'}"
            if possible
            else ", but the plan can be edited"
        )
        raise PlanError(f"cannot {action} this decision{other}. It reads: {decision.sentence}")
    if decision.decider == edits.NAME:
        number = position - len(split.decisions) + len(planner.edits)
        kept = planner.edits[:number] + planner.edits[number + 1 :]
        without: Planner = replace(planner, edits=kept) if kept else planner.base
        return without
    if decision.outcome == "refused":  # a cycle is refused here, with the merge that would be legal
        edits.applied(split.graph, split.plan, edits.Edit(edits.merge, decision.subjects))
    base: Any = planner.base if isinstance(planner, edits.Edited) else planner
    if decision.outcome in ("forced", "vetoed") or any(
        set(o.subjects) == set(decision.subjects) for o in base.overrides
    ):
        overrides = tuple(one for one in base.overrides if set(one.subjects) != set(decision.subjects))
    else:
        overrides = (*base.overrides, Override(decision.outcome, decision.subjects))
    changed: Planner = replace(base, overrides=overrides)
    return (
        edits.Edited(changed, planner.edits, changed.propose(split.graph))
        if isinstance(planner, edits.Edited)
        else changed
    )
