"""Choosing as much of a large graph as is readable."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from gkviz.draw.scene import Sheet

MAX_BOXES = 300
HUB = 24  # a box with more edges, such as the tuple of all gradients, would fill the picture with them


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
    # It grows along edges, to whichever box runs nearest in time: an edge to the backward pass is not followed.
    place = {key: index for index, key in enumerate(whole.boxes)}
    named = {box.name: key for key, box in whole.boxes.items()}
    start = next((named[name] for name in focus if name in named), next(iter(whole.boxes)))
    queue, kept = [(0, start)], set[int]()
    while queue and len(kept) < most // 3:  # a neighbourhood is wider than a whole graph, and slower to lay out
        if (key := heapq.heappop(queue)[1]) not in kept:
            kept.add(key)
            for other in (other for other in neighbours[key] if len(neighbours[other]) <= HUB or len(kept) < 3):
                heapq.heappush(queue, (abs(place[other] - place[start]), other))
    boxes = {key: box for key, box in whole.boxes.items() if key in kept}
    edges = [edge for edge in whole.edges if edge.source in kept and edge.target in kept]
    return replace(
        whole, boxes=boxes, edges=edges, partial={key for key in kept if not kept.issuperset(neighbours[key])}
    )
