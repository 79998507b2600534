"""What a name stands for, which file stands for a folder, and the settings that show a program best."""

from __future__ import annotations

import contextlib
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
    if not path.is_dir() and (source not in samples.index() or path.exists()):
        return load(path, sizes)
    if sizes:
        raise InputError(f"{source}: only an ONNX model takes sizes")
    return load_folder(path) if path.is_dir() else samples.sample(str(source))


def usual_options(program: Program) -> dict[str, Any]:
    """Arguments for `compile`: a sample's own, or else the split that a dump holds."""
    options: dict[str, Any] = {"planner": "recorded" if holds_split(program) else DEFAULT_PLANNER}
    options |= program.options if isinstance(program, samples.Sample) else {}
    if "inliner" in options:
        options["inliner"] = Inliner(**options["inliner"])
    if "answer" in options:
        options["planner"] = SavedAnswer(read_text(resources.folder("sample_graphs") / options.pop("answer")))
    return options


def usual_stage(folder: Folder) -> int:
    """Of kernels, the first. Of the longest run's passes, the last with a split, or else the last that is whole."""
    if folder.kind == "kernels":
        return 0
    last_first = [folder.index(name) for name in reversed(max(folder.runs, key=len))]
    with_kernels = (i for i in last_first if b"graph_kernel" in (folder.path / folder.names[i]).read_bytes())
    for candidates, needs_split in ((with_kernels, True), (last_first, False)):
        for stage in candidates:
            with contextlib.suppress(InputError):
                if holds_split(folder[stage]) or not needs_split:
                    return stage
    return last_first[0]
