"""The loop IR: what one launch does, before any device's way of spreading it over lanes.

A nest runs its body for each row `r`. A Sweep in the body runs its own for each column `c`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import Node
from gkviz.ir.scalar import Expr, cast, constant, select, variable
from gkviz.kernels.domain import Domain
from gkviz.kernels.index import Index, Var
from gkviz.kernels.kernel import Tuning

# A sum of more steps than this, in one lane, would be less accurate than a pairwise sum.
MAX_NARROW_STEPS = 64


class Buffer(NamedTuple):
    name: str
    tensor: Node
    is_new: bool = False  # the launch makes it
    is_written: bool = False
    is_scratch: bool = False  # it holds one row's values from one sweep to the next, and is no argument

    @property
    def dtype(self) -> str:
        return self.tensor.tensor.dtype


class Load(NamedTuple):
    op: Node
    name: str
    buffer: Buffer
    at: Index


class Locate(NamedTuple):
    """Gives an index's value a name."""

    op: Node
    name: str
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
    adds: bool = False  # atomically, to what is there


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


Statement: TypeAlias = Load | Locate | Let | Store | Fold


class Sweep(NamedTuple):
    body: tuple[Statement, ...]
    over: str  # "c", or "j" for the few partial results that a row combines
    extent: int

    @property
    def folds(self) -> list[Fold]:
        return [statement for statement in self.body if isinstance(statement, Fold)]


class LoopNest(NamedTuple):
    domain: Domain
    body: tuple[Statement | Sweep, ...]
    derived: Mapping[Var, str]  # the name of each index variable that a statement computes
    scratch: tuple[Buffer, ...]
    group: int  # if set, one worker must take each run of this many rows, in order
    transposed: tuple[Load, ...] = ()

    def statements(self) -> Iterator[Statement]:
        for item in self.body:
            yield from item.body if isinstance(item, Sweep) else [item]


class Routine(NamedTuple):
    """One launch."""

    name: str
    buffers: tuple[Buffer, ...]
    nests: tuple[LoopNest, ...]
    index_dtype: str
    tuning: Tuning
