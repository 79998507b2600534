"""The model's areas, and what merging does to them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gkviz.ir.contraction import Contraction
from gkviz.ir.dag import reachable
from gkviz.ir.types import Shape
from gkviz.planning.mindspore.ops import Op, Pattern

ATOMIC_ROW = 1024  # from this many elements up, the model expects a row to be reduced with atomic adds
ON_TRIAL = -1  # the place of a chain that is being tried for recomputing


@dataclass(eq=False)
class Group:
    """An area in the making. Its maps keep the order in which neighbours were added, and the rules follow it."""

    place: int  # in the model's list of areas, or ON_TRIAL
    ops: list[Op]  # the dominant op first
    pattern: Pattern
    paths: Paths
    is_output: bool = False
    is_basic: bool = False
    producers: dict[Group, Pattern] = field(default_factory=dict)  # each with the relation on its edge
    consumers: dict[Group, Pattern] = field(default_factory=dict)
    # For each reduction here, the ops that broadcast or reduce what follows from it. Reductions may share a set.
    barred: set[frozenset[Op]] = field(default_factory=set)
    stitched: set[str] = field(default_factory=set)
    _consumer_shapes: list[Shape] | None = None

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
        """Whether it is at most a broadcast: neither a reduction nor opaque."""
        return self.pattern <= Pattern.BROADCAST

    @property
    def reduce_count(self) -> int:
        return sum(op.operator.startswith("Reduce") for op in self.ops)  # as MindSpore tells them

    @property
    def reduced(self) -> Op:
        """What the dominant op reads first, or itself if it reads only constants."""
        dominant = self.dominant
        return dominant.operands[0] if dominant.operands else dominant

    @property
    def row(self) -> int | None:
        """How many elements the dominant op reduces to one, if its axes name the last one. -1 does not."""
        shape, axes = self.reduced.shape, self.dominant.axis
        rank = len(shape)
        if rank - 1 not in axes:
            return None
        return math.prod(shape[axis] for axis in axes if axis in range(-rank, rank))

    @property
    def is_atomic(self) -> bool:
        """Whether the model expects the reduction to use atomic adds, after which nothing can follow."""
        if any("Reduce" in op.operator for op in self.ops[1:]):
            return False
        return self.row is None or self.row >= ATOMIC_ROW

    @property
    def consumer_shapes(self) -> list[Shape]:
        """The distinct ones. They are kept, as a rule asks for them once for each consumer."""
        if self._consumer_shapes is None:
            self._consumer_shapes = list(dict.fromkeys(consumer.shape for consumer in self.consumers))
        return self._consumer_shapes

    def bars(self, op: Op) -> bool:
        return any(op in ops for ops in self.barred)

    def is_safe(self, consumer: Group) -> bool:
        """Whether no other consumer leads to `consumer`, so that merging with it makes no cycle."""
        if len(self.consumers) == 1 or consumer.place == ON_TRIAL:
            return True
        return not any(area is not consumer and area in self.consumers for area in self.paths.along(self, consumer))

    def link(self, consumer: Group, relation: Pattern) -> None:
        """Add an edge to a consumer. If there is one, it keeps its place and takes the higher relation."""
        relation = max(relation, self.consumers.get(consumer, relation))
        self.consumers[consumer] = relation
        consumer.producers[self] = relation
        self._consumer_shapes = None

    def unlink(self, consumer: Group) -> Pattern:
        """Remove the edge to a consumer, and return its relation."""
        del consumer.producers[self]
        self._consumer_shapes = None
        return self.consumers.pop(consumer)

    def absorb(self, producer: Group) -> None:
        """Take over a producer's ops and edges. The dominant op is that of the area with the higher pattern."""
        relation = producer.unlink(self) if producer in self.producers else Pattern.UNKNOWN
        if producer.pattern > self.pattern:
            self.ops = producer.ops + self.ops
            for other in self.producers:
                other._consumer_shapes = None
        else:
            self.ops = self.ops + producer.ops
        self.pattern = max(self.pattern, producer.pattern, relation)
        for other in list(producer.producers):
            relation = other.unlink(producer)
            if other is not self:
                other.link(self, relation)
        for other in list(producer.consumers):
            self.link(other, producer.unlink(other))
        self.is_basic = self.is_basic and self.pattern <= Pattern.RESHAPE
        self.is_output = self.is_output or producer.is_output
        self.barred |= producer.barred
        self.stitched |= producer.stitched
        for op in producer.ops:
            op.area = self
        if producer.place != ON_TRIAL:
            self.paths.merge(self, producer)

    def __str__(self) -> str:
        label = self.dominant.node.label
        return label if len(self.ops) == 1 else f"the area of {label}"


