"""Timing whole plans side by side."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gkviz.analysis.checking import own_copy, verdict, with_reference
from gkviz.compilation import Compilation
from gkviz.compilation.tables import frame
from gkviz.ir import InputError
from gkviz.runtime import timing
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    *("plan", "launches", "bytes", "predicted_us", "time_us", "spread_us", "speedup", "verdict", "error", "correct"),
    *("gb_per_s", "copy_gb_per_s", "repeats", "method", "device", "cache", "problem"),
]


def compare(
    compilations: Mapping[str, Compilation],
    inputs: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
    cache: str = "cold",
    check: bool = True,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    """A row for each compilation, checked, then timed whole and interleaved. `speedup` is over the first."""
    if not (
        isinstance(compilations, Mapping) and {isinstance(c, Compilation) for c in compilations.values()} == {True}
    ):
        raise InputError("compare takes a dict from names to compilations")
    timing.check_cache(cache)
    target, plans = get_device(device, threads), list(compilations.values())
    for compilation in plans:
        compilation.executable(target)
    context = {"device": target.description, "cache": cache} | timing.device_rates(target)
    prepare = functools.cache(
        lambda program: with_reference(program, inputs) if check else (inputs or program.random_inputs(), None)
    )

    rows: list[dict[str, Any]] = []
    subjects = []
    for name, compilation in compilations.items():
        if progress:
            progress(len(rows), len(plans) + 1)
        cost, (given, reference) = compilation.cost, prepare(compilation.program)
        rows.append({"plan": name, "launches": cost.launches, "bytes": cost.nbytes, "predicted_us": cost.seconds * 1e6})
        if reference:
            found = verdict(compilation, given, reference, target)
            rows[-1] |= {"error": found.match.error, "correct": bool(found), "problem": "" if found else str(found)}
        subjects.append(subject(compilation, given, target))
    if progress:
        progress(len(rows), len(plans) + 1)
    times = timing.measure(target, subjects, cache)
    for row, measured, compilation in zip(rows, times, plans, strict=True):
        row |= context | measured.columns(compilation.cost.nbytes) | _against(times, measured)
    return frame(rows, COLUMNS)


def subject(compilation: Compilation, inputs: Mapping[str, Any], device: Device) -> timing.Subject:
    arguments = list(own_copy(compilation.program, inputs).values())
    return timing.program_subject(compilation.executable(device), arguments)


def _against(times: Sequence[timing.Timing], measured: timing.Timing) -> dict[str, Any]:
    first = times[0]
    return {
        "speedup": first.median / measured.median,
        "verdict": "baseline" if measured is first else measured.against(first),
    }
