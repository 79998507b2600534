"""Planners by name."""

from __future__ import annotations

import dataclasses
from typing import Any

from gkviz.ir import InputError
from gkviz.ir.errors import not_one_of
from gkviz.planning.mindspore import MindSpore
from gkviz.planning.planner import Planner
from gkviz.planning.simple import Unfused

PLANNERS: dict[str, Any] = {"mindspore": MindSpore, "unfused": Unfused}
DEFAULT_PLANNER = "mindspore"


def make_planner(planner: str | Planner, **flags: Any) -> Planner:
    if isinstance(planner, Planner):
        if flags:
            raise InputError(f"flags go with a planner's name; give {', '.join(flags)} to the planner itself")
        return planner
    if not isinstance(planner, str) or planner not in PLANNERS:
        raise not_one_of("planner", planner, PLANNERS)
    known = [field.name for field in dataclasses.fields(PLANNERS[planner])]
    for flag in flags.keys() - set(known):
        raise InputError(f"the {planner} planner has no flag {flag!r}; it has {', '.join(known) or 'none'}")
    made: Planner = PLANNERS[planner](**flags)
    return made
