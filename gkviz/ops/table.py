"""The op table, and what every entry of it provides."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from gkviz.ir import Attrs, TensorType, TupleType, Type
from gkviz.ir.types import Array

Types: TypeAlias = Sequence[TensorType]
Normalise: TypeAlias = Callable[[Attrs, Types, Type], Attrs]


class Unsupported(Exception):
    """An op that cannot run as it stands. The message completes "cannot run Add_1: ..."."""


class Backend(NamedTuple):
    """The array module that an op computes with, and whether it is the reference, which sums in float64."""

    xp: ModuleType = np
    reference: bool = False
    # Multiplies two arrays of one float type, halves too, into a result of a given `dtype`.
    gemm: Callable[..., Array] | None = None


@dataclass(frozen=True, kw_only=True)
class Op:
    """An operator on tensors. Each subclass is a pattern class. Making one enters it in the table."""

    pattern: ClassVar[str]
    fusible: ClassVar[bool] = False

    name: str
    work: int = 0  # about how many simple operations one element takes
    # How a device may round it. An op with none of these traits gives the same bits everywhere.
    sums: bool = False  # it adds or multiplies many values, in an order that is free
    approximate: bool = False  # an elementary function, which may be 4 ulp off
    extreme: bool = False  # it picks a largest or smallest value, and may pick either of 0 and -0
    steps: bool = False  # it gives whole numbers in a float dtype, so the last bit of an operand can move it by 1
    arity: int | None = 1  # None: any number of operands
    optional: int = 0  # how many of the last operands may be left out; the setting `absent` lists any gaps
    # Attributes and their defaults, in the order in which some dialects pass them as extra operands.
    settings: Attrs = field(default_factory=dict)
    # Settings that dumps pass between the operands instead, and their positions there.
    among_operands: Mapping[str, int] = field(default_factory=dict)
    # For an op that MindSpore runs in place: each operand that it overwrites, and the result that it stores there.
    # The op itself stays pure, and the reader adds the Assigns.
    updates: Callable[[Attrs], Mapping[int, int]] = lambda attrs: {}
    # Other spellings, each with its own order of settings if that differs.
    aliases: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    # Brings settings to one form, given the operand types and the declared result. Doing it twice changes nothing.
    normalise: Normalise = lambda attrs, types, result: attrs
    # For `random_inputs`: operands that must be positive, and the bound on the one that holds indices.
    positive: tuple[int, ...] = ()
    domain: tuple[float, float] | None = None  # where its operand lies, if being positive is not enough
    index_limit: Callable[[Types, Attrs], int] | None = None
    index_operand: int = 1

    def __post_init__(self) -> None:
        OPS[self.name] = self
        _SPELLINGS.update(dict.fromkeys([self.name, *self.aliases], self))

    @property
    def is_exact(self) -> bool:
        """Whether its float results are rounded in only one way."""
        return not (self.sums or self.approximate)

    def infer(self, types: Types, attrs: Attrs) -> TensorType | TupleType:
        """The type rule."""
        raise NotImplementedError

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: Any) -> Any:
        """The NumPy meaning. The caller rounds what this gives to the type `result`."""
        raise NotImplementedError


OPS: dict[str, Op] = {}
_SPELLINGS: dict[str, Op] = {}


def lookup(spelling: str) -> Op | None:
    """The op that has this name or alias."""
    return _SPELLINGS.get(spelling)


def require(holds: bool, cause: str) -> None:
    """Raise Unsupported, with the `cause`, unless `holds`."""
    if not holds:
        raise Unsupported(cause)


def integers(value: Any) -> tuple[int, ...]:
    """A setting that may be written as one number, a list, a tensor or nothing."""
    return () if value is None else tuple(int(item) for item in np.ravel(value))


def axis_of(axis: Any, rank: int) -> int:
    """An axis counted from the front, from a setting that may count from the back."""
    (number,) = integers(axis)
    require(-rank <= number < rank, f"axis {number} is out of range for rank {rank}")
    return number % rank


def declared(result: Type) -> TensorType | None:
    """The type that a file gave a result, if that is a tensor's."""
    return result if isinstance(result, TensorType) else None
