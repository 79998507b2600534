"""What an explorer shows: a compilation, and the dump folder that it came from."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gkviz.compilation import Compilation, compile
from gkviz.compilation.usual import open_source, usual_options, usual_stage
from gkviz.frontends import samples
from gkviz.frontends.folders import Folder
from gkviz.ir import InputError
from gkviz.planning import Planner, Proposal
from gkviz.planning.edits import Edited
from gkviz.planning.registry import with_flags
from gkviz.planning.simple import Given
from gkviz.program import Program


class Subject(NamedTuple):
    compilation: Compilation
    folder: Folder | None = None
    stage: int = 0  # the index of the folder's file that was compiled

    @property
    def planner(self) -> Planner:
        """The planner that made the plan, before any edits."""
        planner = self.compilation.planner
        return planner.base if isinstance(planner, Edited) else planner

    @property
    def planned(self) -> Proposal:
        """The plan and the decisions as the planner left them, before any edits."""
        split = self.compilation.split
        if isinstance(split.planner, Edited):
            return split.planner.planned
        return Proposal(split.plan, split.decisions)

    def is_edit_of(self, other: Subject) -> bool:
        """Whether the two differ at most in the edits made to one planner's plan."""
        return self.planned.plan is other.planned.plan

    def untouched(self) -> Compilation:
        """Return what the planner gives with no edits, vetoes or forced merges."""
        planner = self._planner_without_overrides()
        if planner is self.compilation.planner:
            return self.compilation
        return self.compilation.with_planner(planner)

    def at(self, stage: int) -> Subject:
        """Compile another file of the folder. A planner that the user chose stays."""
        assert self.folder
        planner = self._planner_without_overrides()
        planner_name = planner if isinstance(planner, str) else planner.name
        is_usual = planner_name == usual_options(self.compilation.program)["planner"]
        compilation = _compile(self.folder[stage], planner=None if is_usual else planner, flags={})
        return Subject(compilation, self.folder, stage)

    def _planner_without_overrides(self) -> Any:
        """Return a planner or its name. A plan that was loaded has none, so it gets the program's usual one."""
        planner: Any = self.planner
        if isinstance(planner, Given):
            return usual_options(self.compilation.program)["planner"]
        if getattr(planner, "overrides", None):
            return replace(planner, overrides=())
        return planner


def open_subject(
    source: Any, planner: str | Planner | None = None, sizes: Mapping[str, int] | None = None, **flags: Any
) -> Subject:
    """Compile whatever `gkviz.explore` takes: a Compilation, a Program, a sample's name, a path, or None."""
    if isinstance(source, Compilation):
        if planner:
            return Subject(source.with_planner(planner, **flags))
        if flags:
            return Subject(source.with_planner(with_flags(source.planner, **flags)))
        return Subject(source)
    if source is None:
        source = samples.sample()
    elif isinstance(source, str | os.PathLike):
        source = open_source(source, sizes)
    if isinstance(source, Folder):
        stage = usual_stage(source)
        return Subject(_compile(source[stage], planner, flags), source, stage)
    if not isinstance(source, Program):
        raise InputError(f"explore takes a Program, a Compilation or a path, not a {type(source).__name__}")
    return Subject(_compile(source, planner, flags))


def _compile(program: Program, planner: str | Planner | None, flags: dict[str, Any]) -> Compilation:
    if planner:
        return compile(program, planner, **flags)
    options = usual_options(program) | flags
    return compile(program, **options)
