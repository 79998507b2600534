"""The Inlining tab: each call site, beside its callee, as the inliner found them."""

from __future__ import annotations

from gkviz.compilation import Compilation
from gkviz.draw import draw
from gkviz.draw.calls import draw_calls
from gkviz.draw.diff import differences
from gkviz.ir import Change, Decision
from gkviz.ir.words import count
from gkviz.passes import PassRecord, applicator, inliner
from gkviz.ui.payloads import Json, decision_json, step_json
from gkviz.ui.subject import Look, Shown, Subject


def _sites(compilation: Compilation) -> list[tuple[PassRecord, int]]:
    return [
        (record, i)
        for record in compilation.history
        for i, d in enumerate(record.decisions)
        if d.decider in (inliner.NAME, applicator.NAME)
    ]


def steps(subject: Subject) -> Json:
    compilation = subject.compilation
    decisions = [record.decisions[i] for record, i in _sites(compilation)]
    inliners = [record.definition.run for record in compilation.history]
    chosen = {site: on for one in inliners if isinstance(one, inliner.Inliner) for site, on in one.overrides.items()}

    def override(decision: Decision) -> str | None:
        choices = {None: "by the rules", True: "force", False: "forbid"}
        return choices[chosen.get(decision.subjects[0])] if decision.decider == inliner.NAME else None

    listed = [
        decision_json(
            d, d.subjects[1], aside=d.outcome, heading=f"{d.subjects[0]} → @{d.subjects[1]}", override=override(d)
        )
        for d in decisions
    ]
    inlined = sum(d.outcome in ("moved", "cloned") for d in decisions)
    result = f"The inliner inlined {count(inlined, 'call')}, and refused {sum(not d.changes for d in decisions)}."
    return {
        "steps": [*listed, step_json("result", result if decisions else "This program has no calls to inline.", "end")],
        "start": 0,
    }


def pictures(subject: Subject, step: int, look: Look) -> list[Shown]:
    sites = _sites(subject.compilation)
    if step == len(sites):
        module = sites[-1][0].after if sites else subject.compilation.program.module
        if look.mode == "calls":
            return [Shown("", draw_calls(module), None)]
        return [Shown("", draw(module, focus=[look.around], toggled=look.toggled), module, [look.around])]
    record, index = sites[step]
    module = record.state(index)
    site, callee = record.decisions[index].subjects
    call = module.steps.get(site) or module.ret(module.entry)
    functions = list(dict.fromkeys([call.graph, next(one.id for one in module.functions if one.name == callee)]))
    if look.mode == "calls":
        pair = [f"@{module[key].name}" for key in functions]
        return [Shown("", draw_calls(module, pair), None, pair)]
    # What the decision before this one brought in is marked, so that stepping shows each effect.
    earlier, at = sites[step - 1]
    is_follow_up = step and any(
        isinstance(c, Change) and c.after and c.after.graph == call.graph for c in earlier.decisions[at].changes
    )
    marks = differences(earlier.state(at), module, (call.graph,))[1] if is_follow_up else {}
    added = {key: mark for key, mark in marks.items() if mark == "added"}
    focus = [look.around or call.name]
    return [Shown("", draw(module, functions, focus=focus, marks=added, toggled=look.toggled), module, focus)]
