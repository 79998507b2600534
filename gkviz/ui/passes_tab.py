"""The Passes tab: the program before and after each pass. A dump folder's own passes come first."""

from __future__ import annotations

from collections import Counter

from gkviz.draw import draw
from gkviz.draw.diff import differences
from gkviz.draw.scene import selection_name
from gkviz.draw.text import text_diff
from gkviz.frontends.alignment import aligned
from gkviz.ir import Module
from gkviz.ir.words import count, listing
from gkviz.passes import PassRecord
from gkviz.ui.payloads import Json, step_json
from gkviz.ui.subject import Look, Shown, Subject

MAX_LISTED = 200


def _files(subject: Subject) -> list[str]:
    return list(subject.folder.names) if subject.folder and subject.folder.kind == "passes" else []


def steps(subject: Subject) -> Json:
    history, files = subject.compilation.history, _files(subject)
    theirs = [
        step_json(
            name,
            f"The graph after MindSpore's pass {name}." + " gkviz goes on from here." * (index == subject.stage),
            "end" * (index == subject.stage),
            group="MindSpore",
            stage=index,
        )
        for index, name in enumerate(files)
    ]
    ours = [
        step_json(
            record.definition.name.replace("_", " "),
            _sentence(record),
            group="gkviz: " * bool(files) + record.definition.stage,
            aside=f"{record.before.step_count} → {record.after.step_count}" if record.changed else "",
            time=f"{record.seconds * 1000:.1f} ms",
            dim=not record.changed,
            log=[decision.sentence for decision in record.decisions[:MAX_LISTED]],
        )
        for record in history
    ]
    start = min(1, len(files) - 1) if files else next((i for i, record in enumerate(history) if record.changed), 0)
    return {"steps": theirs + ours or [step_json("none", "No pass ran.")], "start": start}


def _sentence(record: PassRecord) -> str:
    took = f"{record.full_name} took {record.seconds * 1000:.1f} ms"
    if not record.changed:
        return f"{took} and changed nothing."
    if len(record.decisions) == 1:
        return f"{took}. {record.decisions[0].sentence}"
    outcomes = listing((f"{n:,} {outcome}" for outcome, n in Counter(d.outcome for d in record.decisions).items()), 6)
    return f"{took} and made {count(len(record.decisions), 'decision')}: {outcomes}."


def _pair(subject: Subject, step: int, against: int | None) -> tuple[Module, Module]:
    """What the pass `against` left, or else what `step` found; and what `step` left."""
    files, history, folder = _files(subject), subject.compilation.history, subject.folder

    def left_by(index: int) -> Module:
        if folder and index < len(files):
            return folder[index].module
        return history[index - len(files)].after if history else subject.compilation.program.module

    if against is None and folder and step < len(files):
        return folder.pair(step) if step else (left_by(0), left_by(0))
    if against is None:
        return history[step - len(files)].before if history else left_by(step), left_by(step)
    before = subject.compilation.program.module if against < 0 else left_by(against)
    is_linked = min(step, against if against >= 0 else len(files)) >= len(files)
    return before, left_by(step) if is_linked else aligned(before, left_by(step))


def pictures(subject: Subject, step: int, look: Look) -> list[Shown]:
    modules = _pair(subject, step, look.against)

    def side(title: str, module: Module, marks: dict[int, str]) -> Shown:
        nodes = sorted((module[key] for key in marks), key=lambda node: (node.graph != module.entry, node.id))
        marked = [selection_name(module, node) for node in nodes if not node.is_function]
        focus = [look.around, *marked] if look.around else marked
        return Shown(title, draw(module, focus=focus, marks=marks, toggled=look.toggled, aspect=0.8), module, focus)

    return [] if look.mode == "text" else list(map(side, ("Before", "After"), modules, differences(*modules)))


def extras(subject: Subject, step: int, look: Look) -> Json:
    modules = _pair(subject, step, look.against)
    if look.mode == "text":
        return {"diff": text_diff(*modules)}
    old, new = differences(*modules)
    changes = [
        selection_name(m, m[key])
        for m, marks in zip(modules[::-1], (new, old), strict=True)
        for key in sorted(marks)
        if m[key].graph
    ]
    return {"changes": list(dict.fromkeys(changes))[:2000], "counts": Counter({**old, **new}.values())}
