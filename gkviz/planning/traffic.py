"""The planner that makes whichever merge is predicted to save the most time."""

from __future__ import annotations

import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from gkviz.ir import Check, Decision, Kind, Node, Regroup
from gkviz.ir.dag import Contraction, reachable
from gkviz.ir.types import nbytes
from gkviz.ir.words import count, listing
from gkviz.ops import OPS
from gkviz.planning.costs import Cost, Costs, change_in_words, pays, prediction, total
from gkviz.planning.plan import Area, Plan
from gkviz.planning.planner import OpGraph, Override, Proposal, alone

NAME = "traffic"
MAX_OPS, MAX_COPIED, MAX_PACKED = 256, 24, 16
SMALL = 4 * 2**20  # bytes; a kernel that moves fewer takes about as long as its launch


@dataclass(frozen=True)
class Traffic:
    """Merges producers into consumers, then siblings; then recomputes cheap ops, and packs small kernels."""

    recompute: bool = True
    overrides: tuple[Override, ...] = ()

    name = NAME

    def propose(self, graph: OpGraph) -> Proposal:
        search = _Search(graph, self.overrides)
        search.merge_while_it_pays(search.edges)
        if search.merge_while_it_pays(list(search.siblings())):
            search.merge_while_it_pays(search.edges)
        for override in self.overrides:
            if override.outcome == "refused":
                search.try_merge(graph.ops[override.subjects[0]], graph.ops[override.subjects[1]], forced=True)
                search.merge_while_it_pays(search.edges)
        if self.recompute:
            search.recompute()
        search.pack()
        return search.proposal()


@dataclass(eq=False)
class _Group:
    ops: list[int]
    cost: Cost
    copies: set[int] = field(default_factory=set)


