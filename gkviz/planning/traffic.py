"""The planner that makes whichever merge is predicted to save the most time."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gkviz.ir import Check, Decision, Explanation, Kind, Node, Regroup
from gkviz.ir.contraction import Contraction
from gkviz.ir.dag import reachable
from gkviz.ir.types import nbytes
from gkviz.planning import sentences
from gkviz.planning.costs import Cost, Costs, pays, prediction, total
from gkviz.planning.overrides import Override
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, Proposal, alone, is_reduction, reductions_read_inside

NAME = "traffic"
MAX_OPS = 256  # in an area
MAX_COPIED = 24  # ops, to recompute one tensor
MAX_PACKED = 16  # areas in one launch
SMALL_BYTES = 4 * 2**20  # a kernel that moves fewer takes about as long as its launch
# To price an area takes time in proportion to its operands. So an op with more than these takes its producers all at
# once: one at a time, n of them would take n² steps.
MANY_OPERANDS = 32


@dataclass(frozen=True)
class Traffic:
    """Merges producers into consumers, then siblings; then recomputes cheap ops, and packs small kernels."""

    recompute: bool = True
    overrides: tuple[Override, ...] = ()

    name = NAME

    def propose(self, graph: OpGraph) -> Proposal:
        search = _Search(graph, [one for one in self.overrides if not one.is_forced_merge])
        search.merge_producers()
        if search.merge_while_it_pays(list(search.siblings())):
            search.merge_while_it_pays(search.edges)
        for override in self.overrides:
            if override.is_forced_merge:
                producer, consumer = (graph.ops[name] for name in override.subjects[:2])
                search.try_merge(producer, consumer, forced=True)
                search.merge_while_it_pays(search.edges)
        if self.recompute:
            search.recompute()
        search.pack()
        return search.proposal()


@dataclass(eq=False)
class _Group:
    """An area in the making."""

    ops: list[int]
    cost: Cost
    copies: set[int] = field(default_factory=set)


class _Pair(NamedTuple):
    """Two ops that might share an area: a producer and its consumer, or two readers of one tensor."""

    first: int
    second: int
    nbytes: int  # of the tensor that links them


class _Refusal(NamedTuple):
    reason: Explanation
    checks: tuple[Check, ...] = ()


class _Recomputation(NamedTuple):
    """A way for other areas to compute an op's result, and not load it."""

    op: int
    cone: list[int]  # the ops of its area that it needs, and then itself
    readers: set[int]  # in other areas


