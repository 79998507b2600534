"""Timing whole plans side by side."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gkviz.compilation import Compilation
from gkviz.compilation.compilation import frame
from gkviz.ir import InputError
from gkviz.program.arguments import checked_arguments
from gkviz.runtime import timing
from gkviz.runtime.devices import get_device

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["plan", "launches", "bytes", "time_us", "spread_us", "speedup", "gb_per_s", "repeats", "device", "cache"]


def compare(
    compilations: Mapping[str, Compilation],
    inputs: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
    cache: str = "cold",
) -> pd.DataFrame:
    """A row for each compilation, timed whole and interleaved on a copy of `inputs`. `speedup` is over the first."""
    if (
        not isinstance(compilations, Mapping)
        or not compilations
        or not all(isinstance(c, Compilation) for c in compilations.values())
    ):
        raise InputError("compare takes a dict from names to compilations")
    timing.check_cache(cache)
    target = get_device(device, threads)
    inputs = next(iter(compilations.values())).program.random_inputs() if inputs is None else inputs
    subjects = []
    for compilation in compilations.values():
        program = compilation.program
        arrays = zip(program.inputs, checked_arguments(program, inputs), strict=True)
        placed = {name: target.put(array.copy() if name in program.written else array) for name, array in arrays}
        run = functools.partial(compilation.executable(target).on_device, list(placed.values()))
        subjects.append(timing.Subject(run, [placed[name] for name in program.written]))

    times = timing.measure(target, subjects, cache)
    rows = []
    for (name, compilation), measured in zip(compilations.items(), times, strict=True):
        moved = sum(info.nbytes for info in compilation.launched)
        facts = {"plan": name, "launches": sum(info.launches for info in compilation.launched), "bytes": moved}
        context = {"speedup": times[0].median / measured.median, "device": target.description, "cache": cache}
        rows.append(facts | context | measured.columns(moved))
    return frame(rows, COLUMNS)
