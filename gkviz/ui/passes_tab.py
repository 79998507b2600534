"""The Passes tab: the program before and after each pass. A dump folder's own passes come first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple
from weakref import WeakKeyDictionary

from gkviz.draw import draw
from gkviz.draw.diff import differences
from gkviz.draw.labels import selection_name
from gkviz.draw.svg import MARK_SIGNS
from gkviz.draw.text import text_diff
from gkviz.frontends.alignment import aligned
from gkviz.frontends.folders import Folder
from gkviz.ir import InputError, Module, Node
from gkviz.ir.words import count, listing
from gkviz.passes import PassRecord
from gkviz.ui.payloads import Json, step_json
from gkviz.ui.subject import Subject
from gkviz.ui.view_types import ShownPicture, ViewOptions

MAX_LOGGED_DECISIONS = 200
MAX_LISTED_OUTCOMES = 6
MAX_LISTED_CHANGES = 2000
# To tell what a pass changed takes reading its file. In a larger folder, that waits until it is asked for.
MAX_SURVEYED_BYTES = 2 * 2**20
PANE_ASPECT = 0.8  # two panes share the width
SOURCE_PROGRAM = -1  # as a step to compare with

_MARK_COUNTS: WeakKeyDictionary[Folder, dict[int, Counter[str]]] = WeakKeyDictionary()


class _Side(NamedTuple):
    """One of the two programs that are compared."""

    module: Module
    marks: dict[int, str]


def steps(subject: Subject) -> Json:
    """List a step for each file of a dump folder and for each pass. The tab opens on the first that changed a node."""
    listed = _file_steps(subject)
    has_files = bool(listed)
    group_prefix = "gkviz: " if has_files else ""
    listed += [_pass_step(record, group_prefix) for record in subject.compilation.history]
    if not listed:
        return {"steps": [step_json("none", "No pass ran.")], "start": 0}
    first = 1 if has_files else 0  # the first file has nothing to be compared with
    changing = [index for index in range(first, len(listed)) if not listed[index].get("dim")]
    return {"steps": listed, "start": changing[0] if changing else 0}


def _dump_files(subject: Subject) -> list[str]:
    if subject.folder and subject.folder.kind == "passes":
        return list(subject.folder.names)
    return []


def _file_steps(subject: Subject) -> list[Json]:
    if not subject.folder:
        return []
    files = _dump_files(subject)
    total_bytes = sum((subject.folder.path / name).stat().st_size for name in files)
    listed = []
    for index, name in enumerate(files):
        step = step_json(
            PurePosixPath(name).stem,
            _file_sentence(subject, index),
            mark="end" if index == subject.stage else "",
            group="MindSpore",
            file=name,
        )
        if total_bytes <= MAX_SURVEYED_BYTES:
            step |= survey(subject, index)
        listed.append(step)
    return listed


def _file_sentence(subject: Subject, index: int, effect: str = "") -> str:
    name = _dump_files(subject)[index]
    sentence = f"MindSpore's pass {name} {effect}." if effect else f"The graph in {name}."
    if index == subject.stage:
        sentence += " gkviz goes on from here."
    return sentence


def survey(subject: Subject, index: int) -> Json:
    """Read a file of the dump folder, and return the fields of its step that say what it changed."""
    assert subject.folder
    cache = _MARK_COUNTS.setdefault(subject.folder, {})
    if index not in cache:
        try:
            cache[index] = _count_marks(*_compare(*subject.folder.pair(index)))
        except InputError:
            return {"aside": "unreadable", "dim": False}
    counts = cache[index]
    aside = " ".join(f"{MARK_SIGNS[mark]}{number}" for mark, number in counts.items())
    if index == 0:
        return {"sentence": _file_sentence(subject, index), "aside": aside, "dim": False}
    effect = listing(f"{mark} {count(number, 'node')}" for mark, number in counts.items()) or "changed nothing"
    return {"sentence": _file_sentence(subject, index, effect), "aside": aside, "dim": not counts}


def _pass_step(record: PassRecord, group_prefix: str) -> Json:
    milliseconds = record.seconds * 1000
    return step_json(
        record.definition.name.replace("_", " "),
        f"{record.full_name} took {milliseconds:.1f} ms{_pass_effect(record)}",
        group=group_prefix + record.definition.stage,
        aside=f"{record.before.step_count} → {record.after.step_count}" if record.changed else "",
        time=f"{milliseconds:.1f} ms" if milliseconds < 10 else f"{milliseconds:.0f} ms",
        dim=not record.changed,
        log=[decision.sentence for decision in record.decisions[:MAX_LOGGED_DECISIONS]],
    )


def _pass_effect(record: PassRecord) -> str:
    """Return the rest of the sentence that begins with how long the pass took."""
    if not record.changed:
        return " and changed nothing."
    if len(record.decisions) == 1:
        return f". {record.decisions[0].sentence}"
    counts = Counter(decision.outcome for decision in record.decisions)
    outcomes = listing([f"{number:,} {outcome}" for outcome, number in counts.items()], MAX_LISTED_OUTCOMES)
    return f" and made {count(len(record.decisions), 'decision')}: {outcomes}."


def pictures(subject: Subject, step: int, options: ViewOptions) -> list[ShownPicture]:
    """Draw the program before and after a step, both around its first change. The text mode has no pictures."""
    if options.mode == "text":
        return []
    before, after = _compare(*_modules_to_compare(subject, step, options.against))
    focus = [options.around or _common_anchor(before, after), *_changed_names(before, after)[:1]]
    shown = []
    for title, side in (("Before", before), ("After", after)):
        picture = draw(side.module, focus=focus, marks=side.marks, toggled=options.toggled, aspect=PANE_ASPECT)
        shown.append(ShownPicture(picture, side.module, focus, title))
    return shown


def details(subject: Subject, step: int, options: ViewOptions) -> Json:
    """Return the text diff in the text mode, and otherwise the names and the counts of the changed nodes."""
    modules = _modules_to_compare(subject, step, options.against)
    if options.mode == "text":
        return {"diff": text_diff(*modules)}
    before, after = _compare(*modules)
    return {"changes": _changed_names(before, after)[:MAX_LISTED_CHANGES], "counts": _count_marks(before, after)}


def _modules_to_compare(subject: Subject, step: int, against: int | None) -> tuple[Module, Module]:
    """Return the program before `step` (or after the step `against`), and after `step`, with matching node ids."""
    file_count = len(_dump_files(subject))
    history = subject.compilation.history
    if against is None and subject.folder and step < file_count:
        return subject.folder.pair(step)
    after = _module_after(subject, step)
    if against is None:
        before = history[step - file_count].before if history else after
        return before, after
    before = _module_after(subject, against)
    # gkviz's passes keep node ids, but each file of a dump numbers its nodes afresh.
    involves_file = step in range(file_count) or against in range(file_count)
    if involves_file:
        return before, aligned(before, after)
    return before, after


def _module_after(subject: Subject, step: int) -> Module:
    file_count = len(_dump_files(subject))
    history = subject.compilation.history
    if subject.folder and step in range(file_count):
        return subject.folder[step].module
    if step == SOURCE_PROGRAM or not history:
        return subject.compilation.program.module
    return history[step - file_count].after


def _compare(before: Module, after: Module) -> tuple[_Side, _Side]:
    before_marks, after_marks = differences(before, after)
    return _Side(before, before_marks), _Side(after, after_marks)


def _count_marks(before: _Side, after: _Side) -> Counter[str]:
    marks = before.marks | after.marks  # so a changed node, which both have, counts once
    return Counter(marks.values())


def _changed_nodes(before: _Side, after: _Side) -> Iterator[tuple[Module, Node]]:
    for side in (after, before):
        for node in _marked_nodes(side):
            yield side.module, node


def _marked_nodes(side: _Side) -> list[Node]:
    """Return the marked nodes, those of the entry function and of kernels first. A kernel's first op stands for it."""
    module = side.module
    nodes = []
    for key in side.marks:
        if module[key].is_kernel:
            ops = [node for node in module.order(key) if node.op]
            nodes += ops[:1]
        elif not module[key].is_function:
            nodes.append(module[key])

    def order(node: Node) -> tuple[bool, int]:
        is_in_other_function = node.graph != module.entry and not module[node.graph].is_kernel
        return is_in_other_function, node.id

    return sorted(nodes, key=order)


def _changed_names(before: _Side, after: _Side) -> list[str]:
    names = [selection_name(module, node) for module, node in _changed_nodes(before, after)]
    return list(dict.fromkeys(names))


def _common_anchor(before: _Side, after: _Side) -> str:
    """Name an op at the first change that both sides have, so that both open on the same place."""
    for module, changed in _changed_nodes(before, after):
        for node in (changed, *module.operands(changed), *module.readers[changed.id]):
            if node.op and node.name in before.module.steps and node.name in after.module.steps:
                return node.name
    return ""
