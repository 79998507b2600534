"""The model's areas, and what merging does to them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gkviz.ir.dag import Contraction
from gkviz.ir.types import Shape
from gkviz.planning.mindspore.ops import Op, Pattern

ATOMIC_ROW = 1024


@dataclass(eq=False)
class Group:
    """An area in the making. Its maps keep the order in which neighbours were added, and the rules follow it."""

    place: int  # in the area list; -1 for a chain on trial for recomputing
    ops: list[Op]  # the dominant op first
    pattern: Pattern
    paths: Contraction
    is_output: bool = False
    is_basic: bool = False
    producers: dict[Group, Pattern] = field(default_factory=dict)
    consumers: dict[Group, Pattern] = field(default_factory=dict)
    barred: set[Op] = field(default_factory=set)
    stitched: set[str] = field(default_factory=set)

    @property
    def dominant(self) -> Op:
        return self.ops[0]

    @property
    def resident(self) -> Op:
        """An op whose home is this area."""
        return next(op for op in self.ops if not op.is_copy)

    @property
    def shape(self) -> Shape:
        return self.ops[0].shape

    @property
    def is_light(self) -> bool:
        return self.pattern <= Pattern.BROADCAST

    @property
    def reduce_count(self) -> int:
        return sum(op.operator.startswith("Reduce") for op in self.ops)

    @property
    def reduced(self) -> Op:
        """What the dominant op reads."""
        return (self.dominant.operands or self.ops)[0]

    @property
    def row(self) -> int | None:
        """How many elements the dominant op reduces to one, if its axes name the last one. -1 does not."""
        shape, axes = self.reduced.shape, self.dominant.axis
        return (
            math.prod(shape[axis] for axis in axes if -len(shape) <= axis < len(shape))
            if len(shape) - 1 in axes
            else None
        )

    @property
    def is_atomic(self) -> bool:
        """Whether the model expects the reduction to use atomic adds, after which nothing can follow."""
        return not any("Reduce" in op.operator for op in self.ops[1:]) and (self.row is None or self.row >= ATOMIC_ROW)

    def is_safe(self, consumer: Group) -> bool:
        """Whether no other consumer leads to `consumer`, so that merging with it makes no cycle."""
        if len(self.consumers) == 1 or consumer.place < 0:
            return True
        others = (other.place for other in self.consumers if other is not consumer and other.place >= 0)
        return not self.paths.reaches(others, consumer.place)

    def absorb(self, producer: Group) -> None:
        relation = self.producers.pop(producer, Pattern.UNKNOWN)
        producer.consumers.pop(self, None)
        self.ops = producer.ops + self.ops if producer.pattern > self.pattern else self.ops + producer.ops
        self.pattern = max(self.pattern, producer.pattern, relation)
        for other, relation in producer.producers.items():
            del other.consumers[producer]
            if other is not self:
                link(other, self, relation)
        for other, relation in producer.consumers.items():
            del other.producers[producer]
            link(self, other, relation)
        self.is_basic &= self.pattern <= Pattern.RESHAPE
        self.is_output |= producer.is_output
        self.barred |= producer.barred
        self.stitched |= producer.stitched
        for op in producer.ops:
            op.area = self
        if producer.place >= 0:
            self.paths.merge(self.place, producer.place)

    def __str__(self) -> str:
        label = self.dominant.node.label
        return label if len(self.ops) == 1 else f"the area of {label}"


def link(producer: Group, consumer: Group, relation: Pattern) -> None:
    relation = max(relation, producer.consumers.get(consumer, relation))
    producer.consumers[consumer] = consumer.producers[producer] = relation


def start(ops: list[Op]) -> list[Group]:
    """An area for each op."""
    paths = Contraction({op.position: {x.position for x in op.operands if x.operator} for op in ops})
    for op in ops:
        op.area = Group(op.position, [op], op.pattern, paths, op.is_output, op.is_basic)
        op.area.producers = {x.area: op.relation(x) for x in op.operands if x.area}
    barred_from: dict[Op, set[Op]] = {}
    for op in reversed(ops):
        op.area.consumers = {use.area: use.relation(op) for use in reversed(op.uses)}
        # Ops that broadcast or reduce what follows from this one. A plain chain shares one set.
        onward = [{use} if use.relation(op) >= Pattern.BROADCAST else barred_from[use] for use in op.uses]
        barred_from[op] = onward[0] if len(onward) == 1 else set().union(*onward)
        if op.pattern is Pattern.REDUCE:
            op.area.barred = set(barred_from[op])
    return [op.area for op in ops]
