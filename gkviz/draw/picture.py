"""A whole picture: the sheets of some functions, placed side by side."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from gkviz import resources
from gkviz.draw import svg
from gkviz.draw.graphviz import LayoutError
from gkviz.draw.layout import Rect, layout, text_width
from gkviz.draw.neighbourhood import MAX_BOXES, limited
from gkviz.draw.scene import Box, Sheet, clipped, collapsed_sheet, sheet
from gkviz.ir import Kind, Module

PADDING, CAPTION, GAP = 14, 22, 16
COARSER = (MAX_BOXES, 60, 12)  # how many boxes to try, for as long as the layout takes too long


@dataclass(frozen=True)
class Picture:
    body: str  # SVG elements
    width: float
    height: float
    boxes: dict[str, tuple[Box, Rect]]  # by the name that selects each
    total: int  # how many boxes there would be, were none left out
    sheets: list[Sheet]
    marks: Mapping[int, str]

    def svg(self, caption: str = "") -> str:
        """A stand-alone document, for a browser."""
        style = (resources.folder("widgets") / "graph.css").read_text(encoding="utf-8")
        caption += f" ({len(self.boxes):,} of {self.total:,} nodes)" * (len(self.boxes) < self.total)
        lines = textwrap.wrap(clipped(caption, 400), 96)
        words = "".join(svg.text((PADDING, self.height + 16 * row), "", line) for row, line in enumerate(lines, 1))
        width = round(max([self.width, *(text_width(line) + 2 * PADDING for line in lines)]) + 2)
        height = round(self.height + 16 * len(lines) + 10)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="gk-graph gk-standalone" width="{width}" height="{height}" '
            f'viewBox="-1 -1 {width} {height}"><style>{style}</style>{self.body}{words}</svg>'
        )


def draw(
    module: Module,
    functions: Collection[int] | None = None,
    *,
    focus: Collection[str] = (),
    marks: Mapping[int, str] | None = None,
    areas: Mapping[str, int] | None = None,
    toggled: Collection[str] = (),
    aspect: float = 1.15,
) -> Picture:
    """Draw some functions (by default, all) for a pane that is `aspect` times as wide as it is high.

    `areas` numbers the ops to keep together and to give regions to. In a large program, kernels are collapsed
    unless they hold the focus. `toggled` names the kernels and functions that are to be the other way.
    """
    bodies = [module[key] for key in functions] if functions else module.bodies
    opened = {module.steps[name].graph for name in list(focus)[:2] if name in module.steps}
    is_large = module.step_count > MAX_BOXES
    kernels = (one for one in module.functions if one.is_kernel)
    shut = frozenset(one.id for one in kernels if (is_large and one.id not in opened) != (one.name in toggled))
    framed = len(module.bodies) > 1 and not bodies[0].is_kernel
    every = [
        collapsed_sheet(module, body) if framed and body.name in toggled else sheet(module, body, areas or {}, shut)
        for body in bodies
    ]
    marks = dict(marks or {})
    for kernel in shut if marks else ():  # a collapsed kernel shows what happened inside it
        if kernel in marks or any(op.id in marks for op in module.members[kernel] if op.kind is Kind.APPLY):
            marks |= {call.id: marks.get(kernel, "changed") for call in module.readers[kernel]}
    return compose(every, focus, marks, regions=areas is not None, framed=framed, aspect=aspect)


def compose(
    every: list[Sheet],
    focus: Collection[str],
    marks: Mapping[int, str],
    *,
    regions: bool = False,
    framed: bool = False,
    aspect: float = 1.15,
) -> Picture:
    for most in COARSER:
        shown = limited(every, focus, most)
        try:
            layouts = [layout(one, roomy=regions) for one in shown]
            break
        except LayoutError:
            if most == COARSER[-1]:
                raise
    heading = CAPTION * framed
    sizes = [
        (
            max(placed.width, text_width(f"  {one.caption}") * framed) + 2 * PADDING,
            placed.height + 2 * PADDING + heading,
        )
        for one, placed in zip(shown, layouts, strict=True)
    ]
    frames = _packed(sizes, aspect)
    parts: list[str] = []
    boxes = {}
    for one, placed, frame in zip(shown, layouts, frames, strict=True):
        if framed:
            parts += svg.function_frame(one, frame, marks.get(one.function.id, ""))
        x, y = frame.x + (frame.width - placed.width) / 2, frame.y + PADDING + heading
        parts += (f'<g transform="translate({x:.1f},{y:.1f})">', *svg.sheet_svg(one, placed, marks, regions), "</g>")
        for key, area in placed.boxes.items():
            boxes[one.boxes[key].name] = (one.boxes[key], area._replace(x=area.x + x, y=area.y + y))
    return Picture("".join(parts), *_extent(frames), boxes, sum(len(one.boxes) for one in every), shown, marks)


def _extent(frames: list[Rect]) -> tuple[float, float]:
    return max(frame.x + frame.width for frame in frames), max(frame.y + frame.height for frame in frames)


def _packed(sizes: list[tuple[float, float]], aspect: float) -> list[Rect]:
    """The frames in rows, of whichever length lets the whole be shown largest."""

    def in_rows(length: float) -> list[Rect]:
        frames = []
        left = top = bottom = 0.0
        for width, height in sizes:
            if left and left + width > length:
                left, top = 0, bottom + GAP
            frames.append(Rect(left, top, width, height))
            left, bottom = left + width + GAP, max(bottom, top + height)
        return frames

    shortest = max(width for width, _ in sizes)
    choices = (in_rows(shortest * 1.15**step) for step in range(24))
    return min(choices, key=lambda frames: max(_extent(frames)[0] / aspect, _extent(frames)[1]))
