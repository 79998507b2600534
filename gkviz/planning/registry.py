"""Planners by name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

from gkviz.ir import InputError
from gkviz.ir.errors import not_one_of
from gkviz.planning.mindspore import MindSpore
from gkviz.planning.plan import Plan
from gkviz.planning.planner import Planner
from gkviz.planning.protocol import ProtocolPlanner
from gkviz.planning.recorded import Recorded
from gkviz.planning.simple import Given, Guarded, Unfused
from gkviz.planning.traffic import Traffic

PLANNERS: dict[str, Any] = {"traffic": Traffic, "mindspore": MindSpore, "unfused": Unfused, "recorded": Recorded}
DEFAULT_PLANNER = "traffic"


PlannerLike: TypeAlias = str | Planner | Plan | Callable[[str, str], str | None]


def _maker(planner: PlannerLike) -> Any:
    if isinstance(planner, type):
        raise InputError(f"a planner is an instance; write {planner.__name__}()")
    if isinstance(planner, Planner | Plan):
        return None
    if callable(planner):
        return ProtocolPlanner
    if not isinstance(planner, str) or planner not in PLANNERS:
        raise not_one_of("planner", planner, PLANNERS)
    return PLANNERS[planner]


def flags_of(planner: PlannerLike) -> list[str]:
    maker = _maker(planner)
    return (
        [field.name for field in dataclasses.fields(maker) if field.name not in ("function", "overrides")]
        if maker
        else []
    )


def make_planner(planner: PlannerLike, **flags: Any) -> Planner:
    """A planner from its name, a plan, or a function that speaks the JSON protocol."""
    for flag in flags.keys() - set(known := flags_of(planner)):
        raise InputError(f"this planner has no flag {flag!r}; it has {', '.join(known) or 'none'}")
    if isinstance(planner, Plan):
        return Given(planner)
    if isinstance(planner, Planner):
        return planner if type(planner).__module__.startswith("gkviz.") else Guarded(planner)
    made: Planner = ProtocolPlanner(planner, **flags) if callable(planner) else PLANNERS[planner](**flags)
    return made


def with_flags(planner: Any, **flags: Any) -> Planner:
    """A planner like this one, with some flags changed."""
    known = {field.name for field in dataclasses.fields(planner)} if dataclasses.is_dataclass(planner) else set()
    for flag in flags.keys() - known:
        raise InputError(f"the {planner.name} planner has no flag {flag!r}")
    changed: Planner = dataclasses.replace(planner, **flags)
    return changed
