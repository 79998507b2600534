"""A compilation's DataFrames."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import astuple, fields
from typing import TYPE_CHECKING, Any

from gkviz.compilation.kernel_info import KernelInfo
from gkviz.ir import InputError
from gkviz.passes import PassRecord
from gkviz.passes.splitter import Split
from gkviz.planning import Area
from gkviz.planning.area_graph import Boundary, boundary, running_order
from gkviz.program.memory import out_of_memory
from gkviz.runtime import nvrtc, timing
from gkviz.runtime.device import Device

if TYPE_CHECKING:
    import pandas as pd

KERNEL_COLUMNS = ["name", "ops", "schedule", "launches", "bytes", "work", "predicted_us"]
TIME_COLUMNS = [
    "time_us",
    "spread_us",
    "gb_per_s",
    "copy_gb_per_s",
    "peak_gop_per_s",
    "repeats",
    "method",
    "device",
    "cache",
]


def frame(rows: Iterable[Any], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd  # slow to import

    return pd.DataFrame(list(rows), columns=list(columns))


def passes(history: Sequence[PassRecord]) -> pd.DataFrame:
    rows = [
        (
            record.full_name,
            record.definition.stage,
            record.changed,
            record.before.step_count,
            record.after.step_count,
            len(record.decisions),
            record.seconds * 1000,
        )
        for record in history
    ]
    return frame(rows, ["name", "stage", "changed", "nodes_before", "nodes_after", "decisions", "time_ms"])


def decisions(history: Sequence[PassRecord]) -> pd.DataFrame:
    rows = [
        (record.full_name, one.decider, one.subjects, one.outcome, one.sentence, one.checks, len(one.changes), one.kind)
        for record in history
        for one in record.decisions
    ]
    return frame(rows, ["pass", "decider", "subjects", "outcome", "sentence", "checks", "changes", "kind"])


def areas(split: Split) -> pd.DataFrame:
    graph, plan = split.graph, split.plan
    order = running_order(graph, plan)
    in_order = (plan.areas[index] for index in order)
    rows = [(*astuple(area), *boundary(graph, plan, area)) for area in in_order]
    columns = [*(field.name for field in fields(Area)), *Boundary._fields]
    return frame(rows, columns).set_axis(order)


def resources(kernels: Sequence[KernelInfo], architecture: str) -> pd.DataFrame:
    if not nvrtc.is_installed():
        command = 'pip install "cuda-bindings==13.*" "cuda-toolkit[nvrtc,cudart]==13.0.*"'
        raise InputError(f"NVRTC is not installed ({command}); it needs no GPU")
    rows = [
        (info.name, source.name, source.grid, source.block, *nvrtc.resources(source.text, architecture))
        for info in kernels
        for source in info.cuda.values()
    ]
    return frame(rows, ["name", "launch", "grid", "block", *nvrtc.Resources._fields])


def times(
    kernels: Sequence[KernelInfo], device: Device, cache: str, progress: Callable[[int, int], None] | None
) -> pd.DataFrame:
    """Identical kernels are timed once, and share the `group` of the first."""
    timing.check_cache(cache)
    context = {"device": device.description, "cache": cache} | timing.device_rates(device)
    # A library call cannot be a CUDA graph, and the times in one table must be comparable.
    may_capture = not any(info.calls_library for info in kernels)
    firsts: dict[Hashable, KernelInfo] = {}
    for info in kernels:
        firsts.setdefault(info.signature, info)
    measured: dict[Hashable, dict[str, Any]] = {}
    for signature, info in firsts.items():
        if progress:
            progress(len(measured), len(firsts))
        measured[signature] = {"group": info.name, "problem": info.problem}
        try:
            if info.specialised:
                subject = timing.kernel_subject(info.specialised, device, info.random_operands())
                if not may_capture:
                    subject = subject._replace(capture=None)
                measured[signature] |= timing.measure(device, [subject], cache)[0].columns(info.cost.nbytes)
        except InputError as error:  # it does not fit in memory, or computes its own indices
            measured[signature]["problem"] = str(error)
        except MemoryError as error:  # the host's, for the random operands
            measured[signature]["problem"] = str(out_of_memory("cpu", error))
    rows = (info.row() | context | measured[info.signature] for info in kernels)
    return frame(rows, [*KERNEL_COLUMNS, *TIME_COLUMNS, "group", "problem"])


def grouped(table: pd.DataFrame) -> pd.DataFrame:
    """A row of `times` for each group of identical kernels, those with the most time in all first."""
    firsts = table.drop_duplicates("group")
    counts = firsts["group"].map(table["group"].value_counts())
    totals = firsts.assign(count=counts, total_us=counts * firsts["time_us"]).drop(columns="group")
    return totals.sort_values("total_us", ascending=False, kind="stable", ignore_index=True)
