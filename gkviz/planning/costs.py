"""What a set of ops costs as one kernel. The code generator's own scheduler gives the answer."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from gkviz.ir import Check, InputError, Node
from gkviz.ir.dag import reachable
from gkviz.ir.types import nbytes
from gkviz.ir.words import count, size
from gkviz.kernels.kernel import Kernel, is_literal, kernel_of
from gkviz.kernels.nest import MAX_TENSORS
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
SECONDS_PER_LAUNCH = 3e-6
BYTES_PER_SECOND = 500e9
WORK_PER_SECOND = 4e12

ROUNDING = 1e-9  # a saving that is a smaller share of the time than this is no saving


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
        reason = launches[-1].reason if len(launches) > 1 else ""
        return cls(len(launches), planned.nbytes, planned.work, reason)

    def repeated(self, runs: int) -> Cost:
        return self._replace(launches=self.launches * runs, nbytes=self.nbytes * runs, work=self.work * runs)

    @property
    def seconds(self) -> float:
        """Predicted, on the nominal device."""
        return self.launches * SECONDS_PER_LAUNCH + self.nbytes / BYTES_PER_SECOND + self.work / WORK_PER_SECOND


def total(costs: Iterable[Cost]) -> Cost:
    launches = moved = work = problems = 0
    for cost in costs:
        launches += cost.launches
        moved += cost.nbytes
        work += cost.work
        problems += cost.problems
    return Cost(launches, moved, work, problems=problems)


def fits_a_kernel(op: Node) -> bool:
    """Whether a generated kernel can hold an op. One with more operands than a launch can take is a library call."""
    return op.op in OPS and OPS[op.op].fusible and len(set(op.inputs)) <= MAX_TENSORS


class Costs:
    """Prices sets of ops, by their ids, for a planner that has no plan yet."""

    def __init__(self, graph: OpGraph) -> None:
        module = graph.module
        self._position = {op.id: index for index, op in enumerate(graph.ops.values())}
        # A planner takes a reader out when it gives it a copy of the op.
        self.readers = {op: {reader.id for reader in module.readers[op]} for op in self._position}
        self._nodes: dict[int, Node] = {}  # with every size known
        self._scheduler_memo: dict[object, object] = {}
        self._alone: dict[object, Cost] = {}
        self.fusible: list[int] = []  # the ops that a generated kernel can hold, in running order
        for op in graph.ops.values():
            for operand in module.operands(op):
                if operand.id not in self._nodes:
                    self._nodes[operand.id] = operand._replace(type=nominal(operand.type))
            if fits_a_kernel(op):
                with contextlib.suppress(InputError):
                    self._nodes[op.id] = specialise(op, [self._nodes[used].type for used in op.inputs])
                    self.fusible.append(op.id)

    def alone(self, op: int) -> Cost:
        """Of one op. Most graphs have few kinds of op, and each kind is priced once."""
        node = self._nodes[op]
        operands = [self._nodes[used] for used in node.inputs]
        # An operand's first position tells x * x from x * y.
        operand_kinds = [(node.inputs.index(operand.id), operand.type, is_literal(operand)) for operand in operands]
        kind = (node.op, node.type, repr(node.attrs), bool(self.readers[op]), *operand_kinds)
        cost = self._alone.get(kind)
        if cost is None or cost.reason:  # a reason names its op, and so cannot be shared
            cost = self._alone[kind] = self.of([op])
        return cost

    def of(self, ops: Collection[int], copies: Collection[int] = ()) -> Cost:
        """Of one area. It stores those of `ops` that something outside it reads, and none of `copies`."""
        inside = {*ops, *copies}
        ordered = sorted(inside, key=self._position.__getitem__)
        nodes = [self._nodes[op] for op in ordered]
        results = [op for op in ordered if op not in copies and not self.readers[op] <= inside]
        kernel = Kernel("", tuple(nodes), (), tuple(results), self._nodes, self._scheduler_memo)
        return Cost.of(schedule(kernel))


class Pricer:
    """What the areas of any plan for one graph cost. Each is worked out once."""

    def __init__(self, graph: OpGraph) -> None:
        self.graph = graph
        self._known: dict[tuple[Area, tuple[str, ...]], Cost] = {}

    def plan(self, plan: Plan) -> Cost:
        """Of one run: each area counts as often as it runs, if that is known, and otherwise once."""
        return self._in_one_run(plan, plan.areas)._replace(per_turn=self.run_counts.per_turn)

    def _in_one_run(self, plan: Plan, areas: Iterable[Area]) -> Cost:
        counts = self.run_counts.of_op
        if counts is None:
            return total(self.area(plan, area) for area in areas)
        return total(self.area(plan, area).repeated(counts[area.ops[0]]) for area in areas)

    @cached_property
    def run_counts(self) -> RunCounts:
        return run_counts(self.graph.module)

    def change(self, old: Plan, new: Plan) -> tuple[Cost, Cost]:
        """Before and after, over the areas that differ and those that feed them, which may have less to store.

        Each counts as often as it does in `plan`, so the two differ by as much as the whole plans do.
        """
        removed = set(old.areas).difference(new.areas)
        added = set(new.areas).difference(old.areas)
        copies = [name for area in removed | added for name in area.recomputed]
        feeders = self._feeders(old, new, copies) - removed
        return self._in_one_run(old, removed | feeders), self._in_one_run(new, added | feeders)

    def _feeders(self, old: Plan, new: Plan, copies: Iterable[str]) -> set[Area]:
        """The old areas of some copied ops, of what those read, and so on back through ops that are copied too."""
        module = self.graph.module

        def operands_if_copied(op: int) -> Sequence[int]:
            is_copied = any(len(plan.holders.get(module[op].name, ())) > 1 for plan in (old, new))
            return module[op].inputs if is_copied else ()

        upstream = reachable((self.graph.ops[name].id for name in copies), operands_if_copied)
        names = (module[op].name for op in upstream)
        return {old.area_of(name) for name in names if name in old.home}

    def area(self, plan: Plan, area: Area) -> Cost:
        """Of one run of an area. The rest of the plan decides which results it must store."""
        key = (area, outputs(self.graph, plan, area))
        if key not in self._known:
            self._known[key] = self._price(*key)
        return self._known[key]

    def _price(self, area: Area, stored: tuple[str, ...]) -> Cost:
        module = self.graph.module
        results = tuple(self.graph.ops[name].id for name in stored)
        ops = self._live_ops(area, results)
        if area.mode == "composite":
            return Scheduled.of(kernel_of("", module, ops, results)).cost
        cost = total(Scheduled.of(kernel_of("", module, [op], op.id)).cost for op in ops)
        if cost.launches > 1:
            return cost._replace(reason="the area is basic, so each op runs on its own")
        return cost

    def _live_ops(self, area: Area, results: Sequence[int]) -> list[Node]:
        """An area's ops as the splitter will leave them: in the order of their making, and so with the copies last."""
        graph = self.graph
        own = sorted((graph.ops[name] for name in area.ops), key=lambda op: op.id)
        copies = [graph.ops[name] for name in graph.in_order(area.recomputed)]
        ops = {op.id: op for op in own + copies}
        for name in area.atomic_stitch:
            op = graph.ops[name]
            ops[op.id] = op._replace(attrs={**op.attrs, "stitch": "atomic"})

        roots = [*results, *(op.id for op in ops.values() if has_effect(op))]
        if area.mode == "basic":  # only a kernel drops an op that is waited for but never read
            roots += (op for op in ops if op in graph.module.awaited)
        live = reachable(roots, lambda op: ops.keys() & ops[op].inputs)
        return [op for op in ops.values() if op.id in live]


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
            results = [kernel.nodes[output] for output in kernel.outputs]
            moved = sum(nbytes(tensor.type) for tensor in (*kernel.inputs, *results))
            return cls(kernel=None, schedule=None, problem=str(error), cost=Cost(1, moved, problems=1))
        planned = schedule(exact)
        return cls(exact, planned, problem="", cost=Cost.of(planned))


