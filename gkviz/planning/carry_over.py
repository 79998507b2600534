"""Applying a plan of file format 1 to a function that is now traced to slightly different ops.

Ops are paired by what they compute, and not by name. Two programs pair up only if they differ in nothing but:

- Casts, Reshapes and Loads that give their operand as it is;
- ScalarChecks, which give a Python number as it is;
- `Pow(x, 0.5)`, which is now `Sqrt(x)`;
- ops that correct a power or a product at -inf and -0.0, which format 1 did not have.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from gkviz.ir.dag import reachable
from gkviz.planning.plan import Area, OpSummary, Plan
from gkviz.planning.planner import OpGraph, alone, is_compute
from gkviz.planning.repair import without_cycles


def carried_over(plan: Plan, graph: OpGraph) -> Plan:
    """The plan in the names of the graph's ops, or the plan as it is if it needs no change or is another program's."""
    if plan.version != 1 or plan.made_for is None or plan.made_for == graph.summaries:
        return plan
    successors = _successors(plan.made_for, graph)
    is_whole = sorted(name for area in plan.areas for name in area.ops) == sorted(plan.made_for)
    if successors is None or not is_whole:
        return plan

    detached = _checked_ops(graph)

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return graph.in_order({new for name in names for new in successors.get(name, ())} - detached)

    areas = [
        replace(
            area,
            ops=renamed(area.ops),
            recomputed=renamed(area.recomputed),
            stitch=renamed(area.stitch),
            atomic_stitch=renamed(area.atomic_stitch),
        )
        for area in plan.areas
        if renamed(area.ops)
    ]
    repaired = without_cycles(graph, _with_the_rest(graph, areas, detached), "given", [])
    return Plan(repaired.areas, graph.summaries)


def _successors(old: Mapping[str, OpSummary], graph: OpGraph) -> dict[str, list[str]] | None:
    """The graph's ops that take the place of each old op, or None if the two programs do not pair up."""
    new = graph.summaries
    nodes = [node for node in graph.module.nodes.values() if node.name and not is_compute(node)]
    types = {node.name: str(node.type) for node in nodes}
    checks = {node.name: graph.module[node.inputs[0]].name for node in nodes if node.op == "ScalarCheck"}
    # A correction that the old program has too is the user's own arithmetic.
    for corrected in ({}, _corrections(new)):
        numbers: dict[OpSummary, str] = {}
        before = _by_computation(old, types, {}, numbers)
        after = _by_computation(new, types, checks | corrected, numbers)
        helpers = {helper: main for name, main in corrected.items() for helper in new[name].operands if helper != main}
        successors: dict[str, list[str]] = {}
        for computation, names in before.items():
            now = after.pop(computation, [])
            roots_have_merged = computation.op == "Sqrt" and len(now) == 1
            if len(now) != len(names) and not roots_have_merged:
                break
            successors.update((name, [successor]) for name, successor in zip(names, now, strict=False))
        else:
            added = [name for names in after.values() for name in names]
            if all(name in helpers for name in added):
                by_first = {names[0]: names for names in successors.values()}
                for name in added:
                    by_first[helpers[name]].append(name)
                for name, main in corrected.items():
                    by_first[main].append(name)
                return successors
    return None


def _by_computation(
    ops: Mapping[str, OpSummary], types: Mapping[str, str], aliases: Mapping[str, str], numbers: dict[OpSummary, str]
) -> dict[OpSummary, list[str]]:
    """The names of the ops that compute something, in running order, by a summary that holds no op's name.

    `types` are those of the nodes that are not ops. `aliases` maps a node to the one that it counts as. `numbers`
    gives each distinct computation the number that stands for it as an operand, and grows.
    """
    aliases = dict(aliases)
    number_of: dict[str, str] = {}
    groups = defaultdict(list)

    def source(name: str) -> str:
        while name in aliases:
            name = aliases[name]
        return name

    for name, op in ops.items():
        if name in aliases:
            continue
        operands = [source(operand) for operand in op.operands]
        if op.op in ("Cast", "Reshape", "Load") and len(operands) == 1 and operands[0] != name:
            (operand,) = operands
            if op.type == (ops[operand].type if operand in ops else types.get(operand)):
                aliases[name] = operand
                continue
        computation = op._replace(operands=tuple(number_of.get(operand, operand) for operand in operands))
        if op.op == "Pow" and operands[1:] == ["0.5"]:
            computation = computation._replace(op="Sqrt", operands=computation.operands[:1])
        number_of[name] = numbers.setdefault(computation, f"#{len(numbers)}")
        groups[computation].append(name)
    return dict(groups)


def _corrections(ops: Mapping[str, OpSummary]) -> dict[str, str]:
    """Each `Select(y == 0.5, Sqrt(x), Pow(x, y))` with its Pow, and each `Add(Mul(x, y), 0.0)` with its Mul."""
    corrected = {}
    for name, op in ops.items():
        kinds = [ops[operand].op if operand in ops else operand for operand in op.operands]
        if op.op == "Add" and kinds == ["Mul", "0.0"]:
            corrected[name] = op.operands[0]
        elif op.op == "Select" and kinds == ["Equal", "Sqrt", "Pow"]:
            test, root, power = (ops[operand].operands for operand in op.operands)
            if test == (power[1], "0.5") and root == power[:1]:
                corrected[name] = op.operands[2]
    return corrected


def _checked_ops(graph: OpGraph) -> set[str]:
    """The ops on Python numbers that lead to a ScalarCheck. It runs on the host, so no kernel can span it."""
    module = graph.module

    def computed_operands(key: int) -> list[int]:
        return [operand.id for operand in module.operands(module[key]) if is_compute(operand)]

    checks = [node.id for node in module.nodes.values() if node.op == "ScalarCheck"]
    return {module[key].name for key in reachable(checks, computed_operands)} & graph.ops.keys()


def _with_the_rest(graph: OpGraph, areas: list[Area], detached: set[str]) -> list[Area]:
    """Place the ops that have no area: with a kernel that reads them if they can be, and else alone."""
    areas = list(areas)
    home = {name: index for index, area in enumerate(areas) for name in area.ops}
    for name in reversed([name for name in graph.ops if name not in home]):
        op = graph.ops[name]
        readers = [reader for reader in graph.module.readers[op.id] if reader.graph == op.graph]
        kernels = [
            home[reader.name]
            for reader in readers
            if reader.name in home and areas[home[reader.name]].mode == "composite"
        ]
        if len(readers) == 1 and kernels and name not in detached:
            index = home[name] = kernels[0]
            areas[index] = replace(areas[index], ops=graph.in_order((name, *areas[index].ops)))
        else:
            areas.append(alone(op))
    return areas
