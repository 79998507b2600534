"""The questions that the front end asks, and that change nothing. An exported page holds their answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from gkviz.draw.labels import selection_name
from gkviz.ui import inlining_tab, kernels_tab, passes_tab, split_tab, timing_tab
from gkviz.ui.payloads import Json, picture_json, search_text
from gkviz.ui.subject import Subject
from gkviz.ui.view_types import ShownPicture, ViewOptions

MAX_SEARCH_RESULTS = 1000


class SteppedTab(NamedTuple):
    steps: Callable[[Subject], Json]
    pictures: Callable[[Subject, int, ViewOptions], list[ShownPicture]]
    details: Callable[[Subject, int, ViewOptions], Json] | None = None  # what a step shows besides its pictures


STEPPED_TABS = {
    "passes": SteppedTab(passes_tab.steps, passes_tab.pictures, passes_tab.details),
    "inlining": SteppedTab(inlining_tab.steps, inlining_tab.pictures),
    "split": SteppedTab(split_tab.steps, split_tab.pictures),
    "kernels": SteppedTab(kernels_tab.steps, kernels_tab.pictures, kernels_tab.details),
}
TABS = (*STEPPED_TABS, "timing")


def listing(subject: Subject, tab: str) -> Json:
    """Return a tab's `steps`, and the index of the one that it opens on as `start`."""
    return STEPPED_TABS[tab].steps(subject)


def view(subject: Subject, tab: str, step: int, options: Json) -> Json:
    """Return the `pictures` and the details of one step. `options` has fields of ViewOptions."""
    definition = STEPPED_TABS[tab]
    view_options = ViewOptions(**options)
    answer: Json = {"pictures": [picture_json(shown) for shown in definition.pictures(subject, step, view_options)]}
    if definition.details:
        answer |= definition.details(subject, step, view_options)
    return answer


def search(subject: Subject, tab: str, step: int, options: Json, terms: list[str]) -> list[str]:
    """Name the nodes of a view that match every one of the lower-case `terms`, whether they are drawn or not."""
    pictures = STEPPED_TABS[tab].pictures(subject, step, ViewOptions(**options))
    modules = [shown.module for shown in reversed(pictures) if shown.module]  # "after" comes first
    names = []
    for module in modules:
        for node in module.nodes.values():
            if not node.graph:  # a constant or a function, which has no box
                continue
            text = search_text(node).lower()
            if all(term in text for term in terms):
                names.append(selection_name(module, node))
    return list(dict.fromkeys(names))[:MAX_SEARCH_RESULTS]


QUESTIONS: dict[str, Callable[..., Any]] = {
    "listing": listing,
    "view": view,
    "search": search,
    "survey": passes_tab.survey,
    "checks": split_tab.checks,
    "facts": split_tab.facts,
    "beside": split_tab.beside,
    "why_not": split_tab.why_not,
    "resources": kernels_tab.resources,
    "support": timing_tab.support_json,
}
