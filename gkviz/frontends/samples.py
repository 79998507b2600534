"""The graphs that come with gkviz."""

from __future__ import annotations

import functools
import runpy
import tomllib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gkviz import resources
from gkviz.frontends.files import load
from gkviz.ir import TensorType
from gkviz.ir.errors import not_one_of
from gkviz.program import Program

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_SAMPLE = "layernorm"


class Sample(Program):
    """A program, with the options that the explorer opens it under."""

    def __init__(self, program: Program, name: str, options: dict[str, Any]) -> None:
        super().__init__(program.module, name, program.defaults, program.remake)
        self.options = options


def index() -> dict[str, dict[str, Any]]:
    """The entry of each sample, by name: its `file`, what it `shows`, and any `options`."""
    return tomllib.loads((resources.folder("sample_graphs") / "index.toml").read_text(encoding="utf-8"))


def samples() -> pd.DataFrame:
    """The name of each sample, its file, and what it shows."""
    import pandas as pd

    return pd.DataFrame(
        [{"name": name, "file": entry["file"], "shows": entry["shows"]} for name, entry in index().items()]
    )


def sample(name: str = DEFAULT_SAMPLE) -> Program:
    """One of the programs that `samples()` lists."""
    entries = index()
    if name not in entries:
        raise not_one_of("sample", name, entries)
    file_name = entries[name]["file"]
    program = _traced(file_name) if file_name.endswith(".py") else load(resources.folder("sample_graphs") / file_name)
    return Sample(program, name, {"planner": "mindspore", **entries[name].get("options", {})})


def _traced(file_name: str, types: Mapping[str, TensorType] | None = None) -> Program:
    """The program that a sample's script traces, on inputs of `types` if those are given.

    A script's functions do not pickle, so the program is remade by running the script again.
    """
    program = runpy.run_path(str(resources.folder("sample_graphs") / file_name))["program"]
    if types is not None:
        program = program.remake(types)
    return Program(program.module, program.name, program.defaults, functools.partial(_traced, file_name))
