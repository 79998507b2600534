"""What the rules test. `s` is the area that a rule looks at, and `n` a neighbour that it might merge with."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

from gkviz.ir.dag import reachable
from gkviz.ir.types import Shape
from gkviz.ir.words import count, listing
from gkviz.planning.mindspore.areas import ATOMIC_ROW, Group
from gkviz.planning.mindspore.ops import Op, Pattern

MAX_AREA = 200
MAX_PROLOGUE = 20
HALF_GUARD = 10
LARGE_REDUCE = 12_288
STITCH_ROWS = 8192
STITCH_ELEMENTS = 1_048_576

GATHERS = ("Gather", "GatherNd")
SCATTERS = ("TensorScatterAdd", "UnsortedSegmentSum")


class Condition(NamedTuple):
    label: str
    holds: Callable[[Group, Group], bool]
    fact: Callable[[Group, Group], str]  # the values that it saw, as a clause


def relation(s: Group, n: Group) -> Pattern:
    return s.consumers[n] if n in s.consumers else s.producers[n]


def _is_safe(s: Group, n: Group) -> bool:
    return s.is_safe(n) if n in s.consumers else n.is_safe(s)


def _fan(s: Group, n: Group) -> tuple[int, int]:
    return (len(s.consumers), len(n.producers)) if n in s.consumers else (len(n.consumers), len(s.producers))


def _pattern(area: Group) -> str:
    nouns = {Pattern.REDUCE: "a reduction", Pattern.BROADCAST: "a broadcast", Pattern.RESHAPE: "a reshape"}
    return f"{area} is {nouns.get(area.pattern, area.pattern)}"


def _edge(s: Group, n: Group) -> str:
    producer, consumer = (s, n) if n in s.consumers else (n, s)
    how = {Pattern.ELEMWISE: "element by element", Pattern.UNKNOWN: "in a way that the model does not know"}
    return f"{consumer} reads {producer} {how.get(relation(s, n)) or f'through a {relation(s, n)}'}"


def _length(area: Group) -> str:
    return f"{area} has {count(len(area.ops), 'op')}"


def _output(area: Group) -> str:
    return f"{area} makes {'an' if area.is_output else 'no'} output of the cluster"


def _atomic(s: Group, n: Group) -> str:
    if s.reduce_count > 1:
        return f"{s} holds {s.reduce_count} reductions"
    if s.row is None:
        axes, last = list(s.dominant.axis), len(s.reduced.shape) - 1
        return f"the axes {axes} do not name the last one, {last}, so the rule expects an atomic reduce"
    if s.is_atomic:
        return f"the row has {s.row} elements; from {ATOMIC_ROW} up the rule expects an atomic reduce"
    return f"the row has {count(s.row, 'element')}; below {ATOMIC_ROW} the rule expects no atomic reduce"


def _barred(s: Group, n: Group) -> list[Op]:
    return [op for op in n.ops if op in s.barred]


def _feeds_scatter(s: Group, n: Group) -> bool:
    operands = s.dominant.operands
    return any(x.area is n for x in (operands[1:] if s.dominant.operator == "TensorScatterAdd" else operands[:2]))


def _keeps_gather_shape(s: Group, n: Group) -> bool:
    inside = {id(op): op for op in s.ops + n.ops if op.operator not in SCATTERS}
    for gather in (op for op in s.ops if op.operator in GATHERS):
        met = reachable([id(gather)], lambda key: (id(use) for use in inside[key].uses if id(use) in inside)) - {
            id(gather)
        }
        if any(inside[key].shape != gather.shape or inside[key].operator in GATHERS for key in met):
            return False
    return True


def _scatters(s: Group, n: Group) -> int:
    return sum(op.operator in SCATTERS for op in s.ops + n.ops)


def _crossing(s: Group, n: Group) -> list[Op]:
    made = set(s.ops)
    return [x for op in n.ops for x in op.operands if x in made]


def _row_prefixes(s: Group, n: Group) -> set[Shape | None]:
    read = {x for op in n.ops for x in op.operands}
    prefixes: set[Shape | None] = set()
    for op in _crossing(s, n) + [op for op in n.ops if op not in read]:
        products = enumerate(itertools.accumulate(op.shape, operator.mul), 1)
        prefixes.add(next((op.shape[:length] for length, product in products if product >= STITCH_ROWS), None))
    return prefixes


def _rows(s: Group, n: Group) -> str:
    if None in (prefixes := _row_prefixes(s, n)):
        return f"a tensor that crosses or comes out has fewer than {STITCH_ROWS:,} elements"
    return f"their row prefixes are {listing(sorted(str(list(prefix or ())) for prefix in prefixes))}"


def _stitched_kind(s: Group, n: Group) -> str:
    if n.pattern is Pattern.REDUCE:
        return f"{_pattern(n)} over {list(n.dominant.axis)}"
    return _pattern(n) + ", and a stitch needs a broadcast or a reduction" * (n.pattern is not Pattern.BROADCAST)


def _largest_crossing(s: Group, n: Group) -> int:
    return max((op.size for op in _crossing(s, n)), default=0)


SAFE = Condition(
    "merging makes no cycle",
    _is_safe,
    lambda s, n: f"{'no other' if _is_safe(s, n) else 'another'} path runs between the two areas",
)
FITS = Condition(
    f"together they have at most {MAX_AREA} ops",
    lambda s, n: len(s.ops) + len(n.ops) <= MAX_AREA,
    lambda s, n: f"together they have {len(s.ops) + len(n.ops)} ops, and the limit is {MAX_AREA}",
)
ONE_TO_ONE = Condition(
    "each is the other's only neighbour on that side",
    lambda s, n: _fan(s, n) == (1, 1),
    lambda s, n: "they have {} and {}".format(*_fan(s, n)),
)
LIGHT = Condition("the neighbour is no reduction, and not opaque", lambda s, n: n.is_light, lambda s, n: _pattern(n))
SIMPLE = Condition(
    "the producer is at most elementwise", lambda s, n: n.pattern <= Pattern.ELEMWISE, lambda s, n: _pattern(n)
)
ELEMWISE_EDGE = Condition("the edge is elementwise", lambda s, n: relation(s, n) is Pattern.ELEMWISE, _edge)
NO_BROADCAST_EDGE = Condition("the edge is no broadcast", lambda s, n: relation(s, n) is not Pattern.BROADCAST, _edge)
LIGHT_EDGE = Condition("the edge is at most a broadcast", lambda s, n: relation(s, n) <= Pattern.BROADCAST, _edge)
SAME_SHAPE = Condition(
    "both have one shape",
    lambda s, n: s.shape == n.shape,
    lambda s, n: f"their shapes are {list(n.shape)} and {list(s.shape)}",
)
INNER_PRODUCER = Condition("the producer makes no output", lambda s, n: not n.is_output, lambda s, n: _output(n))
INNER_SUBJECT = Condition("the producer makes no output", lambda s, n: not s.is_output, lambda s, n: _output(s))
SHORT_PRODUCER = Condition(
    f"the producer has at most {MAX_PROLOGUE} ops",
    lambda s, n: len(n.ops) <= MAX_PROLOGUE,
    lambda s, n: f"{_length(n)}, and the limit is {MAX_PROLOGUE}",
)
SHORT_SUBJECT = Condition(
    SHORT_PRODUCER.label, lambda s, n: SHORT_PRODUCER.holds(n, s), lambda s, n: SHORT_PRODUCER.fact(n, s)
)
SOLE_CONSUMER = Condition(
    "the producer has no other consumer",
    lambda s, n: len(n.consumers) == 1,
    lambda s, n: f"{n} has {count(len(n.consumers), 'consumer')}",
)
SOLE_USE = Condition(
    "the reshape is its operand's only use",
    lambda s, n: bool(s.dominant.operands) and len(s.reduced.uses) == 1,
    lambda s, n: f"{s.reduced.node.label} has {count(len(s.reduced.uses), 'use')}",
)
PRECISE = Condition(
    f"no float16 output of {HALF_GUARD} or more ops feeds an atomic reduce",
    lambda s, n: not (n.is_output and len(n.ops) >= HALF_GUARD and s.reduced.dtype == "float16" and s.is_atomic),
    lambda s, n: (
        f"{_length(n)}, makes {'an' if n.is_output else 'no'} output, "
        f"and feeds {s.reduced.dtype} to {'an atomic' if s.is_atomic else 'a plain'} reduce"
    ),
)
TAKES_POINTWISE = Condition(
    "the consumer is light, or a reduction that reads an elementwise area directly",
    lambda s, n: (
        relation(s, n) <= Pattern.BROADCAST
        if n.is_light
        else n.pattern is Pattern.REDUCE and relation(s, n) <= Pattern.ELEMWISE and s.pattern is Pattern.ELEMWISE
    ),
    lambda s, n: f"{_pattern(n)}, and {_edge(s, n).replace(str(n), 'it', 1)}",
)
CONSUMERS_ALIKE = Condition(
    "all consumers have one shape",
    lambda s, n: all(other.shape == n.shape for other in s.consumers),
    lambda s, n: (
        f"the consumers of {s} have the shapes {listing(dict.fromkeys(str(list(c.shape)) for c in s.consumers))}"
    ),
)
FEEDS_SCATTER = Condition(
    "the producer makes an operand that the scatter can absorb",
    _feeds_scatter,
    lambda s, n: f"{n} makes {'such an' if _feeds_scatter(s, n) else 'another'} operand of {s}",
)
ONE_SCATTER = Condition(
    "together they hold at most one scatter",
    lambda s, n: _scatters(s, n) <= 1,
    lambda s, n: f"together they hold {count(_scatters(s, n), 'scatter')}",
)
KEEPS_GATHER_SHAPE = Condition(
    "what follows the gather keeps its shape, and is no gather",
    _keeps_gather_shape,
    lambda s, n: (
        f"what follows the gather {'keeps' if _keeps_gather_shape(s, n) else 'gathers again, or leaves'} "
        f"its shape, {list(s.shape)}"
    ),
)
ONE_REDUCE = Condition(
    "the producer holds one reduction",
    lambda s, n: s.reduce_count <= 1,
    lambda s, n: f"{s} holds {count(s.reduce_count, 'reduction')}",
)
NOT_ATOMIC = Condition("the reduction is not built with atomic adds", lambda s, n: not s.is_atomic, _atomic)
NOT_HUGE = Condition(
    f"it does not reduce more than {LARGE_REDUCE:,} elements to one",
    lambda s, n: s.dominant.size != 1 or s.reduced.size <= LARGE_REDUCE,
    lambda s, n: f"{s} reduces {count(s.reduced.size, 'element')} to {s.dominant.size:,}",
)
NOT_BARRED = Condition(
    "the consumer does not broadcast or reduce the reduced value",
    lambda s, n: s.barred.isdisjoint(n.ops),
    lambda s, n: (
        f"{listing(op.node.label for op in _barred(s, n)) or 'no op'} spreads or reduces the reduced value again"
    ),
)
LARGE = Condition(
    f"it reduces at least {LARGE_REDUCE:,} elements to more than one",
    lambda s, n: s.reduced.size >= LARGE_REDUCE and s.dominant.size > 1,
    NOT_HUGE.fact,
)
STITCHABLE = Condition(
    "the consumer is a broadcast, or a reduction over the same axes",
    lambda s, n: n.pattern is Pattern.BROADCAST or (n.pattern is Pattern.REDUCE and n.dominant.axis == s.dominant.axis),
    _stitched_kind,
)
ONE_REDUCE_AHEAD = Condition(
    "the consumer holds at most one reduction", lambda s, n: ONE_REDUCE.holds(n, s), lambda s, n: ONE_REDUCE.fact(n, s)
)
SAME_ROWS = Condition(
    f"what crosses and what comes out share a prefix of at least {STITCH_ROWS:,} rows",
    lambda s, n: len(prefixes := _row_prefixes(s, n)) == 1 and None not in prefixes,
    _rows,
)
LARGE_CROSSING = Condition(
    f"a tensor of at least {STITCH_ELEMENTS:,} elements crosses",
    lambda s, n: _largest_crossing(s, n) >= STITCH_ELEMENTS,
    lambda s, n: f"the largest tensor that crosses has {count(_largest_crossing(s, n), 'element')}",
)
