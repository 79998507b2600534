"""Timing whole plans side by side."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gkviz.analysis.checking import own_copy, with_checker
from gkviz.compilation import Compilation
from gkviz.compilation.tables import frame
from gkviz.ir import InputError
from gkviz.runtime import replay, timing
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    *("plan", "launches", "bytes", "predicted_us", "time_us", "spread_us", "speedup", "verdict", "error", "correct"),
    *("gb_per_s", "copy_gb_per_s", "repeats", "device", "cache", "outcome", "checked", "problem"),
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
    """A row for each compilation, checked, then timed whole and interleaved. `speedup` is over the first.

    `progress(done, total)` is called at each stage, and again between the ops of a check. It may raise, to stop.
    """
    if not (
        isinstance(compilations, Mapping) and {isinstance(c, Compilation) for c in compilations.values()} == {True}
    ):
        raise InputError("compare takes a dict from names to compilations")
    timing.check_cache(cache)
    target, plans = get_device(device, threads), list(compilations.values())
    for compilation in plans:
        compilation.executable(target)
    context = {"device": target.description, "cache": cache, "copy_gb_per_s": timing.copy_rate(target) / 1e9}
    rows: list[dict[str, Any]] = []

    def report() -> None:
        if progress:
            progress(len(subjects), len(plans) + 1)

    prepare = functools.cache(
        lambda program: with_checker(program, inputs) if check else (inputs or program.random_inputs(), None)
    )
    subjects: list[timing.Subject] = []
    for name, compilation in compilations.items():
        report()
        cost, (given, checker) = compilation.cost, prepare(compilation.program)
        rows.append({"plan": name, "launches": cost.launches, "bytes": cost.nbytes, "predicted_us": cost.seconds * 1e6})
        if checker:
            found = checker.verdict(compilation, given, target, report)
            rows[-1] |= {"error": found.error, "correct": bool(found), "problem": "" if found else str(found)}
            rows[-1] |= {"outcome": found.outcome.value, "checked": found.checked}
        subjects.append(subject(compilation, given, target))
    report()
    times = timing.measure(target, subjects, cache)
    for row, measured, compilation in zip(rows, times, plans, strict=True):
        row |= context | measured.columns(compilation.cost.nbytes) | _against(times, measured)
    return frame(rows, COLUMNS)


def subject(compilation: Compilation, inputs: Mapping[str, Any], device: Device) -> timing.Subject:
    placed = {name: device.put(array) for name, array in own_copy(compilation.program, inputs).items()}
    run = functools.partial(compilation.executable(device).on_device, list(placed.values()))
    waits = device.name == "cuda" and bool(replay.obstacle(compilation.module))
    return timing.Subject(run, [placed[name] for name in compilation.program.written], waits)


def _against(times: Sequence[timing.Timing], measured: timing.Timing) -> dict[str, Any]:
    first = times[0]
    return {
        "speedup": first.median / measured.median,
        "verdict": "baseline" if measured is first else measured.against(first),
    }
