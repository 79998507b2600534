"""The Inlining tab: each call site, beside its callee, as the inliner found them."""

from __future__ import annotations

import functools
from typing import NamedTuple

from gkviz.compilation import Compilation
from gkviz.draw import draw
from gkviz.draw.calls import draw_calls
from gkviz.draw.diff import differences
from gkviz.ir import Change, Decision, Module
from gkviz.ir.words import count
from gkviz.passes import PassRecord, applicator, inliner
from gkviz.ui.payloads import Json, decision_json, step_json
from gkviz.ui.subject import Subject
from gkviz.ui.view_types import ShownPicture, ViewOptions

OVERRIDE_LABELS = {None: "by the rules", True: "force", False: "forbid"}
INLINED_OUTCOMES = ("moved", "cloned")


class _CallSite(NamedTuple):
    """A decision about one call, by its place in a pass's record."""

    record: PassRecord
    position: int

    @property
    def decision(self) -> Decision:
        return self.record.decisions[self.position]


def _call_sites(compilation: Compilation) -> list[_CallSite]:
    sites = []
    for record in compilation.history:
        for position, decision in enumerate(record.decisions):
            if decision.decider in (inliner.NAME, applicator.NAME):
                sites.append(_CallSite(record, position))
    return sites


@functools.lru_cache(maxsize=3)
def _module_before(compilation: Compilation, step: int) -> Module:
    """Replay the decisions before `step`. The next step compares with the result, and so reuses its scenes."""
    site = _call_sites(compilation)[step]
    return site.record.state(site.position)


def steps(subject: Subject) -> Json:
    """List a step for each call site, and one for the result."""
    overrides: dict[str, bool] = {}
    for record in subject.compilation.history:
        if isinstance(record.definition.run, inliner.Inliner):
            overrides.update(record.definition.run.overrides)

    decisions = [site.decision for site in _call_sites(subject.compilation)]
    listed = []
    for decision in decisions:
        call, callee = decision.subjects
        override = OVERRIDE_LABELS[overrides.get(call)] if decision.decider == inliner.NAME else None
        heading = f"{call} → @{callee}"
        listed.append(decision_json(decision, callee, aside=decision.outcome, heading=heading, override=override))
    listed.append(step_json("result", _result_sentence(decisions), mark="end"))
    return {"steps": listed, "start": 0}


def _result_sentence(decisions: list[Decision]) -> str:
    if not decisions:
        return "This program has no calls to inline."
    inlined = [decision for decision in decisions if decision.outcome in INLINED_OUTCOMES]
    refused = [decision for decision in decisions if not decision.changes]
    return f"The inliner inlined {count(len(inlined), 'call')}, and refused {len(refused)}."


def pictures(subject: Subject, step: int, options: ViewOptions) -> list[ShownPicture]:
    """Draw the caller and the callee just before a step's decision, or the whole program after the last one."""
    sites = _call_sites(subject.compilation)
    if step == len(sites):
        result = sites[-1].record.after if sites else subject.compilation.program.module
        return [_result_picture(result, options)]

    module = _module_before(subject.compilation, step)
    call_name, callee_name = sites[step].decision.subjects
    call = module.steps.get(call_name) or module.ret(module.entry)
    callee = next(function for function in module.functions if function.name == callee_name)
    functions = [call.graph]
    if callee.id != call.graph:  # a recursive function is drawn once
        functions.append(callee.id)
    if options.mode == "calls":
        names = [f"@{module[function].name}" for function in functions]
        return [ShownPicture(draw_calls(module, names), focus=names)]

    # What the previous decision brought into the caller is marked, so that stepping shows each effect.
    marks = {}
    if step > 0 and _adds_to(call.graph, sites[step - 1].decision):
        _, all_marks = differences(_module_before(subject.compilation, step - 1), module, (call.graph,))
        marks = {key: mark for key, mark in all_marks.items() if mark == "added"}
    focus = [options.around or call.name]
    picture = draw(module, functions, focus=focus, marks=marks, toggled=options.toggled)
    return [ShownPicture(picture, module, focus)]


def _result_picture(module: Module, options: ViewOptions) -> ShownPicture:
    if options.mode == "calls":
        return ShownPicture(draw_calls(module))
    focus = [options.around]
    return ShownPicture(draw(module, focus=focus, toggled=options.toggled), module, focus)


def _adds_to(function: int, decision: Decision) -> bool:
    new_nodes = [change.after for change in decision.changes if isinstance(change, Change) and change.after]
    return any(node.graph == function for node in new_nodes)
