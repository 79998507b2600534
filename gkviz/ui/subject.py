"""What an explorer shows, and how a view of it is asked for."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from gkviz.compilation import Compilation, compile
from gkviz.compilation.usual import open_source, usual_options, usual_stage
from gkviz.draw import Picture
from gkviz.frontends import samples
from gkviz.frontends.folders import Folder
from gkviz.ir import InputError, Module
from gkviz.planning import Planner, Proposal
from gkviz.planning.edits import Edited
from gkviz.planning.registry import with_flags
from gkviz.planning.simple import Given
from gkviz.program import Program


class Subject(NamedTuple):
    compilation: Compilation
    folder: Folder | None = None
    stage: int = 0  # the file of the folder that was compiled

    @property
    def planner(self) -> Planner:
        """The planner whose plan was edited, if it was."""
        planner = self.compilation.planner
        return planner.base if isinstance(planner, Edited) else planner

    @property
    def planned(self) -> Proposal:
        planner, _, plan, decisions = self.compilation.split
        return planner.planned if isinstance(planner, Edited) else Proposal(plan, decisions)

    @property
    def own_planner(self) -> Any:
        """The planner, with none of the user's vetoes; for a plan that was loaded, the program's usual one."""
        planner: Any = self.planner
        if isinstance(planner, Given):
            return usual_options(self.compilation.program)["planner"]
        return replace(planner, overrides=()) if getattr(planner, "overrides", None) else planner

    def untouched(self) -> Compilation:
        """What the planner gives when it is left alone."""
        planner = self.own_planner
        return self.compilation if planner is self.compilation.planner else self.compilation.with_planner(planner)

    def at(self, stage: int) -> Subject:
        """Another file of the folder. A planner that the user chose stays."""
        assert self.folder
        planner = self.own_planner
        is_usual = getattr(planner, "name", planner) == usual_options(self.compilation.program)["planner"]
        return Subject(_compiled(self.folder[stage], None if is_usual else planner, {}), self.folder, stage)


class Look(NamedTuple):
    mode: str = ""  # "text" for passes, "calls" for inlining, "areas" for the split, "graph" for timing
    against: int | None = None  # the pass to compare with, in place of the one before
    around: str = ""  # the node that a partial picture is centred on
    toggled: Sequence[str] = ()  # kernels and functions, collapsed or expanded by hand
    beside: str = ""  # for an export of the split: the other plan


class Shown(NamedTuple):
    title: str
    picture: Picture
    module: Module | None  # which has the picture's nodes, unless they stand for areas or functions
    focus: Collection[str] = ()


def opened(
    source: Any, planner: str | Planner | None = None, sizes: Mapping[str, int] | None = None, **flags: Any
) -> Subject:
    if isinstance(source, Compilation):
        if planner:
            return Subject(source.with_planner(planner, **flags))
        return Subject(source.with_planner(with_flags(source.planner, **flags)) if flags else source)
    if isinstance(source, str | os.PathLike):
        source = open_source(source, sizes)
    if isinstance(source, Folder):
        return Subject(_compiled(source[stage := usual_stage(source)], planner, flags), source, stage)
    if source is not None and not isinstance(source, Program):
        raise InputError(f"explore takes a Program, a Compilation or a path, not a {type(source).__name__}")
    return Subject(_compiled(source or samples.sample(), planner, flags))


def _compiled(program: Program, planner: str | Planner | None, flags: dict[str, Any]) -> Compilation:
    return compile(program, planner, **flags) if planner else compile(program, **usual_options(program) | flags)
