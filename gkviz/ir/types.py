"""The types of values: tensors, tuples, and everything that has only a name."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from gkviz.ir.errors import InputError

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = Any  # a NumPy or a CuPy array

HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
ITEMSIZE = {  # in bytes
    "bool": 1,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "uint8": 1,
    "uint16": 2,
    "uint32": 4,
    "uint64": 8,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
}
_NAMES = {np.dtype(name): name for name in ITEMSIZE if name != "bfloat16"}


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    if isinstance(dtype, str) and dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name, and takes longer to import than all of gkviz)
    result: np.dtype[Any] = np.dtype(dtype)
    return result


def dtype_name(dtype: Any) -> str:
    return _NAMES.get(dtype) or np.dtype(dtype).name


def widened(dtype: str) -> str:
    """The dtype that arithmetic on `dtype` is done in."""
    return "float32" if dtype in HALVES else dtype


@dataclass(frozen=True, slots=True, init=False)
class TensorType:
    """A shape and a dtype. A size of -1 is known only when the program runs.

    The dtype is a name, so a file may bring one that gkviz cannot run. So may `layout`, which is
    empty for plain row-major data.
    """

    shape: Shape
    dtype: str
    layout: str
    size: int = field(compare=False)  # the number of elements, counting each unknown size as 1

    def __init__(self, shape: Iterable[int], dtype: Any = "float32", layout: str = "") -> None:
        try:
            object.__setattr__(self, "shape", tuple(map(operator.index, shape)))
            object.__setattr__(self, "dtype", dtype if isinstance(dtype, str) else dtype_name(dtype))
        except TypeError as error:
            raise InputError(f"a TensorType takes a tuple of whole numbers and a dtype: {error}") from None
        object.__setattr__(self, "layout", layout)
        object.__setattr__(self, "size", abs(math.prod(self.shape)))
        if self.dtype == "bfloat16":
            numpy_dtype(self.dtype)

    @classmethod
    def of(cls, array: Array) -> TensorType:
        return cls(array.shape, array.dtype)

    @property
    def static(self) -> bool:
        """Whether every size is known."""
        return min(self.shape, default=0) >= 0

    @property
    def nbytes(self) -> int:
        return self.size * ITEMSIZE.get(self.dtype, 0)

    def admits(self, shape: Shape) -> bool:
        """Whether an array of this shape has the type. An unknown size admits any."""
        if shape == self.shape:
            return True
        if len(shape) != len(self.shape):
            return False
        return all(declared < 0 or declared == actual for declared, actual in zip(self.shape, shape, strict=True))

    def __str__(self) -> str:
        sizes = ", ".join("?" if size < 0 else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}] {self.layout}".rstrip()

    def __repr__(self) -> str:
        layout = f", {self.layout!r}" if self.layout else ""
        return f"TensorType({self.shape}, {self.dtype!r}{layout})"


@dataclass(frozen=True, slots=True)
class TupleType:
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))})"


@dataclass(frozen=True, slots=True)
class OtherType:
    name: str

    def __str__(self) -> str:
        return self.name


Type: TypeAlias = TensorType | TupleType | OtherType

FUNCTION = OtherType("function")
MONAD = OtherType("monad")
UNKNOWN = OtherType("unknown")


def type_of(value: Any) -> Type:
    """The type of an array, or of a tuple of values. That of anything else is UNKNOWN."""
    if isinstance(value, tuple):
        return TupleType(tuple(map(type_of, value)))
    return TensorType.of(value) if hasattr(value, "dtype") else UNKNOWN


def tensors_in(type_: Type) -> Iterator[TensorType]:
    if isinstance(type_, TensorType):
        yield type_
    elif isinstance(type_, TupleType):
        for item in type_.items:
            yield from tensors_in(item)


def nbytes(type_: Type) -> int:
    return sum(tensor.nbytes for tensor in tensors_in(type_))
