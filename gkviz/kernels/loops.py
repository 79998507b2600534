"""The loop IR: what one launch does, before any device's way of spreading it over lanes.

A nest runs its body for each row `r`. A Sweep in the body runs its own for each column `c`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import Node
from gkviz.ir.scalar import Expr
from gkviz.kernels.domain import Domain
from gkviz.kernels.index import Index

# A float32 sum of more steps than this, in one lane, would be less accurate than a pairwise sum.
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


class Fold(NamedTuple):
    """Combines `value` over all the columns. After the sweep, the variable `name` holds the result."""

    op: Node
    name: str
    value: Expr
    combine: Callable[[Expr, Expr], Expr]
    identity: Any
    rounds: bool

    def dtype(self, steps: int) -> str:
        """What to accumulate in, for a lane that takes `steps` values."""
        too_long = self.rounds and self.value.dtype == "float32" and steps > MAX_NARROW_STEPS
        return "float64" if too_long else self.value.dtype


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
