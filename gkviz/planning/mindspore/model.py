"""Running the rules over one cluster."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator

from gkviz.ir import Check, Decision, PlanError, Regroup
from gkviz.planning.mindspore import areas
from gkviz.planning.mindspore.areas import Group
from gkviz.planning.mindspore.conditions import MAX_AREA, ONE_TO_ONE, SAFE
from gkviz.planning.mindspore.ops import Op, Pattern
from gkviz.planning.mindspore.rules import RULES, SCATTER_PROLOGUE, STITCH, Rule, within_limit
from gkviz.planning.planner import Override

NAME = "mindspore"


class Model:
    def __init__(self, ops: list[Op], stitch: bool, overrides: Iterable[Override]) -> None:
        named = {op.node.name: op for op in ops}
        self._overrides = {
            one: [named[name] for name in one.subjects] for one in overrides if named.keys() >= set(one.subjects)
        }
        self.areas = {area.place: area for area in areas.start(ops)}
        self.rules = [rule for rule in RULES if stitch or rule is not STITCH]
        self.decisions: list[Decision] = []
        self._next_place = len(ops)

    def record(
        self, subjects: Iterable[Op], outcome: str, sentence: str, checks: Iterable[Check] = (), *changes: Regroup
    ) -> None:
        names = tuple(op.node.name for op in subjects)
        self.decisions.append(
            Decision(NAME, names, outcome, sentence[0].upper() + sentence[1:], tuple(checks), changes)
        )

    def record_difference(self, op: Op, what: str) -> None:
        self.record([op], "differs", f"MindSpore would not give this plan: {what}.")

    def propose(self, rule: Rule, subject: Group) -> tuple[list[Group], bool]:
        """What a rule wants to merge with `subject`, and whether the size limit cut it short."""
        if not (candidates := rule.candidates(subject, self._without_vetoed if self._overrides else None)):
            return [], False
        if rule is STITCH:
            subject.stitched.add(subject.dominant.node.name)
        kept = within_limit(subject, candidates)
        return kept, len(kept) < len(candidates)

    def is_vetoed(self, outcome: str, applies: Callable[..., bool]) -> bool:
        """Whether a veto of this kind of decision `applies` to its subjects. The first time, that is recorded."""
        for veto, subjects in self._overrides.items():
            if veto.outcome == outcome and applies(*subjects):
                if veto.vetoed(NAME) not in self.decisions:
                    self.decisions.append(veto.vetoed(NAME))
                return True
        return False

    def _without_vetoed(self, subject: Group, candidates: list[Group]) -> list[Group]:
        kept = [subject]
        for candidate in candidates:
            kept.append(candidate)
            if self.is_vetoed("merged", lambda a, b: a.area is not b.area and a.area in kept and b.area in kept):
                kept.pop()
        return kept[1:]

    def force(self) -> Iterator[None]:
        """Make each forced merge, and after it let the caller go on with the rules."""
        for override, ops in self._overrides.items():
            if override.outcome == "refused" and (producer := ops[0].area) is not (consumer := ops[1].area):
                if not producer.is_safe(consumer):
                    raise PlanError(f"forcing {producer} into {consumer} would make a cycle")
                change = Regroup("merge", (producer.resident.node.name, consumer.resident.node.name))
                self.record(ops, "forced", f"Forced {producer} into {consumer}, against the rules.", (), change)
                consumer.absorb(producer)
                consumer.is_basic = False
                del self.areas[producer.place]
                yield

    def fuse(self) -> None:
        *repeated, last = self.rules
        while sum(self._exhaust(rule) for rule in repeated):
            pass
        self._exhaust(last)

    def _exhaust(self, rule: Rule) -> bool:
        """Apply a rule to the first area that it fits, again and again.

        A merge can only make the rule fit the new area, its neighbours, or an area whose one choice
        was too large and may now fall to a smaller one. So only those are looked at again.
        """
        queue = [place for place, area in self.areas.items() if rule.applies(area)]
        queued, held_back, changed = set(queue), set[int](), False
        while queue:
            queued.remove(place := heapq.heappop(queue))
            if (subject := self.areas.get(place)) is None:
                continue
            proposal, limited = self.propose(rule, subject)
            if proposal:
                merged = self._carry_out(rule, subject, proposal)
                affected = {area.place for area in (merged, *merged.producers, *merged.consumers)} | held_back
                for place in affected - queued:
                    heapq.heappush(queue, place)
                queued |= affected
                held_back, changed = set(), True
            elif limited and rule.takes in ("first", "lowest") and len(subject.ops) < MAX_AREA:
                held_back.add(place)
        return changed

    def _carry_out(self, rule: Rule, subject: Group, proposal: list[Group]) -> Group:
        pushing = proposal[0] in subject.consumers
        for neighbour in proposal:  # every reason is taken before the first merge changes the areas
            producer, consumer = (subject, neighbour) if pushing else (neighbour, subject)
            change = Regroup("merge", (producer.resident.node.name, consumer.resident.node.name))
            sentence = f"Merged {producer} into {consumer} by {rule}."
            self.record(_edge(producer, consumer), "merged", sentence, rule.checks(subject, neighbour), change)
        for neighbour in proposal:
            producer, subject = (subject, neighbour) if pushing else (neighbour, subject)
            subject.absorb(producer)
            del self.areas[producer.place]
        return subject

    def record_refusals(self) -> None:
        """Once no rule fits any area, test the rules on each edge that is left, and keep what they say."""
        for producer in self.areas.values():
            for consumer in reversed(producer.consumers):
                verdicts = list(self._verdicts(producer, consumer))
                # The rule that came nearest to merging explains the most.
                nearest = max(reversed(verdicts), key=_first_failure, default=None)
                reason = (
                    nearest[_first_failure(nearest)].value
                    if nearest
                    else f"no rule merges {producer.pattern} into {consumer.pattern} areas"
                )
                checks = [check for verdict in sorted(verdicts, key=lambda v: v is not nearest) for check in verdict]
                edge = _edge(producer, consumer)
                self.record(
                    edge, "refused", f"Not merged, {edge[0].node.label} into {edge[1].node.label}: {reason}.", checks
                )
                if [c.condition for c in checks if c.group == str(SCATTER_PROLOGUE) and not c.passed] == [SAFE.label]:
                    self.record_difference(
                        edge[1], f"its {SCATTER_PROLOGUE} checks for no cycle, and can make one here"
                    )

    def _verdicts(self, producer: Group, consumer: Group) -> Iterator[list[Check]]:
        for rule in self.rules:
            for conditions, s, n in ((rule.pull, consumer, producer), (rule.push, producer, consumer)):
                if conditions and conditions[0] is not ONE_TO_ONE and rule.applies(s):  # depth rules only go first
                    checks = list(rule.checks(s, n))
                    if all(check.passed for check in checks):
                        checks.append(Check(str(rule), "the rule proposes it", False, _left_out(rule, s)))
                    yield checks

    def peel_reshapes(self) -> None:
        """A reshape that feeds no real work of its area needs no kernel, so it leaves."""
        for area in list(self.areas.values()):
            needed = {op for op in area.ops if op.pattern is not Pattern.RESHAPE}
            for op in sorted(area.ops, key=lambda op: -op.position):
                if not needed.isdisjoint(op.uses) or self.is_vetoed("detached", lambda vetoed, op=op: vetoed is op):
                    needed.add(op)
            leaving = [op for op in area.ops if op not in needed and not op.is_copy]
            if not needed or not leaving or all(op.is_copy for op in needed):
                continue
            area.ops = [op for op in area.ops if op in needed]
            area.is_basic = area.dominant.is_basic if len(area.ops) == 1 else area.is_basic
            for op in leaving:
                self._next_place += 1
                op.area = Group(self._next_place, [op], op.pattern, area.paths, is_basic=True)
                self.areas[op.area.place] = op.area
                sentence = f"{op.node.label} leaves {area}: a reshape of a result needs no kernel."
                self.record([op], "detached", sentence, (), Regroup("detach", (op.node.name,)))


def _first_failure(checks: list[Check]) -> int:
    return [check.passed for check in checks].index(False)


def _left_out(rule: Rule, s: Group) -> str:
    if rule.takes == "all or none":
        return f"{s} joins all its consumers or none, and another one fails these conditions"
    return "the areas took this form only after the rule's last turn, or a veto or the size limit dropped its proposal"


def _edge(producer: Group, consumer: Group) -> tuple[Op, Op]:
    """An op of each area, such that the second reads the first."""
    if len(producer.ops) < len(consumer.ops):
        found = ((op, use) for op in producer.ops for use in op.uses if use.area is consumer)
    else:
        found = ((x, op) for op in consumer.ops for x in op.operands if x.area is producer)
    return next(found, (producer.dominant, consumer.dominant))
