"""What a set of ops costs as one kernel. The code generator's own scheduler gives the answer."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from gkviz.ir import Check, InputError, Node
from gkviz.ir.dag import reachable
from gkviz.ir.types import nbytes
from gkviz.ir.words import count, size
from gkviz.kernels.kernel import Kernel, is_literal, kernel_of
from gkviz.kernels.schedule import Schedule, schedule
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise
from gkviz.planning.area_graph import outputs
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph
from gkviz.planning.run_counts import RunCounts, run_counts
from gkviz.program.effects import has_effect
from gkviz.program.random_inputs import nominal

# A nominal device, between a CPU and a GPU, so that a plan does not depend on where it is made.
SECONDS_PER_LAUNCH, BYTES_PER_SECOND, WORK_PER_SECOND = 3e-6, 500e9, 4e12


class Cost(NamedTuple):
    launches: int = 0
    nbytes: int = 0
    work: int = 0
    reason: str = ""  # for the last launch, if there are several
    problems: int = 0  # how many of the launches cannot run
    per_turn: bool = False  # of a whole plan: it counts one turn of a loop whose number of turns is not known

    @classmethod
    def of(cls, planned: Schedule) -> Cost:
        launches = planned.launches
        return cls(len(launches), planned.nbytes, planned.work, launches[-1].reason if len(launches) > 1 else "")

    def repeated(self, runs: int) -> Cost:
        return self._replace(launches=self.launches * runs, nbytes=self.nbytes * runs, work=self.work * runs)

    @property
    def seconds(self) -> float:
        """Predicted, on the nominal device."""
        return self.launches * SECONDS_PER_LAUNCH + self.nbytes / BYTES_PER_SECOND + self.work / WORK_PER_SECOND


def total(costs: Collection[Cost]) -> Cost:
    launches, moved, work, _, problems, _ = zip(Cost(), *costs, strict=True)
    return Cost(sum(launches), sum(moved), sum(work), "", sum(problems))


class Costs:
    def __init__(self, graph: OpGraph) -> None:
        module = graph.module
        self._position = {op.id: index for index, op in enumerate(graph.ops.values())}
        # A planner takes a reader out when it gives it a copy of the op.
        self.readers = {op: {reader.id for reader in module.readers[op]} for op in self._position}
        self._nodes: dict[int, Node] = {}
        self._memo: dict[object, object] = {}
        self._alone: dict[object, Cost] = {}
        self.fusible: list[int] = []  # the ops that a generated kernel can hold, in running order
        for op in graph.ops.values():
            for operand in module.operands(op):
                if operand.id not in self._nodes:
                    self._nodes[operand.id] = operand._replace(type=nominal(operand.type))
            if op.op in OPS and OPS[op.op].fusible:
                with contextlib.suppress(InputError):
                    self._nodes[op.id] = specialise(op, [self._nodes[used].type for used in op.inputs])
                    self.fusible.append(op.id)

    def alone(self, op: int) -> Cost:
        """Of one op. Most graphs have few kinds of op, and each kind is priced once."""
        node = self._nodes[op]
        operands = ((node.inputs.index(x.id), x.type, is_literal(x)) for x in map(self._nodes.__getitem__, node.inputs))
        kind = (node.op, node.type, repr(node.attrs), bool(self.readers[op]), *operands)
        if kind not in self._alone or self._alone[kind].reason:  # which names its op
            self._alone[kind] = self.of([op])
        return self._alone[kind]

    def of(self, ops: Collection[int], copies: Collection[int] = ()) -> Cost:
        inside = {*ops, *copies}
        ordered = tuple([self._nodes[op] for op in sorted(inside, key=self._position.__getitem__)])
        results = tuple([op.id for op in ordered if op.id not in copies and not self.readers[op.id] <= inside])
        return Cost.of(schedule(Kernel("", ordered, (), results, self._nodes, self._memo)))


class Pricer:
    """What the areas of any plan for one graph cost. Each is worked out once."""

    def __init__(self, graph: OpGraph) -> None:
        self.graph = graph
        self._known: dict[tuple[Area, tuple[str, ...]], Cost] = {}

    def plan(self, plan: Plan) -> Cost:
        """Of one run: each area counts as often as it runs, if that is known, and otherwise once."""
        counts, per_turn = self.run_counts
        costs = [self.area(plan, area) for area in plan.areas]
        if counts is not None:
            costs = [cost.repeated(counts[area.ops[0]]) for cost, area in zip(costs, plan.areas, strict=True)]
        return total(costs)._replace(per_turn=per_turn)

    @cached_property
    def run_counts(self) -> RunCounts:
        return run_counts(self.graph.module)

    def change(self, old: Plan, new: Plan) -> tuple[Cost, Cost]:
        """Before and after, over the areas that differ and those that feed them, which may have less to store."""
        before, after = set(old.areas), set(new.areas)
        module, copies = self.graph.module, [name for area in before ^ after for name in area.recomputed]

        def feeders(op: int) -> Sequence[int]:
            is_copied = any(len(plan.holders.get(module[op].name, ())) > 1 for plan in (old, new))
            return module[op].inputs if is_copied else ()

        near = {module[op].name for op in reachable((self.graph.ops[name].id for name in copies), feeders)}
        touched = {old.area_of(name) for name in near if name in old.home} & after
        return (
            total([self.area(old, area) for area in before - after | touched]),
            total([self.area(new, area) for area in after - before | touched]),
        )

    def area(self, plan: Plan, area: Area) -> Cost:
        key = (area, outputs(self.graph, plan, area))
        if key not in self._known:
            self._known[key] = self._price(*key)
        return self._known[key]

    def _price(self, area: Area, wanted: tuple[str, ...]) -> Cost:
        module, known = self.graph.module, self.graph.ops
        # As the splitter will leave them: in the order of their making, and so with the copies last.
        ops = sorted((known[name] for name in area.ops), key=lambda op: op.id)
        ops += (known[name] for name in self.graph.in_order(area.recomputed))
        ops = [
            op._replace(attrs={**op.attrs, "stitch": "atomic"}) if op.name in area.atomic_stitch else op for op in ops
        ]
        results = [self.graph.ops[name].id for name in wanted]
        inside = {op.id: op for op in ops}
        roots = [*results, *(op.id for op in ops if has_effect(op))]
        roots += inside.keys() & module.awaited if area.mode == "basic" else ()  # only a kernel drops an unread one
        live = reachable(roots, lambda key: inside.keys() & inside[key].inputs)
        ops = [op for op in ops if op.id in live]
        if area.mode == "composite":
            return Scheduled.of(kernel_of("", module, ops, tuple(results))).cost
        cost = total([Scheduled.of(kernel_of("", module, [op], op.id)).cost for op in ops])
        return cost._replace(reason="the area is basic, so each op runs on its own" * (cost.launches > 1))


class Scheduled(NamedTuple):
    """A kernel on its declared types. One that cannot run has no schedule, and counts as one launch."""

    kernel: Kernel | None
    schedule: Schedule | None
    problem: str
    cost: Cost

    @classmethod
    def of(cls, kernel: Kernel) -> Scheduled:
        try:
            exact = kernel.specialised([nominal(x.type) for x in kernel.inputs])
        except InputError as error:
            moved = sum(nbytes(x.type) for x in (*kernel.inputs, *map(kernel.nodes.__getitem__, kernel.outputs)))
            return cls(None, None, str(error), Cost(1, moved, problems=1))
        planned = schedule(exact)
        return cls(exact, planned, "", Cost.of(planned))


def pays(before: Cost, after: Cost) -> bool:
    return after.seconds < before.seconds * (1 - 1e-9)


def change_in_words(before: Cost, after: Cost) -> str:
    launches, moved = before.launches - after.launches, before.nbytes - after.nbytes
    fewer = f"{count(abs(launches), 'launch', 'launches')} {'fewer' if launches > 0 else 'more'}"
    less = f"{size(abs(moved))} {'less' if moved > 0 else 'more'} to move"
    return f"{fewer if launches else 'as many launches'}, and {less if moved else 'as much to move'}"


def prediction(before: Cost, after: Cost) -> tuple[Check, ...]:
    rows = (
        ("time falls", pays(before, after), f"{before.seconds * 1e6:,.1f} → {after.seconds * 1e6:,.1f} µs"),
        ("no more launches", after.launches <= before.launches, f"{before.launches} → {after.launches}"),
        ("no more bytes", after.nbytes <= before.nbytes, f"{size(before.nbytes)} → {size(after.nbytes)}"),
        ("no more work", after.work <= before.work, f"{before.work:,} → {after.work:,} operations"),
    )
    return tuple(Check("predicted", *row) for row in rows)
