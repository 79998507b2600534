"""Saying why the rules left two areas apart. MindSpore records no such thing."""

from __future__ import annotations

from typing import NamedTuple

from gkviz.ir import Check, Explanation
from gkviz.planning.mindspore import sentences
from gkviz.planning.mindspore.areas import EdgeFinder, Group
from gkviz.planning.mindspore.conditions import ONE_TO_ONE, SAFE
from gkviz.planning.mindspore.model import Model
from gkviz.planning.mindspore.rules import SCATTER_PROLOGUE, Rule
from gkviz.planning.sentences import merge_refused


class _Attempt(NamedTuple):
    """One rule's checks on one edge. At least one of them fails."""

    rule: Rule
    checks: list[Check]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def progress(self) -> int:
        """How many checks pass before the first that fails."""
        return self.checks.index(self.failures[0])


def record_refusals(model: Model) -> None:
    """Once no rule fits any area, test the rules on each edge that is left, and keep what they say."""
    edges = EdgeFinder()
    for producer in model.areas.values():
        for consumer in reversed(producer.consumers):
            attempts = _attempts(model.rules, producer, consumer)
            made, reader = edges.between(producer, consumer)
            reason, checks = _reason(attempts, producer, consumer)
            explanation = merge_refused(producer=made.node.label, consumer=reader.node.label, reason=reason)
            model.record((made, reader), "refused", explanation, checks)
            if any(map(_mindspore_would_merge, attempts)):
                model.record_difference(reader, sentences.may_make_cycle(rule=str(SCATTER_PROLOGUE)))


def _attempts(rules: list[Rule], producer: Group, consumer: Group) -> list[_Attempt]:
    attempts = []
    for rule in rules:
        for conditions, subject, neighbour in ((rule.pull, consumer, producer), (rule.push, producer, consumer)):
            # A depth rule only goes first: whatever it takes, its width rule would take too.
            if not conditions or conditions[0] is ONE_TO_ONE or not rule.applies(subject):
                continue
            checks = list(rule.checks(subject, neighbour))
            if all(check.passed for check in checks):
                checks.append(Check(str(rule), "the rule proposes it", False, _why_left_out(rule, subject)))
            attempts.append(_Attempt(rule, checks))
    return attempts


def _reason(attempts: list[_Attempt], producer: Group, consumer: Group) -> tuple[Explanation, list[Check]]:
    """The rule that came nearest to merging explains the most, so its checks come first. The last wins a tie."""
    if not attempts:
        patterns = {"producer_pattern": str(producer.pattern), "consumer_pattern": str(consumer.pattern)}
        return sentences.no_rule_applies(**patterns), []
    nearest = max(reversed(attempts), key=lambda attempt: attempt.progress)
    checks = list(nearest.checks)
    for attempt in attempts:
        if attempt is not nearest:
            checks += attempt.checks
    failure = nearest.failures[0]
    return sentences.condition_failed(rule=failure.group, condition=failure.condition, fact=failure.value), checks


def _mindspore_would_merge(attempt: _Attempt) -> bool:
    """Whether only the check for a cycle stopped the one rule in which MindSpore makes no such check."""
    return attempt.rule is SCATTER_PROLOGUE and [check.condition for check in attempt.failures] == [SAFE.label]


def _why_left_out(rule: Rule, subject: Group) -> str:
    if rule.takes == "all or none":
        return f"{subject} joins all its consumers or none, and another one fails these conditions"
    return "the areas took this form only after the rule's last turn, or a veto or the size limit dropped its proposal"
