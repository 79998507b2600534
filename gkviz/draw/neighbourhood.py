"""Choosing as much of a large graph as is readable. The work is in proportion to what is chosen, not to the graph."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from gkviz.draw.scene import Scene

MAX_DEGREE = 24  # a box with more edges, such as the tuple of all gradients, would fill the picture with them
MIN_BOXES = 3  # until this many are chosen, a box may have any degree
SHRINK_FACTOR = 3  # a neighbourhood is wider than a whole graph of its size, and slower to lay out


def limit_scenes(scenes: list[Scene], focus: Sequence[str], max_boxes: int) -> list[Scene]:
    """Return scenes with at most `max_boxes` boxes in all, keeping those nearest to the boxes named in `focus`."""
    if sum(len(scene.boxes) for scene in scenes) <= max_boxes:
        return scenes

    def has_focus(scene: Scene) -> bool:
        return any(name in scene.key_by_name for name in focus)

    shown: list[Scene] = []
    boxes_left = max_boxes
    for scene in sorted(scenes, key=has_focus, reverse=True):
        if len(scene.boxes) <= boxes_left:
            shown.append(scene)
        elif not shown:
            shown.append(_subscene(scene, _nearest_boxes(scene, focus, max_boxes // SHRINK_FACTOR)))
        else:
            continue
        boxes_left -= len(shown[-1].boxes)
    return shown


def _nearest_boxes(scene: Scene, focus: Sequence[str], limit: int) -> set[int]:
    """Search best-first along the edges, from the focus or else from the first box.

    The box that is nearest in running order comes first, so an edge to the backward pass is not followed.
    """
    focused = [scene.key_by_name[name] for name in focus if name in scene.key_by_name]
    start = focused[0] if focused else next(iter(scene.boxes))
    chosen: set[int] = set()
    queue = [(0, start)]
    while queue and len(chosen) < limit:
        _, key = heapq.heappop(queue)
        if key in chosen:
            continue
        chosen.add(key)
        for neighbour in scene.neighbours(key):
            if len(scene.incident_edges[neighbour]) <= MAX_DEGREE or len(chosen) < MIN_BOXES:
                distance = abs(scene.position[neighbour] - scene.position[start])
                heapq.heappush(queue, (distance, neighbour))
    return chosen


def _subscene(scene: Scene, keys: set[int]) -> Scene:
    edge_indices = {index for key in keys for index in scene.incident_edges[key]}
    edges = [scene.edges[index] for index in sorted(edge_indices)]
    return Scene(
        scene.function,
        boxes={key: scene.boxes[key] for key in sorted(keys, key=lambda key: scene.position[key])},
        edges=[edge for edge in edges if edge.source in keys and edge.target in keys],
        frames=scene.frames,
        partial={key for key in keys if not keys.issuperset(scene.neighbours(key))},
    )
