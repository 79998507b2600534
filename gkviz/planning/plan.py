"""A plan: which ops run together."""

from __future__ import annotations

import dataclasses
import difflib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gkviz.frontends.files import as_path, writing
from gkviz.ir import PlanError
from gkviz.ir.words import listing
from gkviz.kernels.kernel import BLOCKS, UNROLLS

FILE_FORMAT = "gkviz plan"
FILE_VERSION = 2  # version 1 has the same fields, and its ops are those of an earlier tracer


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
            object.__setattr__(self, name, _names(name, getattr(self, name)))
        for name, choices in (("block", BLOCKS), ("unroll", UNROLLS)):
            value = getattr(self, name)
            if type(value) is not int or value not in (0, *choices):
                raise PlanError(f"an area's {name} is one of {choices}, or 0 for the default, and not {value!r}")

    @property
    def computed(self) -> tuple[str, ...]:
        """Every op that the area computes: its own, and then those that it has a copy of."""
        return self.ops + self.recomputed


def _names(field_name: str, given: Any) -> tuple[str, ...]:
    """One name, or any iterable of them, as a tuple."""
    is_collection = isinstance(given, Iterable) and not isinstance(given, str)
    names = tuple(given) if is_collection else (given,)
    if not all(isinstance(name, str) for name in names):
        raise PlanError(f"an area's {field_name} are the names of ops, not {given!r:.60}")
    return names


class OpSummary(NamedTuple):
    """Enough of an op to tell whether it is the one that a plan was made for."""

    op: str
    operands: tuple[str, ...]
    settings: str
    type: str

    def __str__(self) -> str:
        arguments = ", ".join(text for text in (*self.operands, self.settings) if text)
        return f"{self.op}({arguments}) : {self.type}"


@dataclass(frozen=True)
class Plan:
    """Areas that hold each op of a program exactly once. One that a compilation gives knows its program's ops."""

    areas: tuple[Area, ...]
    made_for: Mapping[str, OpSummary] | None = field(default=None, compare=False, repr=False)
    version: int = field(default=FILE_VERSION, compare=False, repr=False, kw_only=True)  # of the file it came from

    def __post_init__(self) -> None:
        areas = tuple(self.areas) if isinstance(self.areas, Iterable) else None
        if areas is None or not all(isinstance(area, Area) for area in areas):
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
            for op in area.computed:
                holders.setdefault(op, []).append(area)
        return holders

    def area_of(self, op: str) -> Area:
        self.require_ops([op])
        return self.areas[self.home[op]]

    def require_ops(self, names: Iterable[str]) -> None:
        """Raise a PlanError, with the nearest names, unless each is an op of the plan."""
        for name in names:
            if not isinstance(name, str) or name not in self.home:
                nearest = difflib.get_close_matches(str(name), self.home, n=3, cutoff=0.5) or list(self.home)
                raise PlanError(f"the plan has no op named {name!r}; it has {listing(nearest) or 'none'}")

    def require_made_for(self, ops: Mapping[str, OpSummary]) -> None:
        """Raise a PlanError that names the first op to differ, if the plan knows its program and this is another."""
        if self.made_for is None or self.made_for == ops:
            return
        name = next(name for name in (*self.made_for, *ops) if self.made_for.get(name) != ops.get(name))
        if name not in ops:
            cause = f"it has {name}, which this program lacks"
        elif name not in self.made_for:
            cause = f"it lacks this program's {name}"
        else:
            cause = f"its {name} is {self.made_for[name]}, and this program's is {ops[name]}"
        if self.made_for.keys() == ops.keys():
            cause += ". To use its areas all the same, give Plan(plan.areas)"
        raise PlanError(f"the plan was made for another program: {cause}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan as JSON, which `gkviz.load_plan` reads."""
        with writing(as_path(path, "save")) as file:
            file.write(plan_text(self).encode(errors="backslashreplace"))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from gkviz.draw.areas import draw_areas

        return {"image/svg+xml": draw_areas(self).svg()}


def plan_text(plan: Plan) -> str:
    """The plan as JSON, with a line for each area and each op, so that two files can be compared by eye."""
    areas = _json_lines(_fields_in_use(area) for area in plan.areas)
    made_for = "null"
    if plan.made_for is not None:
        made_for = _json_lines({"name": name, **op._asdict()} for name, op in plan.made_for.items())
    entries = [
        f'"format": "{FILE_FORMAT}"',
        f'"version": {plan.version}',
        f'"areas": {areas}',
        f'"made_for": {made_for}',
    ]
    return "{\n " + ",\n ".join(entries) + "\n}\n"


def _fields_in_use(area: Area) -> dict[str, Any]:
    return {key: value for key, value in dataclasses.asdict(area).items() if value}


def _json_lines(items: Iterable[object]) -> str:
    return "[" + ",".join(f"\n  {json.dumps(item, ensure_ascii=False)}" for item in items) + "\n ]"
