"""Pictures as labelled DOT, for Graphviz to render as files that any program can open."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gkviz.draw.colours import BLUE, HUES, MARK_COLOURS, VERMILION
from gkviz.draw.labels import truncate
from gkviz.draw.picture import Picture
from gkviz.draw.scene import Box, Edge, Scene
from gkviz.draw.svg import MARK_SIGNS
from gkviz.ir.words import size
from gkviz.planning import Plan

MAX_CAPTION_LENGTH = 600
CAPTION_LINE_LENGTH = 64
FILL_ALPHA = "30"  # in hexadecimal, after a colour
END_OF_LINE = "\\l"  # which aligns the line to the left

_ROLE_ATTRIBUTES = {
    "parameter": 'fillcolor="#ebebeb"',
    "return": 'fillcolor="#ebebeb"',
    "reduce": "style=filled, peripheries=2",
    "library": "style=filled, penwidth=2",
    "control": "style=filled, shape=hexagon, margin=0",
    "call": "style=filled, shape=component",
    "collapsed": "style=filled, shape=box3d",
    "host": 'style="rounded,filled,dashed"',
    "unknown": 'style="rounded,filled,dashed"',
    "expanded": 'style="rounded,filled,dashed"',
}
_HEADER = """\
digraph gkviz {
  graph [fontname="DejaVu Sans Mono", fontsize=10, labeljust=l, nodesep=0.3, ranksep=0.3, pad=0.15, nslimit=4];
  node [fontname="DejaVu Sans Mono", fontsize=10, shape=box, style="rounded,filled", fillcolor=white];
  node [color="#9e9e9e", height=0.3, margin="0.12,0.04"];
  edge [fontname="DejaVu Sans Mono", fontsize=9, color="#8a8a8a", arrowsize=0.6];"""


class Pane(NamedTuple):
    title: str
    picture: Picture
    plan: Plan | None = None  # whose areas to frame
    notes: Mapping[int, str] = {}  # beside the number of each area
    refused: tuple[str, ...] = ()  # two ops that were not merged


class _Cluster(NamedTuple):
    label: str
    colour: str


def to_dot(panes: Sequence[Pane], caption: str = "") -> str:
    """Return one graph that has `panes` side by side, and `caption` below them."""
    lines = [_HEADER]
    for pane_number, pane in enumerate(panes):
        title = _escape(pane.picture.with_box_count(pane.title))
        lines.append(f'  subgraph cluster_{pane_number} {{ label="{title}"; fontsize=12; pencolor=transparent;')
        # Graphviz draws a subgraph's outline and label only if its name starts with "cluster".
        kind = "cluster" if len(pane.picture.scenes) > 1 else ""
        for scene_number, scene in enumerate(pane.picture.scenes):
            prefix = f"{pane_number}_{scene_number}"
            attributes = f'label="{_escape(scene.caption)}"; style=rounded; pencolor="#cccccc"; fontsize=10;'
            lines.append(f"  subgraph {kind}_{prefix} {{ {attributes}")
            lines += [f"    {statement}" for statement in _scene_statements(scene, prefix, pane)]
            lines.append("  }")
        lines.append("  }")
    caption_lines = textwrap.wrap(truncate(caption, MAX_CAPTION_LENGTH), CAPTION_LINE_LENGTH)
    label = "".join(_escape(line) + END_OF_LINE for line in caption_lines)
    return "\n".join([*lines, f'  label="{label}";', "}\n"])


def _escape(text: str) -> str:
    """Make `text` safe between quotes, where Graphviz reads a backslash as an escape and an ampersand as an entity."""
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _scene_statements(scene: Scene, prefix: str, pane: Pane) -> Iterator[str]:
    clusters: dict[_Cluster | None, list[str]] = defaultdict(list)
    for key, box in scene.boxes.items():
        attributes = _box_attributes(box, pane.picture.marks.get(key, ""))
        clusters[_cluster_of(box, scene, pane)].append(f"n{prefix}_{key} [{attributes}];")

    for number, (cluster, nodes) in enumerate(clusters.items()):
        if cluster is None:
            yield from nodes
            continue
        colours = f'pencolor="{cluster.colour}"; fillcolor="{cluster.colour}{FILL_ALPHA}"'
        attributes = f'label="{_escape(cluster.label)}"; style="rounded,filled"; {colours}; fontsize=9;'
        yield f"subgraph cluster_{prefix}_{number} {{ {attributes}"
        for node in nodes:
            yield f"  {node}"
        yield "}"

    for edge in scene.edges:
        statement = f"n{prefix}_{edge.source} -> n{prefix}_{edge.target}"
        attributes = _edge_attributes(edge, scene, pane)
        yield f"{statement} [{attributes}];" if attributes else f"{statement};"


def _cluster_of(box: Box, scene: Scene, pane: Pane) -> _Cluster | None:
    """Return the frame to draw around a box: its area's, or else its kernel's."""
    if pane.plan and box.name in pane.plan.home:
        index = pane.plan.home[box.name]
        label = f"area {index + 1}  {pane.notes.get(index, '')}".strip()
        return _Cluster(label, HUES[index % len(HUES)])
    if box.group in scene.frames:
        return _Cluster(scene.frames[box.group].caption, BLUE)
    return None


def _box_attributes(box: Box, mark: str) -> str:
    words = [MARK_SIGNS.get(mark), box.title, box.note]
    label = " ".join(word for word in words if word)
    attributes = [f'label="{_escape(label)}"']
    if box.role in _ROLE_ATTRIBUTES:
        attributes.append(_ROLE_ATTRIBUTES[box.role])
    if mark:
        attributes.append(f'color="{MARK_COLOURS[mark]}", penwidth=2')
    return ", ".join(attributes)


def _edge_attributes(edge: Edge, scene: Scene, pane: Pane) -> str:
    source = scene.boxes[edge.source].name
    target = scene.boxes[edge.target].name
    if (source, target) == pane.refused:
        return f'label=" not merged", color="{VERMILION}", fontcolor="{VERMILION}", penwidth=2'
    if edge.is_ordering:
        return "style=dashed"
    plan = pane.plan
    if plan is None or source not in plan.home or target not in plan.home or plan.home[source] == plan.home[target]:
        return ""
    if source in plan.area_of(target).recomputed:
        return 'label=" recomputed", style=dotted'
    return f'label=" {size(edge.nbytes)}", color=black'
