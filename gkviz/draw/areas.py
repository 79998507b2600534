"""The area graph: a box for each area of a plan, and an edge wherever one reads another."""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.draw.colours import HUES
from gkviz.draw.labels import truncate
from gkviz.draw.picture import Picture, compose
from gkviz.draw.scene import Box, Edge, Scene
from gkviz.ir import FUNCTION, UNKNOWN, Kind, Node
from gkviz.ir.words import count, listing
from gkviz.planning import Area, Plan

MAX_OPERATORS_IN_TITLE = 3


def draw_areas(plan: Plan, focus: Sequence[str] = ()) -> Picture:
    """Draw the areas around those of the ops in `focus`. A box is selected by the name of its area's first op."""
    ops = plan.made_for or {}
    scene = Scene(Node(0, Kind.CONSTANT, "plan", FUNCTION))
    for index, area in enumerate(plan.areas):
        operators = dict.fromkeys(ops[name].op if name in ops else name for name in area.ops)
        node = Node(index, Kind.APPLY, area.ops[0], UNKNOWN)
        scene.boxes[index] = Box(
            node,
            node.name,
            role=f"area hue{index % len(HUES)}",
            title=f"{index + 1}: {truncate(listing(operators, MAX_OPERATORS_IN_TITLE))}",
            note=count(len(area.ops), "op"),
        )
        for source in sorted(_areas_read_by(area, plan) - {index}):
            scene.edges.append(Edge(source, index))
    return compose([scene], [plan.area_of(name).ops[0] for name in focus if name in plan.home])


def _areas_read_by(area: Area, plan: Plan) -> set[int]:
    ops = plan.made_for or {}
    operands: set[str] = set()
    for name in area.ops + area.recomputed:
        if name in ops:
            operands.update(ops[name].operands)
    return {plan.home[name] for name in operands.difference(area.recomputed) if name in plan.home}
