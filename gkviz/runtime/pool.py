"""Reusing large host arrays once their holders let go. A fresh one pays a page fault for every page."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from typing import Any, NamedTuple

import numpy as np

from gkviz.ir import TensorType
from gkviz.ir.types import Array
from gkviz.kernels.llvm_memory import LINE
from gkviz.runtime.device import Allocator, host_address

SMALL = 32 * 2**10  # bytes; the system's allocator reuses smaller arrays by itself
MAX_KEPT_BYTES = 2**30
PAGE = 4096


class _Block(NamedTuple):
    memory: Array
    address: int


class _Lease:
    """The owner of an array's memory. Every view of the array keeps it alive, and it then returns its block."""

    __slots__ = ("__array_interface__", "_block", "_home")

    def __init__(self, block: _Block, home: deque[_Block], interface: dict[str, Any]) -> None:
        self._block = block
        self._home = home
        self.__array_interface__ = interface

    def __del__(self) -> None:
        self._home.append(self._block)


class Pool:
    def __init__(self) -> None:
        self._free: dict[int, deque[_Block]] = defaultdict(deque)  # by size
        self._made_bytes = 0
        self._lock = threading.RLock()

    def allocator(self, type_: TensorType) -> Allocator:
        """A large array starts on a cache line, at its source's place in a page or just before.

        A CPU holds up a load behind a store to the same place in another page, which can double a kernel's time.
        """
        shape, dtype, size = type_.shape, np.dtype(type_.dtype), type_.nbytes
        if size < SMALL:
            return lambda _: np.empty(shape, dtype)

        def allocate(near: int) -> Array:
            try:
                home = self._free[size]
                block = home.pop()
            except IndexError:
                block, home = self._new_block(size)
            start = block.address + (near - near % LINE - block.address) % PAGE
            interface = {"data": (start, False), "shape": shape, "typestr": dtype.str, "version": 3}
            array = np.asarray(_Lease(block, home, interface))
            return array if array.dtype is dtype else array.view(dtype)  # the interface has no name for bfloat16

        return allocate

    def clear(self) -> None:
        """Free the idle blocks. Those still in use are freed when they are released."""
        with self._lock:
            for blocks in list(self._free.values()):
                blocks.clear()
            self._free = defaultdict(deque)
            self._made_bytes = 0

    def _new_block(self, size: int) -> tuple[_Block, deque[_Block]]:
        """A block, and where it goes when it is released."""
        with self._lock:
            if self._made_bytes + size > MAX_KEPT_BYTES:
                self.clear()
            memory = np.empty(size + PAGE, np.uint8)
            block = _Block(memory, host_address(memory))
            if size > MAX_KEPT_BYTES:
                return block, deque()
            self._made_bytes += size
            return block, self._free[size]
