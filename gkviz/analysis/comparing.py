"""Timing whole plans side by side."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from gkviz.analysis.checking import Checker, Verdict, own_copy, with_checker
from gkviz.compilation import Compilation
from gkviz.compilation.tables import frame
from gkviz.ir import InputError
from gkviz.program import Program
from gkviz.program.memory import OutOfMemory
from gkviz.runtime import timing
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = [
    *("plan", "launches", "bytes", "predicted_us", "time_us", "spread_us", "speedup", "verdict", "error", "correct"),
    *("gb_per_s", "copy_gb_per_s", "repeats", "method", "device", "cache", "outcome", "checked", "problem"),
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
    A plan that does not fit in memory has a `problem` and no time; if none fits, that is an InputError.
    """
    is_mapping = isinstance(compilations, Mapping) and len(compilations) > 0
    if not is_mapping or not all(isinstance(one, Compilation) for one in compilations.values()):
        raise InputError("compare takes a dict from names to compilations")
    timing.check_cache(cache)
    target = get_device(device, threads)
    for compilation in compilations.values():
        with contextlib.suppress(OutOfMemory):  # its row will say so
            compilation.executable(target)  # what cannot run is reported before any long work
    context = {"device": target.description, "cache": cache} | timing.device_rates(target)
    rows: dict[str, dict[str, Any]] = {}

    def report() -> None:
        if progress:
            progress(len(rows), len(compilations) + 1)

    @functools.cache
    def prepared(program: Program) -> tuple[Mapping[str, Any], Checker | None]:
        return with_checker(program, inputs) if check else (inputs or program.random_inputs(), None)

    subjects: dict[str, timing.Subject] = {}
    for name, compilation in compilations.items():
        report()
        with compilation.program.blaming_unconfirmed():
            given, checker = prepared(compilation.program)
        row = {"plan": name} | _predicted(compilation) | context
        try:
            with compilation.program.blaming_unconfirmed():
                if checker:
                    row |= _checked(checker.verdict(compilation, given, target, report))
                subjects[name] = subject(compilation, given, target)
        except OutOfMemory as error:
            row["problem"] = str(error)
        rows[name] = row
    report()

    with next(iter(compilations.values())).program.blaming_unconfirmed():
        times = _measured(target, subjects, cache, rows)
    if not times:
        raise OutOfMemory(next(iter(rows.values()))["problem"])
    baseline = next(iter(times.values()))
    for name, measured in times.items():
        rows[name] |= measured.columns(compilations[name].cost.nbytes) | _against(baseline, measured)
    return frame(rows.values(), COLUMNS)


def subject(compilation: Compilation, inputs: Mapping[str, Any], device: Device) -> timing.Subject:
    arguments = list(own_copy(compilation.program, inputs).values())
    return timing.program_subject(compilation.executable(device), arguments)


def _measured(
    device: Device, subjects: Mapping[str, timing.Subject], cache: str, rows: Mapping[str, dict[str, Any]]
) -> dict[str, timing.Timing]:
    """The times of the subjects that fit in memory. The rows of the others get a `problem`."""
    with contextlib.suppress(OutOfMemory):
        return dict(zip(subjects, timing.measure(device, list(subjects.values()), cache), strict=True))
    fitting = {}
    for name, one in subjects.items():
        try:
            timing.measure(device, [one], cache)
            fitting[name] = one
        except OutOfMemory as error:
            rows[name]["problem"] = str(error)
    return dict(zip(fitting, timing.measure(device, list(fitting.values()), cache), strict=True))


def _predicted(compilation: Compilation) -> dict[str, Any]:
    cost = compilation.cost
    return {"launches": cost.launches, "bytes": cost.nbytes, "predicted_us": cost.seconds * 1e6}


def _checked(verdict: Verdict) -> dict[str, Any]:
    return {
        "outcome": verdict.outcome.value,
        "correct": bool(verdict),
        "error": verdict.error,
        "checked": verdict.checked,
        "problem": "" if verdict else str(verdict),
    }


def _against(baseline: timing.Timing, measured: timing.Timing) -> dict[str, Any]:
    return {
        "speedup": baseline.median / measured.median,
        "verdict": "baseline" if measured is baseline else measured.against(baseline),
    }
