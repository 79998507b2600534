"""Where a launch plan's temporary buffers lie in one arena, and how much memory a run takes.

A buffer lives from the first step that uses it to the last. After that, its place is free for another.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gkviz.runtime.launch_plan import LaunchPlan, Storage
from gkviz.runtime.pool import PAGE, SMALL

ALIGNMENT = 256  # bytes: enough for any vector load, and what cuBLAS prefers


class MemoryPlan(NamedTuple):
    arena_bytes: int
    offsets: Mapping[int, int]  # of each buffer in the arena
    separate: Sequence[int]  # the buffers that get an allocation each
    released: Mapping[int, Sequence[int]]  # by step: the library's buffers that no later step uses
    peak_bytes: int  # of all of those; inputs, constants and a library's own scratch space are not counted


def plan_memory(plan: LaunchPlan) -> MemoryPlan:
    last_use = {number: position for position, step in enumerate(plan.steps) for number in step.buffers}
    for output in plan.outputs:
        last_use[output.buffer] = len(plan.steps)
    dying = defaultdict(list)
    for number, position in last_use.items():
        dying[position].append(number)

    sizes = [buffer.type.nbytes for buffer in plan.buffers]
    temporaries, from_library = set(plan.stored_as(Storage.TEMPORARY)), set(plan.stored_as(Storage.LIBRARY))
    arena = _Arena()
    offsets: dict[int, int] = {}
    released: dict[int, list[int]] = {}
    library_live: set[int] = set()
    library_bytes = library_peak = 0
    for position, step in enumerate(plan.steps):
        for number in step.buffers:
            if number in temporaries and number not in offsets:
                offsets[number] = arena.take(sizes[number])
            elif number in from_library and number not in library_live:
                library_live.add(number)
                library_bytes += sizes[number]
        library_peak = max(library_peak, library_bytes)
        for number in dying[position]:
            if number in temporaries:
                arena.give_back(offsets[number], sizes[number])
            elif number in from_library:
                released.setdefault(position, []).append(number)
                library_bytes -= sizes[number]

    separate = plan.stored_as(Storage.OUTPUT)
    peak = arena.size + library_peak + sum(sizes[number] for number in separate)
    return MemoryPlan(arena.size, offsets, separate, released, peak)


class _Arena:
    """Each request gets the smallest gap that holds it, or else makes the arena longer."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # each one's start and end, in order; no two touch

    def take(self, nbytes: int) -> int:
        # Large buffers start on a page, so that they all share one place in it: see `Pool.allocator`.
        alignment = PAGE if nbytes >= SMALL else ALIGNMENT
        length = _padded(nbytes)
        fitting = [(start, end) for start, end in self._gaps if _round_up(start, alignment) + length <= end]
        if fitting:
            start, end = min(fitting, key=lambda gap: gap[1] - gap[0])
            self._gaps.remove((start, end))
        else:
            ends_in_gap = bool(self._gaps) and self._gaps[-1][1] == self.size
            start = self._gaps.pop()[0] if ends_in_gap else self.size
            end = self.size = _round_up(start, alignment) + length
        offset = _round_up(start, alignment)
        for gap in ((start, offset), (offset + length, end)):
            if gap[0] < gap[1]:
                bisect.insort(self._gaps, gap)
        return offset

    def give_back(self, offset: int, nbytes: int) -> None:
        start, end = offset, offset + _padded(nbytes)
        at = bisect.bisect(self._gaps, (start, end))
        if at < len(self._gaps) and self._gaps[at][0] == end:
            end = self._gaps.pop(at)[1]
        if at > 0 and self._gaps[at - 1][1] == start:
            at -= 1
            start = self._gaps.pop(at)[0]
        self._gaps.insert(at, (start, end))


def _padded(nbytes: int) -> int:
    """A large buffer takes whole pages, which leaves no sliver before the next."""
    return _round_up(max(nbytes, 1), PAGE if nbytes >= SMALL else ALIGNMENT)


def _round_up(number: int, multiple: int) -> int:
    return (number + multiple - 1) // multiple * multiple