class Paths:
    """Which areas lead to which, by the edges that the ops had at the start.

    Recomputing takes an edge from the areas, but not from here. So a merge may close a cycle here, and then all the
    areas on it share one vertex.
    """

    def __init__(self, ops: Sequence[Op]) -> None:
        producers = {op.position: {operand.position for operand in op.operands if operand.operator} for op in ops}
        self._vertices = Contraction(producers)
        self._areas: dict[int, set[Group]] = {op.position: set() for op in ops}  # by vertex

    def add(self, area: Group) -> None:
        self._areas[area.place].add(area)

    def along(self, producer: Group, consumer: Group) -> Iterator[Group]:
        """The areas on the paths from one to another, both ends included."""
        for end in (producer, consumer):
            yield from self._areas[self._vertices.group(end.place)]
        for vertex in self._vertices.between(producer.place, consumer.place):
            yield from self._areas[vertex]

    def downstream(self, area: Group) -> Iterator[Group]:
        """An area, and all that it leads to."""
        for vertex in reachable([self._vertices.group(area.place)], self._vertices.successors):
            yield from self._areas[vertex]

    def merge(self, kept: Group, absorbed: Group) -> None:
        joined = self._vertices.merge(kept.place, absorbed.place)
        areas = set().union(*(self._areas.pop(vertex) for vertex in joined))
        self._areas[self._vertices.group(kept.place)] = areas - {absorbed}


def start(ops: list[Op]) -> list[Group]:
    """An area for each op."""
    paths = Paths(ops)
    barred = _barred_ops(ops)
    for op in ops:
        op.area = Group(op.position, [op], op.pattern, paths, is_output=op.is_output, is_basic=op.is_basic)
        op.area.producers = {operand.area: op.relation(operand) for operand in op.operands if operand.area}
        if op.pattern is Pattern.REDUCE:
            op.area.barred = {barred[op]}
        paths.add(op.area)
    for op in ops:
        op.area.consumers = {use.area: use.relation(op) for use in reversed(op.uses)}
    return [op.area for op in ops]


def _barred_ops(ops: Sequence[Op]) -> dict[Op, frozenset[Op]]:
    """For each reduction, the first op on each path from it that broadcasts or reduces. Other ops may have entries."""

    def spreads(use: Op, operand: Op) -> bool:
        return use.relation(operand) >= Pattern.BROADCAST

    needed = {op for op in ops if op.pattern is Pattern.REDUCE}
    for op in ops:
        if op in needed:
            needed.update(use for use in op.uses if not spreads(use, op))
    barred: dict[Op, frozenset[Op]] = {}
    for op in reversed(ops):
        if op in needed:
            onward = [frozenset([use]) if spreads(use, op) else barred[use] for use in op.uses]
            barred[op] = onward[0] if len(onward) == 1 else frozenset().union(*onward)  # a plain chain shares one set
    return barred


class EdgeFinder:
    """Names the edge between two areas by two ops. It keeps what it has found, so the areas must not change."""

    def __init__(self) -> None:
        self._out_of: dict[Group, dict[Group, tuple[Op, Op]]] = {}
        self._into: dict[Group, dict[Group, tuple[Op, Op]]] = {}

    def between(self, producer: Group, consumer: Group) -> tuple[Op, Op]:
        """An op of each area, such that the second reads the first. It searches the area with fewer ops."""
        if len(producer.ops) < len(consumer.ops):
            edge = self._edges_out_of(producer).get(consumer)
        else:
            edge = self._edges_into(consumer).get(producer)
        return edge or (producer.dominant, consumer.dominant)

    def _edges_out_of(self, producer: Group) -> dict[Group, tuple[Op, Op]]:
        if producer not in self._out_of:
            edges = self._out_of[producer] = {}
            for op in producer.ops:
                for use in op.uses:
                    edges.setdefault(use.area, (op, use))
        return self._out_of[producer]

    def _edges_into(self, consumer: Group) -> dict[Group, tuple[Op, Op]]:
        if consumer not in self._into:
            edges = self._into[consumer] = {}
            for op in consumer.ops:
                for operand in op.operands:
                    edges.setdefault(operand.area, (operand, op))
        return self._into[consumer]
