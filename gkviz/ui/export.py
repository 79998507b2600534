"""A view as a file, and the whole explorer as one page that needs no Python and no network."""

from __future__ import annotations

import html
import io
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from gkviz.draw.dot import Pane, to_dot
from gkviz.draw.graphviz import render
from gkviz.ir import InputError
from gkviz.ir.errors import not_one_of
from gkviz.ir.words import duration
from gkviz.planning.regroup import replayed
from gkviz.ui import bundle, split_tab, views
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Look, Subject
from gkviz.ui.timing_tab import Timings

FORMATS = ("svg", "png", "pdf", "dot", "html")
MAX_PAGE_BYTES = 24 * 2**20  # of pictures, for each tab
MAX_PAIRS = 900  # of ops, for which a page can say why they are apart

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; \
script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>{title} · gkviz</title>
<style>{styles}</style>
<body class="gk-page">
<script type="application/json">{data}</script>
<script type="module">{script}</script>
"""


def picture_file(subject: Subject, tab: str, step: int, look: Look, format: str) -> bytes:
    if format not in FORMATS:
        raise not_one_of("format", format, FORMATS)
    shown = views.STEPPED_TABS[tab].pictures(subject, step, look._replace(mode="") if look.mode == "text" else look)
    if tab != "split" or look.mode:
        return render(to_dot([Pane(one.title, one.picture) for one in shown]), format)
    _, graph, plan, decisions = subject.compilation.split
    pane = Pane("", shown[0].picture, plan if step >= len(decisions) else replayed(graph.ops, decisions[:step]))
    if 0 < step <= len(decisions):
        decision = decisions[step - 1]
        pane = pane._replace(refused=decision.subjects[:2] * (decision.outcome == "refused"))
        caption = decision.sentence
    else:
        caption = split_tab.summary(subject.compilation) * bool(step)
    panes = [pane]
    if look.beside:
        other = split_tab.other_plan(subject, look.beside)
        mine, theirs = (f"{one.label}: {one.summary()}" for one in (subject.compilation, other))
        panes = [pane._replace(title=mine), Pane(theirs, pane.picture, other.plan)]
    return render(to_dot(panes, caption * (not look.beside or step <= len(decisions))), format)


def timing_file(subject: Subject, timings: Timings | None, look: Look, format: str) -> bytes:
    from gkviz.draw.plots import plot_times  # Matplotlib is slow to import

    if timings and timings.kernels and look.mode == "graph" and format in FORMATS:
        plan, kernels, seconds = (
            subject.compilation.plan,
            next(iter(timings.kernels.values())),
            defaultdict[int, float](float),
        )
        for ops, time_us in zip(kernels["ops"], kernels["time_us"].fillna(0), strict=True):
            seconds[next((plan.home[op] for op in ops[::-1] if op in plan.home), -1)] += time_us / 1e6
        (shown,) = split_tab.pictures(subject, 0, look._replace(mode=""))
        notes = {index: duration(time) for index, time in seconds.items() if time}
        return render(to_dot([Pane(f"On {kernels['device'].iloc[0]}", shown.picture, plan, notes)]), format)
    if timings is None or format not in ("svg", "png", "pdf"):
        raise InputError("the Timing tab exports its chart as SVG, PNG or PDF, once the timing has run")
    figure = plot_times(timings.kernels if timings.plans is None else timings.plans)
    figure.savefig(file := io.BytesIO(), format=format, dpi=144)
    return file.getvalue()


def page(subject: Subject, state: Json) -> bytes:
    """`state` holds the traits that the front end reads."""
    overview = state["_overview"] | {
        "live": False,
        "first": None,
        "notice": "",
        "plan": split_tab.plan_json(subject, whole=True),
    }
    data = json.dumps(
        {
            "state": state | {"_overview": overview},
            "answers": [*_views(subject), *_plan_answers(subject, overview["planners"])],
        }
    )
    title = html.escape(subject.compilation.program.name)
    text = _PAGE.format(
        title=title, styles=bundle.styles(), data=data.replace("<", "\\u003c"), script=bundle.script("page.js")
    )
    return text.encode(errors="replace")


def _plan_answers(subject: Subject, planners: list[str]) -> Iterator[tuple[list[Any], Any]]:
    for name in ("planned", *planners):
        yield ["beside", name], {"answer": split_tab.beside(subject, name)}
    graph = subject.compilation.split.graph
    if len(graph.ops) * (len(graph.ops) - 1) <= MAX_PAIRS:
        for pair in itertools.permutations(graph.ops, 2):
            yield ["why_not", *pair], {"answer": split_tab.why_not(subject, *pair)}


def _views(subject: Subject) -> Iterator[tuple[list[Any], Any]]:
    yield ["support"], {"answer": views.QUESTIONS["support"](subject)}
    for tab, modes in (("passes", ["text"]), ("inlining", ["calls"]), ("split", ["areas"]), ("kernels", [])):
        listing = split_tab.steps(subject, whole=True) if tab == "split" else views.listing(subject, tab)
        yield ["listing", tab], {"answer": listing}
        looks: list[Json] = [{}, *({"mode": mode} for mode in modes)]
        wanted = [(step, look) for step in range(1 if tab == "split" else len(listing["steps"])) for look in looks]
        room, drawn = MAX_PAGE_BYTES, set[str]()
        subjects = (step["subjects"][0] for step in listing["steps"] if tab == "split" and step.get("subjects"))
        # In a large graph, the steps of the split need pictures of their own neighbourhoods.
        neighbourhoods = ((0, {"around": name}) for name in subjects if name not in drawn)
        for step, look in (one for group in (wanted, neighbourhoods) for one in group):
            try:
                if room <= 0:
                    raise InputError(f"this page holds only the first {MAX_PAGE_BYTES >> 20} MB of each tab's pictures")
                answer = views.view(subject, tab, step, look)
            except InputError as error:  # such as a dump that a crash cut short
                yield ["view", tab, step, look], {"error": str(error)}
                continue
            room -= len(json.dumps(answer))
            drawn.update(node["name"] for one in answer["pictures"] if "mode" not in look for node in one["nodes"])
            yield ["view", tab, step, look], {"answer": answer}
