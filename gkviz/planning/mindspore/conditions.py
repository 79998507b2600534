"""What the rules test, of the subject that a rule looks at and a neighbour that it might merge with."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from gkviz.ir.dag import reachable
from gkviz.ir.types import Shape
from gkviz.ir.words import count, listing
from gkviz.planning.mindspore.areas import ATOMIC_ROW, Group
from gkviz.planning.mindspore.ops import Op, Pattern

MAX_AREA = 200  # ops
MAX_PROLOGUE = 20  # ops that may be merged into a reduction, or pushed into consumers
HALF_GUARD = 10  # ops; a float16 output with this many stays out of an atomic reduce, for precision
LARGE_REDUCE = 12_288  # elements
STITCH_ROWS = 8192
STITCH_ELEMENTS = 1_048_576

GATHERS = ("Gather", "GatherNd")
SCATTERS = ("TensorScatterAdd", "UnsortedSegmentSum")


class Condition(NamedTuple):
    label: str
    holds: Callable[[Group, Group], bool]
    fact: Callable[[Group, Group], str]  # the values that it saw, as a clause


def _ends(subject: Group, neighbour: Group) -> tuple[Group, Group]:
    """The producer, and then the consumer."""
    return (subject, neighbour) if neighbour in subject.consumers else (neighbour, subject)


def relation(subject: Group, neighbour: Group) -> Pattern:
    return subject.consumers[neighbour] if neighbour in subject.consumers else subject.producers[neighbour]


def _is_safe(subject: Group, neighbour: Group) -> bool:
    producer, consumer = _ends(subject, neighbour)
    return producer.is_safe(consumer)


def _fan(subject: Group, neighbour: Group) -> tuple[int, int]:
    """How many consumers the producer has, and how many producers the consumer has."""
    producer, consumer = _ends(subject, neighbour)
    return len(producer.consumers), len(consumer.producers)


def _pattern(area: Group) -> str:
    nouns = {Pattern.REDUCE: "a reduction", Pattern.BROADCAST: "a broadcast", Pattern.RESHAPE: "a reshape"}
    return f"{area} is {nouns.get(area.pattern, area.pattern)}"


def _manner(subject: Group, neighbour: Group) -> str:
    """How the consumer reads the producer."""
    pattern = relation(subject, neighbour)
    if pattern is Pattern.ELEMWISE:
        return "element by element"
    if pattern is Pattern.UNKNOWN:
        return "in a way that the model does not know"
    return f"through a {pattern}"


def _edge(subject: Group, neighbour: Group) -> str:
    producer, consumer = _ends(subject, neighbour)
    return f"{consumer} reads {producer} {_manner(subject, neighbour)}"


def _length(area: Group) -> str:
    return f"{area} has {count(len(area.ops), 'op')}"


def _output(area: Group) -> str:
    return f"{area} makes {'an' if area.is_output else 'no'} output of the cluster"


def _atomic(subject: Group, neighbour: Group) -> str:
    if subject.reduce_count > 1:
        return f"{subject} holds {subject.reduce_count} reductions"
    if subject.row is None:
        axes, last = list(subject.dominant.axis), len(subject.reduced.shape) - 1
        return f"the axes {axes} do not name the last one, {last}, so the rule expects an atomic reduce"
    if subject.is_atomic:
        return f"the row has {subject.row} elements; from {ATOMIC_ROW} up the rule expects an atomic reduce"
    return f"the row has {count(subject.row, 'element')}; below {ATOMIC_ROW} the rule expects no atomic reduce"


def _barred(subject: Group, neighbour: Group) -> list[Op]:
    return [op for op in neighbour.ops if subject.bars(op)]


def _spreading(subject: Group, neighbour: Group) -> str:
    ops = listing(op.node.label for op in _barred(subject, neighbour))
    return f"{ops or 'no op'} spreads or reduces the reduced value again"


def _is_precise(subject: Group, neighbour: Group) -> bool:
    is_long_output = neighbour.is_output and len(neighbour.ops) >= HALF_GUARD
    return not (is_long_output and subject.reduced.dtype == "float16" and subject.is_atomic)


def _precision(subject: Group, neighbour: Group) -> str:
    output = "an output" if neighbour.is_output else "no output"
    reduce = "an atomic reduce" if subject.is_atomic else "a plain reduce"
    return f"{_length(neighbour)}, makes {output}, and feeds {subject.reduced.dtype} to {reduce}"


def _takes_pointwise(subject: Group, neighbour: Group) -> bool:
    if neighbour.is_light:
        return relation(subject, neighbour) <= Pattern.BROADCAST
    return (
        neighbour.pattern is Pattern.REDUCE
        and subject.pattern is Pattern.ELEMWISE
        and relation(subject, neighbour) <= Pattern.ELEMWISE
    )


def _consumer_shapes(subject: Group, neighbour: Group) -> str:
    return (
        f"the consumers of {subject} have the shapes {listing(str(list(shape)) for shape in subject.consumer_shapes)}"
    )


def _feeds_scatter(subject: Group, neighbour: Group) -> bool:
    """Whether the neighbour makes the scatter's indices or its updates."""
    scatter = subject.dominant
    fusible = scatter.operands[1:] if scatter.operator == "TensorScatterAdd" else scatter.operands[:2]
    return any(operand.area is neighbour for operand in fusible)


