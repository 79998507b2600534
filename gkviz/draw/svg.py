"""SVG for a laid-out scene. It carries classes and no ids, so two pictures can share a page."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from html import escape

from gkviz.draw.layout import BOX_HEIGHT, BOX_PADDING, Curve, Layout, Point, Rect
from gkviz.draw.scene import Box, Edge, Scene
from gkviz.ir.words import size

MARK_SIGNS = {"added": "+", "removed": "\N{MINUS SIGN}", "changed": "~"}

# In pixels.
FUNCTION_RADIUS = 10
KERNEL_RADIUS = 8
BOX_RADIUS = 5
ROLE_RADII = {"parameter": BOX_HEIGHT / 2, "return": BOX_HEIGHT / 2, "library": 0, "call": 0}
BASELINE = 16  # of a box's text, below its top
CALL_BAR_INSET = 4
ARROW_HALF_WIDTH = 3
MIN_BRIDGE_WIDTH = 20
BRIDGE_INSET = 6  # from the top of the upper box, and from the bottom of the lower

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")  # not even escaped


def text(at: Point, css_class: str, content: str) -> str:
    x, y = at
    return f'<text class="{css_class}" x="{x:.1f}" y="{y:.1f}">{escape(content)}</text>'


def function_frame(scene: Scene, frame: Rect, mark: str) -> Iterator[str]:
    """Yield a function's outline, its heading, and the control that collapses it."""
    is_collapsed = scene.function.id in scene.boxes
    yield _rect(frame, f"function {mark}", radius=FUNCTION_RADIUS)
    yield text(_offset(frame, right=26, down=21), "heading", scene.caption)
    yield _toggle(_offset(frame, right=16, down=17), scene.function.name, is_open=not is_collapsed)


def scene_elements(scene: Scene, layout: Layout, marks: Mapping[int, str], *, with_regions: bool) -> Iterator[str]:
    """Yield a scene's elements, from back to front. Regions are shapes that the front end colours as areas."""
    for kernel, frame in layout.frames.items():
        yield _rect(frame, f"kernel {marks.get(kernel, '')}", radius=KERNEL_RADIUS)
    if with_regions:
        # Rims first, then fills over them: what shows of the rims is the outline of each whole area.
        yield from _regions(scene, layout, "region rim")
        yield from _regions(scene, layout, "region fill")
    for index, curve in layout.edges.items():
        yield _edge(scene, scene.edges[index], curve, with_size=with_regions)
    for kernel, frame in layout.frames.items():
        yield text(_offset(frame, right=20, down=13), "caption", scene.frames[kernel].caption)
        yield _toggle(_offset(frame, right=11, down=10), scene.frames[kernel].name, is_open=True)
    for key, box in scene.boxes.items():
        yield _box(box, layout.boxes[key], marks.get(key, ""), has_hidden_neighbours=key in scene.partial)


def _regions(scene: Scene, layout: Layout, css_class: str) -> Iterator[str]:
    for index, curve in layout.edges.items():
        edge = scene.edges[index]
        ends = _edge_ends(scene, edge)
        bridge = _bridge(layout.boxes[edge.source], layout.boxes[edge.target])
        if bridge:
            yield _rect(bridge, css_class, radius=0, attributes=ends)
        else:
            yield f'<path class="{css_class}"{ends} d="{_spline_path(curve)}L{_pair(curve.arrow_tip)}"/>'
    for key, rect in layout.boxes.items():
        yield _rect(rect, css_class, radius=BOX_RADIUS, attributes=f' data-op="{_attribute(scene.boxes[key].name)}"')


def _bridge(upper: Rect, lower: Rect) -> Rect | None:
    """Return the rectangle that joins two boxes, if one is right above the other."""
    left = max(upper.x, lower.x)
    width = min(upper.right, lower.right) - left
    gap = lower.y - upper.y - BOX_HEIGHT
    if width > MIN_BRIDGE_WIDTH and 0 <= gap < 2 * BOX_HEIGHT:
        return Rect(left, upper.y + BRIDGE_INSET, width, gap + 2 * BOX_HEIGHT - 2 * BRIDGE_INSET)
    return None


def _edge(scene: Scene, edge: Edge, curve: Curve, *, with_size: bool) -> str:
    css_class = "edge orders" if edge.is_ordering else "edge"
    content = f'<path d="{_spline_path(curve)}"/>{_arrowhead(curve)}'
    if with_size and not edge.is_ordering:
        content += text(_offset(_midpoint(curve), right=6, down=5), "weight", size(edge.nbytes))
    return f'<g class="{css_class}"{_edge_ends(scene, edge)}>{content}</g>'


def _edge_ends(scene: Scene, edge: Edge) -> str:
    source = _attribute(scene.boxes[edge.source].name)
    target = _attribute(scene.boxes[edge.target].name)
    return f' data-from="{source}" data-to="{target}"'


