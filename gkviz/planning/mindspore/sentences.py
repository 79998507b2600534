"""The kinds of decision that the `mindspore` planner makes, each with its fields and its sentence."""

from __future__ import annotations

from gkviz.ir import Explanation, wording
from gkviz.ir.words import listing, size


@wording
def merged_by_rule(*, producer: str, consumer: str, rule: str) -> str:
    return f"Merged {producer} into {consumer} by {rule}."


@wording
def merge_forced(*, producer: str, consumer: str) -> str:
    return f"Forced {producer} into {consumer}, against the rules."


@wording
def chain_recomputed(*, ops: tuple[str, ...], consumer: str, rule: str, nbytes: int) -> str:
    return f"Copied {listing(ops)} into {consumer}: by {rule}, it can compute that instead of loading {size(nbytes)}."


@wording
def reshape_detached(*, op: str, area: str) -> str:
    return f"Took {op} out of {area}: a reshape of a result needs no kernel."


@wording
def hidden_op_placed(*, op: str, partner: str) -> str:
    return f"The model does not see {op}, so it joins the area of {partner}."


# The reasons for not merging


@wording
def condition_failed(*, rule: str, condition: str, fact: str) -> str:
    return fact


@wording
def no_rule_applies(*, producer_pattern: str, consumer_pattern: str) -> str:
    return f"no rule merges {producer_pattern} into {consumer_pattern} areas"


# Where MindSpore itself would fail


@wording
def differs_from_mindspore(*, reason: Explanation) -> str:
    return f"MindSpore would not give this plan: {reason}."


@wording
def stops_on_op(*, op: str, fault: str) -> str:
    return f"it stops with an error on {op}, because {fault}"


@wording
def stops_on_double_read(*, op: str) -> str:
    return f"it stops with an error, because {op} reads the recomputed value twice"


@wording
def may_make_cycle(*, rule: str) -> str:
    return f"its {rule} does not check for cycles, and can make one here"


@wording
def lists_op_twice(*, op: str, area: str) -> str:
    return f"it lists {op} a second time, in the area of {area}"
