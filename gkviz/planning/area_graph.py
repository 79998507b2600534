"""The graph whose vertices are a plan's areas, and the rules that make a plan valid."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gkviz.ir import Kind, PlanError
from gkviz.ir.dag import Contraction, CycleError, topological_order
from gkviz.ir.words import listing
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph


class CyclicPlan(PlanError):
    areas: Sequence[int] = ()  # the indices of the areas on the cycle
    passes_host = False  # whether a call or a tuple is on it too
    cycle: tuple[str, ...] = ()  # the nodes by which it leaves one area and enters the next
    larger: tuple[str, ...] = ()  # for a refused edit: merging the areas of these ops would be legal


def running_order(graph: OpGraph, plan: Plan) -> list[int]:
    """The indices of the areas, each after those that it needs. A PlanError says why there is no such order."""
    check_cover(graph, plan.areas, graph.ops)
    index, needs, links = _dependencies(graph, plan)
    try:
        return [index[at] for at in topological_order(needs) if at in index]
    except CycleError as error:
        steps = [links[pair] for pair in zip(error.cycle, error.cycle[1:] + error.cycle[:1], strict=True)]
        ends = ((b, a) for (_, b), (a, _) in zip(steps, steps[1:] + steps[:1], strict=True) if a != b)
        shared = "".join(f"; {a} shares an area with {b}" for a, b in ends)
        refusal = CyclicPlan(f"the areas form a cycle: {'; '.join(f'{b} needs {a}' for a, b in steps)}{shared}")
        refusal.areas = [index[at] for at in error.cycle if at in index]
        refusal.passes_host = len(refusal.areas) < len(error.cycle)
        refusal.cycle = tuple(dict.fromkeys(name for step in steps for name in step))
        raise refusal from None


def areas_between(graph: OpGraph, plan: Plan, ends: Iterable[int]) -> list[int]:
    """Some areas, and all on the paths between them. It is empty if a call or a tuple is on one of those."""
    index, needs, _ = _dependencies(graph, plan)
    wanted, paths = set(ends), Contraction(needs)
    first, *others = (at for at in index if index[at] in wanted)
    for other in others:
        paths.merge(first, other)
    inside = [at for at in needs if paths.group(at) == paths.group(first)]
    return sorted(index[at] for at in inside) if index.keys() >= set(inside) else []


def _dependencies(
    graph: OpGraph, plan: Plan
) -> tuple[dict[int, int], dict[int, set[int]], dict[tuple[int, int], tuple[str, str]]]:
    """Each area's vertex, with its index; what each vertex needs; and for each such edge, two nodes that make it."""
    module = graph.module
    # An area goes by the id of one of its ops. Calls and tuples are vertices of their own.
    vertices = [min(graph.ops[name].id for name in area.ops) for area in plan.areas]
    vertex = {op.id: vertices[plan.home[name]] for name, op in graph.ops.items()}
    copies = defaultdict(list)
    members = [
        (node, vertex.get(node.id, node.id), frozenset[str]())
        for node in module.nodes.values()
        if node.kind is not Kind.CONSTANT and node.id not in vertex
    ]
    for area, at in zip(plan.areas, vertices, strict=True):
        members += ((graph.ops[name], at, frozenset(area.recomputed)) for name in area.ops + area.recomputed)
        for name in area.recomputed:
            copies[graph.ops[name].id].append(at)

    needs: dict[int, set[int]] = {at: set() for _, at, _ in members}
    links: dict[tuple[int, int], tuple[str, str]] = {}
    for node, at, private in members:
        for needed in module.needs(node):
            awaited = needed in node.after
            if awaited or needed not in vertex or module[needed].name not in private:
                for source in {vertex.get(needed, needed), *(copies[needed] if awaited else ())} - {at}:
                    needs[at].add(source)
                    links[source, at] = (module[needed].name, node.name)
    return {at: number for number, at in enumerate(vertices)}, needs, links


