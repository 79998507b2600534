"""Arithmetic on flat positions in tensors.

A view splits a position into coordinates and joins them again. Holding a position as a sum of
digits of the loop variables lets that cancel, so a contiguous access is seen to be one.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gkviz.ir.integers import ceil_div
from gkviz.ir.scalar import Expr, constant
from gkviz.ir.types import Shape


class Var(NamedTuple):
    """A variable from 0 to `extent` - 1: a loop's own, or one that is derived from the index `at`.

    That is the element of the index tensor `tensor` at `at`, or, with no tensor, `at` held within range.
    """

    name: str
    extent: int
    at: Index | None = None
    tensor: int = 0


class Digit(NamedTuple):
    """`source // divisor % size`. The source is an Index only where a division did not simplify."""

    source: Var | Index
    divisor: int
    size: int

    @property
    def inner(self) -> Index | None:
        """The index that the source is, or is derived from."""
        return self.source if isinstance(self.source, Index) else self.source.at

    @property
    def wraps(self) -> bool:
        return self.divisor * self.size < self.source.extent


@dataclass(frozen=True)
class Index:
    """`offset`, plus each digit times its stride."""

    terms: tuple[tuple[Digit, int], ...] = ()
    offset: int = 0

    @staticmethod
    @functools.lru_cache(maxsize=4096)
    def over(name: str, extent: int) -> Index:
        return Index.of(Var(name, extent))

    @staticmethod
    def of(var: Var) -> Index:
        return _simplified([(Digit(var, 1, var.extent), 1)], 0)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.terms, self.offset))

    @property
    def least(self) -> int:
        return self.offset + sum(min(stride, 0) * (digit.size - 1) for digit, stride in self.terms)

    @property
    def extent(self) -> int:
        """One more than the largest value."""
        return self.offset + sum(max(stride, 0) * (digit.size - 1) for digit, stride in self.terms) + 1

    @cached_property
    def count(self) -> int:
        """At most how many values it takes."""
        return math.prod(
            min(digit.size, inner.count) if (inner := digit.inner) else digit.size for digit, _ in self.terms
        )

    @cached_property
    def variables(self) -> frozenset[str]:
        """The loop variables that it depends on."""
        digits = (digit for digit, _ in self.terms)
        return frozenset(
            name for d in digits for name in (d.inner.variables if d.inner else [getattr(d.source, "name", "")])
        )

    @cached_property
    def derived(self) -> list[Var]:
        sources = (digit.source for digit, _ in self.terms if digit.inner)
        return [var for source in sources for var in (source.derived if isinstance(source, Index) else [source])]

    @property
    def bounds(self) -> set[int]:
        """Where the digits of its loop variables begin and end."""
        return {b for d, _ in self.terms for b in (d.inner.bounds if d.inner else (d.divisor, d.divisor * d.size))}

    @cached_property
    def depth(self) -> int:
        return max((digit.inner.depth + 1 for digit, _ in self.terms if digit.inner), default=0)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.terms, self.offset + other)
        return _simplified(self.terms + other.terms, self.offset + other.offset)

    def __mul__(self, factor: int) -> Index:
        return _simplified(((digit, stride * factor) for digit, stride in self.terms), self.offset * factor)

    def __floordiv__(self, divisor: int) -> Index:
        high, low = self._split(divisor)
        return high + _simplified([(Digit(low, divisor, ceil_div(low.extent, divisor)), 1)], 0)

    def __mod__(self, divisor: int) -> Index:
        return _simplified([(Digit(self._split(divisor)[1], 1, divisor), 1)], 0)

    def _split(self, base: int) -> tuple[Index, Index]:
        """`high` and a non-negative `low`, as small as can be shown, with `self == high * base + low`."""
        high, low = [], []
        for digit, stride in self.terms:
            steps, uneven = divmod(base, abs(stride))
            if stride % base == 0:
                high.append((digit, stride // base))
            elif not uneven and digit.size > steps and (digit.size % steps == 0 or not digit.wraps):
                high.append(
                    (Digit(digit.source, digit.divisor * steps, ceil_div(digit.size, steps)), stride // abs(stride))
                )
                low.append((digit._replace(size=steps), stride))
            else:
                low.append((digit, stride))
        rest = _simplified(low, self.offset)
        carry = rest.least // base
        return _simplified(high, carry), rest + -carry * base

    def lane_stride(self, name: str, width: int) -> int | None:
        """The step between lanes, where `name` is a multiple of `width` plus the lane. None: no one step."""
        total = 0
        for digit, stride in self.terms:
            if digit.inner:
                if digit.inner.lane_stride(name, width) != 0:
                    return None
            elif getattr(digit.source, "name", "") == name and digit.divisor % width:
                if digit.divisor > 1 or (digit.wraps and digit.size % width):
                    return None
                total += stride
        return total

    def unheld(self, name: str, width: int) -> tuple[Index, Var] | None:
        """If the lanes are contiguous but for one variable being held within range: the index without that, and it."""
        for digit, stride in self.terms:
            var = digit.source
            if isinstance(var, Var) and var.at and not var.tensor and (digit.size, stride) == (var.extent, 1):
                rest = Index(tuple(term for term in self.terms if term[0] != digit), self.offset)
                if (rest.lane_stride(name, width), var.at.lane_stride(name, width)) == (0, 1):
                    return rest + var.at, var
        return None

    def is_aligned(self, name: str, width: int) -> bool:
        """Whether the lanes are contiguous, and start on a multiple of `width`."""
        others = (
            stride for digit, stride in self.terms if (getattr(digit.source, "name", ""), digit.divisor) != (name, 1)
        )
        steady = not any(digit.inner and name in digit.inner.variables for digit, _ in self.terms)
        return (
            steady and self.lane_stride(name, width) == 1 and all(part % width == 0 for part in (self.offset, *others))
        )

    def expr(self, variables: Callable[[Var], Expr], dtype: str) -> Expr:
        total = None
        for digit, stride in self.terms:
            source = digit.source
            value = source.expr(variables, dtype) if isinstance(source, Index) else variables(source)
            value = value / digit.divisor if digit.divisor > 1 else value
            value = value % digit.size if digit.wraps else value
            value = value * stride if stride != 1 else value
            total = value if total is None else total + value
        if total is None:
            return constant(self.offset, dtype)
        return total + self.offset if self.offset else total


def _simplified(terms: Iterable[tuple[Digit, int]], offset: int) -> Index:
    strides: dict[Digit, int] = defaultdict(int)
    pending = list(terms)
    while pending:
        digit, stride = pending.pop()
        if not digit.wraps:
            digit = digit._replace(size=ceil_div(digit.source.extent, digit.divisor))
        if isinstance(digit.source, Index) and digit.divisor == 1 and not digit.wraps:
            pending += ((inner, step * stride) for inner, step in digit.source.terms)
            offset += digit.source.offset * stride
        elif digit.size > 1:
            strides[digit] += stride
    kept = sorted(((digit, stride) for digit, stride in strides.items() if stride), key=_rank)
    for high in kept:
        for low in kept:
            (digit, stride), (above, above_stride) = low, high
            if above_stride == stride * digit.size and above[:2] == (digit.source, digit.divisor * digit.size):
                joined = (digit._replace(size=digit.size * above.size), stride)
                return _simplified([joined, *(term for term in kept if term not in (low, high))], offset)
    return Index(tuple(kept), offset)


def _rank(term: tuple[Digit, int]) -> tuple[int, int, int, str]:
    (source, divisor, size), stride = term
    return -abs(stride), divisor, size, source.name if isinstance(source, Var) and not source.at else str(source)


def coordinates(position: Index, shape: Shape) -> list[Index]:
    """A row-major position as one index for each axis."""
    return list(_coordinates(position, shape))


@functools.lru_cache(maxsize=8192)
def _coordinates(position: Index, shape: Shape) -> list[Index]:
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [Index() if size == 1 else position // stride % size for size, stride in zip(shape, strides, strict=True)]


def position(at: Sequence[Index | int], shape: Shape) -> Index:
    terms: list[tuple[Digit, int]] = []
    offset = 0
    for axis, coordinate in enumerate(at):
        stride = math.prod(shape[axis + 1 :])
        index = coordinate if isinstance(coordinate, Index) else Index((), coordinate)
        terms += ((digit, step * stride) for digit, step in index.terms)
        offset += index.offset * stride
    return _simplified(terms, offset)
