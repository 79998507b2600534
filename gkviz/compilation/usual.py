"""The settings under which a program shows what it is there to show, and the file that stands for a folder."""

from __future__ import annotations

import contextlib
from typing import Any

from gkviz import resources
from gkviz.frontends.files import read_text
from gkviz.frontends.folders import Folder
from gkviz.frontends.samples import Sample
from gkviz.ir import InputError
from gkviz.passes.inliner import Inliner
from gkviz.planning.protocol import SavedAnswer
from gkviz.planning.recorded import holds_split
from gkviz.planning.registry import DEFAULT_PLANNER
from gkviz.program import Program


def usual_options(program: Program) -> dict[str, Any]:
    """Arguments for `compile`: a sample's own, or else the split that a dump holds."""
    options: dict[str, Any] = {"planner": "recorded" if holds_split(program) else DEFAULT_PLANNER}
    options |= program.options if isinstance(program, Sample) else {}
    if "inliner" in options:
        options["inliner"] = Inliner(**options["inliner"])
    if "answer" in options:
        options["planner"] = SavedAnswer(read_text(resources.folder("sample_graphs") / options.pop("answer")))
    return options


def usual_stage(folder: Folder) -> int:
    """Of kernels, the first. Of passes, the last with MindSpore's split, or the last that a crash left whole."""
    if folder.kind == "kernels":
        return 0
    last_first = range(len(folder))[::-1]
    with_kernels = (i for i in last_first if b"graph_kernel" in (folder.path / folder.names[i]).read_bytes())
    for candidates, needs_split in ((with_kernels, True), (last_first, False)):
        for stage in candidates:
            with contextlib.suppress(InputError):
                if holds_split(folder[stage]) or not needs_split:
                    return stage
    return last_first[0]
