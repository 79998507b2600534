"""Positions for a sheet. Graphviz sees only numbers and sizes, never a user's text."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from typing import NamedTuple, TypeAlias

from gkviz.draw.graphviz import lay_out
from gkviz.draw.scene import Box, Sheet

Point: TypeAlias = tuple[float, float]

CHAR_WIDTH = 7.25  # of a 12 px monospace font
NOTE_SCALE = 10 / 12
BOX_HEIGHT = 24
BOX_PADDING = 12


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Layout(NamedTuple):
    width: float
    height: float
    boxes: dict[int, Rect]
    frames: dict[int, Rect]
    edges: dict[int, list[Point]]  # by position in the sheet: a cubic spline's points, then the arrow's tip


def text_width(text: str, scale: float = 1) -> float:
    return CHAR_WIDTH * scale * sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def box_width(box: Box) -> float:
    return 2 * BOX_PADDING + text_width(box.title) + (text_width(f" {box.note}", NOTE_SCALE) if box.note else 0)


def to_dot(sheet: Sheet, roomy: bool) -> str:
    """Boxes go by their position in the sheet, so that a function that has not changed is not laid out again."""
    number = {key: index for index, key in enumerate(sheet.boxes)}
    parts = [
        f"nodesep={0.42 if roomy else 0.25}; ranksep={0.22 if roomy else 0.24}; nslimit=4;",
        f'node[shape=box, fixedsize=true, label="", height={BOX_HEIGHT / 72:.3f}]; edge[arrowsize=0.55];',
        *(f"{number[key]}[width={box_width(box) / 72:.3f}];" for key, box in sheet.boxes.items()),
    ]
    for index, (group, keys) in enumerate(_groups(sheet).items()):
        caption, members = "", " ".join(str(number[key]) for key in keys)
        if group in sheet.frames:  # an empty table holds the caption's place
            width = round(text_width(f"  {sheet.frames[group].caption}", NOTE_SCALE))
            cell = f'<td fixedsize="true" width="{width}" height="5"></td>'
            caption = f'label=<<table border="0" cellspacing="0"><tr>{cell}</tr></table>>;'
        parts.append(f"subgraph cluster{index} {{margin={6 if caption else 9}; {caption} {members}}}")
    parts += (
        f"{number[e.source]}->{number[e.target]}[id={index}, weight={1 if e.orders else 4}];"
        for index, e in enumerate(sheet.edges)
    )
    return f"digraph {{{' '.join(parts)}}}"


def _groups(sheet: Sheet) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for key, box in sheet.boxes.items():
        if box.group:
            groups[box.group].append(key)
    return groups


def layout(sheet: Sheet, roomy: bool) -> Layout:
    placed = lay_out(to_dot(sheet, roomy))
    _, _, width, height = map(float, placed["bb"].split(","))

    def point(text: str) -> Point:
        x, y = text.removeprefix("e,").split(",")
        return float(x), height - float(y)

    objects = {item["name"]: item for item in placed.get("objects", ())}
    boxes = {}
    for index, (key, box) in enumerate(sheet.boxes.items()):
        x, y = point(objects[str(index)]["pos"])
        boxes[key] = Rect(x - box_width(box) / 2, y - BOX_HEIGHT / 2, box_width(box), BOX_HEIGHT)
    frames = {}
    for index, group in enumerate(_groups(sheet)):
        if group in sheet.frames:
            left, bottom, right, top = map(float, objects[f"cluster{index}"]["bb"].split(","))
            frames[group] = Rect(left, height - top, right - left, top - bottom)
    edges = {}
    for edge in placed.get("edges", ()):
        if "pos" in edge:
            tip, *spline = map(point, edge["pos"].split(";")[0].split())
            edges[int(edge["id"])] = [*spline, tip]
    return Layout(width, height, boxes, frames, edges)
