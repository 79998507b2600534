"""A whole picture: the scenes of some functions, laid out and placed side by side."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from gkviz import resources
from gkviz.draw import svg
from gkviz.draw.functions import CollapsedKernels, collapsed_function_scene, function_scene
from gkviz.draw.graphviz import LayoutError
from gkviz.draw.labels import truncate
from gkviz.draw.layout import Layout, Rect, layout, text_width
from gkviz.draw.neighbourhood import limit_scenes
from gkviz.draw.scene import NO_GROUP, Box, Scene
from gkviz.ir import Kind, Module

MAX_BOXES = 300
BOX_LIMITS = (MAX_BOXES, 60, 12)  # each is tried in turn, until the layout is fast enough
MAX_FOCUS = 2  # how many of the names in focus decide what is shown

# In pixels.
PADDING = 14
HEADING_HEIGHT = 22
GAP = 16
LINE_HEIGHT = 16
BORDER = 1
BOTTOM_MARGIN = 10

# In characters.
MAX_CAPTION_LENGTH = 400
CAPTION_LINE_LENGTH = 96

DEFAULT_ASPECT = 1.15
ROW_WIDTH_GROWTH = 1.15  # from one width of row that is tried to the next
ROW_WIDTHS_TRIED = 24


@dataclass(frozen=True)
class Picture:
    body: str  # SVG elements
    width: float
    height: float
    boxes: dict[str, tuple[Box, Rect]]  # by the name that selects each
    total: int  # how many boxes there would be if none were left out
    scenes: list[Scene]
    marks: Mapping[int, str]  # "added", "removed" or "changed", by node id

    def with_box_count(self, title: str) -> str:
        """Return `title`, followed by how many nodes are shown if that is not all of them."""
        if len(self.boxes) < self.total:
            return f"{title} ({len(self.boxes):,} of {self.total:,} nodes)"
        return title

    def svg(self, caption: str = "") -> str:
        """Return a stand-alone SVG document, with its styles, and with `caption` below the picture."""
        style = (resources.folder("widgets") / "graph.css").read_text(encoding="utf-8")
        lines = textwrap.wrap(truncate(self.with_box_count(caption), MAX_CAPTION_LENGTH), CAPTION_LINE_LENGTH)
        width = self.width
        height = self.height
        body = self.body
        for line in lines:
            width = max(width, text_width(line) + 2 * PADDING)
            height += LINE_HEIGHT
            body += svg.text((PADDING, height), "", line)
        width = round(width + 2 * BORDER)
        height = round(height + BOTTOM_MARGIN)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="gk-graph gk-standalone" width="{width}" height="{height}" '
            f'viewBox="{-BORDER} {-BORDER} {width} {height}"><style>{style}</style>{body}</svg>'
        )


def draw(
    module: Module,
    functions: Collection[int] | None = None,
    *,
    focus: Sequence[str] = (),
    marks: Mapping[int, str] | None = None,
    areas: Mapping[str, int] | None = None,
    toggled: Collection[str] = (),
    aspect: float = DEFAULT_ASPECT,
) -> Picture:
    """Draw some functions (by default, all) for a pane that is `aspect` times as wide as it is high.

    In a large program, only the neighbourhood of `focus` is drawn, and kernels that do not hold the focus are
    collapsed. `toggled` names the kernels and functions that the user has collapsed or expanded.
    `areas` gives each op's area, so that an area's ops lie together and the front end can colour them.
    """
    bodies = [module[key] for key in functions] if functions else module.bodies
    collapsed = _collapsed_kernels(module, focus, toggled)
    framed = len(module.bodies) > 1 and not bodies[0].is_kernel
    scenes = []
    for body in bodies:
        if framed and body.name in toggled:
            scenes.append(collapsed_function_scene(module, body))
        else:
            scenes.append(function_scene(module, body, collapsed))
    if marks:
        marks = {**marks, **_marks_of_collapsed_kernels(module, collapsed, marks)}
    return compose(scenes, focus, marks=marks, areas=areas, framed=framed, aspect=aspect)


def _collapsed_kernels(module: Module, focus: Sequence[str], toggled: Collection[str]) -> CollapsedKernels:
    is_large = module.step_count > MAX_BOXES
    exceptions: set[int] = set()
    if is_large:
        owners = {module.steps[name].graph for name in focus[:MAX_FOCUS] if name in module.steps}
        exceptions = {owner for owner in owners if module[owner].is_kernel}
    if toggled:
        exceptions ^= {function.id for function in module.functions if function.is_kernel and function.name in toggled}
    return CollapsedKernels(by_default=is_large, exceptions=frozenset(exceptions))


def _marks_of_collapsed_kernels(
    module: Module, collapsed: CollapsedKernels, marks: Mapping[int, str]
) -> dict[int, str]:
    """Mark the call of each collapsed kernel that is marked itself, or that hides a marked op."""
    call_marks = {}
    for kernel in module.functions:
        if not (kernel.is_kernel and collapsed.includes(kernel.id)):
            continue
        hides_mark = any(op.id in marks for op in module.members[kernel.id] if op.kind is Kind.APPLY)
        if kernel.id in marks or hides_mark:
            for call in module.readers[kernel.id]:
                call_marks[call.id] = marks.get(kernel.id, "changed")
    return call_marks


def compose(
    scenes: list[Scene],
    focus: Sequence[str],
    *,
    marks: Mapping[int, str] | None = None,
    areas: Mapping[str, int] | None = None,
    framed: bool = False,
    aspect: float = DEFAULT_ASPECT,
) -> Picture:
    """Lay out as much of `scenes` as is readable. With `framed`, each has an outline and its function's name."""
    marks = marks or {}
    shown, layouts = _lay_out_in_time(scenes, focus[:MAX_FOCUS], areas)
    heading_height = HEADING_HEIGHT if framed else 0
    sizes = []
    for scene, placed in zip(shown, layouts, strict=True):
        heading_width = text_width(f"  {scene.caption}") if framed else 0
        sizes.append((max(placed.width, heading_width) + 2 * PADDING, placed.height + 2 * PADDING + heading_height))
    frames = _pack(sizes, aspect)

    elements: list[str] = []
    boxes = {}
    for scene, placed, frame in zip(shown, layouts, frames, strict=True):
        if framed:
            elements += svg.function_frame(scene, frame, marks.get(scene.function.id, ""))
        left = frame.x + (frame.width - placed.width) / 2
        top = frame.y + PADDING + heading_height
        elements.append(f'<g transform="translate({left:.1f},{top:.1f})">')
        elements += svg.scene_elements(scene, placed, marks, with_regions=areas is not None)
        elements.append("</g>")
        for key, rect in placed.boxes.items():
            box = scene.boxes[key]
            boxes[box.name] = (box, rect._replace(x=rect.x + left, y=rect.y + top))
    width, height = _extent(frames)
    total = sum(len(scene.boxes) for scene in scenes)
    return Picture("".join(elements), width, height, boxes, total, shown, marks)


