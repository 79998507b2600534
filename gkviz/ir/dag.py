"""Algorithms on directed graphs of integers. None of them recurses."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeAlias

Predecessors: TypeAlias = Mapping[int, Collection[int]]


class CycleError(Exception):
    def __init__(self, cycle: list[int]) -> None:
        super().__init__(cycle)
        self.cycle = cycle


def topological_order(predecessors: Predecessors) -> list[int]:
    """Every key after its predecessors, and otherwise in ascending order. Raises a CycleError if there is none."""
    waiting = {key: len(before) for key, before in predecessors.items()}
    successors: dict[int, list[int]] = {key: [] for key in predecessors}
    for key, before in predecessors.items():
        for other in before:
            successors[other].append(key)
    ready = sorted(key for key, count in waiting.items() if count == 0)
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for key in successors[order[-1]]:
            waiting[key] -= 1
            if waiting[key] == 0:
                heapq.heappush(ready, key)
    if len(order) < len(predecessors):
        raise CycleError(_cycle_among({key for key, count in waiting.items() if count}, predecessors))
    return order


def _cycle_among(stuck: set[int], predecessors: Predecessors) -> list[int]:
    """One cycle, in the direction of its edges. Each stuck key has a stuck predecessor, so walking back meets one."""
    step_of: dict[int, int] = {}
    key = min(stuck)
    while key not in step_of:
        step_of[key] = len(step_of)
        key = min(stuck.intersection(predecessors[key]))
    backwards = list(step_of)[step_of[key] :]
    return backwards[::-1]


def reachable(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    """`starts`, and all that can be reached from them."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        for other in neighbours(stack.pop()):
            if other not in seen:
                seen.add(other)
                stack.append(other)
    return seen
