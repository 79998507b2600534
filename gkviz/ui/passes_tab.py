"""The Passes tab: the program before and after each pass."""

from __future__ import annotations

from collections import Counter

from gkviz.compilation import Compilation
from gkviz.draw import draw
from gkviz.draw.diff import differences
from gkviz.draw.scene import selection_name
from gkviz.ir import Module
from gkviz.ir.words import count, listing
from gkviz.passes import PassRecord
from gkviz.ui.payloads import Json, picture_json, step_json

MAX_LISTED = 200


def steps(compilation: Compilation) -> Json:
    listed = [
        step_json(
            record.definition.name.replace("_", " "),
            _sentence(record),
            group=record.definition.stage,
            aside=f"{record.before.step_count} → {record.after.step_count}" if record.changed else "",
            dim=not record.changed,
            log=[decision.sentence for decision in record.decisions[:MAX_LISTED]],
        )
        for record in compilation.history
    ]
    return {"steps": listed, "start": next((i for i, record in enumerate(compilation.history) if record.changed), 0)}


def _sentence(record: PassRecord) -> str:
    took = f"{record.full_name} took {record.seconds * 1000:.1f} ms"
    if not record.changed:
        return f"{took} and changed nothing."
    if len(record.decisions) == 1:
        return f"{took}. {record.decisions[0].sentence}"
    outcomes = listing((f"{n:,} {outcome}" for outcome, n in Counter(d.outcome for d in record.decisions).items()), 6)
    return f"{took} and made {count(len(record.decisions), 'decision')}: {outcomes}."


def view(compilation: Compilation, step: int, around: str) -> Json:
    record = compilation.history[step]
    old, new = differences(record.before, record.after)

    def side(module: Module, marks: dict[int, str]) -> Json:
        nodes = sorted((module[key] for key in marks), key=lambda node: (node.graph != module.entry, node.id))
        marked = [selection_name(module, node) for node in nodes if not node.is_function]
        focus = [around] if around else marked
        return picture_json(draw(module, focus=focus, marks=marks, aspect=0.8), module, focus)

    return {"before": side(record.before, old), "after": side(record.after, new)}
