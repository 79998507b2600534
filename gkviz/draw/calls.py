"""The call graph: a box for each function, and an edge to each function that it names."""

from __future__ import annotations

from collections.abc import Collection

from gkviz.draw.picture import Picture, compose
from gkviz.draw.scene import Box, Edge, Sheet, clipped
from gkviz.ir import Kind, Module
from gkviz.ir.words import count


def draw_calls(module: Module, focus: Collection[str] = ()) -> Picture:
    """A box is selected by its function's name, with an @ before it."""
    sheet, bodies = Sheet(module[module.entry]), {body.id for body in module.bodies}
    for body in module.bodies:
        members = module.members[body.id]
        steps = count(sum(node.kind in (Kind.APPLY, Kind.CALL) for node in members), "node")
        sheet.boxes[body.id] = Box(body, f"@{body.name}", "call", f"@{clipped(body.name)}", steps, 0)
        named = {used for node in members for used in node.inputs} & bodies
        sheet.edges += (Edge(body.id, callee, False, 0) for callee in sorted(named))
    return compose([sheet], focus, {})
