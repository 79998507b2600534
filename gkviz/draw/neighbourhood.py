"""Choosing as much of a large graph as is readable."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import replace

from gkviz.draw.scene import MAX_DRAWN_INPUTS, Sheet

MAX_BOXES = 300


def limited(every: list[Sheet], focus: Collection[str], room: int) -> list[Sheet]:
    """At most `room` boxes, those nearest to `focus` first."""
    if sum(len(one.boxes) for one in every) <= room:
        return every
    shown: list[Sheet] = []
    first = list(focus)[:2]
    for one in sorted(every, key=lambda one: not any(box.name in first for box in one.boxes.values())):
        if len(one.boxes) <= room or not shown:
            shown.append(_neighbourhood(one, first, room))
            room -= len(shown[-1].boxes)
    return shown


def _neighbourhood(whole: Sheet, focus: list[str], most: int) -> Sheet:
    if len(whole.boxes) <= most:
        return whole
    neighbours = defaultdict(list)
    for edge in whole.edges:
        neighbours[edge.source].append(edge.target)
        neighbours[edge.target].append(edge.source)
    starts = [key for key, box in whole.boxes.items() if box.name in focus]
    queue, kept = deque(starts or list(whole.boxes)[:1]), set[int]()
    while queue and len(kept) < most // 3:  # a neighbourhood is wider than a whole graph, and slower to lay out
        if (key := queue.popleft()) not in kept:
            kept.add(key)
            queue += neighbours[key][:MAX_DRAWN_INPUTS]
    boxes = {key: box for key, box in whole.boxes.items() if key in kept}
    edges = [edge for edge in whole.edges if edge.source in kept and edge.target in kept]
    return replace(
        whole, boxes=boxes, edges=edges, partial={key for key in kept if not kept.issuperset(neighbours[key])}
    )
