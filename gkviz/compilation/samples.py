"""The settings under which each sample shows what it is there to show."""

from __future__ import annotations

from typing import Any

from gkviz import resources
from gkviz.frontends.files import read_text
from gkviz.frontends.samples import Sample
from gkviz.passes.inliner import Inliner
from gkviz.planning.protocol import SavedAnswer
from gkviz.program import Program


def sample_options(program: Program) -> dict[str, Any]:
    """Arguments for `compile`. A program that is no sample has none."""
    options = dict(program.options) if isinstance(program, Sample) else {}
    if "inliner" in options:
        options["inliner"] = Inliner(**options["inliner"])
    if "answer" in options:
        options["planner"] = SavedAnswer(read_text(resources.folder("sample_graphs") / options.pop("answer")))
    return options