def pays(before: Cost, after: Cost) -> bool:
    """Whether the predicted time falls."""
    return after.seconds < before.seconds * (1 - ROUNDING)


def change_in_words(before: Cost, after: Cost) -> str:
    """Such as "1 launch fewer, and 263 kB less to move"."""
    saved_launches = before.launches - after.launches
    launches = "as many launches"
    if saved_launches:
        launches = f"{count(abs(saved_launches), 'launch', 'launches')} {'fewer' if saved_launches > 0 else 'more'}"
    saved_bytes = before.nbytes - after.nbytes
    traffic = "as much"
    if saved_bytes:
        traffic = f"{size(abs(saved_bytes))} {'less' if saved_bytes > 0 else 'more'}"
    return f"{launches}, and {traffic} to move"


def prediction(before: Cost, after: Cost) -> tuple[Check, ...]:
    """The checks that a decision shows for a change of cost."""
    times = f"{before.seconds * 1e6:,.1f} → {after.seconds * 1e6:,.1f} µs"
    return (
        Check("predicted", "time falls", pays(before, after), times),
        Check(
            "predicted", "no more launches", after.launches <= before.launches, f"{before.launches} → {after.launches}"
        ),
        Check(
            "predicted", "no more bytes", after.nbytes <= before.nbytes, f"{size(before.nbytes)} → {size(after.nbytes)}"
        ),
        Check("predicted", "no more work", after.work <= before.work, f"{before.work:,} → {after.work:,} operations"),
    )
