"""One view as a picture file."""

from __future__ import annotations

import io
from collections import defaultdict
from typing import TYPE_CHECKING

from gkviz.draw.dot import Pane, to_dot
from gkviz.draw.graphviz import render
from gkviz.ir import InputError
from gkviz.ir.words import duration
from gkviz.planning.regroup import replayed
from gkviz.ui import split_tab, views
from gkviz.ui.subject import Subject
from gkviz.ui.timing_tab import Timings
from gkviz.ui.view_types import ViewOptions

if TYPE_CHECKING:
    import pandas as pd

CHART_FORMATS = ("svg", "png", "pdf")
PICTURE_FORMATS = (*CHART_FORMATS, "dot")
CHART_DPI = 144
MICROSECONDS_PER_SECOND = 1e6


def picture_file(subject: Subject, tab: str, step: int, options: ViewOptions, format: str) -> bytes:
    """Render the pictures of one step in one of PICTURE_FORMATS. For a text diff, they are those of its graphs."""
    if options.mode == "text":
        options = options._replace(mode="")
    if tab == "split" and not options.mode:
        return render(_split_dot(subject, step, options), format)
    pictures = views.STEPPED_TABS[tab].pictures(subject, step, options)
    return render(to_dot([Pane(shown.title, shown.picture) for shown in pictures]), format)


def _split_dot(subject: Subject, step: int, options: ViewOptions) -> str:
    """Frame the areas as they stood at `step`, with that step's sentence, and with another plan if one is beside it."""
    compilation = subject.compilation
    split = compilation.split
    (shown,) = split_tab.pictures(subject, step, options)
    is_finished = step >= len(split.decisions)
    plan = split.plan if is_finished else replayed(split.graph.ops, split.decisions[:step])
    pane = Pane("", shown.picture, plan)

    caption = ""
    if step == split_tab.last_step(subject):
        if not options.beside:  # or each pane's title says as much
            caption = split_tab.summary(compilation)
    elif step > 0:
        decision = split.decisions[step - 1]
        caption = decision.sentence
        if decision.outcome == "refused":
            pane = pane._replace(refused=decision.subjects[:2])
    if not options.beside:
        return to_dot([pane], caption)

    other = split_tab.other_plan(subject, options.beside)
    other_label = other.label if options.beside == split_tab.UNTOUCHED_PLAN else options.beside
    left = pane._replace(title=f"{compilation.label}: {compilation.summary()}")
    right = Pane(f"{other_label}: {other.summary()}", shown.picture, other.plan)
    return to_dot([left, right], caption)


def timing_file(subject: Subject, timings: Timings | None, options: ViewOptions, format: str) -> bytes:
    """Render the Timing tab's chart or, in its graph mode, the areas with their times."""
    from gkviz.draw.plots import plot_times  # Matplotlib is slow to import

    if timings and timings.kernels and options.mode == "graph":
        present_kernels = next(iter(timings.kernels.values()))
        return render(_timed_areas_dot(subject, present_kernels, options), format)
    if timings is None or format not in CHART_FORMATS:
        raise InputError("the Timing tab exports its chart as SVG, PNG or PDF, once the timing has run")
    figure = plot_times(timings.kernels if timings.plans is None else timings.plans)
    file = io.BytesIO()
    figure.savefig(file, format=format, dpi=CHART_DPI)
    return file.getvalue()


def _timed_areas_dot(subject: Subject, kernels: pd.DataFrame, options: ViewOptions) -> str:
    plan = subject.compilation.plan
    seconds_by_area: dict[int, float] = defaultdict(float)
    for ops, time_us in zip(kernels["ops"], kernels["time_us"].fillna(0), strict=True):
        planned_ops = [op for op in ops if op in plan.home]
        if planned_ops and time_us > 0:
            seconds_by_area[plan.home[planned_ops[-1]]] += time_us / MICROSECONDS_PER_SECOND
    notes = {index: duration(seconds) for index, seconds in seconds_by_area.items()}
    (shown,) = split_tab.pictures(subject, 0, options._replace(mode=""))
    return to_dot([Pane(f"On {kernels['device'].iloc[0]}", shown.picture, plan, notes)])
