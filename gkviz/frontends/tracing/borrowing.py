"""The plain array behind `np.asarray(table, like=x)`, whose memory NumPy would share and a trace has to copy."""

from __future__ import annotations

import weakref
import zlib
from typing import Any

import numpy as np

from gkviz.frontends.tracing.recorder import refusal

_ADVICE = "copy it with np.array(..., like=x)"


class Borrowed:
    """Refuses the writes that would tell the copy from the array. Once the array is gone, none can."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        self._array = weakref.ref(array)
        self._owner = weakref.ref(owner)
        self._checksum = _checksum(array)

    def require_unchanged(self) -> None:
        array = self._array()
        if array is not None and _checksum(array) != self._checksum:
            raise refusal(f"this tensor shares its memory with a plain array that has changed since; {_ADVICE}")

    def require_gone(self) -> None:
        if self._owner() is not None:
            raise refusal(f"this tensor shares its memory with a plain array, which a trace cannot update; {_ADVICE}")


def _checksum(array: np.ndarray[Any, Any]) -> int:
    return zlib.crc32(array.tobytes())