class _Search:
    def __init__(self, graph: OpGraph, overrides: Sequence[Override]) -> None:
        self.vetoes = [one for one in overrides if one.outcome != "refused"]
        self.graph, self.module, self.costs = graph, graph.module, Costs(graph)
        self.nodes = [node for body in self.module.bodies for node in self.module.order(body.id)]
        self.needs = {node.id: self.module.needs(node) for node in self.nodes}
        self.paths = Contraction(self.needs)
        self.group = {op: _Group([op], self.costs.alone(op)) for op in self.costs.fusible}
        self.edges = [
            (used, op, nbytes(self.module[used].type))
            for op in self.costs.fusible
            for used in dict.fromkeys(self.module[op].inputs)
            if used in self.group and used in self.needs[op]
        ]
        self.decisions: list[Decision] = []
        self.refusals: dict[frozenset[_Group], tuple[str, tuple[Check, ...]]] = {}

    def siblings(self) -> Iterator[tuple[int, int, int]]:
        """Pairs of ops that read the same tensor."""
        for used, readers in self.module.readers.items():
            if self.module[used].kind is not Kind.CONSTANT:
                firsts = {self.group[op.id]: op for op in readers if op.id in self.group}
                pairs = (
                    pair
                    for apart in (1, 2)
                    for pair in zip(firsts.values(), list(firsts.values())[apart:], strict=False)
                )
                yield from ((a.id, b.id, nbytes(self.module[used].type)) for a, b in pairs if a.graph == b.graph)

    def merge_while_it_pays(self, pairs: Sequence[tuple[int, int, int]]) -> bool:
        """Try each pair, those with the most bytes to save first. A refused pair is tried again once it has changed."""
        made = len(self.decisions)
        while True:
            before = len(self.decisions)
            queue = [(-saving, 2, a, b) for a, b, saving in pairs if self.group[a] is not self.group[b]]
            heapq.heapify(queue)
            while queue:
                saving, length, a, b = heapq.heappop(queue)
                first, second = self.group[a], self.group[b]
                if first is second or frozenset((first, second)) in self.refusals:
                    continue
                # Among equal savings the smallest areas go first, which keeps the areas to price small.
                if (now := len(first.ops) + len(second.ops)) >= 2 * length:
                    heapq.heappush(queue, (saving, now, a, b))
                else:
                    self.try_merge(self.module[a], self.module[b])
            if len(self.decisions) == before:
                return before > made

    def _is_vetoed(self, outcome: str, groups: Sequence[_Group], subjects: tuple[str, ...] = ()) -> bool:
        for veto in self.vetoes:
            is_joined = outcome == "merged" and all(self.group[self.graph.ops[op].id] in groups for op in veto.subjects)
            if veto.outcome == outcome and (is_joined or veto.subjects[:1] == subjects):
                if veto.vetoed(NAME) not in self.decisions:
                    self.decisions.append(veto.vetoed(NAME))
                return True
        return False

    def try_merge(self, a: Node, b: Node, forced: bool = False) -> None:
        if len(pair := frozenset((self.group[a.id], self.group[b.id]))) == 1:
            return
        # Whatever lies on a path between the two must join them, or they would form a cycle.
        keys = sorted(self.paths.between(a.id, b.id))
        groups = [self.group[key] for key in keys if key in self.group]
        checks: tuple[Check, ...]
        if len(groups) < len(keys):
            obstacle = next(self.module[key] for key in keys if key not in self.group)
            reason = f"{obstacle.label} lies on a path between them, so merging would make a cycle"
            checks = (Check("limits", "merging makes no cycle", False, reason),)
        elif not forced and self._is_vetoed("merged", groups):
            reason, checks = "a veto keeps them apart", ()
        elif (length := sum(len(group.ops) for group in groups)) > MAX_OPS and not forced:
            reason = f"with what lies between them they have {length} ops, and the limit is {MAX_OPS}"
            checks = (Check("limits", f"together they have at most {MAX_OPS} ops", False, reason),)
        else:
            before, after = (
                total([group.cost for group in groups]),
                self.costs.of([op for group in groups for op in group.ops]),
            )
            # A reshape costs nothing alone either, but would keep its neighbours apart.
            is_free = after.seconds <= before.seconds and not all(group.cost.launches for group in groups)
            checks = prediction(before, after)
            if pays(before, after) or is_free or forced:
                what = f"{a.label} into {b.label}" if a.id in b.inputs else f"the siblings {a.label} and {b.label}"
                outcome = "forced" if forced else "merged"
                what += f", with the {count(len(groups) - 2, 'area')} between them" * (len(groups) > 2)
                self._merge(
                    groups,
                    after,
                    (a, b),
                    f"{outcome.title()} {what}: {change_in_words(before, after)}.",
                    checks,
                    outcome,
                )
                return
            reason = f"it would save no time, because {after.reason}" if after.reason else "it would save no time"
        self.refusals[pair] = (reason, checks)

    def _merge(
        self,
        groups: Sequence[_Group],
        cost: Cost,
        subjects: Iterable[Node],
        sentence: str,
        checks: tuple[Check, ...],
        outcome: str = "merged",
    ) -> None:
        merged = _Group([op for group in groups for op in group.ops], cost, set().union(*(g.copies for g in groups)))
        self.group.update(dict.fromkeys(merged.ops, merged))
        for group in groups[1:]:
            self.paths.merge(groups[0].ops[0], group.ops[0])
        names, members = tuple(op.name for op in subjects), tuple(self.module[g.ops[0]].name for g in groups)
        self.decisions.append(Decision(NAME, names, outcome, sentence, checks, (Regroup("merge", members),)))

    def recompute(self) -> None:
        """Copy the ops that make a tensor into the areas that read it, if that is faster than passing it on."""
        module, readers = self.module, self.costs.readers
        for tail in self.costs.fusible:
            home = self.group[tail]
            outside = {op for op in readers[tail] if self.group.get(op, home) is not home and tail in self.needs[op]}
            if not outside:
                continue
            inside = home.copies.union(home.ops)
            cone = reachable([tail], lambda op: inside.intersection(module[op].inputs))  # noqa: B023
            ops = [module[op] for op in sorted(cone, key=lambda op: (op == tail, op))]
            if len(ops) > MAX_COPIED or any(
                op.after or op.id in module.awaited or OPS[op.op].pattern == "reduce" for op in ops
            ):
                continue
            users = list(dict.fromkeys(self.group[op] for op in sorted(outside)))
            readers[tail] -= outside
            costs = [self.costs.of(user.ops, user.copies | cone) for user in users] + [
                self.costs.of(home.ops, home.copies)
            ]
            before, after = total([group.cost for group in (*users, home)]), total(costs)
            if not pays(before, after) or self._is_vetoed("recomputed", (), (module[tail].name,)):
                readers[tail] |= outside
                continue
            for group, cost in zip((*users, home), costs, strict=True):
                group.cost, group.copies = cost, group.copies if group is home else group.copies | cone
            names = tuple(op.name for op in ops)
            changes = tuple(Regroup("copy", (module[user.ops[0]].name, *names)) for user in users)
            what = f"{listing(op.label for op in ops)} into {count(len(users), 'area')}"
            sentence = f"Copied {what}: {change_in_words(before, after)}."
            self.decisions.append(
                Decision(NAME, names[::-1], "recomputed", sentence, prediction(before, after), changes)
            )

    def pack(self) -> None:
        """Small kernels that are equally deep in the graph are independent, and can share a launch."""
        depth: dict[int, int] = {}
        for key in self.paths.order():
            depth[key] = max((depth[other] + 1 for other in self.paths.before(key)), default=0)
        layers = defaultdict(list)
        for group in dict.fromkeys(self.group.values()):
            if group.cost.launches == 1 and group.cost.nbytes < SMALL:
                layers[self.module[group.ops[0]].graph, depth[self.paths.group(group.ops[0])]].append(group)
        for layer in layers.values():
            lengths = itertools.accumulate(len(group.ops) for group in layer)
            batches = ((i // MAX_PACKED, length // MAX_OPS) for i, length in enumerate(lengths))
            for _, batch in itertools.groupby(zip(batches, layer, strict=True), key=lambda pair: pair[0]):
                if len(groups := [group for _, group in batch]) > 1:
                    self._try_pack(groups)

    def _try_pack(self, groups: list[_Group]) -> None:
        before = total([group.cost for group in groups])
        after = self.costs.of([op for group in groups for op in group.ops], set().union(*(g.copies for g in groups)))
        if pays(before, after) and not self._is_vetoed("merged", groups):
            firsts = [self.module[group.ops[0]] for group in groups]
            what = listing(op.label for op in firsts)
            sentence = f"Packed the independent areas of {what}: {change_in_words(before, after)}."
            self._merge(groups, after, firsts, sentence, prediction(before, after))

    def proposal(self) -> Proposal:
        module, told = self.module, set()
        for a, b, _ in self.edges:
            pair = frozenset((self.group[a], self.group[b]))
            if len(pair) > 1 and pair not in told and a not in self.group[b].copies:
                told.add(pair)
                reason, checks = self.refusals.get(pair) or (
                    "merging them would have saved less than packing them did",
                    (),
                )
                sentence = f"Not merged, {module[a].label} into {module[b].label}: {reason}."
                self.decisions.append(Decision(NAME, (module[a].name, module[b].name), "refused", sentence, checks))
        members: dict[object, list[Node]] = defaultdict(list)
        for op in self.graph.ops.values():
            members[self.group.get(op.id, op.id)].append(op)
        return Proposal(Plan(tuple(map(self._area, members.values()))), tuple(self.decisions))

    def _area(self, ops: list[Node]) -> Area:
        copies = self.group[ops[0].id].copies if ops[0].id in self.group else set()
        if len(ops) == 1 and not copies:
            return alone(ops[0])
        read_inside = {used for op in ops for used in op.inputs}
        stitched = tuple(op.name for op in ops if OPS[op.op].pattern == "reduce" and op.id in read_inside)
        return Area(
            tuple(op.name for op in ops),
            stitch=stitched,
            recomputed=tuple(self.module[op].name for op in sorted(copies)),
        )
