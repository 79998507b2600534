"""The loop IR: what one launch does, before any device's way of spreading it over lanes.

A nest runs its body for each row `r`. A Sweep in the body runs its own for each column `c`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import Node
from gkviz.ir.scalar import Expr, cast, constant, select, variable
from gkviz.kernels.domain import Domain
from gkviz.kernels.index import Index

# A sum of more steps than this, in one lane, would be less accurate than a pairwise sum.
MAX_NARROW_STEPS = 64


class Buffer(NamedTuple):
    name: str
    tensor: Node
    is_new: bool = False  # the launch makes it
    is_written: bool = False

    @property
    def dtype(self) -> str:
        return self.tensor.tensor.dtype


class Load(NamedTuple):
    op: Node
    name: str
    buffer: Buffer
    at: Index


class Let(NamedTuple):
    op: Node
    name: str
    value: Expr


class Store(NamedTuple):
    op: Node
    buffer: Buffer
    at: Index
    value: Expr


class Accumulator(NamedTuple):
    state: list[tuple[Expr, Expr, Expr]]  # each variable, its first value and its next; update them in this order
    result: Expr


class Fold(NamedTuple):
    """Combines `value` over all the columns. After the sweep, the variable `name` holds the result."""

    op: Node
    name: str
    value: Expr
    combine: Callable[[Expr, Expr], Expr]
    identity: Any
    rounds: bool

    def accumulator(self, steps: int) -> Accumulator:
        """How a lane that takes `steps` values keeps its share, as accurately as a pairwise sum would."""
        is_long = self.rounds and self.value.is_float and steps > MAX_NARROW_STEPS
        total = variable(self.name.replace("acc_", "mine_", 1), "float64" if is_long else self.value.dtype)
        value, start = cast(self.value, total.dtype), constant(self.identity, total.dtype)
        following = self.combine(total, value)
        if not (is_long and self.value.dtype == "float64" and following.op == "add"):
            return Accumulator([(total, start, following)], total)
        # There is no wider type, so what each addition rounds away is summed apart.
        lost, taken = variable(self.name.replace("acc_", "lost_", 1), "float64"), following - total
        error = (total - (following - taken)) + (value - taken)
        return Accumulator(
            [(lost, start, lost + error), (total, start, following)], select(lost.equals(lost), total + lost, total)
        )


Statement: TypeAlias = Load | Let | Store | Fold


class Sweep(NamedTuple):
    body: tuple[Statement, ...]

    @property
    def folds(self) -> list[Fold]:
        return [statement for statement in self.body if isinstance(statement, Fold)]


class LoopNest(NamedTuple):
    name: str
    domain: Domain
    buffers: tuple[Buffer, ...]
    body: tuple[Statement | Sweep, ...]

    def statements(self) -> Iterator[Statement]:
        for item in self.body:
            yield from item.body if isinstance(item, Sweep) else [item]

    @property
    def index_dtype(self) -> str:
        """32 bits, unless some position, or a loop's last step past its end, needs more."""
        largest = max(self.domain.rows * self.domain.cols, *(buffer.tensor.tensor.size for buffer in self.buffers))
        return "int32" if largest < 2**30 else "int64"
