"""What builds a program again: whether it still builds the same one, and how it is pickled.

It may be a lambda, a function that another process lacks, or a closure whose variables have changed.
"""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import Module
from gkviz.ir.types import Array


def source_change(module: Module, build_again: Callable[[], Module]) -> str:
    """Why a function can no longer be trusted to build `module`, as a sentence for an error; or an empty string."""
    try:
        again = build_again()
        # One that differs on every call draws random numbers, and has no one graph to keep to.
        if _are_equal(module, again) or not _are_equal(again, build_again()):
            return ""
    except Exception:  # the user's function may raise anything
        return "Its function can no longer be traced at the original sizes, so it counts as a file"
    what = "constants" if _structure(module) == _structure(again) else "ops"
    return f"Its function now traces to other {what} (a closure or a global has changed), so it counts as a file"


def _are_equal(one: Module, other: Module) -> bool:
    """The same graph, with the same constants to the bit."""
    if _structure(one) != _structure(other):
        return False
    pairs = ((one[a].value, other[b].value) for a, b in zip(sorted(one.nodes), sorted(other.nodes), strict=True))
    return all(a.tobytes() == b.tobytes() for a, b in pairs if isinstance(a, np.ndarray))


def _structure(module: Module) -> list[tuple[Any, ...]]:
    """The nodes in the order in which they were made, without their ids, source lines and values."""
    position = {key: index for index, key in enumerate(sorted(module.nodes))}
    return [
        (node.kind, node.name, node.op, node.type, repr(dict(node.attrs)), [position[key] for key in node.references])
        for node in (module[key] for key in position)
    ]


class PickledSource(NamedTuple):
    """A pickle within a pickle, so that a failure to write or to read it loses nothing else."""

    data: bytes
    arrays: list[Array]  # left to the outer pickle, which stores a model's weights once for source and program


def pickled(source: Any) -> PickledSource | None:
    """None if there is no source, or if it cannot be pickled."""
    if source is None:
        return None
    file = io.BytesIO()
    pickler = _Pickler(file)
    try:
        pickler.dump(source)
    except Exception:  # the source holds the user's objects, whose pickling may raise anything
        return None
    return PickledSource(file.getvalue(), pickler.arrays)


def unpickled(source: PickledSource | None) -> Any:
    """None if there is no source, or if this process cannot import it."""
    if source is None:
        return None
    try:
        return _Unpickler(source).load()
    except Exception:  # importing the user's module may raise anything
        return None


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.arrays: list[Array] = []

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is not np.ndarray or value.dtype.hasobject:
            return None
        self.arrays.append(value)
        return len(self.arrays) - 1

    def reducer_override(self, value: Any) -> Any:
        """Reach a decorated function through its wrapper, which has taken its name."""
        if isinstance(value, FunctionType):
            wrapper = getattr(sys.modules.get(value.__module__), value.__qualname__, None)
            if getattr(wrapper, "__wrapped__", None) is value:
                return getattr, (wrapper, "__wrapped__")
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, source: PickledSource) -> None:
        super().__init__(io.BytesIO(source.data))
        self._arrays = source.arrays

    def persistent_load(self, position: int) -> Array:
        return self._arrays[position]
