"""A DAG whose vertices merge into groups, and which finds the groups that lie between two others."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

from gkviz.ir.dag import Predecessors, topological_order

RANK_GAP = 2**20  # between the ranks that vertices start with, so that a group can move without pushing others along
FORWARD, BACKWARD = 1, -1


class Contraction:
    """Each vertex starts as a group of its own. A group goes by the key of one of its vertices, its leader.

    Every group has a rank, and ranks rise along every edge, so a search need only look between the ranks of its two
    ends. It starts from both ends at once, and so costs no more than twice the cheaper one. That keeps it fast next to
    a vertex with thousands of edges.
    """

    def __init__(self, predecessors: Predecessors) -> None:
        self._leader = {key: key for key in predecessors}
        self._rank = {key: position * RANK_GAP for position, key in enumerate(topological_order(predecessors))}
        self._predecessors = {key: set(before) for key, before in predecessors.items()}
        self._successors: dict[int, set[int]] = {key: set() for key in predecessors}
        for key, before in predecessors.items():
            for other in before:
                self._successors[other].add(key)

    def group(self, key: int) -> int:
        """The leader of the group that holds a vertex."""
        leader = self._leader
        while leader[key] != key:
            leader[key] = leader[leader[key]]  # path halving
            key = leader[key]
        return key

    def order(self) -> list[int]:
        """The groups, in topological order."""
        return sorted(self._predecessors, key=self._rank.__getitem__)

    def predecessors(self, group: int) -> Collection[int]:
        return self._predecessors[group]

    def successors(self, group: int) -> Collection[int]:
        return self._successors[group]

    def between(self, first: int, second: int) -> Iterator[int]:
        """The other groups on the paths between those of two vertices, in either direction.

        With the edges a → b → c and a → c, `between(a, c)` yields b. The search goes only as far as the caller reads.
        """
        early, late = self._by_rank(first, second)
        if early != late and not self._is_only_link(early, late):
            for _, found in self._search(early, late):
                yield from found

    def has_detour(self, first: int, second: int) -> bool:
        """Whether a path between the groups of two vertices passes through a third group."""
        return next(self.between(first, second), None) is not None

    def merge(self, first: int, second: int) -> set[int]:
        """Join the groups of two vertices, and every group between them. Return the leaders that those had."""
        early, late = self._by_rank(first, second)
        joined = {early, late}
        if early == late:
            return joined
        if self._is_only_link(early, late):
            cheaper = FORWARD if len(self._successors[early]) == 1 else BACKWARD
        else:
            steps = list(self._search(early, late))
            joined.update(*(found for _, found in steps))
            cheaper, _ = steps[-1]

        # The new group takes the rank of one end, and whatever the cheaper walk visited moves out of its way.
        fixed_end = late if cheaper == FORWARD else early
        edges = self._edges(cheaper)
        in_the_way = {other for key in joined - {fixed_end} for other in edges[key]} - joined
        rank = self._rank[fixed_end]
        self._move_past(in_the_way, rank, cheaper)

        leader = max(sorted(joined), key=self._degree)
        self._rank[leader] = rank
        for key in joined - {leader}:
            self._absorb(leader, key)
        return joined

    def _by_rank(self, first: int, second: int) -> tuple[int, int]:
        first, second = self.group(first), self.group(second)
        return (first, second) if self._rank[first] <= self._rank[second] else (second, first)

    def _edges(self, direction: int) -> Mapping[int, set[int]]:
        return self._successors if direction == FORWARD else self._predecessors

    def _degree(self, group: int) -> int:
        return len(self._predecessors[group]) + len(self._successors[group])

    def _is_only_link(self, early: int, late: int) -> bool:
        """Whether an edge joins two groups, and is the only one out of the first or into the second."""
        successors = self._successors[early]
        return late in successors and (len(successors) == 1 or len(self._predecessors[late]) == 1)

    def _search(self, early: int, late: int) -> Iterator[tuple[int, list[int]]]:
        """Take turns between a walk from each end, until one is done.

        Each step yields its direction and the groups that it found to be on a path. The last is the finished walk's.
        """
        on_path: set[int] = set()
        walks = {
            FORWARD: self._walk(early, late, FORWARD, on_path),
            BACKWARD: self._walk(late, early, BACKWARD, on_path),
        }
        for direction, walk in itertools.cycle(walks.items()):
            found = next(walk, None)
            yield direction, found or []
            if found is None:
                return

    def _walk(self, start: int, goal: int, direction: int, on_path: set[int]) -> Iterator[list[int]]:
        """A depth-first search that follows one edge in each step, and yields the groups that it adds to `on_path`."""
        edges, rank = self._edges(direction), self._rank
        lowest, highest = sorted((rank[start], rank[goal]))
        seen = set()
        stack = [(start, iter(edges[start]))]
        reported = 1  # how many groups at the bottom of the stack are known to lead to the goal
        while stack:
            _, neighbours = stack[-1]
            neighbour = next(neighbours, None)
            if neighbour is None:
                stack.pop()
                reported = min(reported, len(stack))
                continue
            leads_to_goal = neighbour in on_path
            if neighbour not in seen and lowest < rank[neighbour] < highest:
                seen.add(neighbour)
                stack.append((neighbour, iter(edges[neighbour])))
                leads_to_goal = leads_to_goal or goal in edges[neighbour]
            found = []
            if leads_to_goal:
                found = [key for key, _ in stack[reported:] if key not in on_path]
                on_path.update(found)
                reported = len(stack)
            yield found

    def _move_past(self, groups: Iterable[int], bound: int, direction: int) -> None:
        """Put `groups` beyond the rank `bound` in one direction, and push along whatever that makes them overtake."""
        edges, rank = self._edges(direction), self._rank
        # Both hold ranks times `direction`, so that "further" is always "greater".
        targets: dict[int, int] = {}
        queue: list[tuple[int, int]] = []

        def require(keys: Iterable[int], target: int) -> None:
            for key in keys:
                if key in targets:
                    targets[key] = max(targets[key], target)
                elif direction * rank[key] < target:
                    targets[key] = target
                    heapq.heappush(queue, (direction * rank[key], key))

        require(groups, direction * bound + 1)
        while queue:  # in the old order, so that each group moves once, after all that push it
            _, key = heapq.heappop(queue)
            rank[key] = direction * targets[key]
            require(edges[key], targets[key] + 1)

    def _absorb(self, leader: int, key: int) -> None:
        self._leader[key] = leader
        for edges, reverse in ((self._predecessors, self._successors), (self._successors, self._predecessors)):
            for other in edges.pop(key):
                reverse[other].discard(key)
                if other != leader:
                    reverse[other].add(leader)
                    edges[leader].add(other)
