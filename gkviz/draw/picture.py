"""A whole picture: the sheets of some functions, placed side by side."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from gkviz import resources
from gkviz.draw import svg
from gkviz.draw.layout import Rect, layout, text_width
from gkviz.draw.scene import Box, Sheet, clipped, limited
from gkviz.draw.scene import sheet as sheet_of
from gkviz.ir import Module

PADDING, CAPTION, GAP = 14, 22, 16
SHOWN_FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stub")


@dataclass(frozen=True)
class Picture:
    body: str  # SVG elements
    width: float
    height: float
    boxes: dict[str, tuple[Box, Rect]]  # by the name that selects each
    total: int  # how many boxes there would be, were none left out

    def svg(self) -> str:
        """A stand-alone document."""
        style = (resources.folder("widgets") / "graph.css").read_text(encoding="utf-8")
        width, height = round(self.width + 2), round(self.height + 2)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="gk-graph gk-standalone" width="{width}" height="{height}" '
            f'viewBox="-1 -1 {width} {height}"><style>{style}</style>{self.body}</svg>'
        )


def draw(
    module: Module,
    functions: Collection[int] | None = None,
    *,
    focus: Collection[str] = (),
    marks: Mapping[int, str] | None = None,
    areas: Mapping[str, int] | None = None,
    aspect: float = 1.15,
) -> Picture:
    """Draw some functions (by default, all) for a pane that is `aspect` times as wide as it is high.

    `areas` numbers the ops to keep together and to give regions to.
    """
    every = [sheet_of(module, module[key], areas or {}) for key in functions or [body.id for body in module.bodies]]
    framed = len(module.bodies) > 1 and not every[0].function.is_kernel
    return compose(*limited(every, focus), marks or {}, regions=areas is not None, framed=framed, aspect=aspect)


def compose(
    shown: list[Sheet],
    total: int,
    marks: Mapping[int, str] = {},
    *,
    regions: bool = False,
    framed: bool = False,
    aspect: float = 1.15,
) -> Picture:
    layouts = [layout(one, roomy=regions) for one in shown]
    heading = CAPTION * framed
    sizes = [
        (max(placed.width, text_width(_caption(sheet)) * framed) + 2 * PADDING, placed.height + 2 * PADDING + heading)
        for sheet, placed in zip(shown, layouts, strict=True)
    ]
    frames = _packed(sizes, aspect)
    parts: list[str] = []
    boxes = {}
    for sheet, placed, frame in zip(shown, layouts, frames, strict=True):
        if framed:
            parts.append(svg.rect(frame, f"function {marks.get(sheet.function.id, '')}", 10))
            parts.append(svg.text((frame.x + PADDING, frame.y + 21), "heading", _caption(sheet)))
        x, y = frame.x + (frame.width - placed.width) / 2, frame.y + PADDING + heading
        parts += (f'<g transform="translate({x:.1f},{y:.1f})">', *svg.sheet_svg(sheet, placed, marks, regions), "</g>")
        for key, area in placed.boxes.items():
            boxes[sheet.boxes[key].name] = (sheet.boxes[key], area._replace(x=area.x + x, y=area.y + y))
    return Picture("".join(parts), *_extent(frames), boxes, total)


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


def _caption(sheet: Sheet) -> str:
    flags = [flag for flag in SHOWN_FLAGS if sheet.function.attrs.get(flag)]
    return " · ".join([f"@{clipped(sheet.function.name)}", *flags])
