"""Where a launch plan's temporary buffers lie, and how much memory a run takes.

A buffer lives from the first step that uses it to the last. A temporary lies in one arena, where its place is then
free for another; or, if it can, in the memory of an output that is not written until later.
"""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gkviz.ir.integers import ceil_div
from gkviz.runtime.launch_plan import LaunchPlan, Storage
from gkviz.runtime.pool import PAGE, SMALL

ALIGNMENT = 256  # bytes: enough for any vector load, and what cuBLAS prefers
MAX_LENDERS_TRIED = 32  # for each temporary, which keeps planning linear


class MemoryPlan(NamedTuple):
    arena_bytes: int
    offsets: Mapping[int, int]  # of each buffer in the arena
    lenders: Mapping[int, int]  # for each other temporary, the output at whose start it lies
    separate: Sequence[int]  # the buffers that get an allocation each
    released: Mapping[int, Sequence[int]]  # by step: the library's buffers that no later step uses
    peak_bytes: int  # of all of those; inputs, constants and a library's own scratch space are not counted


class _Life(NamedTuple):
    """The positions of the first and the last step that need a buffer."""

    first: int
    last: int


def plan_memory(plan: LaunchPlan) -> MemoryPlan:
    lives = _lives(plan)
    sizes = [buffer.type.nbytes for buffer in plan.buffers]
    outputs = plan.stored_as(Storage.OUTPUT)
    temporaries = {number: lives[number] for number in plan.stored_as(Storage.TEMPORARY) if number in lives}
    from_library = {number: lives[number] for number in plan.stored_as(Storage.LIBRARY)}

    lenders = _borrow(temporaries, {number: lives[number] for number in outputs if number in lives}, sizes)
    arena, offsets = _Arena(), {}
    for number, is_birth in _events({key: life for key, life in temporaries.items() if key not in lenders}):
        if is_birth:
            offsets[number] = arena.take(sizes[number])
        else:
            arena.give_back(offsets[number], sizes[number])

    released = defaultdict(list)
    for number, life in from_library.items():
        released[life.last].append(number)
    changes = (sizes[number] if is_birth else -sizes[number] for number, is_birth in _events(from_library))
    library_peak = max(itertools.accumulate(changes), default=0)
    peak = arena.size + library_peak + sum(sizes[number] for number in outputs)
    return MemoryPlan(arena.size, offsets, lenders, outputs, dict(released), peak)


def _lives(plan: LaunchPlan) -> dict[int, _Life]:
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for position, step in enumerate(plan.steps):
        for number in step.buffers:
            first.setdefault(number, position)
            last[number] = position
    for output in plan.outputs:
        last[output.buffer] = len(plan.steps)
    return {number: _Life(first[number], last[number]) for number in first}


def _events(lives: Mapping[int, _Life]) -> list[tuple[int, bool]]:
    """Each buffer with True at its birth, and with False at its death. In a step, the births come first."""
    births = [(life.first, 0, number) for number, life in lives.items()]
    deaths = [(life.last, 1, number) for number, life in lives.items()]
    return [(number, order == 0) for _, order, number in sorted(births + deaths)]


def _borrow(temporaries: Mapping[int, _Life], outputs: Mapping[int, _Life], sizes: Sequence[int]) -> dict[int, int]:
    """Going back from the end, give each large temporary the output that is next needed soonest after its death.

    In a backward pass, each gradient then takes the place of an activation.
    """
    needed_from = sorted((life.first, number) for number, life in outputs.items() if sizes[number] >= SMALL)
    large = [number for number in temporaries if sizes[number] >= SMALL]
    lenders: dict[int, int] = {}
    for number in sorted(large, key=lambda number: temporaries[number].last, reverse=True):
        life = temporaries[number]
        start = bisect.bisect(needed_from, (life.last + 1,))
        for at in range(start, min(start + MAX_LENDERS_TRIED, len(needed_from))):
            _, output = needed_from[at]
            if sizes[output] >= sizes[number]:
                lenders[number] = output
                del needed_from[at]
                bisect.insort(needed_from, (life.first, output))
                break
    return lenders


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
    return ceil_div(number, multiple) * multiple
