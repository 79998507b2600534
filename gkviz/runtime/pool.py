"""Reusing large host arrays once their holders let go. A fresh one pays a page fault for every page."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections import defaultdict

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.kernels.llvm import DATA_OFFSET
from gkviz.kernels.llvm_memory import LINE
from gkviz.runtime.device import Allocator

SMALL = 32 * 2**10  # the allocator reuses these by itself
MAX_KEPT, MAX_OF_A_SIZE = 2**30, 32
PAGE = 4096


def _references(blocks: list[tuple[Array, int]], index: int) -> int:
    return sys.getrefcount(blocks[index][0])


_UNUSED = _references([(np.empty(0), 0)], 0)


def _address(array: Array) -> int:
    """Several times faster than `array.ctypes.data`."""
    return ctypes.c_size_t.from_address(id(array) + DATA_OFFSET).value


class Pool:
    """Every view of a block refers to it, so one that only the pool refers to is free."""

    def __init__(self) -> None:
        self._blocks: dict[int, list[tuple[Array, int]]] = defaultdict(list)  # each with its address
        self._lock = threading.Lock()

    def allocator(self, type_: TensorType) -> Allocator:
        """A large array starts on a line, at its source's place in a page or just before.

        A CPU holds up a load behind a store to the same place in another page, which can double a kernel's time.
        """
        shape, dtype, size = type_.shape, np.dtype(type_.dtype), type_.nbytes
        if size < SMALL:
            return lambda _: np.empty(shape, dtype)
        blocks, lock = self._blocks[size], self._lock

        def allocate(source: Array | None) -> Array:
            wanted = 0 if source is None else _address(source) & -LINE
            with lock:
                for index in range(len(blocks)):
                    if _references(blocks, index) == _UNUSED:
                        block, start = blocks[index]
                        break
                else:
                    block, start = self._new(size)
                return np.ndarray(shape, dtype, block, (wanted - start) % PAGE)

        return allocate

    def _new(self, size: int) -> tuple[Array, int]:
        block = np.empty(size + PAGE, np.uint8)
        if size + sum(kept * len(blocks) for kept, blocks in self._blocks.items()) > MAX_KEPT:
            for blocks in self._blocks.values():
                blocks.clear()
        entry = (block, _address(block))
        if size <= MAX_KEPT:
            self._blocks[size][:] = [*self._blocks[size][1 - MAX_OF_A_SIZE :], entry]
        return entry