class Boundary(NamedTuple):
    """Where an area meets the rest. MindSpore calls the readers of its inputs spies, and its outputs traitors."""

    inputs: tuple[str, ...]
    spies: tuple[str, ...]
    outputs: tuple[str, ...]
    needs: tuple[int, ...]  # the areas that make its inputs


def boundary(graph: OpGraph, plan: Plan, area: Area) -> Boundary:
    module = graph.module
    ops = {graph.ops[name].id: graph.ops[name] for name in area.recomputed + area.ops}
    crossings = [(x, op) for op in ops.values() for x in module.operands(op) if x.id not in ops and x.graph]

    made = [(x, op) for x, op in crossings if x.kind is not Kind.PARAMETER]
    return Boundary(
        tuple(dict.fromkeys(x.name for x, _ in crossings)),
        tuple(dict.fromkeys(op.name for _, op in made)),
        outputs(graph, plan, area),
        tuple(sorted({plan.home[x.name] for x, _ in made if x.name in plan.home})),
    )


def outputs(graph: OpGraph, plan: Plan, area: Area) -> tuple[str, ...]:
    """The ops whose results something reads that has no copy of them, and is still needed itself."""
    area = plan.area_of(area.ops[0])  # areas are told apart by identity, which is quicker
    return tuple(
        name
        for name in area.ops
        if any(
            one is not area and _is_needed(graph, plan, reader, one) for reader, one in _uses(graph, plan, name, area)
        )
    )


def _uses(graph: OpGraph, plan: Plan, name: str, area: Area) -> Iterator[tuple[str, Area | None]]:
    """What reads an op as one area computes it, each with its own area. Calls, tuples and returns have none."""
    for reader in graph.module.readers[graph.ops[name].id]:
        holders = plan.holders.get(reader.name, ()) if reader.kind is Kind.APPLY else ()
        if not holders:
            yield "", None
        for one in holders:
            if one is area or (name not in one.recomputed and plan.area_of(name) is area):
                yield reader.name, one


def _is_needed(graph: OpGraph, plan: Plan, name: str, area: Area | None) -> bool:
    """An op that has been copied may have lost all its readers to the copies, and so may those readers."""
    stack, seen = [(name, area)], set()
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
    placed, expected = Counter(name for area in areas for name in area.ops), dict.fromkeys(names)
    if unknown := [name for area in areas for name in area.ops + area.recomputed if name not in expected]:
        raise PlanError(f"the plan names {listing(unknown)}, which the program does not have")
    if missing := [name for name in expected if name not in placed]:
        raise PlanError(f"the plan has no area for {listing(missing)}")
    if repeated := [name for name, times in placed.items() if times > 1]:
        raise PlanError(f"the plan places {listing(repeated)} more than once")
    for area in areas:
        _check_area(graph, area)


def _check_area(graph: OpGraph, area: Area) -> None:
    if not area.ops:
        raise PlanError("the plan has an area with no ops")
    names = area.ops + area.recomputed
    if len(set(names)) < len(names):
        raise PlanError(f"the area of {area.ops[0]} holds an op and a copy of it, or two copies")
    if len(bodies := {graph.ops[name].graph: name for name in names}) > 1:
        places = (f"{name} is in {graph.module[body].name}" for body, name in bodies.items())
        raise PlanError(f"an area cannot cross a function's boundary: {listing(places)}")
    inside = {graph.ops[name].id for name in names}
    for op in map(graph.ops.__getitem__, names):
        for closure in graph.module.captured.keys() & op.inputs:
            if used := inside.intersection(graph.module.captured[closure]):
                raise PlanError(
                    f"{op.name} takes a function that uses {graph.module[min(used)].name}, and must follow it"
                )
    if strays := set(area.stitch + area.atomic_stitch).difference(names):
        raise PlanError(f"the area of {area.ops[0]} stitches {listing(sorted(strays))}, which it does not hold")
    if writers := [
        name for name in area.recomputed if graph.ops[name].op == "Assign" or graph.ops[name].attrs.get("side_effect")
    ]:
        raise PlanError(f"{listing(writers)} has a side effect, and cannot be recomputed")
