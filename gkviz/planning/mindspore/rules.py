"""The model's thirteen rules, as data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from gkviz.ir import Check
from gkviz.planning.mindspore import conditions as c
from gkviz.planning.mindspore.areas import Group
from gkviz.planning.mindspore.conditions import Condition
from gkviz.planning.mindspore.ops import Pattern


class Rule(NamedTuple):
    """Merges an area that it `applies` to with producers that meet `pull`, or consumers that meet `push`.

    `takes` says which of those: every one; the first; the first with the lowest pattern; or every consumer, and
    none if any fails.
    """

    number: int
    name: str
    applies: Callable[[Group], bool]
    pull: tuple[Condition, ...] = ()
    push: tuple[Condition, ...] = ()
    takes: Literal["every", "first", "lowest", "all or none"] = "every"

    def __str__(self) -> str:
        return f"rule {self.number}, {self.name}"

    def candidates(
        self, subject: Group, allowed: Callable[[Group, list[Group]], list[Group]] | None = None
    ) -> list[Group]:
        """The neighbours that it would merge with an area, size aside. `allowed` takes out those that are vetoed."""
        if not self.applies(subject):
            return []
        if self.takes == "all or none":
            if not all(_meets(self.push, subject, neighbour) for neighbour in subject.consumers):
                return []
            found = list(subject.consumers)
            return found if allowed is None or allowed(subject, found) == found else []

        found = []
        if self.push:
            found += [neighbour for neighbour in subject.consumers if _meets(self.push, subject, neighbour)]
        if self.pull:
            found += [neighbour for neighbour in subject.producers if _meets(self.pull, subject, neighbour)]
        if self.takes == "lowest":
            found.sort(key=lambda neighbour: neighbour.pattern)
        if allowed:
            found = allowed(subject, found)
        return found if self.takes == "every" else found[:1]

    def checks(self, subject: Group, neighbour: Group) -> Iterator[Check]:
        title = str(self)
        conditions = self.push if neighbour in subject.consumers else self.pull
        for condition in (*conditions, c.FITS):
            yield Check(title, condition.label, condition.holds(subject, neighbour), condition.fact(subject, neighbour))


def _meets(conditions: tuple[Condition, ...], subject: Group, neighbour: Group) -> bool:
    for condition in conditions:  # noqa: SIM110  (a generator would double the planner's time)
        if not condition.holds(subject, neighbour):
            return False
    return True


def within_limit(subject: Group, candidates: list[Group]) -> list[Group]:
    """The candidates, or the smallest of them where all would make the area too large."""
    room = c.MAX_AREA - len(subject.ops)
    if sum(len(neighbour.ops) for neighbour in candidates) <= room:
        return candidates
    kept = []
    for candidate in sorted(candidates, key=lambda neighbour: len(neighbour.ops)):
        room -= len(candidate.ops)
        if room < 0:
            break
        kept.append(candidate)
    return kept


def _pointwise(subject: Group) -> bool:
    return subject.pattern in (Pattern.ELEMWISE, Pattern.BROADCAST)


def _reduce(subject: Group) -> bool:
    return subject.pattern is Pattern.REDUCE


def _led_by(*operators: str) -> Callable[[Group], bool]:
    return lambda subject: subject.dominant.operator in operators


def _lone(*operators: str) -> Callable[[Group], bool]:
    return lambda subject: len(subject.ops) == 1 and subject.dominant.operator in operators


_ELEMWISE = (c.LIGHT, c.ELEMWISE_EDGE, c.SAME_SHAPE, c.SAFE)
_REDUCE = (c.SIMPLE, c.SHORT_PRODUCER, c.NO_BROADCAST_EDGE, c.PRECISE, c.SAFE)
_BROADCAST = (c.INNER_SUBJECT, c.SHORT_SUBJECT, c.TAKES_POINTWISE, c.CONSUMERS_ALIKE, c.SAFE)
_STITCH = (c.LARGE, c.STITCHABLE, c.LIGHT_EDGE, c.ONE_REDUCE_AHEAD, c.SAME_ROWS, c.LARGE_CROSSING, c.SAFE)

# MindSpore makes no cycle check in this rule, and so can give cyclic plans.
SCATTER_PROLOGUE = Rule(
    9, "scatter prologue", _lone(*c.SCATTERS), pull=(c.LIGHT, c.FEEDS_SCATTER, c.SAFE), takes="first"
)
STITCH = Rule(12, "stitch", _reduce, push=_STITCH)

RULES = (
    Rule(
        1,
        "reshape",
        lambda subject: subject.pattern is Pattern.RESHAPE,
        push=(c.LIGHT, c.SAFE),
        pull=(c.LIGHT, c.INNER_PRODUCER, c.SOLE_USE, c.SAFE),
        takes="lowest",
    ),
    Rule(2, "elemwise depth", _pointwise, pull=(c.ONE_TO_ONE, *_ELEMWISE)),
    Rule(3, "elemwise width", _pointwise, pull=_ELEMWISE),
    Rule(4, "reduce depth", _reduce, pull=(c.ONE_TO_ONE, *_REDUCE)),
    Rule(5, "reduce width", _reduce, pull=_REDUCE),
    Rule(6, "broadcast depth", _pointwise, push=(c.ONE_TO_ONE, *_BROADCAST), takes="all or none"),
    Rule(7, "broadcast width", _pointwise, push=_BROADCAST, takes="all or none"),
    Rule(8, "strided slice", _led_by("StridedSlice"), pull=(c.LIGHT, c.SOLE_CONSUMER, c.INNER_PRODUCER)),
    SCATTER_PROLOGUE,
    Rule(10, "gather epilogue", _led_by(*c.GATHERS), push=(c.ONE_SCATTER, c.KEEPS_GATHER_SHAPE, c.SAFE), takes="first"),
    Rule(
        11,
        "reduce epilogue",
        _reduce,
        push=(c.ONE_REDUCE, c.NOT_ATOMIC, c.NOT_HUGE, c.NOT_BARRED, c.LIGHT, c.LIGHT_EDGE, c.SAFE),
    ),
    STITCH,
    Rule(13, "transpose prologue", _lone("Transpose"), pull=(c.LIGHT, c.SAFE)),
)
