"""The log: what the host asked of the GPU, in the order in which it asked.

A `stream` is the `ptr` of CuPy's stream, which is 0 for the legacy default stream. Captured work is not logged when
it is captured: it is in the `nodes` of each `GraphLaunch`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Launch:
    name: str
    stream: int
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    generated: bool  # by gkviz, as opposed to one of CuPy's own kernels or `delay`


@dataclass(frozen=True)
class Gemm:
    function: str  # cuBLAS's name for it, such as "gemmEx"
    stream: int
    dtypes: tuple[str, str, str]  # of A, B and C
    compute: str  # the type of the sums, or "tf32"
    m: int
    n: int
    k: int
    batch: int


@dataclass(frozen=True)
class Copy:
    direction: str  # "to_device", "to_host", "on_device" or "on_host"
    nbytes: int
    stream: int


@dataclass(frozen=True)
class Memset:
    nbytes: int
    stream: int


@dataclass(frozen=True)
class Sort:
    shape: tuple[int, ...]
    stream: int


@dataclass(frozen=True)
class GraphLaunch:
    stream: int
    nodes: tuple[object, ...]  # the records of the captured work


@dataclass(frozen=True)
class HostWait:
    cause: str  # "stream", "event", "device", "copy", "sort" or "free"


@dataclass(frozen=True)
class Malloc:
    """A call that reached the runtime. What a memory pool hands out again does not."""

    nbytes: int


class Log(list):
    def of(self, *kinds):
        """The records of these classes, in order."""
        return [record for record in self if isinstance(record, kinds)]
