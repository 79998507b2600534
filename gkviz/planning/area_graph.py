"""The graph whose vertices are a plan's areas, and the rules that make a plan valid."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from gkviz.ir import Kind, Node, PlanError
from gkviz.ir.dag import CycleError, reachable, topological_order
from gkviz.ir.words import listing
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph
from gkviz.program.effects import has_effect


class CyclicPlan(PlanError):
    """A plan whose areas cannot be put in order."""

    def __init__(
        self,
        message: str,
        areas: Sequence[int] = (),
        cycle: tuple[str, ...] = (),
        *,
        passes_host: bool = False,
        larger: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.areas = areas  # the indices of the areas on the cycle
        self.cycle = cycle  # the nodes by which it leaves one area and enters the next
        self.passes_host = passes_host  # whether a call or a tuple is on it too
        self.larger = larger  # for a refused edit: merging the areas of these ops would be legal


class _Dependencies:
    """What each area needs. An area's vertex is the lowest id among its ops; any other node is a vertex of its own."""

    def __init__(self, graph: OpGraph, plan: Plan) -> None:
        self._module = graph.module
        self.area_index: dict[int, int] = {}  # by vertex
        self.needs: dict[int, set[int]] = {}
        self._links: dict[tuple[int, int], tuple[int, int]] = {}  # for each edge, two nodes that make it
        self._vertex_of: dict[int, int] = {}  # by op
        self._copied_into: dict[int, list[int]] = defaultdict(list)  # for each op, the vertices that have a copy
        for index, area in enumerate(plan.areas):
            ops = [graph.ops[name].id for name in area.ops]
            vertex = min(ops)
            self.area_index[vertex] = index
            self._vertex_of.update(dict.fromkeys(ops, vertex))
            for name in area.recomputed:
                self._copied_into[graph.ops[name].id].append(vertex)

        for node in graph.module.nodes.values():
            if node.kind is not Kind.CONSTANT and node.id not in self._vertex_of:
                self._add_vertex(node.id, [node], copies=())
        for vertex, index in self.area_index.items():
            area = plan.areas[index]
            copies = {graph.ops[name].id for name in area.recomputed}
            self._add_vertex(vertex, [graph.ops[name] for name in area.computed], copies)

    def _add_vertex(self, vertex: int, nodes: Iterable[Node], copies: Collection[int]) -> None:
        needs = self.needs[vertex] = set()
        for node in nodes:
            awaited = set(node.after)
            for needed in self._module.needs(node):
                sources = [self._vertex_of.get(needed, needed)]
                if needed in awaited:  # a write that waits for a read waits for its copies too
                    sources += self._copied_into.get(needed, ())
                elif needed in copies:
                    continue
                for source in sources:
                    if source != vertex:
                        needs.add(source)
                        self._links[source, vertex] = (needed, node.id)

    def refusal(self, cycle: list[int]) -> CyclicPlan:
        """The error for a cycle of vertices, which tells it in the names of nodes."""
        links = []
        for edge in _around(cycle):
            needed, user = self._links[edge]
            links.append((self._module[needed].name, self._module[user].name))
        clauses = [f"{user} needs {needed}" for needed, user in links]
        for arrival, departure in _around(range(len(links))):
            enters_at, leaves_from = links[arrival][1], links[departure][0]
            if enters_at != leaves_from:
                clauses.append(f"{enters_at} shares an area with {leaves_from}")
        areas = [self.area_index[vertex] for vertex in cycle if vertex in self.area_index]
        names = tuple(dict.fromkeys(name for link in links for name in link))
        message = f"the areas form a cycle: {'; '.join(clauses)}"
        return CyclicPlan(message, areas, names, passes_host=len(areas) < len(cycle))


