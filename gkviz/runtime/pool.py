"""Reusing large host arrays once their holders let go. A fresh one pays a page fault for every page."""

from __future__ import annotations

import weakref
from collections import defaultdict

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array

SMALL = 64 * 2**10  # the allocator reuses these by itself
MAX_KEPT = 2**30
ALIGNMENT = 64


class Pool:
    def __init__(self) -> None:
        self._free: dict[int, list[memoryview]] = defaultdict(list)

    def empty(self, type_: TensorType) -> Array:
        size = type_.nbytes
        if size < SMALL:
            return np.empty(type_.shape, type_.dtype)
        try:
            block = self._free[size].pop()
        except IndexError:
            raw = np.empty(size + ALIGNMENT, np.uint8)
            block = raw[-raw.ctypes.data % ALIGNMENT :][:size].data
        # Every view of `lease` keeps it alive, so the block comes back only when the last one is gone.
        lease = np.frombuffer(block, type_.dtype)
        weakref.finalize(lease, self._take_back, block).atexit = False
        return lease.reshape(type_.shape)

    def _take_back(self, block: memoryview) -> None:
        if block.nbytes + sum(size * len(blocks) for size, blocks in list(self._free.items())) > MAX_KEPT:
            self._free.clear()
        if block.nbytes <= MAX_KEPT:
            self._free[block.nbytes].append(block)
