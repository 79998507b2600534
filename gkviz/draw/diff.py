"""What a step added, removed and changed, as far as a picture shows it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator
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
    old, new = (list(_appearance(module, functions)) for module in (before, after))

    def marks(
        mine: list[tuple[int, Hashable, Any]], others: list[tuple[int, Hashable, Any]], lone: str
    ) -> dict[int, str]:
        looks = {identity: look for _, identity, look in others}
        found = (
            (key, lone if identity not in looks else "changed" * (looks[identity] != look))
            for key, identity, look in mine
        )
        return {key: mark for key, mark in found if mark}

    return marks(old, new, "removed"), marks(new, old, "added")


def _appearance(module: Module, functions: tuple[int, ...] | None) -> Iterator[tuple[int, Hashable, Any]]:
    """Each thing drawn: its id, what makes it the same thing in another picture, and its look."""
    for body in module.bodies:
        if functions is not None and body.id not in functions:
            continue
        drawn = sheet(module, body, {})
        sources: dict[int, set[int]] = defaultdict(set)
        for edge in drawn.edges:
            is_item = drawn.boxes[edge.source].node.op == "TupleGetItem"
            sources[edge.target] |= sources[edge.source] if is_item else {edge.source}
        members: dict[int, set[int]] = defaultdict(set)
        for key, box in drawn.boxes.items():
            members[box.group].add(key)
            # The splitter builds every kernel, and the items taken from it, anew, even if it is as it was.
            is_kernel_item = box.node.op == "TupleGetItem" and module.calls_kernel(module[box.node.inputs[0]])
            yield (
                (key, ("item", *sources[key]), None)
                if is_kernel_item
                else (key, key, (box.title, box.note, sources[key]))
            )
        for key, frame in drawn.frames.items():
            yield key, frozenset(members[key]), frame.caption.partition(" · ")[2]
        yield body.id, body.id, body.name
