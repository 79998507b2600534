"""Device memory and pinned memory, both of which are host memory."""

import bisect
import ctypes
import functools
import mmap

import numpy as np

from tests.stand_in.errors import Status, Violation, runtime_error

DEFAULT_CAPACITY = 2**30
POISON = 0xFF  # NaN in every float type, and -1 in every signed integer
ADDRESS_SPACE_BYTES = 2**39
PROT_NONE = 0


@functools.cache
def _libc():
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mprotect.argtypes = libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
    libc.mmap.restype = ctypes.c_ssize_t
    return libc


def _checked(result):
    if result == -1:
        raise OSError(ctypes.get_errno(), "the stand-in cannot map memory")
    return result


def bytes_at(address, nbytes):
    """Any memory of this process, unchecked, as an array that writes through."""
    return np.frombuffer((ctypes.c_char * nbytes).from_address(address), np.uint8)


class Memory:
    """An address range with an inaccessible page after each allocation.

    No address is handed out twice, so a pointer to freed memory stays invalid. `used`, `peak` and `capacity` count
    bytes; a test may set the last two.
    """

    def __init__(self, kind):
        self.kind = kind
        self.capacity = DEFAULT_CAPACITY
        self.used = self.peak = 0
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        self._base = _checked(_libc().mmap(None, ADDRESS_SPACE_BYTES, PROT_NONE, flags, -1, 0))
        self._next = self._base + mmap.PAGESIZE
        self._starts = []  # of every allocation ever made, ascending
        self._live = {}  # start -> size

    def __contains__(self, address):
        return self._base <= address < self._base + ADDRESS_SPACE_BYTES

    def allocate(self, nbytes):
        if self.used + nbytes > self.capacity:
            raise runtime_error(Status.OUT_OF_MEMORY)
        start = self._next
        whole_pages, _ = divmod(nbytes + mmap.PAGESIZE - 1, mmap.PAGESIZE)
        self._next += (whole_pages + 1) * mmap.PAGESIZE
        _checked(_libc().mprotect(start, nbytes, mmap.PROT_READ | mmap.PROT_WRITE))
        ctypes.memset(start, POISON, nbytes)
        self._starts.append(start)
        self._live[start] = nbytes
        self.used += nbytes
        self.peak = max(self.peak, self.used)
        return start

    def free(self, start):
        if start not in self._live:
            raise Violation(f"{self.kind} memory at {start:#x} is freed, but is not allocated")
        nbytes = self._live.pop(start)
        self.used -= nbytes
        _checked(_libc().madvise(start, nbytes, mmap.MADV_DONTNEED))
        _checked(_libc().mprotect(start, nbytes, PROT_NONE))

    def view(self, address, nbytes):
        """These bytes as an array that writes through. They must lie within one live allocation."""
        if nbytes == 0:
            return np.empty(0, np.uint8)
        position = bisect.bisect_right(self._starts, address)
        if address not in self or position == 0:
            raise Violation(f"{address:#x} is not an address of {self.kind} memory")
        start = self._starts[position - 1]
        if start not in self._live:
            raise Violation(f"{self.kind} memory at {address:#x} is used after it was freed")
        if address + nbytes > start + self._live[start]:
            raise Violation(f"{nbytes} bytes at {address:#x} overrun an allocation of {self._live[start]} bytes")
        return bytes_at(address, nbytes)