def _lay_out_in_time(
    scenes: list[Scene], focus: Sequence[str], areas: Mapping[str, int] | None
) -> tuple[list[Scene], list[Layout]]:
    def attempt(max_boxes: int) -> tuple[list[Scene], list[Layout]]:
        shown = limit_scenes(scenes, focus, max_boxes)
        if areas:
            shown = [_grouped_by_area(scene, areas) for scene in shown]
        return shown, [layout(scene, with_regions=areas is not None) for scene in shown]

    for max_boxes in BOX_LIMITS[:-1]:
        try:
            return attempt(max_boxes)
        except LayoutError:
            continue
    return attempt(BOX_LIMITS[-1])


def _grouped_by_area(scene: Scene, areas: Mapping[str, int]) -> Scene:
    boxes = {}
    for key, box in scene.boxes.items():
        group = areas[box.name] + 1 if box.name in areas else NO_GROUP  # areas count from 0, and groups from 1
        boxes[key] = box._replace(group=group)
    return replace(scene, boxes=boxes)


def _extent(frames: list[Rect]) -> tuple[float, float]:
    return max(frame.right for frame in frames), max(frame.bottom for frame in frames)


def _pack(sizes: list[tuple[float, float]], aspect: float) -> list[Rect]:
    """Place rectangles of these sizes in rows, of whichever width lets the pane show the whole largest."""

    def pane_height_needed(frames: list[Rect]) -> float:
        width, height = _extent(frames)
        return max(width / aspect, height)

    widest = max(width for width, _ in sizes)
    row_widths = [widest * ROW_WIDTH_GROWTH**step for step in range(ROW_WIDTHS_TRIED)]
    return min((_in_rows(sizes, row_width) for row_width in row_widths), key=pane_height_needed)


def _in_rows(sizes: list[tuple[float, float]], row_width: float) -> list[Rect]:
    frames = []
    left = top = bottom = 0.0
    for width, height in sizes:
        if left > 0 and left + width > row_width:
            left = 0
            top = bottom + GAP
        frames.append(Rect(left, top, width, height))
        left = left + width + GAP
        bottom = max(bottom, top + height)
    return frames