class _Search:
    def __init__(self, graph: OpGraph, vetoes: Sequence[Override]) -> None:
        self.graph = graph
        self.module = module = graph.module
        self.vetoes = vetoes
        self.costs = Costs(graph)
        self.needs = {node.id: module.needs(node) for body in module.bodies for node in module.order(body.id)}
        self.paths = Contraction(self.needs)
        self.group = {op: _Group([op], self.costs.alone(op)) for op in self.costs.fusible}
        self.edges = [
            _Pair(producer, op, nbytes(module[producer].type))
            for op in self.costs.fusible
            for producer in self._producers(op)
        ]
        self.wide_ops = [op for op in self.costs.fusible if len(module[op].inputs) > MANY_OPERANDS]
        self.decisions: list[Decision] = []
        self.refusals: dict[frozenset[_Group], _Refusal] = {}

    def _producers(self, op: int) -> list[int]:
        """The fusible ops of its own function that an op reads."""
        return [used for used in dict.fromkeys(self.module[op].inputs) if used in self.group and used in self.needs[op]]

    # Merging

    def merge_producers(self) -> None:
        if self.wide_ops:
            wide = set(self.wide_ops)
            self.merge_while_it_pays([edge for edge in self.edges if wide.isdisjoint((edge.first, edge.second))])
            for op in self.wide_ops:
                self._try_merge_operands(self.module[op])
        self.merge_while_it_pays(self.edges)

    def siblings(self) -> Iterator[_Pair]:
        """Pairs of ops that read the same tensor. Each area that reads it is paired with the next two."""
        for tensor, readers in self.module.readers.items():
            if self.module[tensor].kind is Kind.CONSTANT:
                continue
            one_per_group = {self.group[op.id]: op for op in readers if op.id in self.group}
            ops = list(one_per_group.values())
            for distance in (1, 2):
                for first, second in zip(ops, ops[distance:], strict=False):
                    if first.graph == second.graph:
                        yield _Pair(first.id, second.id, nbytes(self.module[tensor].type))

    def merge_while_it_pays(self, pairs: Sequence[_Pair]) -> bool:
        """Go over the pairs until nothing more is decided. Return whether anything was."""
        at_start = len(self.decisions)
        while True:
            before_round = len(self.decisions)
            self._merge_round(pairs)
            if len(self.decisions) == before_round:
                return len(self.decisions) > at_start

    def _merge_round(self, pairs: Sequence[_Pair]) -> None:
        """Try each pair, those with the most bytes to save first. A refused pair is tried again once it has changed.

        Among equal savings the smallest areas go first, which keeps the areas to price small. Each pair is queued as
        if it had two ops, and goes back in the queue if it turns out to have twice as many as it was queued with.
        """
        queue = [(-saving, 2, a, b) for a, b, saving in pairs if self.group[a] is not self.group[b]]
        heapq.heapify(queue)
        while queue:
            priority, queued_ops, a, b = heapq.heappop(queue)
            first, second = self.group[a], self.group[b]
            if first is second or frozenset((first, second)) in self.refusals:
                continue
            ops = len(first.ops) + len(second.ops)
            if ops >= 2 * queued_ops:
                heapq.heappush(queue, (priority, ops, a, b))
            else:
                self.try_merge(self.module[a], self.module[b])

    def try_merge(self, a: Node, b: Node, *, forced: bool = False) -> None:
        """Merge the areas of two ops, or note why not. Even a forced merge cannot make a cycle."""
        pair = frozenset((self.group[a.id], self.group[b.id]))
        if len(pair) == 1:
            return
        # Whatever lies on a path between the two must join them, or they would form a cycle.
        between = self.paths.between(a.id, b.id)
        if not forced:
            between = itertools.islice(between, MAX_OPS)  # enough to tell that there are too many
        leaders = sorted([self.paths.group(a.id), self.paths.group(b.id), *between])
        refusal = self._broken_limit(leaders, forced=forced)
        if refusal:
            self.refusals[pair] = refusal
            return

        groups = [self.group[leader] for leader in leaders]
        before, after = self._price_together(groups)
        # A reshape costs nothing alone either, but would keep its neighbours apart.
        is_free = after.seconds <= before.seconds and any(group.cost.launches == 0 for group in groups)
        if not (pays(before, after) or is_free or forced):
            self.refusals[pair] = _Refusal(
                sentences.saves_no_time(before=before, after=after), prediction(before, after)
            )
            return
        explanation = sentences.areas_merged(
            first=a.label,
            second=b.label,
            are_siblings=a.id not in b.inputs,
            areas_between=len(groups) - 2,
            is_forced=forced,
            before=before,
            after=after,
        )
        self._merge(groups, before, after, (a, b), explanation, outcome="forced" if forced else "merged")

    def _broken_limit(self, leaders: Sequence[int], *, forced: bool) -> _Refusal | None:
        """Why these vertices of `paths` cannot be one area, whatever that would save."""
        for leader in leaders:
            if leader not in self.group:
                reason = sentences.would_make_cycle(obstacle=self.module[leader].label)
                return _Refusal(reason, (Check("limits", "merging makes no cycle", False, str(reason)),))
        if forced:
            return None
        groups = [self.group[leader] for leader in leaders]
        if self._is_merge_vetoed(groups):
            return _Refusal(sentences.kept_apart_by_veto())
        ops = sum(len(group.ops) for group in groups)
        if ops > MAX_OPS:
            reason = sentences.too_many_ops(ops=ops, limit=MAX_OPS)
            return _Refusal(reason, (Check("limits", f"together they have at most {MAX_OPS} ops", False, str(reason)),))
        return None

    def _try_merge_operands(self, op: Node) -> None:
        """Merge into an op, in one step, as many of its producers' areas as fit and make no cycle."""
        home = self.group[op.id]
        room = MAX_OPS - len(home.ops)
        producers: dict[_Group, Node] = {}
        for producer in self._producers(op.id):
            group = self.group[producer]
            is_new = group is not home and group not in producers
            if is_new and len(group.ops) <= room and not self.paths.has_detour(producer, op.id):
                producers[group] = self.module[producer]
                room -= len(group.ops)
        if not producers:
            return
        groups = [home, *producers]
        before, after = self._price_together(groups)
        if pays(before, after) and not self._is_merge_vetoed(groups):
            first, *_ = nodes = list(producers.values())
            labels = tuple(node.label for node in nodes)
            explanation = sentences.operands_merged(producers=labels, consumer=op.label, before=before, after=after)
            self._merge(groups, before, after, (first, op), explanation)

    def _price_together(self, groups: Sequence[_Group]) -> tuple[Cost, Cost]:
        """What some areas cost as they are, and as one."""
        ops, copies = _contents(groups)
        return total([group.cost for group in groups]), self.costs.of(ops, copies)

    def _merge(
        self,
        groups: Sequence[_Group],
        before: Cost,
        after: Cost,
        subjects: Iterable[Node],
        explanation: Explanation,
        outcome: str = "merged",
    ) -> None:
        ops, copies = _contents(groups)
        self.group.update(dict.fromkeys(ops, _Group(ops, after, copies)))
        for group in groups[1:]:
            self.paths.merge(ops[0], group.ops[0])
        names = tuple(op.name for op in subjects)
        change = Regroup("merge", tuple(self.module[group.ops[0]].name for group in groups))
        self.decisions.append(Decision(NAME, names, outcome, explanation, prediction(before, after), (change,)))

    # Vetoes. Each is recorded the first time that it takes effect.

    def _is_merge_vetoed(self, groups: Sequence[_Group]) -> bool:
        for veto in self.vetoes:
            if veto.outcome == "merged" and all(self.group[self.graph.ops[op].id] in groups for op in veto.subjects):
                veto.record_veto(NAME, self.decisions)
                return True
        return False

    def _is_copy_vetoed(self, op: int) -> bool:
        for veto in self.vetoes:
            if veto.outcome == "recomputed" and veto.subjects[0] == self.module[op].name:
                veto.record_veto(NAME, self.decisions)
                return True
        return False

    # Recomputing

    def recompute(self) -> None:
        """Copy the ops that make a tensor into the areas that read it, if that is faster than passing it on."""
        tried: set[int] = set()
        for wide_op in self.wide_ops:
            options = (self._recomputation(producer) for producer in self._producers(wide_op))
            batch = [option for option in options if option and option.readers == {wide_op}]
            if batch:
                self._try_recompute(batch)
                tried.update(option.op for option in batch)
        for op in self.costs.fusible:
            option = None if op in tried else self._recomputation(op)
            if option:
                self._try_recompute([option])

    def _recomputation(self, op: int) -> _Recomputation | None:
        """None if no other area reads the op, or if it is not cheap and safe to copy."""
        module, home = self.module, self.group[op]
        readers = {
            reader
            for reader in self.costs.readers[op]
            if reader in self.group and self.group[reader] is not home and op in self.needs[reader]
        }
        if not readers:
            return None
        inside = home.copies.union(home.ops)
        cone = reachable([op], lambda key: inside.intersection(module[key].inputs))
        if len(cone) > MAX_COPIED:
            return None
        for key in cone:
            is_ordered = bool(module[key].after) or key in module.awaited
            if is_ordered or is_reduction(module[key]):
                return None
        return _Recomputation(op, [*sorted(cone - {op}), op], readers)

    def _try_recompute(self, options: Sequence[_Recomputation]) -> None:
        """Make all these copies or none."""
        new_copies: dict[_Group, set[int]] = {}
        for option in options:
            for reader in sorted(option.readers):
                user = self.group[reader]
                new_copies.setdefault(user, set(user.copies)).update(option.cone)
            self.costs.readers[option.op] -= option.readers
        users = list(new_copies)
        for option in options:  # an op's own area may have less to store
            home = self.group[option.op]
            new_copies[home] = home.copies
        new_costs = {group: self.costs.of(group.ops, copies) for group, copies in new_copies.items()}
        before = total([group.cost for group in new_costs])
        after = total(new_costs.values())
        if not pays(before, after) or any(self._is_copy_vetoed(option.op) for option in options):
            for option in options:
                self.costs.readers[option.op] |= option.readers
            return

        for group, cost in new_costs.items():
            group.cost = cost
            group.copies = new_copies[group]
        copied = [self.module[op] for op in dict.fromkeys(op for option in options for op in option.cone)]
        names = tuple(op.name for op in copied)
        labels = tuple(op.label for op in copied)
        changes = tuple(Regroup("copy", (self.module[user.ops[0]].name, *names)) for user in users)
        explanation = sentences.ops_recomputed(ops=labels, areas=len(users), before=before, after=after)
        self.decisions.append(
            Decision(NAME, names[::-1], "recomputed", explanation, prediction(before, after), changes)
        )

    # Packing

    def pack(self) -> None:
        """Small kernels that are equally deep in the graph are independent, and can share a launch."""
        depth: dict[int, int] = {}
        for leader in self.paths.order():
            depth[leader] = max((depth[other] + 1 for other in self.paths.predecessors(leader)), default=0)
        layers = defaultdict(list)
        for group in dict.fromkeys(self.group.values()):
            if group.cost.launches == 1 and group.cost.nbytes < SMALL_BYTES:
                op = self.module[group.ops[0]]
                layers[op.graph, depth[self.paths.group(op.id)]].append(group)
        for layer in layers.values():
            for batch in _batches(layer):
                if len(batch) > 1:
                    self._try_pack(batch)

    def _try_pack(self, groups: list[_Group]) -> None:
        before, after = self._price_together(groups)
        if pays(before, after) and not self._is_merge_vetoed(groups):
            firsts = [self.module[group.ops[0]] for group in groups]
            explanation = sentences.areas_packed(areas=tuple(op.label for op in firsts), before=before, after=after)
            self._merge(groups, before, after, firsts, explanation)

    # The result

    def proposal(self) -> Proposal:
        members: dict[_Group | int, list[Node]] = defaultdict(list)
        for op in self.graph.ops.values():
            members[self.group.get(op.id, op.id)].append(op)
        plan = Plan(tuple(self._area(ops) for ops in members.values()))
        return Proposal(plan, (*self.decisions, *self._final_refusals()))

    def _final_refusals(self) -> Iterator[Decision]:
        """A decision for each two areas that a tensor still passes between."""
        reported = set()
        for edge in self.edges:
            producer, consumer = self.module[edge.first], self.module[edge.second]
            pair = frozenset((self.group[producer.id], self.group[consumer.id]))
            if len(pair) == 1 or pair in reported or producer.id in self.group[consumer.id].copies:
                continue
            reported.add(pair)
            reason, checks = self.refusals.get(pair) or _Refusal(sentences.packed_instead())
            explanation = sentences.merge_refused(producer=producer.label, consumer=consumer.label, reason=reason)
            yield Decision(NAME, (producer.name, consumer.name), "refused", explanation, checks)

    def _area(self, ops: list[Node]) -> Area:
        group = self.group.get(ops[0].id)
        copies = sorted(group.copies) if group else []
        if len(ops) == 1 and not copies:
            return alone(ops[0])
        return Area(
            tuple(op.name for op in ops),
            stitch=reductions_read_inside(ops),
            recomputed=tuple(self.module[op].name for op in copies),
        )


def _contents(groups: Iterable[_Group]) -> tuple[list[int], set[int]]:
    """The ops and the copies of some areas together."""
    ops: list[int] = []
    copies: set[int] = set()
    for group in groups:
        ops += group.ops
        copies |= group.copies
    return ops, copies


def _batches(layer: Sequence[_Group]) -> Iterable[list[_Group]]:
    """Cut a layer after every MAX_PACKED areas, and wherever the running total of ops passes a multiple of MAX_OPS."""
    batches = defaultdict(list)
    ops = 0
    for index, group in enumerate(layer):
        ops += len(group.ops)
        batches[index // MAX_PACKED, ops // MAX_OPS].append(group)
    return batches.values()