def _box(box: Box, rect: Rect, mark: str, *, has_hidden_neighbours: bool) -> str:
    note = f'<tspan class="note"> {escape(box.note)}</tspan>' if box.note else ""
    label = f'<text x="{rect.x + BOX_PADDING:.1f}" y="{rect.y + BASELINE:.1f}">{escape(box.title)}{note}</text>'
    parts = [_outline(box.role, rect), label]
    if mark:
        parts.append(f'<circle class="badge" cx="{rect.x:.1f}" cy="{rect.y + 1:.1f}" r="6.5"/>')
        parts.append(text(_offset(rect, down=5), "sign", MARK_SIGNS[mark]))
    if has_hidden_neighbours:
        parts.append(text(_offset((rect.right, rect.y), right=3, down=BASELINE), "more", "⋯"))
    if box.expands and not box.node.is_function:  # a function's control is in its frame
        parts.append(_toggle(_offset(rect, right=7, down=rect.height / 2), box.expands, is_open=False))
    return f'<g class="node {box.role} {mark}" data-name="{_attribute(box.name)}">{"".join(parts)}</g>'


def _outline(role: str, rect: Rect) -> str:
    if role == "reduce":
        return _funnel(rect)
    if role == "control":
        return _hexagon(rect)
    outline = _rect(rect, "shape", radius=ROLE_RADII.get(role, BOX_RADIUS))
    if role == "call":
        bars = [f"M{x:.1f},{rect.y:.1f}v{rect.height}" for x in (rect.x + CALL_BAR_INSET, rect.right - CALL_BAR_INSET)]
        outline += f'<path class="bars" d="{"".join(bars)}"/>'
    return outline


def _funnel(rect: Rect) -> str:
    overhang = 2
    inset = 6
    top = [(rect.x - overhang, rect.y), (rect.right + overhang, rect.y)]
    bottom = [(rect.right - inset, rect.bottom), (rect.x + inset, rect.bottom)]
    return f'<polygon class="shape" points="{_pairs(top + bottom)}"/>'


def _hexagon(rect: Rect) -> str:
    overhang = 3
    inset = 8
    middle = rect.y + rect.height / 2
    corners = [
        (rect.x - overhang, middle),
        (rect.x + inset, rect.y),
        (rect.right - inset, rect.y),
        (rect.right + overhang, middle),
        (rect.right - inset, rect.bottom),
        (rect.x + inset, rect.bottom),
    ]
    return f'<polygon class="shape" points="{_pairs(corners)}"/>'


def _toggle(at: Point, name: str, *, is_open: bool) -> str:
    """Return the control that collapses or expands a kernel or a function."""
    action = "Collapse" if is_open else "Expand"
    triangle = "M-4,-2h8l-4,5z" if is_open else "M-2,-4v8l5,-4z"
    content = f'<title>{action}</title><circle r="9"/><path d="{triangle}"/>'
    return f'<g class="toggle" data-toggle="{_attribute(name)}" transform="translate({_pair(at)})">{content}</g>'


def _rect(rect: Rect, css_class: str, *, radius: float, attributes: str = "") -> str:
    geometry = f'x="{rect.x:.1f}" y="{rect.y:.1f}" width="{rect.width:.1f}" height="{rect.height:.1f}"'
    return f'<rect class="{css_class}" {geometry} rx="{radius}"{attributes}/>'


def _attribute(value: str) -> str:
    """Escape an attribute's value. A parser would read a bare line break in it as a space."""
    escaped = _NOT_IN_XML.sub("�", escape(value))
    return escaped.replace("\n", "&#10;").replace("\r", "&#13;")


def _offset(origin: Point | Rect, *, right: float = 0, down: float = 0) -> Point:
    """Return a point relative to another, or to a rectangle's top left corner."""
    return origin[0] + right, origin[1] + down


def _pair(point: Point) -> str:
    x, y = point
    return f"{x:.1f},{y:.1f}"


def _pairs(points: list[Point]) -> str:
    return " ".join(_pair(point) for point in points)


def _spline_path(curve: Curve) -> str:
    start, *rest = curve.spline
    return f"M{_pair(start)}C{_pairs(rest)}"


def _midpoint(curve: Curve) -> Point:
    """Return the point at t = 1/2 on the spline's middle Bézier segment."""
    segment_count = (len(curve.spline) - 1) // 3
    start = 3 * (segment_count // 2)
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = curve.spline[start : start + 4]
    return (x0 + 3 * x1 + 3 * x2 + x3) / 8, (y0 + 3 * y1 + 3 * y2 + y3) / 8


def _arrowhead(curve: Curve) -> str:
    base_x, base_y = curve.spline[-1]
    tip_x, tip_y = curve.arrow_tip
    angle = math.atan2(tip_y - base_y, tip_x - base_x)
    dx = ARROW_HALF_WIDTH * math.sin(angle)
    dy = -ARROW_HALF_WIDTH * math.cos(angle)
    corners = [curve.arrow_tip, (base_x + dx, base_y + dy), (base_x - dx, base_y - dy)]
    return f'<polygon points="{_pairs(corners)}"/>'
