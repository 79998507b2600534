"""What a step added, removed and changed, as far as a picture shows it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from gkviz.draw.scene import sheet
from gkviz.ir import Module


@functools.lru_cache(maxsize=2)
def differences(
    before: Module, after: Module, functions: tuple[int, ...] | None = None
) -> tuple[dict[int, str], dict[int, str]]:
    """The marks for the picture of each. An op that only moved into a kernel is the same op."""
    if before is after:
        return {}, {}
    old, new = _appearance(before, functions), _appearance(after, functions)
    changed = {key: "changed" for key in old.keys() & new.keys() if old[key] != new[key]}
    return changed | dict.fromkeys(old.keys() - new.keys(), "removed"), changed | dict.fromkeys(
        new.keys() - old.keys(), "added"
    )


def _appearance(module: Module, functions: Collection[int] | None) -> dict[int, Any]:
    found: dict[int, Any] = {}
    for body in module.bodies:
        if functions is not None and body.id not in functions:
            continue
        drawn = sheet(module, body, {})
        sources: dict[int, list[int]] = defaultdict(list)
        for edge in drawn.edges:
            is_item = drawn.boxes[edge.source].node.op == "TupleGetItem"
            sources[edge.target] += sources[edge.source] if is_item else [edge.source]
        found |= {key: (box.title, box.note, set(sources[key])) for key, box in drawn.boxes.items()}
        found |= drawn.frames | {body.id: body.name}
    return found
