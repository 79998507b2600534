"""The call graph: a box for each function, and an edge to each function that it names."""

from __future__ import annotations

from collections.abc import Sequence

from gkviz.draw.labels import truncate
from gkviz.draw.picture import Picture, compose
from gkviz.draw.scene import Box, Edge, Scene
from gkviz.ir import Kind, Module
from gkviz.ir.words import count


def draw_calls(module: Module, focus: Sequence[str] = ()) -> Picture:
    """Draw the functions that are not kernels. A box is selected by its function's name after an @: `@mean`."""
    scene = Scene(module[module.entry])
    body_ids = {body.id for body in module.bodies}
    for body in module.bodies:
        members = module.members[body.id]
        steps = [node for node in members if node.kind in (Kind.APPLY, Kind.CALL)]
        scene.boxes[body.id] = Box(
            body, f"@{body.name}", role="call", title=f"@{truncate(body.name)}", note=count(len(steps), "node")
        )
        operands = {operand for node in members for operand in node.inputs}
        for callee in sorted(operands & body_ids):
            scene.edges.append(Edge(body.id, callee))
    return compose([scene], focus)
