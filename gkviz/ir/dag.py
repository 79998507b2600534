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
    """Every key after its predecessors, and otherwise in ascending order."""
    waiting = {key: len(before) for key, before in predecessors.items()}
    successors: dict[int, list[int]] = {key: [] for key in predecessors}
    for key, before in predecessors.items():
        for other in before:
            successors[other].append(key)
    ready = sorted(key for key, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for key in successors[order[-1]]:
            waiting[key] -= 1
            if not waiting[key]:
                heapq.heappush(ready, key)
    if len(order) < len(predecessors):
        raise CycleError(_cycle_among({key for key, count in waiting.items() if count}, predecessors))
    return order


def _cycle_among(stuck: set[int], predecessors: Predecessors) -> list[int]:
    path: dict[int, int] = {}
    key = min(stuck)
    while key not in path:
        path[key] = len(path)
        key = min(stuck.intersection(predecessors[key]))
    return list(path)[path[key] :][::-1]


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


class Contraction:
    """A DAG whose vertices merge into groups, and which answers whether one group reaches another.

    It keeps the groups in topological order, so a search only looks between its two ends.
    """

    def __init__(self, predecessors: Predecessors) -> None:
        self._leader = {key: key for key in predecessors}
        self._rank = {key: rank for rank, key in enumerate(topological_order(predecessors))}
        self._before = {key: set(before) for key, before in predecessors.items()}
        self._behind: dict[int, set[int]] = {key: set() for key in predecessors}
        for key, before in predecessors.items():
            for other in before:
                self._behind[other].add(key)

    def group(self, key: int) -> int:
        leader = self._leader
        while leader[key] != key:
            leader[key] = leader[leader[key]]
            key = leader[key]
        return key

    def order(self) -> list[int]:
        """The groups, each after those before it."""
        return sorted(self._before, key=self._rank.__getitem__)

    def before(self, key: int) -> Collection[int]:
        return self._before[key]

    def reaches(self, starts: Iterable[int], end: int) -> bool:
        end = self.group(end)
        rank, limit = self._rank, self._rank[end]
        stack = [start for start in map(self.group, starts) if rank[start] <= limit]
        seen = set(stack)
        while stack:
            key = stack.pop()
            if key == end or end in self._behind[key]:
                return True
            fresh = [other for other in self._behind[key] if rank[other] < limit and other not in seen]
            seen.update(fresh)
            stack += fresh
        return False

    def has_detour(self, start: int, end: int) -> bool:
        """Whether a path leads from `start` to `end` through a third group."""
        return self.reaches(self._behind[self.group(start)] - {self.group(end)}, end)

    def between(self, first: int, second: int) -> set[int]:
        """The two groups, and every group on a path between them."""
        return self._span(first, second)[2]

    def _span(self, first: int, second: int) -> tuple[set[int], set[int], set[int]]:
        rank = self._rank
        early, late = sorted((self.group(first), self.group(second)), key=rank.__getitem__)
        below = reachable([early], lambda key: (k for k in self._behind[key] if rank[k] <= rank[late]))
        above = reachable([late], lambda key: (k for k in self._before[key] if rank[k] >= rank[early]))
        return below, above, below & above | {early, late}

    def merge(self, first: int, second: int) -> None:
        """Join two groups, and with them every group on a path between them."""
        rank = self._rank
        below, above, joined = self._span(first, second)
        leader = max(joined, key=lambda key: len(self._before[key]) + len(self._behind[key]))
        ranks = sorted(rank[key] for key in below | above)
        rank.update(zip([*sorted(above - joined, key=rank.__getitem__), leader], ranks, strict=False))
        rank.update(zip(sorted(below - joined, key=rank.__getitem__)[::-1], ranks[::-1], strict=False))
        for key in joined - {leader}:
            self._leader[key] = leader
            for edges, reverse in ((self._before, self._behind), (self._behind, self._before)):
                for other in edges.pop(key):
                    reverse[other].discard(key)
                    if other != leader:
                        reverse[other].add(leader)
                        edges[leader].add(other)
