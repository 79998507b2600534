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
    """Merges an area that it `applies` to with producers that meet `pull`, or consumers that meet `push`."""

    number: int
    name: str
    applies: Callable[[Group], bool]
    pull: tuple[Condition, ...] = ()
    push: tuple[Condition, ...] = ()
    takes: Literal["every", "first", "lowest", "all or none"] = "every"

    def __str__(self) -> str:
        return f"rule {self.number}, {self.name}"

    def candidates(self, s: Group, allowed: Callable[[Group, list[Group]], list[Group]] | None = None) -> list[Group]:
        if not self.applies(s):
            return []
        if self.takes == "all or none":
            found = list(s.consumers) if all(_meets(self.push, s, n) for n in s.consumers) else []
            return found if not allowed or allowed(s, found) == found else []
        found = [n for n in s.consumers if _meets(self.push, s, n)] if self.push else []
        found += [n for n in s.producers if _meets(self.pull, s, n)] if self.pull else []
        if self.takes == "lowest":
            found.sort(key=lambda n: n.pattern)
        found = allowed(s, found) if allowed else found
        return found if self.takes == "every" else found[:1]

    def checks(self, s: Group, n: Group) -> Iterator[Check]:
        title = str(self)
        for condition in (*(self.push if n in s.consumers else self.pull), c.FITS):
            yield Check(title, condition.label, condition.holds(s, n), condition.fact(s, n))


def _meets(conditions: tuple[Condition, ...], s: Group, n: Group) -> bool:
    for condition in conditions:  # noqa: SIM110  (a generator would double the planner's time)
        if not condition.holds(s, n):
            return False
    return True


def within_limit(s: Group, candidates: list[Group]) -> list[Group]:
    """The candidates, or the smallest of them where all would make the area too large."""
    room = c.MAX_AREA - len(s.ops)
    if sum(len(n.ops) for n in candidates) <= room:
        return candidates
    return [n for n in sorted(candidates, key=lambda n: len(n.ops)) if (room := room - len(n.ops)) >= 0]


def _pointwise(s: Group) -> bool:
    return Pattern.ELEMWISE <= s.pattern <= Pattern.BROADCAST


def _reduce(s: Group) -> bool:
    return s.pattern is Pattern.REDUCE


def _led_by(*operators: str, alone: bool = False) -> Callable[[Group], bool]:
    return lambda s: s.ops[0].operator in operators and not (alone and len(s.ops) > 1)


_ELEMWISE = (c.LIGHT, c.ELEMWISE_EDGE, c.SAME_SHAPE, c.SAFE)
_REDUCE = (c.SIMPLE, c.SHORT_PRODUCER, c.NO_BROADCAST_EDGE, c.PRECISE, c.SAFE)
_BROADCAST = (c.INNER_SUBJECT, c.SHORT_SUBJECT, c.TAKES_POINTWISE, c.CONSUMERS_ALIKE, c.SAFE)
_STITCH = (c.LARGE, c.STITCHABLE, c.LIGHT_EDGE, c.ONE_REDUCE_AHEAD, c.SAME_ROWS, c.LARGE_CROSSING, c.SAFE)

RULES = (
    Rule(
        1,
        "reshape",
        lambda s: s.pattern is Pattern.RESHAPE,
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
    # MindSpore makes no cycle check in rule 9, and so can give cyclic plans.
    Rule(
        9, "scatter prologue", _led_by(*c.SCATTERS, alone=True), pull=(c.LIGHT, c.FEEDS_SCATTER, c.SAFE), takes="first"
    ),
    Rule(10, "gather epilogue", _led_by(*c.GATHERS), push=(c.ONE_SCATTER, c.KEEPS_GATHER_SHAPE, c.SAFE), takes="first"),
    Rule(
        11,
        "reduce epilogue",
        _reduce,
        push=(c.ONE_REDUCE, c.NOT_ATOMIC, c.NOT_HUGE, c.NOT_BARRED, c.LIGHT, c.LIGHT_EDGE, c.SAFE),
    ),
    Rule(12, "stitch", _reduce, push=_STITCH),
    Rule(13, "transpose prologue", _led_by("Transpose", alone=True), pull=(c.LIGHT, c.SAFE)),
)
SCATTER_PROLOGUE, STITCH = RULES[8], RULES[11]
