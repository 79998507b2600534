"""What a set of ops costs as one kernel. The code generator's own scheduler gives the answer."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import NamedTuple

from gkviz.ir import InputError, Node
from gkviz.kernels.kernel import Kernel
from gkviz.kernels.schedule import Schedule, schedule
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise
from gkviz.planning.planner import OpGraph
from gkviz.program.random_inputs import nominal

# A nominal device, between a CPU and a GPU, so that a plan does not depend on where it is made.
SECONDS_PER_LAUNCH, BYTES_PER_SECOND, WORK_PER_SECOND = 3e-6, 500e9, 4e12


class Cost(NamedTuple):
    launches: int = 0
    nbytes: int = 0
    work: int = 0
    reason: str = ""  # for the last launch, if there are several

    @classmethod
    def of(cls, planned: Schedule) -> Cost:
        launches = planned.launches
        return cls(len(launches), planned.nbytes, planned.work, launches[-1].reason if len(launches) > 1 else "")

    @property
    def seconds(self) -> float:
        """Predicted, on the nominal device."""
        return self.launches * SECONDS_PER_LAUNCH + self.nbytes / BYTES_PER_SECOND + self.work / WORK_PER_SECOND


def total(costs: Collection[Cost]) -> Cost:
    return Cost(sum(c.launches for c in costs), sum(c.nbytes for c in costs), sum(c.work for c in costs))


class Costs:
    def __init__(self, graph: OpGraph) -> None:
        module = graph.module
        self._position = {op.id: index for index, op in enumerate(graph.ops.values())}
        # A planner takes a reader out when it gives it a copy of the op.
        self.readers = {op: {reader.id for reader in module.readers[op]} for op in self._position}
        self._nodes: dict[int, Node] = {}
        self._memo: dict[object, object] = {}
        self.fusible: list[int] = []  # the ops that a generated kernel can hold, in running order
        for op in graph.ops.values():
            for operand in module.operands(op):
                if operand.id not in self._nodes:
                    self._nodes[operand.id] = operand._replace(type=nominal(operand.type))
            if op.op in OPS and OPS[op.op].fusible:
                with contextlib.suppress(InputError):
                    self._nodes[op.id] = specialise(op, [self._nodes[used].type for used in op.inputs])
                    self.fusible.append(op.id)

    def of(self, ops: Collection[int], copies: Collection[int] = ()) -> Cost:
        inside = {*ops, *copies}
        ordered = tuple([self._nodes[op] for op in sorted(inside, key=self._position.__getitem__)])
        outputs = tuple([op.id for op in ordered if op.id not in copies and not self.readers[op.id] <= inside])
        return Cost.of(schedule(Kernel("", ordered, (), outputs, self._nodes, self._memo)))
