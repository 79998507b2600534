"""What an explorer shows, and how a view of it is asked for."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gkviz.compilation import Compilation, compile
from gkviz.compilation.samples import sample_options
from gkviz.draw import Picture
from gkviz.frontends import samples
from gkviz.frontends.files import load
from gkviz.frontends.folders import Folder, load_folder
from gkviz.ir import InputError, Module
from gkviz.planning import Planner, Proposal
from gkviz.planning.edits import Edited
from gkviz.planning.recorded import holds_split
from gkviz.planning.registry import DEFAULT_PLANNER, with_flags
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

    def at(self, stage: int, planner: str | Planner | None = None, **flags: Any) -> Subject:
        assert self.folder
        return Subject(_compiled(self.folder[stage], planner, flags), self.folder, stage)


class Look(NamedTuple):
    mode: str = ""  # "text" for passes, "calls" for inlining, "areas" for the split
    against: int | None = None  # the pass to compare with, in place of the one before
    around: str = ""  # the node that a partial picture is centred on
    toggled: Sequence[str] = ()  # kernels and functions, collapsed or expanded by hand


class Shown(NamedTuple):
    title: str
    picture: Picture
    module: Module | None  # which has the picture's nodes, unless they stand for areas or functions
    focus: Collection[str] = ()


def opened(source: Any, planner: str | Planner | None = None, **flags: Any) -> Subject:
    if isinstance(source, Compilation):
        if planner:
            return Subject(source.with_planner(planner, **flags))
        return Subject(source.with_planner(with_flags(source.planner, **flags)) if flags else source)
    if isinstance(source, str | os.PathLike):
        source = load_folder(source) if Path(os.path.expanduser(source)).is_dir() else load(source)  # noqa: PTH111
    if isinstance(source, Folder):
        stage = len(source.names) - 1 if source.kind == "passes" else 0
        return Subject(_compiled(source[stage], planner, flags), source, stage)
    if source is not None and not isinstance(source, Program):
        raise InputError(f"explore takes a Program, a Compilation or a path, not a {type(source).__name__}")
    return Subject(_compiled(source or samples.sample(), planner, flags))


def _compiled(program: Program, planner: str | Planner | None, flags: dict[str, Any]) -> Compilation:
    if planner:
        return compile(program, planner, **flags)
    usual: dict[str, Any] = {"planner": "recorded" if holds_split(program) else DEFAULT_PLANNER}
    return compile(program, **usual | sample_options(program) | flags)
