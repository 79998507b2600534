"""What a name stands for, which file stands for a folder, and the settings that show a program best."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from gkviz import resources
from gkviz.frontends import samples
from gkviz.frontends.files import as_path, load, read_text
from gkviz.frontends.folders import Folder, load_folder
from gkviz.ir import InputError
from gkviz.passes.inliner import Inliner
from gkviz.planning.protocol import SavedAnswer
from gkviz.planning.recorded import holds_split
from gkviz.planning.registry import DEFAULT_PLANNER
from gkviz.program import Program


def open_source(source: str | os.PathLike[str], sizes: Mapping[str, int] | None = None) -> Program | Folder:
    """A file, a folder, or else the sample of that name."""
    path = as_path(source, "explore")
    is_sample = source in samples.index() and not path.exists()
    if not path.is_dir() and not is_sample:
        return load(path, sizes)
    if sizes:
        raise InputError(f"{source}: only an ONNX model takes sizes")
    return load_folder(path) if path.is_dir() else samples.sample(str(source))


def usual_options(program: Program) -> dict[str, Any]:
    """Arguments for `compile`: a sample's own, or else the split that a dump holds."""
    options: dict[str, Any] = {"planner": "recorded" if holds_split(program) else DEFAULT_PLANNER}
    if isinstance(program, samples.Sample):
        options |= program.options
    if "inliner" in options:
        options["inliner"] = Inliner(**options["inliner"])
    if "answer" in options:
        options["planner"] = SavedAnswer(read_text(resources.folder("sample_graphs") / options.pop("answer")))
    return options


def usual_stage(folder: Folder) -> int:
    """The index of the file to show first.

    In a folder of kernels it is the first. In a folder of passes it is from the longest run: the last file that holds
    a split, or else the last that can be read.
    """
    if folder.kind == "kernels":
        return 0
    longest_run = max(folder.runs, key=len)
    last_first = [folder.index(name) for name in reversed(longest_run)]
    for stage in last_first:
        may_hold_split = b"graph_kernel" in (folder.path / folder.names[stage]).read_bytes()  # quicker than parsing
        program = _readable(folder, stage) if may_hold_split else None
        if program is not None and holds_split(program):
            return stage
    return next((stage for stage in last_first if _readable(folder, stage) is not None), last_first[0])


def _readable(folder: Folder, stage: int) -> Program | None:
    try:
        return folder[stage]
    except InputError:
        return None
