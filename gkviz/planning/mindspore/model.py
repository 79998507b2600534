"""Running the rules over one cluster."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gkviz.ir import Check, Decision, Explanation, PlanError, Regroup
from gkviz.planning.mindspore import areas, sentences
from gkviz.planning.mindspore.areas import EdgeFinder, Group
from gkviz.planning.mindspore.conditions import MAX_AREA
from gkviz.planning.mindspore.ops import Op, Pattern
from gkviz.planning.mindspore.rules import RULES, STITCH, Rule, within_limit
from gkviz.planning.overrides import Override

NAME = "mindspore"


class Offer(NamedTuple):
    """What a rule wants to merge with an area."""

    neighbours: list[Group]
    is_cut_short: bool = False  # by the limit on an area's size


class Model:
    """The areas of one cluster, and the decisions that made them.

    MindSpore tries every rule on every area, again and again. This gives the same answer, but tries a rule again only
    on the areas near a change.
    """

    def __init__(self, ops: list[Op], overrides: Iterable[Override], *, stitch: bool) -> None:
        named = {op.node.name: op for op in ops}
        self._overrides = {
            override: [named[name] for name in override.subjects]
            for override in overrides
            if all(name in named for name in override.subjects)
        }
        self.areas = {area.place: area for area in areas.start(ops)}
        self.rules = [rule for rule in RULES if stitch or rule is not STITCH]
        self.decisions: list[Decision] = []
        # The places of the areas that each rule, and recomputing, have to look at.
        self._unchecked = {rule.number: set(self.areas) for rule in self.rules}
        self.unchecked_for_recompute = set(self.areas)
        self._next_place = len(ops)

    def record(
        self,
        subjects: Iterable[Op],
        outcome: str,
        explanation: Explanation,
        checks: Iterable[Check] = (),
        change: Regroup | None = None,
    ) -> None:
        names = tuple(op.node.name for op in subjects)
        changes = (change,) if change else ()
        self.decisions.append(Decision(NAME, names, outcome, explanation, tuple(checks), changes))

    def record_difference(self, op: Op, reason: Explanation) -> None:
        self.record([op], "differs", sentences.differs_from_mindspore(reason=reason))

    def mark_changed(self, changed: Iterable[Group]) -> set[int]:
        """Have every rule, and recomputing, look at these areas again. Returns their places."""
        places = {area.place for area in changed}
        for unchecked in (*self._unchecked.values(), self.unchecked_for_recompute):
            unchecked |= places
        return places

    # Asking a rule

    def offer(self, rule: Rule, subject: Group) -> Offer:
        candidates = rule.candidates(subject, self._without_vetoed if self._overrides else None)
        if not candidates:
            return Offer([])
        if rule is STITCH:  # MindSpore marks the stitch before it knows whether the merge fits
            subject.stitched.add(subject.dominant.node.name)
        kept = within_limit(subject, candidates)
        return Offer(kept, is_cut_short=len(kept) < len(candidates))

    def is_vetoed(self, outcome: str, applies: Callable[..., bool]) -> bool:
        """Whether a veto of this kind of decision `applies` to its subjects. The first time, that is recorded."""
        for veto, subjects in self._overrides.items():
            if veto.outcome == outcome and applies(*subjects):
                veto.record_veto(NAME, self.decisions)
                return True
        return False

    def _without_vetoed(self, subject: Group, candidates: list[Group]) -> list[Group]:
        merged = [subject]

        def would_join(a: Op, b: Op) -> bool:
            return a.area is not b.area and a.area in merged and b.area in merged

        for candidate in candidates:
            merged.append(candidate)
            if self.is_vetoed("merged", would_join):
                merged.pop()
        return merged[1:]

    # Merging

    def forced_merges(self) -> Iterator[list[Op]]:
        """The two ops of each merge that the user has forced."""
        return (ops for override, ops in self._overrides.items() if override.is_forced_merge)

    def force(self, ops: list[Op]) -> bool:
        """Merge the area of the first op into that of the second. Returns whether they were apart."""
        producer, consumer = ops[0].area, ops[1].area
        if producer is consumer:
            return False
        if not producer.is_safe(consumer):
            raise PlanError(f"forcing {producer} into {consumer} would make a cycle")
        explanation = sentences.merge_forced(producer=str(producer), consumer=str(consumer))
        self.record(ops, "forced", explanation, change=_merging(producer, consumer))
        self._merge(producer, consumer)
        consumer.is_basic = False
        self.mark_changed(neighbourhood(consumer))
        return True

    def fuse(self) -> None:
        """Apply the rules in turn until none fits. The last rule runs only after that."""
        *repeated, last = self.rules
        changed = True
        while changed:
            changed = False
            for rule in repeated:
                changed |= self._exhaust(rule)
        self._exhaust(last)

    def _exhaust(self, rule: Rule) -> bool:
        """Apply a rule to the first area that it fits, again and again. Returns whether it merged any.

        A merge can only make a rule fit the new area, its neighbours, or an area that is held back: one whose single
        choice was too large, and may now fall to a smaller one. So only those are looked at again.
        """
        # A veto is the exception, as the ops that it keeps apart may be anywhere.
        unchecked = self.areas.keys() if self._overrides else self._unchecked[rule.number]
        queued = {place for place in unchecked if place in self.areas and rule.applies(self.areas[place])}
        queue = sorted(queued)
        held_back: set[int] = set()
        changed = False
        while queue:
            place = heapq.heappop(queue)
            queued.remove(place)
            subject = self.areas.get(place)
            if subject is None:
                continue
            offer = self.offer(rule, subject)
            if offer.neighbours:
                merged = self._carry_out(rule, subject, offer.neighbours)
                affected = self.mark_changed(neighbourhood(merged)) | held_back
                for other in affected - queued:
                    heapq.heappush(queue, other)
                queued |= affected
                held_back = set()
                changed = True
            elif offer.is_cut_short and rule.takes in ("first", "lowest") and len(subject.ops) < MAX_AREA:
                held_back.add(place)
        self._unchecked[rule.number] = held_back
        return changed

    def _carry_out(self, rule: Rule, subject: Group, neighbours: list[Group]) -> Group:
        """Merge an area with some of its producers, or with some of its consumers. Returns the merged area."""
        into_consumers = neighbours[0] in subject.consumers
        edges = EdgeFinder()
        for neighbour in neighbours:  # every reason is taken before the first merge changes the areas
            producer, consumer = (subject, neighbour) if into_consumers else (neighbour, subject)
            explanation = sentences.merged_by_rule(producer=str(producer), consumer=str(consumer), rule=str(rule))
            edge = edges.between(producer, consumer)
            self.record(edge, "merged", explanation, rule.checks(subject, neighbour), _merging(producer, consumer))
        merged = subject
        for neighbour in neighbours:
            if into_consumers:
                self._merge(merged, neighbour)
                merged = neighbour
            else:
                self._merge(neighbour, merged)
        return merged

    def _merge(self, producer: Group, consumer: Group) -> None:
        consumer.absorb(producer)
        del self.areas[producer.place]

    # After merging

    def detach_reshapes(self) -> None:
        """A reshape that feeds no real work of its area needs no kernel, so it leaves."""
        for area in list(self.areas.values()):
            staying = self._ops_that_stay(area)
            leaving = [op for op in area.ops if op not in staying and not op.is_copy]
            if not leaving or all(op.is_copy for op in staying):
                continue
            area.ops = [op for op in area.ops if op in staying]
            if len(area.ops) == 1:
                area.is_basic = area.dominant.is_basic
            for op in leaving:
                self._next_place += 1
                op.area = Group(self._next_place, [op], op.pattern, area.paths, is_basic=True)
                self.areas[op.area.place] = op.area
                explanation = sentences.reshape_detached(op=op.node.label, area=str(area))
                self.record([op], "detached", explanation, change=Regroup("detach", (op.node.name,)))

    def _ops_that_stay(self, area: Group) -> set[Op]:
        """All but the reshapes that feed none of the others."""
        staying = {op for op in area.ops if op.pattern is not Pattern.RESHAPE}
        for op in sorted(area.ops, key=lambda op: op.position, reverse=True):
            if not staying.isdisjoint(op.uses) or self._is_detaching_vetoed(op):
                staying.add(op)
        return staying

    def _is_detaching_vetoed(self, op: Op) -> bool:
        return self.is_vetoed("detached", lambda vetoed: vetoed is op)


def neighbourhood(area: Group) -> list[Group]:
    return [area, *area.producers, *area.consumers]


def _merging(producer: Group, consumer: Group) -> Regroup:
    return Regroup("merge", (producer.resident.node.name, consumer.resident.node.name))
