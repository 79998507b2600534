"""SVG for a laid-out sheet. It carries classes and no ids, so two pictures can share a page."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from html import escape

from gkviz.draw.layout import BOX_PADDING, Layout, Point, Rect
from gkviz.draw.scene import Box, Sheet
from gkviz.ir.words import size

MARK_SIGNS = {"added": "+", "removed": "\N{MINUS SIGN}", "changed": "~"}


def rect(area: Rect, css: str, radius: float, more: str = "") -> str:
    x, y, width, height = area
    more = f'rx="{radius}"{more}'
    return f'<rect class="{css}" x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" {more}/>'


def text(at: Point, css: str, content: str) -> str:
    return f'<text class="{css}" x="{at[0]:.1f}" y="{at[1]:.1f}">{escape(content)}</text>'


def _toggle(at: Point, name: str, is_open: bool) -> str:
    """A control that collapses or expands a kernel or a function."""
    shape = f'<circle r="9"/><path d="{"M-4,-2h8l-4,5z" if is_open else "M-2,-4v8l5,-4z"}"/>'
    title = f"<title>{'Collapse' if is_open else 'Expand'}</title>"
    return f'<g class="toggle" data-toggle="{attribute(name)}" transform="translate({_pair(at)})">{title}{shape}</g>'


def attribute(name: str) -> str:
    """XML has no way to write most control characters, even escaped."""
    return (
        re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", "�", escape(name))
        .replace("\n", "&#10;")
        .replace("\r", "&#13;")
    )


def function_frame(sheet: Sheet, frame: Rect, mark: str) -> Iterator[str]:
    yield rect(frame, f"function {mark}", 10)
    yield text((frame.x + 26, frame.y + 21), "heading", sheet.caption)
    yield _toggle((frame.x + 16, frame.y + 17), sheet.function.name, is_open=sheet.function.id not in sheet.boxes)


def sheet_svg(sheet: Sheet, layout: Layout, marks: Mapping[int, str], regions: bool) -> Iterator[str]:
    for kernel, frame in layout.frames.items():
        yield rect(frame, f"kernel {marks.get(kernel, '')}", 8)
    ends = {
        i: f' data-from="{attribute(sheet.boxes[e.source].name)}" data-to="{attribute(sheet.boxes[e.target].name)}"'
        for i, e in enumerate(sheet.edges)
    }
    if regions:
        # Rims first, then fills over them: what shows of the rims is the outline of each whole area.
        for layer in ("rim", "fill"):
            for index, points in layout.edges.items():
                source, target = (layout.boxes[end] for end in sheet.edges[index][:2])
                yield _bridge(source, target, points, f"region {layer}", ends[index])
            for key, area in layout.boxes.items():
                yield rect(area, f"region {layer}", 5, f' data-op="{attribute(sheet.boxes[key].name)}"')
    for index, points in layout.edges.items():
        edge = sheet.edges[index]
        x, y = _middle(points)
        weight = text((x + 6, y + 5), "weight", size(edge.nbytes)) if regions and not edge.orders else ""
        line = f'<path d="{_path(points)}"/>{_arrow(*points[-2:])}'
        yield f'<g class="edge{" orders" * edge.orders}"{ends[index]}>{line}{weight}</g>'
    for kernel, frame in layout.frames.items():
        yield text((frame.x + 20, frame.y + 13), "caption", sheet.frames[kernel].caption)
        yield _toggle((frame.x + 11, frame.y + 10), sheet.frames[kernel].name, is_open=True)
    for key, box in sheet.boxes.items():
        yield _box(box, layout.boxes[key], marks.get(key, ""), key in sheet.partial)


def _bridge(source: Rect, target: Rect, points: list[Point], css: str, ends: str) -> str:
    """What joins two boxes of one area: the gap between them where one is right above the other, else the edge."""
    left, right = max(source.x, target.x), min(source.x + source.width, target.x + target.width)
    gap = target.y - source.y - source.height
    if right - left > 20 and 0 <= gap < 2 * source.height:
        return rect(Rect(left, source.y + 6, right - left, gap + 2 * source.height - 12), css, 0, ends)
    return f'<path class="{css}"{ends} d="{_path(points)}L{_pair(points[-1])}"/>'


def _box(box: Box, area: Rect, mark: str, partial: bool) -> str:
    x, y, width, height = area
    right, bottom, middle = x + width, y + height, y + height / 2
    polygons = {
        "reduce": [(x - 2, y), (right + 2, y), (right - 6, bottom), (x + 6, bottom)],
        "control": [
            (x - 3, middle),
            (x + 8, y),
            (right - 8, y),
            (right + 3, middle),
            (right - 8, bottom),
            (x + 8, bottom),
        ],
    }
    if box.role in polygons:
        outline = f'<polygon class="shape" points="{" ".join(map(_pair, polygons[box.role]))}"/>'
    else:
        outline = rect(
            area, "shape", {"parameter": height / 2, "return": height / 2, "library": 0, "call": 0}.get(box.role, 5)
        )
    if box.role == "call":
        outline += f'<path class="bars" d="M{x + 4:.1f},{y:.1f}v{height}M{x + width - 4:.1f},{y:.1f}v{height}"/>'
    note = f'<tspan class="note"> {escape(box.note)}</tspan>' if box.note else ""
    label = f'<text x="{x + BOX_PADDING:.1f}" y="{y + 16:.1f}">{escape(box.title)}{note}</text>'
    badge = (
        f'<circle class="badge" cx="{x:.1f}" cy="{y + 1:.1f}" r="6.5"/>{text((x, y + 5), "sign", MARK_SIGNS[mark])}'
        if mark
        else ""
    )
    more = text((x + width + 3, y + 16), "more", "⋯") if partial else ""
    more += _toggle((x + 7, middle), box.expands, is_open=False) if box.expands and box.node.graph else ""
    return f'<g class="node {box.role} {mark}" data-name="{attribute(box.name)}">{outline}{label}{badge}{more}</g>'


def _pair(point: Point) -> str:
    return f"{point[0]:.1f},{point[1]:.1f}"


def _path(points: list[Point]) -> str:
    return f"M{_pair(points[0])}C{' '.join(map(_pair, points[1:-1]))}"


def _middle(points: list[Point]) -> Point:
    """The middle of the spline's middle segment."""
    first = (len(points) - 2) // 3 // 2 * 3
    x, y = (
        sum(w * p[axis] for w, p in zip((1, 3, 3, 1), points[first : first + 4], strict=True)) / 8 for axis in (0, 1)
    )
    return x, y


def _arrow(base: Point, tip: Point) -> str:
    angle = math.atan2(tip[1] - base[1], tip[0] - base[0])
    dx, dy = 3 * math.sin(angle), -3 * math.cos(angle)
    return (
        f'<polygon points="{_pair(tip)} {_pair((base[0] + dx, base[1] + dy))} {_pair((base[0] - dx, base[1] - dy))}"/>'
    )
