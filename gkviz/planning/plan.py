"""A plan: which ops run together."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gkviz.ir import PlanError
from gkviz.ir.words import listing
from gkviz.kernels.kernel import BLOCKS, UNROLLS


@dataclass(frozen=True)
class Area:
    """Ops, by name, that become one kernel (`composite`) or go back to the main graph one by one (`basic`)."""

    ops: tuple[str, ...]
    mode: Literal["composite", "basic"] = "composite"
    stitch: tuple[str, ...] = ()  # reductions whose result stays on the chip
    atomic_stitch: tuple[str, ...] = ()
    recomputed: tuple[str, ...] = ()  # ops of other areas, of which this one has a private copy
    block: int = 0  # launch settings: see `Tuning`
    unroll: int = 0

    def __post_init__(self) -> None:
        if self.mode not in ("composite", "basic"):
            raise PlanError(f"an area's mode is 'composite' or 'basic', not {self.mode!r}")
        for name in ("ops", "stitch", "atomic_stitch", "recomputed"):
            given = getattr(self, name)
            names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
            if not all(isinstance(op, str) for op in names):
                raise PlanError(f"an area's {name} are the names of ops, not {given!r:.60}")
            object.__setattr__(self, name, names)
        for name, choices in (("block", BLOCKS), ("unroll", UNROLLS)):
            if type(value := getattr(self, name)) is not int or value not in (0, *choices):
                raise PlanError(f"an area's {name} is one of {choices}, or 0 for the default, and not {value!r}")


class OpSummary(NamedTuple):
    """Enough of an op to tell whether it is the one that a plan was made for."""

    op: str
    operands: tuple[str, ...]
    settings: str
    type: str

    def __str__(self) -> str:
        return f"{self.op}({', '.join(filter(None, [*self.operands, self.settings]))}) : {self.type}"


@dataclass(frozen=True)
class Plan:
    """Areas that hold each op of a program exactly once. One that a compilation gives knows its program's ops."""

    areas: tuple[Area, ...]
    made_for: Mapping[str, OpSummary] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        areas = tuple(self.areas) if isinstance(self.areas, Iterable) else (None,)
        if not all(isinstance(area, Area) for area in areas):
            raise PlanError("a Plan takes a list of Areas, as in Plan([Area(['Exp_1', 'Add_1'])])")
        object.__setattr__(self, "areas", areas)

    @cached_property
    def home(self) -> Mapping[str, int]:
        """The index of each op's area."""
        return {op: index for index, area in enumerate(self.areas) for op in area.ops}

    @cached_property
    def holders(self) -> Mapping[str, list[Area]]:
        """The areas that compute each op: its own, and those that have a copy."""
        holders: dict[str, list[Area]] = {}
        for area in self.areas:
            for op in area.ops + area.recomputed:
                holders.setdefault(op, []).append(area)
        return holders

    def area_of(self, op: str) -> Area:
        if not isinstance(op, str) or op not in self.home:
            import difflib

            near = difflib.get_close_matches(str(op), self.home, 3, 0.5) or list(self.home)
            raise PlanError(f"the plan has no op named {op!r}; it has {listing(near) or 'none'}")
        return self.areas[self.home[op]]

    def require_made_for(self, ops: Mapping[str, OpSummary]) -> None:
        if self.made_for is None or self.made_for == ops:
            return
        name = next(name for name in (*self.made_for, *ops) if self.made_for.get(name) != ops.get(name))
        there, here = self.made_for.get(name), ops.get(name)
        if there and here:
            cause = f"its {name} is {there}, and this program's is {here}"
        else:
            cause = f"it has {name}, which this program lacks" if there else f"it lacks this program's {name}"
        hint = ". To use its areas all the same, give Plan(plan.areas)" * (self.made_for.keys() == ops.keys())
        raise PlanError(f"the plan was made for another program: {cause}{hint}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON, which `gkviz.load_plan` reads."""
        from gkviz.planning.plan_files import save_plan  # which needs this module

        save_plan(self, path)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from gkviz.draw.areas import draw_areas

        return {"image/svg+xml": draw_areas(self).svg()}