def _keeps_gather_shape(subject: Group, neighbour: Group) -> bool:
    """Whether each op of the two areas that follows a gather, up to any scatter, has its shape and is not a gather."""
    inside = {id(op): op for op in subject.ops + neighbour.ops if op.operator not in SCATTERS}

    def uses_inside(key: int) -> list[int]:
        return [id(use) for use in inside[key].uses if id(use) in inside]

    for gather in subject.ops:
        if gather.operator in GATHERS:
            followers = (inside[key] for key in reachable(uses_inside(id(gather)), uses_inside))
            if any(op.shape != gather.shape or op.operator in GATHERS for op in followers):
                return False
    return True


def _after_gather(subject: Group, neighbour: Group) -> str:
    if _keeps_gather_shape(subject, neighbour):
        return f"what follows the gather keeps its shape, {list(subject.shape)}"
    return f"what follows the gather gathers again, or leaves its shape, {list(subject.shape)}"


def _scatters(subject: Group, neighbour: Group) -> int:
    return sum(op.operator in SCATTERS for op in subject.ops + neighbour.ops)


def _crossing(subject: Group, neighbour: Group) -> list[Op]:
    """The subject's ops that the neighbour reads."""
    made = set(subject.ops)
    return [operand for op in neighbour.ops for operand in op.operands if operand in made]


def _row_prefix(shape: Shape) -> Shape | None:
    """The fewest leading axes that hold STITCH_ROWS rows, or None if the whole tensor has fewer elements."""
    rows = 1
    for length, size in enumerate(shape, 1):
        rows *= size
        if rows >= STITCH_ROWS:
            return shape[:length]
    return None


def _row_prefixes(subject: Group, neighbour: Group) -> set[Shape | None]:
    """Those of the tensors that cross to the neighbour, and of those that come out of it."""
    read = {operand for op in neighbour.ops for operand in op.operands}
    results = [op for op in neighbour.ops if op not in read]
    return {_row_prefix(op.shape) for op in _crossing(subject, neighbour) + results}


def _has_same_rows(subject: Group, neighbour: Group) -> bool:
    prefixes = _row_prefixes(subject, neighbour)
    return len(prefixes) == 1 and None not in prefixes


def _rows(subject: Group, neighbour: Group) -> str:
    prefixes = _row_prefixes(subject, neighbour)
    if None in prefixes:
        return f"a tensor that crosses or comes out has fewer than {STITCH_ROWS:,} elements"
    texts = sorted(str(list(prefix)) for prefix in prefixes if prefix)
    return f"their row prefixes are {listing(texts)}"


