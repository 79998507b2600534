"""Planners by name."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

from gkviz.ir import InputError
from gkviz.ir.errors import not_one_of
from gkviz.planning.edits import Edited
from gkviz.planning.mindspore import MindSpore
from gkviz.planning.plan import Plan
from gkviz.planning.planner import Planner
from gkviz.planning.protocol import ProtocolPlanner
from gkviz.planning.recorded import Recorded
from gkviz.planning.simple import AsClustered, Given, Guarded, Unfused
from gkviz.planning.traffic import Traffic

PLANNERS: dict[str, Any] = {"traffic": Traffic, "mindspore": MindSpore, "unfused": Unfused, "recorded": Recorded}
DEFAULT_PLANNER = "traffic"

_OWN_PLANNERS = {*PLANNERS.values(), AsClustered, Edited, Given, Guarded, ProtocolPlanner}  # any other is guarded
_NOT_FLAGS = ("function", "overrides")  # the other fields of a planner are its flags

PlannerLike: TypeAlias = str | Planner | Plan | Callable[[str, str], str | None]


def _planner_class(planner: PlannerLike) -> Any:
    """The class that a name or a function stands for. A plan or a planner needs none."""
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
    """The flags that `make_planner` takes with this planner."""
    planner_class = _planner_class(planner)
    if planner_class is None:
        return []
    return [field.name for field in dataclasses.fields(planner_class) if field.name not in _NOT_FLAGS]


def make_planner(planner: PlannerLike, **flags: Any) -> Planner:
    """A planner from its name, a plan, or a function that speaks the JSON protocol."""
    known = flags_of(planner)
    unknown = [flag for flag in flags if flag not in known]
    if unknown:
        raise InputError(f"this planner has no flag {unknown[0]!r}; it has {', '.join(known) or 'none'}")
    if isinstance(planner, Plan):
        return Given(planner)
    if isinstance(planner, Planner):
        return planner if type(planner) in _OWN_PLANNERS else Guarded(planner)
    if callable(planner):
        return ProtocolPlanner(planner, **flags)
    named: Planner = PLANNERS[planner](**flags)
    return named


def with_flags(planner: Any, **flags: Any) -> Planner:
    """A planner like this one, with some flags changed."""
    known = [field.name for field in dataclasses.fields(planner)] if dataclasses.is_dataclass(planner) else []
    unknown = [flag for flag in flags if flag not in known]
    if unknown:
        raise InputError(f"the {planner.name} planner has no flag {unknown[0]!r}")
    changed: Planner = dataclasses.replace(planner, **flags)
    return changed