def _around(cycle: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each item with the next, and the last with the first."""
    return zip(cycle, [*cycle[1:], cycle[0]], strict=True)


def running_order(graph: OpGraph, plan: Plan) -> list[int]:
    """The indices of the areas, each after those that it needs. A PlanError says why there is no such order."""
    check_cover(graph, plan.areas, graph.ops)
    dependencies = _Dependencies(graph, plan)
    try:
        order = topological_order(dependencies.needs)
    except CycleError as error:
        raise dependencies.refusal(error.cycle) from None
    return [dependencies.area_index[vertex] for vertex in order if vertex in dependencies.area_index]


def areas_between(graph: OpGraph, plan: Plan, ends: Collection[int]) -> list[int]:
    """The areas `ends`, and all on the paths between them, by index. It is empty if a call or a tuple is on one."""
    dependencies = _Dependencies(graph, plan)
    area_index, needs = dependencies.area_index, dependencies.needs
    needed_by = defaultdict(list)
    for vertex, sources in needs.items():
        for source in sources:
            needed_by[source].append(vertex)
    starts = [vertex for vertex, index in area_index.items() if index in ends]
    between = reachable(starts, needs.__getitem__) & reachable(starts, needed_by.__getitem__)
    if any(vertex not in area_index for vertex in between):
        return []
    return sorted(area_index[vertex] for vertex in between)


class Boundary(NamedTuple):
    """Where an area meets the rest. MindSpore calls the readers of its inputs spies, and its outputs traitors."""

    inputs: tuple[str, ...]
    spies: tuple[str, ...]
    outputs: tuple[str, ...]
    needs: tuple[int, ...]  # the areas that make its inputs


def boundary(graph: OpGraph, plan: Plan, area: Area) -> Boundary:
    ops = [graph.ops[name] for name in area.recomputed + area.ops]
    inside = {op.id for op in ops}
    inputs, spies, needs = [], [], set()
    for op in ops:
        for operand in graph.module.operands(op):
            if operand.id in inside or operand.kind is Kind.CONSTANT:
                continue
            inputs.append(operand.name)
            if operand.kind is not Kind.PARAMETER:
                spies.append(op.name)
                if operand.name in plan.home:
                    needs.add(plan.home[operand.name])
    return Boundary(
        tuple(dict.fromkeys(inputs)), tuple(dict.fromkeys(spies)), outputs(graph, plan, area), tuple(sorted(needs))
    )


def outputs(graph: OpGraph, plan: Plan, area: Area) -> tuple[str, ...]:
    """The ops whose results something reads that has no copy of them, and is still needed itself."""
    area = plan.area_of(area.ops[0])  # areas are told apart by identity, which is quicker

    def is_output(name: str) -> bool:
        uses = _uses(graph, plan, name, area)
        return any(holder is not area and _is_needed(graph, plan, reader, holder) for reader, holder in uses)

    return tuple(name for name in area.ops if is_output(name))


def _uses(graph: OpGraph, plan: Plan, name: str, area: Area) -> Iterator[tuple[str, Area | None]]:
    """What reads an op as one area computes it, each with its own area. Calls, tuples and returns have none."""
    is_original = plan.area_of(name) is area
    for reader in graph.module.readers[graph.ops[name].id]:
        holders = plan.holders.get(reader.name, ()) if reader.kind is Kind.APPLY else ()
        if not holders:
            yield reader.name, None
        for holder in holders:
            if holder is area or (is_original and name not in holder.recomputed):
                yield reader.name, holder


def _is_needed(graph: OpGraph, plan: Plan, name: str, area: Area | None) -> bool:
    """Whether anything needs an op as one area computes it.

    An op that has been copied may have lost all its readers to the copies, and so may those readers.
    """
    stack = [(name, area)]
    seen = set()
    while stack:
        name, area = stack.pop()
        if area is None or len(plan.holders[name]) == 1 or graph.ops[name].id in graph.module.awaited:
            return True
        if (name, id(area)) not in seen:
            seen.add((name, id(area)))
            stack += _uses(graph, plan, name, area)
    return False


def check_cover(graph: OpGraph, areas: Sequence[Area], names: Iterable[str]) -> None:
    """Raise a PlanError unless the areas are sound, and hold each of `names` once and nothing else."""
    expected = dict.fromkeys(names)
    unknown = [name for area in areas for name in area.computed if name not in expected]
    if unknown:
        raise PlanError(f"the plan names {listing(unknown)}, which the program does not have")
    placed = Counter(name for area in areas for name in area.ops)
    missing = [name for name in expected if name not in placed]
    if missing:
        raise PlanError(f"the plan has no area for {listing(missing)}")
    repeated = [name for name, times in placed.items() if times > 1]
    if repeated:
        raise PlanError(f"the plan places {listing(repeated)} more than once")
    for area in areas:
        _check_area(graph, area)


def _check_area(graph: OpGraph, area: Area) -> None:
    module = graph.module
    if not area.ops:
        raise PlanError("the plan has an area with no ops")
    ops = [graph.ops[name] for name in area.computed]
    inside = {op.id for op in ops}
    if len(inside) < len(ops):
        raise PlanError(f"the area of {area.ops[0]} holds an op and a copy of it, or two copies")
    op_in_body = {op.graph: op.name for op in ops}
    if len(op_in_body) > 1:
        places = (f"{name} is in {module[body].name}" for body, name in op_in_body.items())
        raise PlanError(f"an area cannot cross a function's boundary: {listing(places)}")
    for op in ops:
        for closure in module.captured.keys() & op.inputs:
            captured = inside.intersection(module.captured[closure])
            if captured:
                name = module[min(captured)].name
                raise PlanError(f"{op.name} takes a function that uses {name}, and must follow it")
    strays = set(area.stitch + area.atomic_stitch).difference(area.computed)
    if strays:
        raise PlanError(f"the area of {area.ops[0]} stitches {listing(sorted(strays))}, which it does not hold")
    writers = [name for name in area.recomputed if has_effect(graph.ops[name])]
    if writers:
        raise PlanError(f"{listing(writers)} has a side effect, and cannot be recomputed")
