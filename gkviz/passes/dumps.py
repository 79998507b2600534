"""A dump of the program after each pass, where MindSpore Lite would put it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from gkviz.frontends.dump import write_dump
from gkviz.frontends.files import writing
from gkviz.passes.manager import PassRecord

DumpSetting: TypeAlias = bool | str | os.PathLike[str] | None


def dump_passes(history: Iterable[PassRecord], dump: DumpSetting) -> None:
    """`dump` is a folder, True for the current one, False, or None to follow the environment."""
    if dump is None:
        dump = os.environ.get("MS_DEV_DUMP_GRAPH_KERNEL_IR") == "on"
    if dump is False:
        return
    folder = Path() if dump is True else Path(dump)
    rank = os.environ.get("RANK_ID")
    if rank:
        folder /= _file_name(f"rank_{rank}")
    folder /= "verbose_ir_files"
    for record in history:
        with writing(folder / f"{_file_name(record.full_name)}.ir") as file:
            file.write(write_dump(record.after).encode())


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
