"""Copying a cheap chain of ops into a consumer, so that the consumer need not load its result."""

from __future__ import annotations

import dataclasses
import heapq
from collections.abc import Iterator

from gkviz.ir import Check, Regroup
from gkviz.ir.words import count, size
from gkviz.planning.mindspore import sentences
from gkviz.planning.mindspore.areas import ON_TRIAL, Group
from gkviz.planning.mindspore.model import Model, neighbourhood
from gkviz.planning.mindspore.ops import Op, Pattern
from gkviz.planning.mindspore.rules import Rule

MAX_CHAIN = 21
_TRIAL_RULES = (1, 2, 3, 4, 5, 6, 7, 11, 12, 13)  # all but those for slices, scatters and gathers


def recompute(model: Model) -> None:
    """Take turns between copying and the rules, until nothing more is copied."""
    while _copy_from_each_area(model):
        model.fuse()


def _copy_from_each_area(model: Model) -> bool:
    """Go through the areas in order, and copy at most one chain out of each. Returns whether any was copied."""
    queued = {place for place in model.unchecked_for_recompute if place in model.areas}
    queue = sorted(queued)
    model.unchecked_for_recompute = set()
    copied = False
    while queue:
        home = model.areas[heapq.heappop(queue)]
        for chain, user in _options(home):
            # Even a trial that fails must be made again next time, as it changes the order of the neighbours.
            model.unchecked_for_recompute.add(home.place)
            if _try_copy(model, home, chain, user):
                copied = True
                for place in model.mark_changed(_affected_by_copy(home, chain[-1], user)):
                    if place > home.place and place not in queued:
                        queued.add(place)
                        heapq.heappush(queue, place)
                break
    return copied


def _affected_by_copy(home: Group, tail: Op, user: Group) -> list[Group]:
    """The areas that a rule might newly fit, now that `user` no longer reads `tail` from `home`.

    `home` may have thousands of other consumers. For them it matters only if they are now its last, or the last use
    of `tail`, or if `user` lay on a path to them.
    """
    affected = [home, *neighbourhood(user)]
    if len(home.consumers) == 1:
        affected += home.consumers
    if len(tail.uses) == 1:
        affected.append(tail.uses[0].area)
    affected += (area for area in home.paths.downstream(user) if area in home.consumers)
    return affected


def _options(home: Group) -> Iterator[tuple[list[Op], Group]]:
    """Each chain that might be copied out of an area, with each area that might take it."""
    if not home.consumers:
        return
    if all(operand.area is home for op in home.ops for operand in op.operands):
        return
    for tail in sorted(home.ops, key=lambda op: op.position):
        is_shared = len(tail.uses) > 1 and (tail.is_output or any(use.area is not home for use in tail.uses))
        chain = _chain_to(tail, home) if is_shared else None
        if chain:
            for user in _users(home, tail):
                yield chain, user


def _chain_to(tail: Op, home: Group) -> list[Op] | None:
    """The run of one-operand ops, each at most a broadcast, from outside the area to `tail`.

    None if there is no such run, or it is too long, or its input is larger than its result.
    """
    chain = [tail]
    while len(chain) <= MAX_CHAIN:
        first = chain[0]
        if first.operator == "Assign":
            return None
        if not first.operands:
            return chain
        if first.pattern > Pattern.BROADCAST or len(first.operands) > 1:
            return None
        (operand,) = first.operands
        if operand.area is not home:
            return chain if operand.nbytes <= tail.nbytes else None
        chain.insert(0, operand)
    return None


def _users(home: Group, tail: Op) -> Iterator[Group]:
    """The other areas that read `tail` and nothing else of its area, reshapes aside."""
    seen = {home}
    for use in tail.uses:
        area = use.area
        if area in seen:
            continue
        seen.add(area)
        read_from_home = {operand for op in area.ops for operand in op.operands if operand.area is home}
        if area.pattern is not Pattern.RESHAPE and len(read_from_home) == 1:
            yield area


def _try_copy(model: Model, home: Group, chain: list[Op], user: Group) -> bool:
    """Put the chain between its input and the user, as an area of its own, and copy it if a rule takes it."""
    dominant = max(chain, key=lambda op: op.pattern)
    others = [op for op in chain if op is not dominant]
    trial = Group(ON_TRIAL, [dominant, *others], dominant.pattern, home.paths)
    relation = home.unlink(user)
    trial.link(user, relation)
    feeder = chain[0].operands[0].area if chain[0].operands else None
    if feeder:
        feeder.link(trial, feeder.consumers[home])

    def is_this_copy(tail: Op, use: Op) -> bool:
        return tail is chain[-1] and use.area is user

    for rule in model.rules:
        if rule.number not in _TRIAL_RULES:
            continue
        for subject in (trial, user):
            neighbours = model.offer(rule, subject).neighbours
            if neighbours and neighbours[0] in (trial, user) and not model.is_vetoed("recomputed", is_this_copy):
                _record(model, chain, user, rule, list(rule.checks(subject, neighbours[0])))
                _copy(model, chain, trial, user)
                return True

    trial.unlink(user)
    if feeder:
        feeder.unlink(trial)
    home.link(user, relation)
    return False


def _record(model: Model, chain: list[Op], user: Group, rule: Rule, rule_checks: list[Check]) -> None:
    tail = chain[-1]
    input_bytes = sum(operand.nbytes for operand in chain[0].operands)
    length = f"it has {count(len(chain), 'op')}"
    sizes = f"they take {size(input_bytes)} and {size(tail.nbytes)}"
    checks = [
        Check("recompute", f"the chain has at most {MAX_CHAIN} light, one-operand ops", True, length),
        Check("recompute", "its input is no larger than its result", True, sizes),
        *rule_checks,
    ]
    labels = tuple(op.node.label for op in chain)
    explanation = sentences.chain_recomputed(ops=labels, consumer=str(user), rule=str(rule), nbytes=tail.nbytes)
    change = Regroup("copy", tuple(op.node.name for op in (user.resident, *chain)))
    reader = next(use for use in tail.uses if use.area is user)
    model.record([tail, reader], "recomputed", explanation, checks, change)


def _copy(model: Model, chain: list[Op], trial: Group, user: Group) -> None:
    copies: dict[Op, Op] = {}
    for op in chain:
        operands = [copies.get(operand, operand) for operand in op.operands]
        copies[op] = dataclasses.replace(op, operands=operands, uses=[], is_output=False, is_copy=True)
        for operand in operands:
            operand.uses.append(copies[op])
    tail = chain[-1]
    for op in user.ops:
        if op.operands.count(tail) > 1:
            model.record_difference(op, sentences.stops_on_double_read(op=op.node.label))
        while tail in op.operands:  # as in MindSpore, the copy becomes the last operand
            op.operands.remove(tail)
            op.operands.append(copies[tail])
            tail.uses.remove(op)
            copies[tail].uses.append(op)
    trial.ops = [copies[op] for op in trial.ops]
    user.absorb(trial)
