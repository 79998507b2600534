"""Positions for a scene. Graphviz sees only numbers and sizes, never a user's text."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from typing import NamedTuple, TypeAlias

from gkviz.draw.graphviz import lay_out
from gkviz.draw.scene import NO_GROUP, Box, Scene

Point: TypeAlias = tuple[float, float]

# In points, which are also the picture's pixels.
CHAR_WIDTH = 7.25  # of a 12 px monospace font
BOX_HEIGHT = 24
BOX_PADDING = 12
KERNEL_MARGIN = 6
AREA_MARGIN = 9
POINTS_PER_INCH = 72

NOTE_SCALE = 10 / 12  # a note's font is 10 px
# Graphviz keeps a heavier edge shorter and straighter.
DATA_EDGE_WEIGHT = 4
ORDERING_EDGE_WEIGHT = 1


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.x + self.width

    @property
    def bottom(self) -> float:
        return self.y + self.height


class Curve(NamedTuple):
    """The line of an edge."""

    spline: list[Point]  # a start, and then three points for each cubic Bézier segment
    arrow_tip: Point


class Layout(NamedTuple):
    width: float
    height: float
    boxes: dict[int, Rect]
    frames: dict[int, Rect]
    edges: dict[int, Curve]  # by index in the scene's edges


def text_width(text: str, scale: float = 1) -> float:
    columns = sum(2 if _is_wide(char) else 1 for char in text)
    return CHAR_WIDTH * scale * columns


def _is_wide(char: str) -> bool:
    return unicodedata.east_asian_width(char) in ("W", "F")


def _box_width(box: Box) -> float:
    width = 2 * BOX_PADDING + text_width(box.title)
    if box.note:
        width += text_width(f" {box.note}", NOTE_SCALE)
    return width


def layout(scene: Scene, *, with_regions: bool) -> Layout:
    """Place a scene, or raise LayoutError if that takes too long. `with_regions` leaves room to colour the areas."""
    answer = lay_out(_to_dot(scene, with_regions=with_regions))
    _, _, width, height = _numbers(answer["bb"])
    objects = {item["name"]: item for item in answer.get("objects", ())}

    def point(text: str) -> Point:
        x, y = _numbers(text)
        return x, height - y  # Graphviz's y runs upwards

    boxes = {}
    for key, box in scene.boxes.items():
        centre_x, centre_y = point(objects[str(scene.position[key])]["pos"])
        box_width = _box_width(box)
        boxes[key] = Rect(centre_x - box_width / 2, centre_y - BOX_HEIGHT / 2, box_width, BOX_HEIGHT)
    frames = {}
    for index, group in enumerate(_groups(scene)):
        if group in scene.frames:
            left, bottom, right, top = _numbers(objects[f"cluster{index}"]["bb"])
            frames[group] = Rect(left, height - top, right - left, top - bottom)
    edges = {}
    for edge in answer.get("edges", ()):
        if "pos" in edge:
            # "e,x,y x,y x,y ..." is the arrow's tip and then the spline. Semicolons separate several splines.
            tip, *spline = edge["pos"].split(";")[0].removeprefix("e,").split()
            edges[int(edge["id"])] = Curve([point(text) for text in spline], point(tip))
    return Layout(width, height, boxes, frames, edges)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def _to_dot(scene: Scene, *, with_regions: bool) -> str:
    """Name boxes by position and not by id, so that a function which has not changed finds its cached layout."""
    spacing = "nodesep=0.42; ranksep=0.22;" if with_regions else "nodesep=0.25; ranksep=0.24;"
    statements = [
        f"{spacing} nslimit=4;",
        f'node[shape=box, fixedsize=true, label="", height={BOX_HEIGHT / POINTS_PER_INCH:.3f}];',
        "edge[arrowsize=0.55];",
    ]
    for key, box in scene.boxes.items():
        statements.append(f"{scene.position[key]}[width={_box_width(box) / POINTS_PER_INCH:.3f}];")
    for index, (group, keys) in enumerate(_groups(scene).items()):
        if group in scene.frames:
            attributes = f"margin={KERNEL_MARGIN}; label={_blank_label(scene.frames[group].caption)};"
        else:
            attributes = f"margin={AREA_MARGIN};"
        members = " ".join(str(scene.position[key]) for key in keys)
        statements.append(f"subgraph cluster{index} {{{attributes} {members}}}")
    for index, edge in enumerate(scene.edges):
        weight = ORDERING_EDGE_WEIGHT if edge.is_ordering else DATA_EDGE_WEIGHT
        statements.append(f"{scene.position[edge.source]}->{scene.position[edge.target]}[id={index}, weight={weight}];")
    return f"digraph {{{' '.join(statements)}}}"


def _blank_label(caption: str) -> str:
    """Return an empty table as wide as `caption`, which holds its place."""
    width = round(text_width(f"  {caption}", NOTE_SCALE))
    cell = f'<td fixedsize="true" width="{width}" height="5"></td>'
    return f'<<table border="0" cellspacing="0"><tr>{cell}</tr></table>>'


def _groups(scene: Scene) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for key, box in scene.boxes.items():
        if box.group != NO_GROUP:
            groups[box.group].append(key)
    return groups
