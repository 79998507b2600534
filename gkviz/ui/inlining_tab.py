"""The Inlining tab: each call site, beside its callee, as the inliner found them."""

from __future__ import annotations

from gkviz.compilation import Compilation
from gkviz.draw import draw
from gkviz.draw.diff import differences
from gkviz.ir import Change, Decision
from gkviz.ir.words import count
from gkviz.passes import PassRecord, applicator, inliner
from gkviz.ui.payloads import Json, decision_json, picture_json, step_json


def _sites(compilation: Compilation) -> list[tuple[PassRecord, int]]:
    return [
        (record, i)
        for record in compilation.history
        for i, d in enumerate(record.decisions)
        if d.decider in (inliner.NAME, applicator.NAME)
    ]


def steps(compilation: Compilation) -> Json:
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


def view(compilation: Compilation, step: int, around: str) -> Json:
    sites = _sites(compilation)
    if step == len(sites):
        module = sites[-1][0].after if sites else compilation.program.module
        return picture_json(draw(module, focus=[around]), module, [around])
    record, index = sites[step]
    module = record.state(index)
    site, callee = record.decisions[index].subjects
    call = module.steps.get(site) or module.ret(module.entry)
    functions = list(dict.fromkeys([call.graph, next(one.id for one in module.functions if one.name == callee)]))
    # What the decision before this one brought in is marked, so that stepping shows each effect.
    earlier, at = sites[step - 1]
    is_follow_up = step and any(
        isinstance(c, Change) and c.after and c.after.graph == call.graph for c in earlier.decisions[at].changes
    )
    marks = differences(earlier.state(at), module, [call.graph])[1] if is_follow_up else {}
    added = {key: mark for key, mark in marks.items() if mark == "added"}
    focus = [around or call.name]
    return picture_json(draw(module, functions, focus=focus, marks=added), module, focus)
