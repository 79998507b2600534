"""Whether a number in a file may have been worked out from a size that changes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator

from gkviz.ir import TensorType
from gkviz.ir.types import Shape

MAX_AXES = 8  # of one tensor, whose products are all tried

# Numbers that formulas hold whatever the sizes: those of GELU, SELU, hard swish, logarithms and the normal density.
_GELU, _CUBIC = math.sqrt(2 / math.pi), 0.044715
_FAMILIAR = (
    *(_GELU, 2 * _GELU, _CUBIC, 3 * _CUBIC, _GELU * _CUBIC, 2 * _GELU * _CUBIC, 3 * _GELU * _CUBIC, 1.702),
    *(1.0507009873554805, 1.6732632423543772, 1.7580993408473766, 3, 6),
    *(math.sqrt(2), math.log(2), math.log(10), math.e, math.pi, 2 * math.pi, math.sqrt(2 * math.pi)),
    *(math.log(2 * math.pi), math.log(2 * math.pi) / 2, math.sqrt(math.pi) / 2),
)
_TOLERANCES = {"float16": 1e-3, "bfloat16": 4e-3}  # the rest are as exact as a dump prints them
_PRINTED = 2e-5


class Sizes:
    """The sizes of a program's axes and their products, as they were: those that change, and those that stay."""

    def __init__(self) -> None:
        self.changed: set[int] = set()
        self._steady: set[int] = set()
        self._seen: set[tuple[Shape, Shape]] = set()

    def note(self, before: TensorType, after: TensorType) -> None:
        if not before.static or (before.shape, after.shape) in self._seen:
            return
        self._seen.add((before.shape, after.shape))
        axes = [pair for pair in zip(before.shape, after.shape, strict=False) if pair != (1, 1)]
        subsets = (itertools.combinations(axes[:MAX_AXES], length + 1) for length in range(MAX_AXES))
        for subset in (*itertools.chain(*subsets), *([pair] for pair in axes), [(before.size, after.size)]):
            old, new = (math.prod(pair[side] for pair in subset) for side in (0, 1))
            (self._steady if old == new else self.changed).add(old)

    def resembles(self, value: float, dtype: str) -> bool:
        """Whether it is a changed n in a usual form, or a round multiple of 1/n, and no rounder itself."""
        value, tolerance = abs(value), _TOLERANCES.get(dtype, _PRINTED)
        if value in (0, 1) or not math.isfinite(value):
            return False
        sizes = [n for n in self.changed if n > 1]
        digits = 0 if value >= 0.5 else min(_digits(value, tolerance), 1 if dtype in _TOLERANCES else 2)
        return (
            is_near(value, _forms(sizes), dtype)
            or any(math.isclose(value, n / (n - 1), rel_tol=1e-6) for n in sizes)
            or any(0.0099 < value * n < 3.01 and _digits(value * n, tolerance) <= digits - (n < 10) for n in sizes)
        )

    def is_unexplained(self, value: float, dtype: str) -> bool:
        """A number that nobody would type was worked out, and a file does not say from what."""
        value, tolerance = abs(value), _TOLERANCES.get(dtype, _PRINTED)
        if not self.changed or not 1e-30 < value < 1e30 or _digits(value, tolerance) <= 4:
            return False
        is_typed = any(_digits(x, tolerance) <= 2 and x < 1 for x in (1 / value, abs(1 - value)))  # a rate, as 1/0.9
        return not is_typed and not is_near(value, (*_FAMILIAR, *_forms(self._steady), 255, 65504), dtype)


def is_near(value: float, numbers: Iterable[float], dtype: str) -> bool:
    """To one of the numbers, or to its inverse."""
    tolerance = 5 * _TOLERANCES.get(dtype, _PRINTED)
    return any(math.isclose(abs(value), n**power, rel_tol=tolerance) for n in numbers if n > 0 for power in (1, -1))


def _forms(sizes: Iterable[int]) -> Iterator[float]:
    return (form for n in sizes if n > 1 for form in (n, n - 1, n / 2, n * 2, math.sqrt(n), math.log(n)))


def _digits(value: float, tolerance: float) -> int:
    """How many it takes to write, up to 5."""
    return next((n for n in range(1, 5) if math.isclose(value, float(f"{value:.{n}g}"), rel_tol=tolerance / n)), 5)
