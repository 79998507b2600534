"""Reusing large host arrays once their holders let go. A fresh one pays a page fault for every page."""

from __future__ import annotations

import functools
import sys
import threading
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array

SMALL = 32 * 2**10  # the allocator reuses these by itself
MAX_KEPT, MAX_OF_A_SIZE = 2**30, 32
ALIGNMENT = 64


def _references(blocks: list[tuple[Array, int]], index: int) -> int:
    return sys.getrefcount(blocks[index][0])


_UNUSED = _references([(np.empty(0), 0)], 0)


class Pool:
    """Every view of a block refers to it, so one that only the pool refers to is free."""

    def __init__(self) -> None:
        self._blocks: dict[int, list[tuple[Array, int]]] = defaultdict(list)  # each with its first aligned offset
        self._lock = threading.Lock()

    def allocator(self, type_: TensorType) -> Callable[[], Array]:
        shape, dtype, size = type_.shape, np.dtype(type_.dtype), type_.nbytes
        if size < SMALL:
            return functools.partial(np.empty, shape, dtype)
        blocks, lock = self._blocks[size], self._lock

        def allocate() -> Array:
            with lock:
                for index in range(len(blocks)):
                    if _references(blocks, index) == _UNUSED:
                        return np.ndarray(shape, dtype, *blocks[index])
                return np.ndarray(shape, dtype, *self._new(size))

        return allocate

    def _new(self, size: int) -> tuple[Array, int]:
        block = np.empty(size + ALIGNMENT, np.uint8)
        if size + sum(kept * len(blocks) for kept, blocks in self._blocks.items()) > MAX_KEPT:
            for blocks in self._blocks.values():
                blocks.clear()
        entry = (block, -block.ctypes.data % ALIGNMENT)
        if size <= MAX_KEPT:
            self._blocks[size][:] = [*self._blocks[size][1 - MAX_OF_A_SIZE :], entry]
        return entry
