"""The Timing tab: the edited, the planned and the unfused version, whole and kernel by kernel."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from gkviz.analysis import compare
from gkviz.compilation.tables import grouped
from gkviz.ir.words import listing
from gkviz.runtime.support import Support, support
from gkviz.runtime.timing import Timing
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

BASELINE = "unfused"


class Timings(NamedTuple):
    plans: pd.DataFrame | None  # None if some kernel cannot run, and so no plan can
    kernels: dict[str, pd.DataFrame]  # the present plan's first


class Cancelled(Exception):
    """Raised by `report`, to stop a measurement."""


def measure(subject: Subject, device: str, cache: str, report: Callable[[Timings | None, str], None]) -> None:
    """`report` is given what is known so far, and what is being done now: at the end, nothing."""
    compilation, whole, kernels = subject.compilation, None, dict[str, "pd.DataFrame"]()
    untouched = subject.untouched()
    plans = {BASELINE: compilation.with_planner(BASELINE), untouched.label: untouched, compilation.label: compilation}
    if not any(info.problem for info in compilation.launched):
        stages = [*(f"Checking the {name} plan…" for name in plans), "Timing the whole plans…"]
        whole = compare(plans, device=device, cache=cache, progress=lambda done, _: report(None, stages[done]))
    for name in reversed(plans):

        def progress(done: int, total: int, name: str = name) -> None:
            report(Timings(whole, dict(kernels)), f"Timing kernel {done + 1} of {total} of the {name} plan…")

        kernels[name] = plans[name].time(device, cache=cache, progress=progress)
    report(Timings(whole, kernels), "")


def timings_json(timings: Timings | None) -> Json:
    def rows(table: pd.DataFrame) -> Any:
        return json.loads(table.to_json(orient="records"))

    if timings is None:
        return {}
    plans = [] if timings.plans is None else rows(timings.plans)
    untimed = [plan for plan in plans if plan["time_us"] is None]  # for want of memory
    plans = [plan for plan in plans if plan["time_us"] is not None]
    for other, plan in itertools.pairwise(plans):
        old, new = (Timing(row["time_us"], row["spread_us"], row["repeats"]) for row in (other, plan))
        plan["against_previous"] = new.against(old)
    return {
        "plans": plans,
        "untimed": [f"The {plan['plan']} plan was not timed: {plan['problem']}" for plan in untimed],
        "kernels": [{"plan": name, "rows": rows(grouped(table))} for name, table in timings.kernels.items()],
        "painted": next((rows(table[["ops", "time_us"]]) for table in timings.kernels.values()), []),
    }


def support_json(subject: Subject) -> Json:
    """The support report: a row for each kind of node, with a cell for each device."""
    rows: dict[Any, list[str]] = {}
    for _, group in itertools.groupby(support(subject.compilation.module), key=lambda row: (row.function, row.node)):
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