def _is_stitchable(subject: Group, neighbour: Group) -> bool:
    if neighbour.pattern is Pattern.REDUCE:
        return neighbour.dominant.axis == subject.dominant.axis
    return neighbour.pattern is Pattern.BROADCAST


def _stitched_kind(subject: Group, neighbour: Group) -> str:
    if neighbour.pattern is Pattern.REDUCE:
        return f"{_pattern(neighbour)} over {list(neighbour.dominant.axis)}"
    if neighbour.pattern is Pattern.BROADCAST:
        return _pattern(neighbour)
    return f"{_pattern(neighbour)}, and a stitch needs a broadcast or a reduction"


def _largest_crossing(subject: Group, neighbour: Group) -> int:
    return max((op.size for op in _crossing(subject, neighbour)), default=0)


def _swapped(label: str, condition: Condition) -> Condition:
    """The same test, with the subject and the neighbour in each other's place."""
    return Condition(
        label,
        lambda subject, neighbour: condition.holds(neighbour, subject),
        lambda subject, neighbour: condition.fact(neighbour, subject),
    )


SAFE = Condition(
    "merging makes no cycle",
    _is_safe,
    lambda subject, neighbour: (
        f"{'no other' if _is_safe(subject, neighbour) else 'another'} path runs between the two areas"
    ),
)
FITS = Condition(
    f"together they have at most {MAX_AREA} ops",
    lambda subject, neighbour: len(subject.ops) + len(neighbour.ops) <= MAX_AREA,
    lambda subject, neighbour: (
        f"together they have {len(subject.ops) + len(neighbour.ops)} ops, and the limit is {MAX_AREA}"
    ),
)
ONE_TO_ONE = Condition(
    "each is the other's only neighbour on that side",
    lambda subject, neighbour: _fan(subject, neighbour) == (1, 1),
    lambda subject, neighbour: "they have {} and {}".format(*_fan(subject, neighbour)),
)
LIGHT = Condition(
    "the neighbour is no reduction, and not opaque",
    lambda subject, neighbour: neighbour.is_light,
    lambda subject, neighbour: _pattern(neighbour),
)
SIMPLE = Condition(
    "the producer is at most elementwise",
    lambda subject, neighbour: neighbour.pattern <= Pattern.ELEMWISE,
    lambda subject, neighbour: _pattern(neighbour),
)
ELEMWISE_EDGE = Condition(
    "the edge is elementwise", lambda subject, neighbour: relation(subject, neighbour) is Pattern.ELEMWISE, _edge
)
NO_BROADCAST_EDGE = Condition(
    "the edge is no broadcast", lambda subject, neighbour: relation(subject, neighbour) is not Pattern.BROADCAST, _edge
)
LIGHT_EDGE = Condition(
    "the edge is at most a broadcast",
    lambda subject, neighbour: relation(subject, neighbour) <= Pattern.BROADCAST,
    _edge,
)
SAME_SHAPE = Condition(
    "both have one shape",
    lambda subject, neighbour: subject.shape == neighbour.shape,
    lambda subject, neighbour: f"their shapes are {list(neighbour.shape)} and {list(subject.shape)}",
)
INNER_PRODUCER = Condition(
    "the producer makes no output",
    lambda subject, neighbour: not neighbour.is_output,
    lambda subject, neighbour: _output(neighbour),
)
INNER_SUBJECT = Condition(
    "the producer makes no output",
    lambda subject, neighbour: not subject.is_output,
    lambda subject, neighbour: _output(subject),
)
SHORT_PRODUCER = Condition(
    f"the producer has at most {MAX_PROLOGUE} ops",
    lambda subject, neighbour: len(neighbour.ops) <= MAX_PROLOGUE,
    lambda subject, neighbour: f"{_length(neighbour)}, and the limit is {MAX_PROLOGUE}",
)
SHORT_SUBJECT = _swapped(SHORT_PRODUCER.label, SHORT_PRODUCER)
SOLE_CONSUMER = Condition(
    "the producer has no other consumer",
    lambda subject, neighbour: len(neighbour.consumers) == 1,
    lambda subject, neighbour: f"{neighbour} has {count(len(neighbour.consumers), 'consumer')}",
)
SOLE_USE = Condition(
    "the reshape is its operand's only use",
    lambda subject, neighbour: bool(subject.dominant.operands) and len(subject.reduced.uses) == 1,
    lambda subject, neighbour: f"{subject.reduced.node.label} has {count(len(subject.reduced.uses), 'use')}",
)
PRECISE = Condition(f"no float16 output of {HALF_GUARD} or more ops feeds an atomic reduce", _is_precise, _precision)
TAKES_POINTWISE = Condition(
    "the consumer is light, or a reduction that reads an elementwise area directly",
    _takes_pointwise,
    lambda subject, neighbour: f"{_pattern(neighbour)}, and it reads {subject} {_manner(subject, neighbour)}",
)
CONSUMERS_ALIKE = Condition(
    "all consumers have one shape", lambda subject, neighbour: len(subject.consumer_shapes) == 1, _consumer_shapes
)
FEEDS_SCATTER = Condition(
    "the producer makes an operand that the scatter can absorb",
    _feeds_scatter,
    lambda subject, neighbour: (
        f"{neighbour} makes {'such an' if _feeds_scatter(subject, neighbour) else 'another'} operand of {subject}"
    ),
)
ONE_SCATTER = Condition(
    "together they hold at most one scatter",
    lambda subject, neighbour: _scatters(subject, neighbour) <= 1,
    lambda subject, neighbour: f"together they hold {count(_scatters(subject, neighbour), 'scatter')}",
)
KEEPS_GATHER_SHAPE = Condition(
    "what follows the gather keeps its shape, and is no gather", _keeps_gather_shape, _after_gather
)
ONE_REDUCE = Condition(
    "the producer holds one reduction",
    lambda subject, neighbour: subject.reduce_count <= 1,
    lambda subject, neighbour: f"{subject} holds {count(subject.reduce_count, 'reduction')}",
)
NOT_ATOMIC = Condition(
    "the reduction is not built with atomic adds", lambda subject, neighbour: not subject.is_atomic, _atomic
)
NOT_HUGE = Condition(
    f"it does not reduce more than {LARGE_REDUCE:,} elements to one",
    lambda subject, neighbour: subject.dominant.size != 1 or subject.reduced.size <= LARGE_REDUCE,
    lambda subject, neighbour: (
        f"{subject} reduces {count(subject.reduced.size, 'element')} to {subject.dominant.size:,}"
    ),
)
NOT_BARRED = Condition(
    "the consumer does not broadcast or reduce the reduced value",
    lambda subject, neighbour: not _barred(subject, neighbour),
    _spreading,
)
LARGE = Condition(
    f"it reduces at least {LARGE_REDUCE:,} elements to more than one",
    lambda subject, neighbour: subject.reduced.size >= LARGE_REDUCE and subject.dominant.size > 1,
    NOT_HUGE.fact,
)
STITCHABLE = Condition("the consumer is a broadcast, or a reduction over the same axes", _is_stitchable, _stitched_kind)
ONE_REDUCE_AHEAD = _swapped("the consumer holds at most one reduction", ONE_REDUCE)
SAME_ROWS = Condition(
    f"what crosses and what comes out share a prefix of at least {STITCH_ROWS:,} rows", _has_same_rows, _rows
)
LARGE_CROSSING = Condition(
    f"a tensor of at least {STITCH_ELEMENTS:,} elements crosses",
    lambda subject, neighbour: _largest_crossing(subject, neighbour) >= STITCH_ELEMENTS,
    lambda subject, neighbour: (
        f"the largest tensor that crosses has {count(_largest_crossing(subject, neighbour), 'element')}"
    ),
)
