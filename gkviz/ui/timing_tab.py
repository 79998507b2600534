"""The Timing tab: the plan against the unfused baseline, whole and kernel by kernel."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from gkviz.analysis import compare
from gkviz.compilation import Compilation
from gkviz.ir.words import listing
from gkviz.runtime.support import Support, support
from gkviz.ui.payloads import Json

BASELINE = "unfused"


class Timings(NamedTuple):
    plans: pd.DataFrame | None  # None if some kernel cannot run, and so no plan can
    kernels: dict[str, pd.DataFrame]


def measure(compilation: Compilation, device: str, cache: str, progress: Callable[[str], None]) -> Timings:
    plans = {BASELINE: compilation.with_planner(BASELINE), compilation.planner.name: compilation}

    def report(name: str, done: int, total: int) -> None:
        progress(f"Timing kernel {done + 1} of {total} of the {name} plan…")

    kernels = {
        name: plans[name].time(device, cache=cache, progress=functools.partial(report, name))
        for name in reversed(plans)
    }
    if any(info.problem for info in compilation.launched):
        return Timings(None, kernels)
    progress("Timing the whole plans…")
    return Timings(compare(plans, device=device, cache=cache), kernels)


def timings_json(timings: Timings) -> Json:
    def rows(table: pd.DataFrame) -> Any:
        return json.loads(table.to_json(orient="records"))

    kernels = [{"plan": name, "rows": rows(table)} for name, table in timings.kernels.items()]
    return {"plans": [] if timings.plans is None else rows(timings.plans), "kernels": kernels}


def support_json(compilation: Compilation) -> Json:
    """The support report: a row for each kind of node, with a cell for each device."""
    rows: dict[Any, list[str]] = {}
    for _, group in itertools.groupby(support(compilation.module), key=lambda row: (row.function, row.node)):
        verdicts = list(group)
        rows.setdefault((verdicts[0].adapter, *(verdict[3:] for verdict in verdicts)), []).append(verdicts[0].node)
    listed = [
        {
            "adapter": adapter,
            "nodes": listing(nodes, 3),
            "devices": [dict(zip(Support._fields[3:], cell, strict=True)) for cell in cells],
        }
        for (adapter, *cells), nodes in rows.items()
    ]
    return {"rows": sorted(listed, key=lambda row: not any(cell["warning"] for cell in row["devices"]))}
