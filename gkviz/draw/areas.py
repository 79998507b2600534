"""The area graph: a box for each area of a plan, and an edge wherever one reads another."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from gkviz.draw.picture import Picture, compose
from gkviz.draw.scene import Box, Edge, Sheet, clipped
from gkviz.ir import FUNCTION, UNKNOWN, Kind, Node
from gkviz.ir.words import count, listing
from gkviz.planning import Plan


def draw_areas(plan: Plan, focus: Collection[str] = ()) -> Picture:
    """A box is selected by the name of its area's first op."""
    ops, sheet = plan.made_for or {}, Sheet(Node(0, Kind.CONSTANT, "plan", FUNCTION))
    for index, area in enumerate(plan.areas):
        operators = Counter(ops[name].op if name in ops else name for name in area.ops)
        title = f"{index + 1}: {clipped(listing(operators, 3))}"
        node = Node(index, Kind.APPLY, area.ops[0], UNKNOWN)
        sheet.boxes[index] = Box(node, node.name, f"area hue{index % 7}", title, count(len(area.ops), "op"), 0)
        read = {x for name in area.ops + area.recomputed if name in ops for x in ops[name].operands}
        sources = {plan.home[x] for x in read.difference(area.recomputed) if x in plan.home} - {index}
        sheet.edges += (Edge(source, index, False, 0) for source in sorted(sources))
    firsts = {plan.area_of(name).ops[0] for name in focus if name in plan.home}
    return compose([sheet], firsts, {})
