"""Pictures as labelled DOT, for Graphviz to render as files that any program can open."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gkviz.draw.picture import Picture
from gkviz.draw.scene import Box, Sheet, clipped
from gkviz.draw.svg import MARK_SIGNS
from gkviz.ir.words import size
from gkviz.planning import Plan

HUES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd1c")  # Okabe and Ito's, as in graph.css
_MARKS = {"added": HUES[2], "removed": HUES[5], "changed": "#b98200"}
_LOOKS = {
    "parameter": 'fillcolor="#ebebeb"',
    "return": 'fillcolor="#ebebeb"',
    "reduce": "style=filled, peripheries=2",
    "library": "style=filled, penwidth=2",
    "control": "style=filled, shape=hexagon, margin=0",
    "call": "style=filled, shape=component",
    "collapsed": "style=filled, shape=box3d",
    **dict.fromkeys(("host", "unknown", "expanded"), 'style="rounded,filled,dashed"'),
}
_HEADER = """\
digraph gkviz {
  graph [fontname="DejaVu Sans Mono", fontsize=10, labeljust=l, nodesep=0.3, ranksep=0.3, pad=0.15, nslimit=4];
  node [fontname="DejaVu Sans Mono", fontsize=10, shape=box, style="rounded,filled", fillcolor=white];
  node [color="#9e9e9e", height=0.3, margin="0.12,0.04"];
  edge [fontname="DejaVu Sans Mono", fontsize=9, color="#8a8a8a", arrowsize=0.6];"""


def quoted(text: str) -> str:
    """In a label, Graphviz reads a backslash as an escape and an ampersand as an entity."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


class Pane(NamedTuple):
    title: str
    picture: Picture
    plan: Plan | None = None  # whose areas to frame
    notes: Mapping[int, str] = {}  # beside the number of each area
    refused: Sequence[str] = ()  # two ops that were not merged


def to_dot(panes: Sequence[Pane], caption: str = "") -> str:
    parts = [_HEADER]
    for number, pane in enumerate(panes):
        title, picture = pane.title, pane.picture
        if picture.total > len(picture.boxes):
            title += f" ({len(picture.boxes):,} of {picture.total:,} nodes)"
        parts.append(f"  subgraph cluster_{number} {{ label={quoted(title)}; fontsize=12; pencolor=transparent;")
        for index, sheet in enumerate(picture.sheets):
            look = f'label={quoted(sheet.caption)}; style=rounded; pencolor="#cccccc"; fontsize=10;'
            parts.append(f"  subgraph {'cluster' * (len(picture.sheets) > 1)}_{number}_{index} {{ {look}")
            parts += (f"    {line}" for line in _sheet(sheet, f"{number}_{index}", pane))
            parts.append("  }")
        parts.append("  }")
    lines = (quoted(line)[1:-1] + "\\l" for line in textwrap.wrap(clipped(caption, 600), 64))
    return "\n".join([*parts, f'  label="{"".join(lines)}";', "}\n"])


def _sheet(sheet: Sheet, prefix: str, pane: Pane) -> Iterator[str]:
    marks, areas = pane.picture.marks, pane.plan.home if pane.plan else {}
    groups: dict[tuple[str, str] | None, list[str]] = defaultdict(list)
    for key, box in sheet.boxes.items():
        if box.name in areas:
            index = areas[box.name]
            group = (f"area {index + 1}  {pane.notes.get(index, '')}".strip(), HUES[index % len(HUES)])
        else:
            group = (sheet.frames[box.group].caption, HUES[0]) if box.group in sheet.frames else None  # type: ignore[assignment]
        groups[group].append(f"n{prefix}_{key} [{_look(box, marks.get(key, ''))}];")
    for number, (frame, nodes) in enumerate(groups.items()):
        if frame:
            look = f'style="rounded,filled"; pencolor="{frame[1]}"; fillcolor="{frame[1]}30"; fontsize=9'
            yield f"subgraph cluster_{prefix}_{number} {{ label={quoted(frame[0])}; {look};"
        yield from (f"{'  ' * bool(frame)}{node}" for node in nodes)
        yield from ["}"] * bool(frame)
    for edge in sheet.edges:
        source, target = (sheet.boxes[key].name for key in edge[:2])
        look = " [style=dashed]" * edge.orders
        if pane.plan and not edge.orders and {source, target} <= areas.keys() and areas[source] != areas[target]:
            is_copied = source in pane.plan.area_of(target).recomputed
            look = (
                ' [label=" recomputed", style=dotted]' if is_copied else f' [label=" {size(edge.nbytes)}", color=black]'
            )
        if (source, target) == tuple(pane.refused):
            look = f' [label=" not merged", color="{HUES[5]}", fontcolor="{HUES[5]}", penwidth=2]'
        yield f"n{prefix}_{edge.source} -> n{prefix}_{edge.target}{look};"


def _look(box: Box, mark: str) -> str:
    label = " ".join(filter(None, [MARK_SIGNS.get(mark), box.title, box.note]))
    marked = mark and f'color="{_MARKS[mark]}", penwidth=2'
    return ", ".join(filter(None, [f"label={quoted(label)}", _LOOKS.get(box.role), marked]))
