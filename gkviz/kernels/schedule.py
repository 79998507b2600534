"""How a set of ops runs: its launches, and the reason for each beyond the first."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from gkviz.ir import Node
from gkviz.ir.dag import reachable
from gkviz.ir.types import nbytes
from gkviz.kernels.domain import Domain, domain_of, is_partial, pointwise
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.kernels.nest import Cut, Nest, is_generated
from gkviz.kernels.packing import Alias, Launch, LibraryCall, Step, packed
from gkviz.kernels.partials import with_partials
from gkviz.ops import OPS
from gkviz.ops.views import is_reshape


@dataclass(frozen=True)
class Schedule:
    kernel: Kernel
    steps: tuple[Step, ...]

    @property
    def launches(self) -> list[Launch | LibraryCall]:
        return [step for step in self.steps if not isinstance(step, Alias)]

    @property
    def work(self) -> int:
        return sum(launch.work for launch in self.launches)

    @property
    def nbytes(self) -> int:
        """What the launches read and write, counting each tensor once in each launch."""
        return sum(launch.nbytes for launch in self.launches)


def schedule(kernel: Kernel) -> Schedule:
    """Any specialised kernel has a schedule. What does not fit one launch is stored and read by the next."""
    kernel = with_partials(kernel)
    return Schedule(kernel, tuple(packed(_Scheduler(kernel).run())))


class _Scheduler:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.nodes = kernel.nodes
        ops = {op.id: op for op in kernel.ops}
        wanted = {*kernel.outputs, *(op.id for op in kernel.ops if op.op == "Assign")} & ops.keys()
        live = reachable(wanted, lambda op_id: (used for used in ops[op_id].inputs if used in ops))
        self.pending = {op_id: op for op_id, op in ops.items() if op_id in live}
        self.goals = [op for op in kernel.ops if op.id in wanted][::-1]  # a stack
        self.domains = {op.id: domain for op in self.pending.values() if (domain := domain_of(op, self.nodes))}
        self.homes: dict[int, Nest] = {}
        self.reasons: dict[int, str] = {}
        self.steps: list[Nest | LibraryCall | Alias] = []

    def run(self) -> list[Nest | LibraryCall | Alias]:
        while self.goals:
            root = self.goals[-1]
            if root.id not in self.pending:
                self.goals.pop()
                continue
            try:
                self.steps.append(self._step_for(root))
            except Cut as cut:
                self.reasons[root.id] = self.reasons[cut.op.id] = str(cut)
                self.goals.append(cut.op)
        for output in self.kernel.outputs:
            self._keep(output)
        return self.steps

    def _keep(self, op_id: int) -> None:
        if op_id in self.homes:
            self.homes[op_id].stores[op_id] = None

    def _step_for(self, root: Node) -> Nest | LibraryCall | Alias:
        source = root
        while source.id in self.pending and is_reshape(OPS[source.op]) and not self.pending.keys() & source.after:
            source = self.nodes[source.inputs[0]]
        is_fused = source.id in self.pending and is_generated(source, self.nodes) and not is_partial(source)
        is_alias = source is not root and not is_literal(source) and not is_fused
        if is_generated(root, self.nodes) and root.tensor.size and not is_alias:
            return self._nest(root)

        empty = not root.tensor.size
        needed = (
            () if empty and is_generated(root, self.nodes) else (source.id,) if is_alias else root.inputs + root.after
        )
        for used in needed:
            if used in self.pending:
                raise Cut(self.nodes[used], f"{root.label} is a library call, and reads its operands from memory")
        for used in needed:
            self._keep(used)
        del self.pending[root.id]
        if is_generated(root, self.nodes):
            return Alias(root, None if empty else source.id)
        moved = sum(nbytes(self.nodes[used].type) for used in {*root.inputs, root.id})
        return LibraryCall(root, moved, _library_work(root, self.nodes), f"{root.label} is a library call")

    def _nest(self, root: Node) -> Nest:
        nest = self._start(root)
        siblings = (
            self.pending[op_id]
            for op_id, domain in self.domains.items()
            if domain == nest.domain and op_id in self.pending
        )
        for other in [*siblings, *reversed(self.goals)]:
            if other.id in self.pending and (
                other.id not in nest.held or (other.op == "Assign" and other not in nest.writes)
            ):
                try:
                    nest.add(other, self.pending)
                except Cut as cut:
                    self.reasons[other.id] = self.reasons[cut.op.id] = str(cut)
        nest.reason = self.reasons.get(root.id, "")
        for used in nest.loads:
            self._keep(used)
        for op_id in nest.held:
            self.homes[op_id] = nest
            del self.pending[op_id]
        return nest

    def _start(self, root: Node) -> Nest:
        if root.id in self.domains:
            return self._holding(self.domains[root.id], root)
        for reduction in self._companions(root):
            with contextlib.suppress(Cut):
                return self._holding(self.domains[reduction.id], reduction, root)
        return self._holding(pointwise(root.tensor.size), root)

    def _companions(self, root: Node) -> Iterator[Node]:
        """Reductions whose loops also visit each element of `root`: the first for each set of loops."""
        seen = set()
        for op_id, domain in self.domains.items():
            if op_id in self.pending and domain not in seen and domain.place(root.tensor.size) is not None:
                seen.add(domain)
                yield self.pending[op_id]

    def _holding(self, domain: Domain, *ops: Node) -> Nest:
        nest = Nest(self.kernel, domain)
        for op in ops:
            nest.add(op, self.pending)
        return nest


def _library_work(op: Node, nodes: Mapping[int, Node]) -> int:
    """A product takes a multiply-add for each element of its inner axis; anything else, about one an element."""
    sizes = [nodes[used].tensor.shape for used in op.inputs]
    if "transpose_a" in op.attrs:
        return op.tensor.size * sizes[0][-1 - bool(op.attrs["transpose_a"])]
    if op.op == "Conv2D":
        return op.tensor.size * math.prod(sizes[1][1:])
    return max(map(math.prod, sizes), default=0)
