"""Copying a cheap chain of ops into a consumer, so that the consumer need not load its result."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from gkviz.ir import Check, Regroup
from gkviz.ir.words import count, listing, size
from gkviz.planning.mindspore.areas import Group, link
from gkviz.planning.mindspore.model import Model
from gkviz.planning.mindspore.ops import Op, Pattern
from gkviz.planning.mindspore.rules import Rule

MAX_CHAIN = 21
_TRIAL_RULES = (1, 2, 3, 4, 5, 6, 7, 11, 12, 13)


def recompute(model: Model) -> None:
    while sum(_try_area(model, area) for area in list(model.areas.values()) if area.consumers):
        model.fuse()


def _try_area(model: Model, home: Group) -> bool:
    return any(_trial(model, home, chain, user) for chain in list(_chains(home)) for user in _users(home, chain[-1]))


def _chains(home: Group) -> Iterator[list[Op]]:
    """Runs of light one-operand ops, from outside the area to a result that is shared and no smaller."""
    if all(x.area is home for op in home.ops for x in op.operands):
        return
    for tail in sorted(home.ops, key=lambda op: op.position):
        if len(tail.uses) < 2 or not (tail.is_output or any(use.area is not home for use in tail.uses)):
            continue
        chain = [tail]
        while len(chain) <= MAX_CHAIN and (first := chain[0]).operator != "Assign":
            if first.operands and (first.pattern > Pattern.BROADCAST or len(first.operands) > 1):
                break
            if not first.operands or first.operands[0].area is not home:
                if sum(x.nbytes for x in first.operands) <= tail.nbytes:
                    yield chain
                break
            chain.insert(0, first.operands[0])


def _users(home: Group, tail: Op) -> list[Group]:
    return [
        area
        for area in dict.fromkeys(use.area for use in tail.uses)
        if area is not home
        and area.pattern is not Pattern.RESHAPE
        and len({x for op in area.ops for x in op.operands if x.area is home}) == 1
    ]


def _trial(model: Model, home: Group, chain: list[Op], user: Group) -> bool:
    """Put the chain between its input and the user, as an area of its own, and see whether a rule takes it."""
    dominant = max(chain, key=lambda op: op.pattern)
    trial = Group(-1, sorted(chain, key=lambda op: op is not dominant), dominant.pattern, home.paths)
    relation = home.consumers.pop(user)
    del user.producers[home]
    link(trial, user, relation)
    feeder = chain[0].operands[0].area if chain[0].operands else None
    if feeder:
        link(feeder, trial, feeder.consumers[home])

    def is_this_copy(tail: Op, use: Op) -> bool:
        return tail is chain[-1] and use.area is user

    for rule in model.rules:
        for subject in (trial, user) if rule.number in _TRIAL_RULES else ():
            proposal, _ = model.propose(rule, subject)
            if proposal and proposal[0] in (trial, user) and not model.is_vetoed("recomputed", is_this_copy):
                _record(model, chain, user, rule, list(rule.checks(subject, proposal[0])))
                _copy(model, chain, trial, user)
                return True

    del user.producers[trial]
    if feeder:
        del feeder.consumers[trial]
    link(home, user, relation)
    return False


def _record(model: Model, chain: list[Op], user: Group, rule: Rule, checks: list[Check]) -> None:
    tail, read = chain[-1], sum(x.nbytes for x in chain[0].operands)
    facts = [
        Check(
            "recompute",
            f"the chain has at most {MAX_CHAIN} light, one-operand ops",
            True,
            f"it has {count(len(chain), 'op')}",
        ),
        Check(
            "recompute",
            "its input is no larger than its result",
            True,
            f"they take {size(read)} and {size(tail.nbytes)}",
        ),
    ]
    names = listing(op.node.label for op in chain)
    sentence = f"Copied {names} into {user}: by {rule}, it can compute that instead of loading {size(tail.nbytes)}."
    change = Regroup("copy", tuple(op.node.name for op in (user.resident, *chain)))
    model.record(
        [tail, next(use for use in tail.uses if use.area is user)], "recomputed", sentence, facts + checks, change
    )


def _copy(model: Model, chain: list[Op], trial: Group, user: Group) -> None:
    copies: dict[Op, Op] = {}
    for op in chain:
        operands = [copies.get(x, x) for x in op.operands]
        copies[op] = dataclasses.replace(op, operands=operands, uses=[], is_output=False, is_copy=True)
        for operand in operands:
            operand.uses.append(copies[op])
    tail = chain[-1]
    for op in user.ops:
        if op.operands.count(tail) > 1:
            model.record_difference(
                op, f"it stops with an error, because {op.node.label} reads the recomputed value twice"
            )
        while tail in op.operands:
            op.operands.remove(tail)
            op.operands.append(copies[tail])
            tail.uses.remove(op)
            copies[tail].uses.append(op)
    trial.ops = [copies[op] for op in trial.ops]
    user.absorb(trial)
