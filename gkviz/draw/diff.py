"""What a step added, removed and changed, as far as a picture shows it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from gkviz.draw.functions import function_scene
from gkviz.draw.scene import Scene
from gkviz.ir import Module


class _Drawn(NamedTuple):
    """A box, a kernel's frame or a function."""

    node_id: int
    identity: Hashable  # equal for the same thing in another picture
    appearance: object  # equal if it has not changed


@functools.lru_cache(maxsize=2)
def differences(
    before: Module, after: Module, functions: tuple[int, ...] | None = None
) -> tuple[dict[int, str], dict[int, str]]:
    """Return the marks by node id: "removed" or "changed" for `before`, and "added" or "changed" for `after`.

    Only `functions` are compared, if given. An op that merely moved into a kernel has not changed.
    """
    if before is after:
        return {}, {}
    old = _everything_drawn(before, functions)
    new = _everything_drawn(after, functions)
    return _marks(old, new, if_unmatched="removed"), _marks(new, old, if_unmatched="added")


def _marks(items: list[_Drawn], others: list[_Drawn], *, if_unmatched: str) -> dict[int, str]:
    appearances = {other.identity: other.appearance for other in others}
    marks = {}
    for item in items:
        if item.identity not in appearances:
            marks[item.node_id] = if_unmatched
        elif appearances[item.identity] != item.appearance:
            marks[item.node_id] = "changed"
    return marks


def _everything_drawn(module: Module, functions: tuple[int, ...] | None) -> list[_Drawn]:
    drawn: list[_Drawn] = []
    for body in module.bodies:
        if functions is None or body.id in functions:
            drawn += _boxes_and_frames(module, function_scene(module, body))
            drawn.append(_Drawn(body.id, identity=body.id, appearance=body.name))
    return drawn


def _boxes_and_frames(module: Module, scene: Scene) -> Iterator[_Drawn]:
    sources: dict[int, set[int]] = defaultdict(set)  # of each box, looking through the items of tuples
    for edge in scene.edges:
        if scene.boxes[edge.source].node.op == "TupleGetItem":
            sources[edge.target] |= sources[edge.source]
        else:
            sources[edge.target].add(edge.source)

    # The splitter rebuilds every kernel, and the items taken from it, with new ids. So these match by content.
    members: dict[int, set[int]] = defaultdict(set)
    for key, box in scene.boxes.items():
        members[box.group].add(key)
        if box.node.op == "TupleGetItem" and module.calls_kernel(module[box.node.inputs[0]]):
            yield _Drawn(key, identity=("item", *sources[key]), appearance=None)
        else:
            yield _Drawn(key, identity=key, appearance=(box.title, box.note, sources[key]))
    for key, frame in scene.frames.items():
        yield _Drawn(key, identity=frozenset(members[key]), appearance=frame.output_count)
