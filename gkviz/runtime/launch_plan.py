"""A launch plan: all that a device does in one run, as a flat list of steps over numbered buffers.

A run, a session, a timing and an exported script all follow the same plan.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import Node, TensorType
from gkviz.ir.types import Array, Shape
from gkviz.ops.indexing import IndexRange
from gkviz.program.interpreter import flat_outputs
from gkviz.runtime.lowered import LoweredLaunch


class Storage(enum.Enum):
    """Where a buffer's memory comes from."""

    INPUT = "input"  # the caller's
    CONSTANT = "constant"  # put on the device once
    OUTPUT = "output"  # allocated anew for each run, since the caller keeps it
    TEMPORARY = "temporary"  # lent for a part of the run: see `memory_plan`
    LIBRARY = "library"  # allocated by the library call that fills it


class Buffer(NamedTuple):
    name: str
    type: TensorType
    storage: Storage
    value: Array = None  # of a constant


@dataclass(frozen=True)
class Tensor:
    """A buffer, seen under some shape. A reshape gives another Tensor of the same buffer."""

    buffer: int
    type: TensorType

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> str:
        return self.type.dtype


class KernelLaunch(NamedTuple):
    """A generated kernel, on one buffer for each of its parameters."""

    code: LoweredLaunch
    buffers: tuple[int, ...]


class LibraryCall(NamedTuple):
    """An op that NumPy or CuPy runs."""

    op: Node
    operands: tuple[Tensor, ...]
    result: int

    @property
    def buffers(self) -> tuple[int, ...]:
        return (*(operand.buffer for operand in self.operands), self.result)


class Copy(NamedTuple):
    source: int
    target: int

    @property
    def buffers(self) -> tuple[int, ...]:
        return (self.source, self.target)


class IndexCheck(NamedTuple):
    """The least and the greatest of an op's indices, which a launch has found, must lie in `allowed`."""

    op: Node
    allowed: IndexRange
    least: Tensor
    greatest: Tensor

    @property
    def buffers(self) -> tuple[int, ...]:
        return (self.least.buffer, self.greatest.buffer)


Step: TypeAlias = KernelLaunch | LibraryCall | Copy | IndexCheck


@dataclass(frozen=True, eq=False)
class LaunchPlan:
    buffers: tuple[Buffer, ...]  # the inputs first, in the order of the arguments
    steps: tuple[Step, ...]
    result: Any  # a Tensor, or a tuple of results

    @cached_property
    def outputs(self) -> list[Tensor]:
        return flat_outputs(self.result)

    @cached_property
    def output_bytes(self) -> int:
        return sum(output.type.nbytes for output in self.outputs)

    def stored_as(self, storage: Storage) -> list[int]:
        return [number for number, buffer in enumerate(self.buffers) if buffer.storage is storage]

    @cached_property
    def checks(self) -> list[IndexCheck]:
        return [step for step in self.steps if isinstance(step, IndexCheck)]

    @cached_property
    def library_calls(self) -> list[LibraryCall]:
        return [step for step in self.steps if isinstance(step, LibraryCall)]

    def inputs_written_before(self, position: int) -> set[int]:
        """The inputs that the steps before `position` overwrite."""
        written = set()
        for step in self.steps[:position]:
            if isinstance(step, KernelLaunch):
                for parameter, number in zip(step.code.routine.buffers, step.buffers, strict=True):
                    if parameter.is_written and self.buffers[number].storage is Storage.INPUT:
                        written.add(number)
        return written


def mapped(function: Callable[[Any], Any], result: Any) -> Any:
    """A result of the same form, with `function` of each leaf: `(1, (2, 3))` gives `(f(1), (f(2), f(3)))`."""
    return tuple([mapped(function, item) for item in result]) if type(result) is tuple else function(result)
