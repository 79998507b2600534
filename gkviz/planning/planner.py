"""What a planner is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

from gkviz.ir import Decision, Kind, Module, Node
from gkviz.ir.words import count
from gkviz.kernels.kernel import is_literal
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.views import is_reshape
from gkviz.planning.plan import Area, OpSummary, Plan


def is_compute(node: Node) -> bool:
    """Whether a node makes tensors, and so belongs to an area."""
    return node.kind is Kind.APPLY and node.op not in HOST


def is_reduction(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].pattern == "reduce"


def reductions_read_inside(ops: Sequence[Node]) -> tuple[str, ...]:
    """The names of the reductions among `ops` that another of them reads. In one kernel, those stay on the chip."""
    read = {used for op in ops for used in op.inputs}
    return tuple(op.name for op in ops if op.id in read and is_reduction(op))


class Cluster(NamedTuple):
    """Ops that were one kernel when the splitter began."""

    name: str
    ops: tuple[Node, ...]  # in running order


@dataclass(frozen=True)
class OpGraph:
    """A program with its clusters opened, so that every op sits directly in its function's body."""

    module: Module
    clusters: tuple[Cluster, ...]

    @cached_property
    def ops(self) -> Mapping[str, Node]:
        """The ops that a plan must cover, by name, each body's in running order."""
        nodes = (node for body in self.module.bodies for node in self.module.order(body.id))
        return {node.name: node for node in nodes if is_compute(node)}

    @cached_property
    def summaries(self) -> Mapping[str, OpSummary]:
        """What a saved plan keeps of each op, to tell whether it is used on the same program."""
        return {name: _summary(self.module, op) for name, op in self.ops.items()}

    @cached_property
    def _positions(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.ops)}

    def in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        """The names of some ops, in running order."""
        return tuple(sorted(names, key=self._positions.__getitem__))

    @cached_property
    def cluster_of(self) -> Mapping[str, Cluster]:
        return {op.name: cluster for cluster in self.clusters for op in cluster.ops}

    @cached_property
    def loose_ops(self) -> list[Node]:
        """The ops that no cluster holds."""
        return [op for name, op in self.ops.items() if name not in self.cluster_of]

    def clusters_last_first(self) -> list[tuple[int, Cluster]]:
        """Each cluster with its index, in the reverse topological order in which MindSpore's splitter takes them."""
        return list(enumerate(self.clusters))[::-1]


def _summary(module: Module, op: Node) -> OpSummary:
    operands = []
    for operand in module.operands(op):
        if operand.name:
            operands.append(operand.name)
        elif is_literal(operand):
            operands.append(repr(operand.value.item()))
        else:
            operands.append(f"a constant {operand.type}")
    settings = [f"{key}={value}" for key, value in sorted(op.attrs.items()) if value and key != "stitch"]
    return OpSummary(op.op, tuple(operands), ", ".join(settings), str(op.type))


class Proposal(NamedTuple):
    """A plan, and the decisions that led to it."""

    plan: Plan
    decisions: tuple[Decision, ...] = ()


@runtime_checkable
class Planner(Protocol):
    """Proposes a plan. It never edits the graph: the splitter applies what it proposes."""

    @property
    def name(self) -> str: ...

    def propose(self, graph: OpGraph) -> Proposal: ...


def failure_report(decisions: Iterable[Decision]) -> str:
    """What to tell the user if their planner failed, or an empty string."""
    failures = [decision for decision in decisions if decision.is_failure]
    if len(failures) > 1:
        return f"{failures[0].sentence} It failed on {count(len(failures) - 1, 'other cluster')} too."
    return failures[0].sentence if failures else ""


def alone(op: Node) -> Area:
    """The area of an op on its own. Reshapes and library calls need no generated kernel."""
    definition = OPS.get(op.op)
    generated = definition is not None and definition.fusible and not is_reshape(definition)
    return Area((op.name,), "composite" if generated else "basic")
