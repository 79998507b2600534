"""The whole explorer as one HTML page, which holds the answers that Python would give, and needs no network."""

from __future__ import annotations

import html
import io
import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

from gkviz.ir import InputError
from gkviz.ui import bundle, split_tab, timing_tab, views
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Subject

MAX_MEGABYTES_PER_TAB = 24
MAX_OPS_WITH_WHY_NOT = 30  # there is an answer for each pair of ops
MAX_OPS_WITH_OTHER_PLANS = 10_000  # each planner must plan and price the whole graph
MAX_INLINING_WORK = 300_000  # steps times ops, since each step of the inliner is a whole program to go through
EXTRA_MODES = {"passes": ["text"], "inlining": ["calls"], "split": ["areas"], "kernels": []}

_HEAD = """\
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
"""


def page_file(subject: Subject, traits: Json) -> bytes:
    """Return the page, opening on the state in `traits`, which are those that the widget's front end reads."""
    plan = split_tab.plan_json(subject, all_facts=True)
    overview = traits["_overview"] | {"live": False, "first": None, "notice": "", "plan": plan}
    if len(subject.compilation.split.graph.ops) > MAX_OPS_WITH_OTHER_PLANS:
        overview["planners"] = []
    head = _HEAD.format(title=html.escape(subject.compilation.program.name), styles=bundle.styles())

    # Each answer is written as it is made, since its objects take many times the memory of its text.
    page = io.BytesIO()
    page.write(head.encode(errors="replace"))
    page.write(b'<script type="application/json" id="state">%b</script>\n' % _encode(traits | {"_overview": overview}))
    page.write(b'<script type="application/jsonl" id="answers">')
    for line in _answers(subject, overview["planners"]):
        page.write(line)
    page.write(b'</script>\n<script type="module">%bopenSavedPage();\n</script>\n' % bundle.script().encode())
    return page.getvalue()


def _encode(value: Any) -> bytes:
    """Return JSON on one line, in which no name can close the script element around it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c").encode()


def _line(question: list[Any], **reply: Any) -> bytes:
    """Return a question with its reply, which is an `answer` or an `error`."""
    return _encode([question, reply]) + b"\n"


def _answers(subject: Subject, planners: list[str]) -> Iterator[bytes]:
    yield _line(["support"], answer=timing_tab.support_json(subject))
    for tab in views.STEPPED_TABS:
        yield from _tab_answers(subject, tab)
    for name in (split_tab.UNTOUCHED_PLAN, *planners):
        yield _line(["beside", name], answer=split_tab.beside(subject, name))
    ops = subject.compilation.split.graph.ops
    if len(ops) <= MAX_OPS_WITH_WHY_NOT:
        for first, second in itertools.permutations(ops, 2):
            yield _line(["why_not", first, second], answer=split_tab.why_not(subject, first, second))


def _tab_answers(subject: Subject, tab: str) -> Iterator[bytes]:
    listing = split_tab.steps(subject, all_checks=True) if tab == "split" else views.listing(subject, tab)
    yield _line(["listing", tab], answer=listing)

    saved = _SavedViews(subject, tab)
    step_count = 1 if tab == "split" else len(listing["steps"])  # the split's steps share their pictures
    for step in range(step_count):
        yield saved.add(step, {})
        for mode in EXTRA_MODES[tab]:
            yield saved.add(step, {"mode": mode})
    if tab == "split":
        # In a large graph, the steps of the split need pictures of their own neighbourhoods.
        first_subjects = dict.fromkeys(step["subjects"][0] for step in listing["steps"] if step.get("subjects"))
        for name in first_subjects:
            if name not in saved.drawn_names:
                yield saved.add(0, {"around": name})


class _SavedViews:
    """The views of one tab that are in the page so far."""

    def __init__(self, subject: Subject, tab: str) -> None:
        self._subject = subject
        self._tab = tab
        self._bytes_left = MAX_MEGABYTES_PER_TAB * 2**20
        self._max_steps = math.inf
        if tab == "inlining":
            op_count = max(len(subject.compilation.split.graph.ops), 1)
            self._max_steps = math.ceil(MAX_INLINING_WORK / op_count)
        self.drawn_names: set[str] = set()  # of the nodes in the pictures of the default mode

    def add(self, step: int, options: Json) -> bytes:
        """Return the line for a view. It has an error if the view cannot be drawn, or if there is no more room."""
        question = ["view", self._tab, step, options]
        if self._bytes_left <= 0:
            message = f"this page holds only the first {MAX_MEGABYTES_PER_TAB} MB of each tab's pictures"
            return _line(question, error=message)
        if step >= self._max_steps:
            return _line(question, error=f"this page holds only the first {self._max_steps:,} steps of this tab")
        try:
            view = views.view(self._subject, self._tab, step, options)
        except InputError as error:  # such as a dump that a crash cut short
            return _line(question, error=str(error))
        if "mode" not in options:
            for picture in view["pictures"]:
                self.drawn_names.update(node["name"] for node in picture["nodes"])
        line = _line(question, answer=view)
        self._bytes_left -= len(line)
        return line
