"""The Passes tab: the program before and after each pass. A dump folder's own passes come first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from weakref import WeakKeyDictionary

from gkviz.draw import draw
from gkviz.draw.diff import differences
from gkviz.draw.scene import selection_name
from gkviz.draw.svg import MARK_SIGNS
from gkviz.draw.text import text_diff
from gkviz.frontends.alignment import aligned
from gkviz.frontends.folders import Folder
from gkviz.ir import InputError, Module, Node
from gkviz.ir.words import count, listing
from gkviz.passes import PassRecord
from gkviz.ui.payloads import Json, step_json
from gkviz.ui.subject import Look, Shown, Subject

MAX_LISTED, MAX_CHANGES = 200, 2000
MAX_SURVEYED = 2 * 2**20  # bytes

_COUNTS: WeakKeyDictionary[Folder, dict[int, Counter[str]]] = WeakKeyDictionary()


def _files(subject: Subject) -> list[str]:
    return list(subject.folder.names) if subject.folder and subject.folder.kind == "passes" else []


def steps(subject: Subject) -> Json:
    history, files = subject.compilation.history, _files(subject)
    # To tell what a pass changed takes reading its file. In a large folder, that waits until it is asked for.
    sizes = (subject.folder.path.joinpath(name).stat().st_size for name in files if subject.folder)
    is_small = sum(sizes) <= MAX_SURVEYED
    theirs = [
        step_json(
            PurePosixPath(name).stem,
            _about(subject, index),
            "end" * (index == subject.stage),
            group="MindSpore",
            file=name,
        )
        | (survey(subject, index) if is_small else {})
        for index, name in enumerate(files)
    ]
    ours = [
        step_json(
            record.definition.name.replace("_", " "),
            _sentence(record),
            group="gkviz: " * bool(files) + record.definition.stage,
            aside=f"{record.before.step_count} → {record.after.step_count}" if record.changed else "",
            time=f"{record.seconds * 1000:.{int(record.seconds < 0.01)}f} ms",
            dim=not record.changed,
            log=[decision.sentence for decision in record.decisions[:MAX_LISTED]],
        )
        for record in history
    ]
    start = next((i for i, step in enumerate(theirs + ours) if not step.get("dim") and (i or not files)), 0)
    return {"steps": theirs + ours or [step_json("none", "No pass ran.")], "start": start}


def _about(subject: Subject, index: int, what: str = "") -> str:
    said = f"MindSpore's pass {_files(subject)[index]} {what}." if what else f"The graph in {_files(subject)[index]}."
    return said + " gkviz goes on from here." * (index == subject.stage)


def survey(subject: Subject, index: int) -> Json:
    """What the step for a file of a dump folder says, once the file has been read."""
    assert subject.folder
    if index not in (known := _COUNTS.setdefault(subject.folder, {})):
        try:
            old, new = differences(*subject.folder.pair(index))
        except InputError:
            return {"aside": "unreadable", "dim": False}
        known[index] = Counter({**old, **new}.values())
    counts = known[index]
    what = listing(f"{mark} {count(number, 'node')}" for mark, number in counts.items()) or "changed nothing"
    aside = " ".join(f"{MARK_SIGNS[mark]}{number}" for mark, number in counts.items())
    return {
        "sentence": _about(subject, index, what if index else ""),
        "aside": aside,
        "dim": bool(index) and not counts,
    }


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
        return folder.pair(step)
    if against is None:
        return history[step - len(files)].before if history else left_by(step), left_by(step)
    before = subject.compilation.program.module if against < 0 else left_by(against)
    is_linked = min(step, against if against >= 0 else len(files)) >= len(files)
    return before, left_by(step) if is_linked else aligned(before, left_by(step))


def pictures(subject: Subject, step: int, look: Look) -> list[Shown]:
    modules = _pair(subject, step, look.against)

    if look.mode == "text":
        return []
    marks = differences(*modules)
    changes = _changes(modules, marks)
    focus = [look.around or _anchor(modules, marks), *changes[:1]]
    return [
        Shown(title, draw(module, focus=focus, marks=marked, toggled=look.toggled, aspect=0.8), module, focus)
        for title, module, marked in zip(("Before", "After"), modules, marks, strict=True)
    ]


def _marked(modules: Sequence[Module], marks: Sequence[dict[int, str]]) -> Iterator[tuple[Module, Node]]:
    """The nodes that changed, the entry's first. A kernel goes by its first op."""
    for module, marked in zip(modules[::-1], marks[::-1], strict=True):
        nodes = (
            next((op for op in module.order(key) if op.op), module[key]) if module[key].is_kernel else module[key]
            for key in marked
        )
        for node in sorted(
            nodes, key=lambda node: (node.graph != module.entry and not _is_in_kernel(module, node), node.id)
        ):
            if node.graph:
                yield module, node


def _is_in_kernel(module: Module, node: Node) -> bool:
    return bool(node.graph) and module[node.graph].is_kernel


def _changes(modules: Sequence[Module], marks: Sequence[dict[int, str]]) -> list[str]:
    return list(dict.fromkeys(selection_name(module, node) for module, node in _marked(modules, marks)))


def _anchor(modules: Sequence[Module], marks: Sequence[dict[int, str]]) -> str:
    """An op at the first change that both sides have, so that both open on the same place."""
    near = (
        x for module, node in _marked(modules, marks) for x in (node, *module.operands(node), *module.readers[node.id])
    )
    return next((x.name for x in near if x.op and all(x.name in module.steps for module in modules)), "")


def extras(subject: Subject, step: int, look: Look) -> Json:
    modules = _pair(subject, step, look.against)
    if look.mode == "text":
        return {"diff": text_diff(*modules)}
    old, new = marks = differences(*modules)
    return {"changes": _changes(modules, marks)[:MAX_CHANGES], "counts": Counter({**old, **new}.values())}
