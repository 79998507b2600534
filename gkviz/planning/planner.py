"""What a planner is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

from gkviz.ir import Decision, Kind, Module, Node
from gkviz.ir.words import count, listing
from gkviz.kernels.kernel import is_literal
from gkviz.ops import OPS
from gkviz.ops.host import HOST
from gkviz.ops.views import is_reshape
from gkviz.planning.plan import Area, OpSummary, Plan


def is_compute(node: Node) -> bool:
    """Whether a node makes tensors, and so belongs to an area."""
    return node.kind is Kind.APPLY and node.op not in HOST


class Cluster(NamedTuple):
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
        def operand(node: Node) -> str:
            return node.name or (repr(node.value.item()) if is_literal(node) else f"a constant {node.type}")

        return {
            name: OpSummary(
                op.op,
                tuple(map(operand, self.module.operands(op))),
                ", ".join(f"{key}={value}" for key, value in sorted(op.attrs.items()) if value and key != "stitch"),
                str(op.type),
            )
            for name, op in self.ops.items()
        }

    @cached_property
    def _positions(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.ops)}

    def in_order(self, names: Iterable[str]) -> tuple[str, ...]:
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


class Proposal(NamedTuple):
    plan: Plan
    decisions: tuple[Decision, ...] = ()


class Override(NamedTuple):
    """A recorded decision that is to go the other way: a refusal is forced, and anything else is vetoed."""

    outcome: str
    subjects: tuple[str, ...]

    def vetoed(self, planner: str) -> Decision:
        what = {"merged": "merging", "recomputed": "recomputing", "detached": "detaching"}[self.outcome]
        return Decision(planner, self.subjects, "vetoed", f"A veto stopped {what} {listing(self.subjects)}.")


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
