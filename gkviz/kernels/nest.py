"""One nest of loops, grown a result at a time for as long as its loops can compute them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gkviz.ir import Node
from gkviz.ir.types import ITEMSIZE
from gkviz.ir.words import count
from gkviz.kernels.domain import Domain, domain_of, is_partial, pointwise, reads
from gkviz.kernels.index import Index, Var
from gkviz.kernels.kernel import Kernel, is_literal
from gkviz.ops import OPS
from gkviz.ops.indexing import Gather

# Past these, storing an op costs less than computing it again or than the index arithmetic.
MAX_PLACES = 8
MAX_INDEX_DEPTH = 2
MAX_TENSORS = 400  # a CUDA kernel's parameters may take 4 kB
MIN_ROW = 16  # a shorter row would leave most lanes idle
TILE = 32
MAX_FINISHED_PARTS, FINISHING_ROWS = 256, range(8192, 511, -1)


class Cut(Exception):
    """`op` must be in memory before the nest starts."""

    def __init__(self, op: Node, reason: str) -> None:
        super().__init__(reason)
        self.op = op


def is_generated(op: Node, nodes: Mapping[int, Node]) -> bool:
    """Whether a generated kernel can compute an op. If not, it is a library call."""
    definition = OPS[op.op]
    if not definition.fusible:
        return False
    if definition.pattern in ("gather", "join") and not all(nodes[used].tensor.size for used in op.inputs):
        return False  # an empty operand has no element at which to clamp an index
    return len(op.inputs) <= MAX_TENSORS or len(set(op.inputs)) <= MAX_TENSORS


class _Use(NamedTuple):
    """What computing an op at one position takes. Planners ask this of the same ops many times."""

    reads: list[tuple[int, Index, bool]]  # each operand, where, and whether that is element for element
    in_memory: list[int]  # a gather's indices are checked before the launch, and atomic adds need their zeros
    domain: Domain | None
    is_partial: bool
    is_deep: bool


def _use(op: Node, at: Index, kernel: Kernel) -> _Use:
    if not is_generated(op, kernel.nodes):
        raise Cut(op, f"{op.label} is a library call")
    nodes = kernel.nodes
    found = [(used, source) for used, source in reads(op, at, nodes) if not is_literal(nodes[used])]
    stored = op.inputs[1:] if isinstance(OPS[op.op], Gather) or is_partial(op) else ()
    in_memory = [used for used in stored if not is_literal(nodes[used])]
    is_deep = any(source.depth > MAX_INDEX_DEPTH for _, source in found)
    domain, size = domain_of(op, nodes), op.tensor.size
    marked = [(used, source, not domain and source == at and nodes[used].tensor.size == size) for used, source in found]
    return _Use(marked, in_memory, domain, is_partial(op), is_deep)


@dataclass(eq=False)
class Nest:
    kernel: Kernel
    domain: Domain
    reason: str = ""  # why the nest before it could not do its work
    places: dict[int, set[Index]] = field(default_factory=dict)  # where each op is computed
    loads: dict[int, dict[Index, Node]] = field(default_factory=dict)  # where each tensor is read, and by which op
    held: dict[int, None] = field(default_factory=dict)  # ops computed once for each element, which can be stored
    stores: dict[int, None] = field(default_factory=dict)
    writes: list[Node] = field(default_factory=list)
    finishes: set[int] = field(default_factory=set)  # finishing reductions that each row does for itself
    row_length: int = 0  # of a pointwise nest that has those

    @property
    def nbytes(self) -> int:
        nodes = self.kernel.nodes
        read = sum(
            min(tensor.size, sum(at.count for at in places)) * ITEMSIZE[tensor.dtype]
            for tensor, places in ((nodes[used].tensor, places) for used, places in self.loads.items())
        )
        return read + sum(nodes[made].tensor.nbytes for made in (*self.stores, *(op.id for op in self.writes)))

    @property
    def work(self) -> int:
        """Simple operations. What does not vary along a row is done once for it, or once for some lanes."""
        nodes, elements = self.kernel.nodes, self.domain.rows * self.domain.cols
        least = elements // 64 if self.domain.schedule == "pointwise" else 1
        return sum(
            definition.work
            * (elements if definition.pattern == "reduce" and op not in self.finishes else max(at.count, least))
            for op, places in self.places.items()
            for definition in [OPS[nodes[op].op]]
            for at in places
        )

    @property
    def group(self) -> int:
        """How many rows in a row one worker takes, if the nest accumulates columns; else 0."""
        nodes = self.kernel.nodes
        return next((nodes[op].attrs["group"] for op in self.held if is_partial(nodes[op]) and not self.domain.part), 0)

    @property
    def schedule(self) -> str:
        if self.group:
            folds = any(
                domain_of(op := self.kernel.nodes[held], self.kernel.nodes) and not is_partial(op) for held in self.held
            )
            return "row with column" if folds else "column"
        return "split" if self.domain.part else self.domain.schedule

    def loops(self) -> Domain:
        """A pointwise loop is cut into rows where a broadcast repeats, so that each row is read in one stride."""
        size = self.domain.cols
        if self.domain.schedule != "pointwise":
            return self.domain
        if self.finishes:
            return pointwise(size, self.row_length)._replace(schedule="row")
        bounds = (bound for places in self.loads.values() for at in places for bound in at.bounds)
        return pointwise(size, min((bound for bound in bounds if bound >= MIN_ROW and size % bound == 0), default=None))

    def add(self, root: Node, pending: Container[int]) -> None:
        """Compute `root` here too, or raise a Cut and stay unchanged. `pending` are the ops not yet in memory."""
        nodes = self.kernel.nodes
        writes = [root] if root.op == "Assign" else []
        # What reads the old value must be finished, for good, before or with the write.
        held = [root, *(nodes[reader] for write in writes for reader in write.after if reader in pending)]
        stack = [(op, self._place(op), op) for op in held]
        roots = {op.id for op in held}
        places: dict[int, set[Index]] = defaultdict(set)
        loads: dict[int, dict[Index, Node]] = defaultdict(dict)
        finishes, row_length = set(), self.row_length
        memo, room = self.kernel.memo, MAX_TENSORS - len(self.loads) - len(self.held)
        while stack:
            op, at, last = stack.pop()  # `last` ends the run of ops of one size that `op` is in
            if (use := memo.get((op.id, at))) is None:
                use = memo[op.id, at] = _use(op, at, self.kernel)
            if use.is_partial and op.id not in roots:
                name = op.name.removesuffix(".partial")
                raise Cut(op, f"{name} is shared out among workers, whose results must be combined")
            known, fresh = self.places.get(op.id, ()), places[op.id]
            if at in known or at in fresh:
                continue
            fresh.add(at)
            if len(known) + len(fresh) > MAX_PLACES:
                raise Cut(op, f"{op.label} is read at more than {MAX_PLACES} places for each element")
            for awaited in op.after:
                if awaited in pending and nodes[awaited].op == "Assign":
                    raise Cut(nodes[awaited], f"{op.label} must see what {nodes[awaited].label} writes")
            for used in use.in_memory:
                if used in pending:
                    raise Cut(nodes[used], f"{op.label} needs {nodes[used].label} in memory first")
                loads[used].setdefault(Index.over("all", nodes[used].tensor.size), op)
            if needed := use.domain:
                if needed != self.domain or at != self.domain.row:
                    row_length = self._require_finishable(
                        op, at, needed, pending, row_length, op if last.id in roots else last
                    )
                    finishes.add(op.id)
                    loads[op.inputs[0]].setdefault(Index.over("all", needed.rows * needed.cols), op)
                    continue
                held.append(op)
            if use.is_deep and op is not root:
                raise Cut(op, f"the views after {op.label} make its index arithmetic too deep")
            for used, source, follows in use.reads:
                if used in pending:
                    stack.append((nodes[used], source, last if follows else nodes[used]))
                else:
                    loads[used].setdefault(source, op)
            if len(loads) > room and (op is not root or self.held):
                raise Cut(op, "one launch can take only so many tensors")

        for write in self.writes + writes:
            self._require_no_race(write, self.loads.get(write.inputs[0], {}) | loads.get(write.inputs[0], {}))
        for op_id, found in places.items():
            self.places.setdefault(op_id, set()).update(found)
        for used, readers in loads.items():
            self.loads.setdefault(used, {}).update(readers)
        self.held |= dict.fromkeys(op.id for op in held)
        self.writes += writes
        self.finishes |= finishes
        self.row_length = row_length

    def _place(self, op: Node) -> Index:
        if not is_generated(op, self.kernel.nodes):
            raise Cut(op, f"{op.label} is a library call")
        if (at := self.domain.row if is_partial(op) else self.domain.place(op.tensor.size)) is None:
            elements = self.domain.rows * self.domain.cols
            raise Cut(op, f"{op.label} has {count(op.tensor.size, 'element')}, and the launch loops over {elements:,}")
        return at

    def _require_finishable(
        self, op: Node, at: Index, needed: Domain, pending: Container[int], length: int, last: Node
    ) -> int:
        """In other loops, only a few partial results can be reduced, by each row. Gives the length of a row.

        Failing that, it is `last` that is stored, so that the ops up to it run once for each result.
        """
        few = "finishes" in op.attrs and needed.cols <= MAX_FINISHED_PARTS and op.id not in self.held
        if few and op.inputs[0] in pending:
            partial = self.kernel.nodes[op.inputs[0]]
            raise Cut(partial, f"{op.label} is shared out among workers, whose results must be combined")
        if few and self.domain.schedule == "row" and "c" not in at.variables and needed != self.domain:
            return 0
        if (
            few
            and self.domain.schedule == "pointwise"
            and all(isinstance(d.source, Var) and not d.source.at for d, _ in at.terms)
        ):
            constant_over = math.gcd(self.domain.cols, length, *(digit.divisor for digit, _ in at.terms))
            if found := next(
                (n for n in FINISHING_ROWS if constant_over % n == 0),
                constant_over * (constant_over == self.domain.cols < 512),
            ):
                return found
        if needed == self.domain:
            raise Cut(last, f"the result of {op.label} is read by other rows than the one that computes it")
        raise Cut(
            last, f"{op.label} reduces {needed.cols:,} elements to each of {needed.rows:,} results, in other loops"
        )

    def _require_no_race(self, write: Node, readers: dict[Index, Node]) -> None:
        """Only the thread that writes an element may read it. All the threads of a row read what is per row."""
        own = self.domain.element if write.tensor.size == self.domain.rows * self.domain.cols else None
        shared = self.domain.schedule != "pointwise" and self.domain.cols == 1
        for at, reader in readers.items():
            if at != own or shared:
                raise Cut(reader, f"{write.label} would overwrite elements that {reader.label} has yet to read")
