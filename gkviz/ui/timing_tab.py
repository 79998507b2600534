"""The Timing tab: the edited, the planned and the unfused version, whole and kernel by kernel."""

from __future__ import annotations

import itertools
import json
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from gkviz.analysis import compare
from gkviz.compilation.tables import grouped
from gkviz.ir.words import listing
from gkviz.runtime.support import Support, support
from gkviz.runtime.timing import METHODS_WITH_HOST, Timing
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Subject

if TYPE_CHECKING:
    import pandas as pd

BASELINE = "unfused"
MAX_LISTED_NODES = 3  # in a row of the support report


class Timings(NamedTuple):
    plans: pd.DataFrame | None  # None if some kernel cannot run, and so no plan can
    kernels: dict[str, pd.DataFrame]  # the present plan's first


class Cancelled(Exception):
    """Raised by `report`, to stop a measurement."""


def measure(subject: Subject, device: str, cache: str, report: Callable[[Timings | None, str], None]) -> None:
    """Check and time each plan whole, and then each of its kernels alone.

    `report` is given what is known so far, and a sentence about what is being done now, which is empty at the end.
    """
    present = subject.compilation
    untouched = subject.untouched()
    plans = {BASELINE: present.with_planner(BASELINE), untouched.label: untouched, present.label: present}
    plan_times = None
    kernel_times: dict[str, pd.DataFrame] = {}
    stages = [f"Checking the {name} plan…" for name in plans] + ["Timing the whole plans…"]

    def report_stage(done: int, total: int) -> None:
        report(None, stages[done])

    def report_kernel(plan_name: str, done: int, total: int) -> None:
        report(Timings(plan_times, dict(kernel_times)), f"Timing kernel {done + 1} of {total} of the {plan_name} plan…")

    can_run = not any(kernel.problem for kernel in present.launched)
    if can_run:
        plan_times = compare(plans, device=device, cache=cache, progress=report_stage)
    for name in reversed(plans):
        kernel_times[name] = plans[name].time(device, cache=cache, progress=partial(report_kernel, name))
    report(Timings(plan_times, kernel_times), "")


def timings_json(timings: Timings | None) -> Json:
    """Return the rows of the chart of whole plans, of each plan's table of kernels, and of the times on the graph."""
    if timings is None:
        return {}
    all_plans = [] if timings.plans is None else _rows(timings.plans)
    plans = []
    untimed = []
    for plan in all_plans:
        if plan["time_us"] is None:  # for want of memory
            untimed.append(f"The {plan['plan']} plan was not timed: {plan['problem']}")
        else:
            plans.append(plan | {"role": _role(plan["plan"], is_present=plan is all_plans[-1])})
    for previous, plan in itertools.pairwise(plans):
        plan["against_previous"] = _timing(plan).against(_timing(previous))

    kernel_tables = []
    painted = []
    for index, (name, table) in enumerate(timings.kernels.items()):
        is_present = index == 0
        groups = grouped(table)
        rows = _rows(groups.assign(includes_host=groups["method"].isin(METHODS_WITH_HOST)))
        kernel_tables.append({"plan": name, "role": _role(name, is_present=is_present), "rows": rows})
        if is_present:
            painted = _rows(table[["ops", "time_us"]])
    return {"plans": plans, "untimed": untimed, "kernels": kernel_tables, "painted": painted}


def _rows(table: pd.DataFrame) -> list[Json]:
    """Go through pandas' own JSON, which turns NaN into null and NumPy's numbers into plain ones."""
    rows: list[Json] = json.loads(table.to_json(orient="records"))
    return rows


def _timing(row: Json) -> Timing:
    return Timing(row["time_us"], row["spread_us"], row["repeats"])


def _role(plan_name: str, *, is_present: bool) -> str:
    """Return what decides a plan's colour and marker."""
    if plan_name == BASELINE:
        return "baseline"
    return "present" if is_present else "planned"


def support_json(subject: Subject) -> Json:
    """Return the support report: a row for each kind of node, with a cell for each device. Warnings come first."""
    nodes_by_kind: dict[tuple[Support, ...], list[str]] = defaultdict(list)
    report = support(subject.compilation.module)
    for (_, node), cells in itertools.groupby(report, key=lambda cell: (cell.function, cell.node)):
        kind = tuple(cell._replace(function="", node="") for cell in cells)
        nodes_by_kind[kind].append(node)

    def has_warning(kind: tuple[Support, ...]) -> bool:
        return any(cell.warning for cell in kind)

    rows = []
    for kind in sorted(nodes_by_kind, key=has_warning, reverse=True):
        nodes = listing(nodes_by_kind[kind], MAX_LISTED_NODES)
        rows.append({"adapter": kind[0].adapter, "nodes": nodes, "devices": [cell._asdict() for cell in kind]})
    return {"rows": rows}
