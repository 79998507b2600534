"""A plan: which ops run together."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from gkviz.ir import PlanError


@dataclass(frozen=True)
class Area:
    """Ops, by name, that become one kernel (`composite`) or go back to the main graph one by one (`basic`)."""

    ops: tuple[str, ...]
    mode: Literal["composite", "basic"] = "composite"
    stitch: tuple[str, ...] = ()  # reductions whose result stays on the chip
    atomic_stitch: tuple[str, ...] = ()
    recomputed: tuple[str, ...] = ()  # ops of other areas, of which this one has a private copy

    def __post_init__(self) -> None:
        if self.mode not in ("composite", "basic"):
            raise PlanError(f"an area's mode is 'composite' or 'basic', not {self.mode!r}")
        for name in ("ops", "stitch", "atomic_stitch", "recomputed"):
            names = getattr(self, name)
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))


@dataclass(frozen=True)
class Plan:
    """Areas that hold each op of a program exactly once."""

    areas: tuple[Area, ...]

    def __post_init__(self) -> None:
        areas = tuple(self.areas) if isinstance(self.areas, Iterable) else (None,)
        if not all(isinstance(area, Area) for area in areas):
            raise PlanError("a Plan takes a list of Areas, as in Plan([Area(['Exp_1', 'Add_1'])])")
        object.__setattr__(self, "areas", areas)

    @cached_property
    def home(self) -> Mapping[str, int]:
        """The index of each op's area."""
        return {op: index for index, area in enumerate(self.areas) for op in area.ops}

    def area_of(self, op: str) -> Area:
        if op not in self.home:
            raise PlanError(f"the plan has no op named {op!r}")
        return self.areas[self.home[op]]
