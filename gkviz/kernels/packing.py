"""Putting the nests that do not depend on each other into one launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from gkviz.ir import Node
from gkviz.kernels.nest import Nest

MAX_NESTS, MAX_BUFFERS = 32, 256


@dataclass(frozen=True, eq=False)
class Launch:
    """One generated kernel. With several nests it is horizontal: each has blocks of its own."""

    nests: tuple[Nest, ...]

    @property
    def reason(self) -> str:
        return self.nests[0].reason

    @property
    def nbytes(self) -> int:
        return sum(nest.nbytes for nest in self.nests)

    @property
    def work(self) -> int:
        return sum(nest.work for nest in self.nests)

    @property
    def schedule(self) -> str:
        return "horizontal" if len(self.nests) > 1 else self.nests[0].schedule


class LibraryCall(NamedTuple):
    op: Node
    nbytes: int
    work: int
    reason: str
    schedule: str = "library"


class Alias(NamedTuple):
    """A result that needs no launch: `source` under another shape, or, with no source, an empty tensor."""

    op: Node
    source: int | None


Step: TypeAlias = Launch | LibraryCall | Alias


def packed(work: Sequence[Nest | LibraryCall | Alias]) -> list[Step]:
    """Each piece of work runs as early as its operands, and the reads and writes before it, allow."""
    ready: dict[int, int] = defaultdict(int)  # the first wave in which a tensor may be read
    free: dict[int, int] = defaultdict(int)  # and in which it may be overwritten
    waves: dict[int, list[Nest | LibraryCall | Alias]] = defaultdict(list)
    for item in work:
        if isinstance(item, Nest):
            reads, writes = list(item.loads), [*item.stores, *(write.inputs[0] for write in item.writes)]
        else:
            reads, writes = [*item.op.inputs, getattr(item, "source", None) or 0], [item.op.id]
        wave = max([0, *(ready[tensor] for tensor in reads + writes), *(free[tensor] for tensor in writes)])
        waves[wave].append(item)
        ready.update(dict.fromkeys(writes, wave + (not isinstance(item, Alias))))
        free.update((tensor, max(free[tensor], wave + 1)) for tensor in reads)

    steps: list[Step] = []
    for _, items in sorted(waves.items()):
        steps += (item for item in items if not isinstance(item, Nest))
        groups: list[list[Nest]] = []
        for nest in (item for item in items if isinstance(item, Nest)):
            buffers = sum(len(one.loads) + len(one.stores) + len(one.writes) for one in (*(groups or [[]])[-1], nest))
            if not groups or len(groups[-1]) == MAX_NESTS or buffers > MAX_BUFFERS:
                groups.append([])
                nest.reason = "one launch can take only so many tensors" if len(groups) > 1 else nest.reason
            groups[-1].append(nest)
        steps += (Launch(tuple(group)) for group in groups)
    return steps
