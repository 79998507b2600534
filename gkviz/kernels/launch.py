"""One generated launch, grown a result at a time for as long as its loops can compute them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from gkviz.ir import Node
from gkviz.ir.types import ITEMSIZE
from gkviz.kernels.domain import Domain, domain_of, reads
from gkviz.kernels.index import Index
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.ops import OPS

# Past these, storing an op costs less than computing it again or than the index arithmetic.
MAX_PLACES = 8
MAX_INDEX_DEPTH = 2


class Cut(Exception):
    """`op` must be in memory before the launch starts."""

    def __init__(self, op: Node, reason: str) -> None:
        super().__init__(reason)
        self.op = op


def is_generated(op: Node) -> bool:
    return op.op in OPS and OPS[op.op].fusible


@dataclass(eq=False)
class Launch:
    kernel: Kernel
    domain: Domain
    reason: str = ""  # why the launch before it could not do its work
    places: dict[int, set[Index]] = field(default_factory=dict)  # where each op is computed
    loads: dict[int, dict[Index, Node]] = field(default_factory=dict)  # where each tensor is read, and by which op
    held: dict[int, None] = field(default_factory=dict)  # ops computed once for each element, which can be stored
    stores: dict[int, None] = field(default_factory=dict)
    writes: list[Node] = field(default_factory=list)

    @property
    def nbytes(self) -> int:
        nodes = self.kernel.nodes
        read = (
            min(nodes[used].tensor.nbytes, sum(at.count for at in places) * ITEMSIZE[nodes[used].tensor.dtype])
            for used, places in self.loads.items()
        )
        return sum(read) + sum(nodes[made].tensor.nbytes for made in (*self.stores, *(op.id for op in self.writes)))

    def add(self, root: Node, pending: Container[int]) -> None:
        """Compute `root` here too, or raise a Cut and stay unchanged. `pending` are the ops not yet in memory."""
        nodes = self.kernel.nodes
        writes = [root] if root.op == "Assign" else []
        # What reads the old value must be finished, for good, before or with the write.
        held = [root, *(nodes[reader] for write in writes for reader in write.after if reader in pending)]
        stack = [(op, self._place(op)) for op in held]
        places: dict[int, set[Index]] = defaultdict(set)
        loads: dict[int, dict[Index, Node]] = defaultdict(dict)
        while stack:
            op, at = stack.pop()
            known = self.places.get(op.id, ())
            if at in known or at in places[op.id]:
                continue
            places[op.id].add(at)
            self._require_computable(op, at, len(known) + len(places[op.id]), pending)
            if domain_of(op, nodes):
                held.append(op)
            for used, source in reads(op, at, nodes):
                if source.depth > MAX_INDEX_DEPTH and op is not root:
                    raise Cut(op, f"the views after {op.label} make its index arithmetic too deep")
                if used in pending:
                    stack.append((nodes[used], source))
                elif not is_literal(nodes[used]):
                    loads[used].setdefault(source, op)

        for write in self.writes + writes:
            self._require_no_race(write, self.loads.get(write.inputs[0], {}) | loads.get(write.inputs[0], {}))
        for op_id, found in places.items():
            self.places.setdefault(op_id, set()).update(found)
        for used, readers in loads.items():
            self.loads.setdefault(used, {}).update(readers)
        self.held |= dict.fromkeys(op.id for op in held)
        self.writes += writes

    def _place(self, op: Node) -> Index:
        if not is_generated(op):
            raise Cut(op, f"{op.label} is a library call")
        if (at := self.domain.place(op.tensor.size)) is None:
            elements = self.domain.rows * self.domain.cols
            raise Cut(op, f"{op.label} has {op.tensor.size:,} elements, and the launch loops over {elements:,}")
        return at

    def _require_computable(self, op: Node, at: Index, places: int, pending: Container[int]) -> None:
        nodes = self.kernel.nodes
        if not is_generated(op):
            raise Cut(op, f"{op.label} is a library call")
        for awaited in op.after:
            if awaited in pending and nodes[awaited].op == "Assign":
                raise Cut(nodes[awaited], f"{op.label} must see what {nodes[awaited].label} writes")
        if places > MAX_PLACES:
            raise Cut(op, f"{op.label} is read at more than {MAX_PLACES} places for each element")
        if (needed := domain_of(op, nodes)) and needed != self.domain:
            raise Cut(
                op, f"{op.label} reduces {needed.cols:,} elements to each of {needed.rows:,} results, in other loops"
            )
        if needed and at != self.domain.row:
            raise Cut(op, f"the result of {op.label} is read by other rows than the one that computes it")

    def _require_no_race(self, write: Node, readers: dict[Index, Node]) -> None:
        """Only the thread that writes an element may read it. All the threads of a row read what is per row."""
        own = self.domain.element if write.tensor.size == self.domain.rows * self.domain.cols else None
        shared = self.domain.schedule != "pointwise" and self.domain.cols == 1
        for at, reader in readers.items():
            if at != own or shared:
                raise Cut(reader, f"{write.label} would overwrite elements that {reader.label} has yet to read")
