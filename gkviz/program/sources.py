"""Pickling what builds a program again, which may be a lambda, or a function that another process lacks."""

from __future__ import annotations

import io
import pickle
import sys
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir.types import Array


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
