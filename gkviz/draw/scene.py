"""What to draw of one function: boxes, edges and frames, with no positions yet."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from gkviz.draw.labels import truncate
from gkviz.ir import Node
from gkviz.ir.words import count

SHOWN_FLAGS = ("after_block", "core", "defer_inline", "force_inline", "inline_inside", "output_no_recompute", "stub")
NO_GROUP = 0


class Box(NamedTuple):
    node: Node
    name: str  # what selects it
    role: str  # its CSS class
    title: str
    note: str
    group: int = NO_GROUP  # the kernel or the area that it is laid out with
    expands: str = ""  # the collapsed kernel or function that it stands for


class Edge(NamedTuple):
    source: int
    target: int
    is_ordering: bool = False  # an ordering edge carries no value
    nbytes: int = 0


class Frame(NamedTuple):
    """The outline around a kernel's ops."""

    name: str
    title: str
    output_count: int

    @property
    def caption(self) -> str:
        if self.output_count == 1:
            return self.title
        return f"{self.title} · {count(self.output_count, 'output')}"


@dataclass
class Scene:
    """Boxes and frames are keyed by node id. A scene must not change once its cached indexes have been used."""

    function: Node
    boxes: dict[int, Box] = field(default_factory=dict)  # in running order
    edges: list[Edge] = field(default_factory=list)
    frames: dict[int, Frame] = field(default_factory=dict)
    partial: set[int] = field(default_factory=set)  # the boxes with neighbours that are not drawn

    @property
    def caption(self) -> str:
        flags = [flag for flag in SHOWN_FLAGS if self.function.attrs.get(flag)]
        return " · ".join([f"@{truncate(self.function.name)}", *flags])

    @cached_property
    def position(self) -> dict[int, int]:
        """Each box's place in running order."""
        return {key: index for index, key in enumerate(self.boxes)}

    @cached_property
    def key_by_name(self) -> dict[str, int]:
        return {box.name: key for key, box in self.boxes.items()}

    @cached_property
    def incident_edges(self) -> dict[int, list[int]]:
        """For each box, the indices of the edges that start or end at it."""
        incident = defaultdict(list)
        for index, edge in enumerate(self.edges):
            incident[edge.source].append(index)
            incident[edge.target].append(index)
        return incident

    def neighbours(self, key: int) -> list[int]:
        edges = [self.edges[index] for index in self.incident_edges[key]]
        return [edge.target if edge.source == key else edge.source for edge in edges]
