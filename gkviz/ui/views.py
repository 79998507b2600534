"""The questions that the front end asks, and that change nothing. An exported page holds their answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gkviz.draw.scene import selection_name
from gkviz.ui import inlining_tab, kernels_tab, passes_tab, split_tab, timing_tab
from gkviz.ui.payloads import Json, picture_json, words
from gkviz.ui.subject import Look, Subject

STEPPED_TABS: dict[str, Any] = {
    "passes": passes_tab,
    "inlining": inlining_tab,
    "split": split_tab,
    "kernels": kernels_tab,
}
TABS = (*STEPPED_TABS, "timing")
MAX_FOUND = 1000


def listing(subject: Subject, tab: str) -> Json:
    answer: Json = STEPPED_TABS[tab].steps(subject)
    return answer


def view(subject: Subject, tab: str, step: int, look: Json) -> Json:
    module, wanted = STEPPED_TABS[tab], Look(**look)
    extras = module.extras(subject, step, wanted) if hasattr(module, "extras") else {}
    return {"pictures": list(map(picture_json, module.pictures(subject, step, wanted))), **extras}


def search(subject: Subject, tab: str, step: int, look: Json, terms: list[str]) -> list[str]:
    """Among all the nodes of a view, those that are not drawn too."""
    modules = [shown.module for shown in STEPPED_TABS[tab].pictures(subject, step, Look(**look)) if shown.module]
    nodes = ((module, node) for module in modules[::-1] for node in module.nodes.values() if node.graph)
    found = (selection_name(m, node) for m, node in nodes if all(term in words(node).lower() for term in terms))
    return list(dict.fromkeys(found))[:MAX_FOUND]


QUESTIONS: dict[str, Callable[..., Any]] = {
    "listing": listing,
    "view": view,
    "search": search,
    "survey": passes_tab.survey,
    "checks": lambda subject, step: subject.compilation.split.decisions[step - 1].checks,
    "facts": split_tab.facts,
    "beside": split_tab.beside,
    "why_not": split_tab.why_not,
    "resources": kernels_tab.resources,
    "support": timing_tab.support_json,
}
