"""Computing one op for several runs at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gkviz.ir.types import Array
from gkviz.program.cores import blas_threads, core_count

MIN_THREADED_SIZE = 2**17  # elements; a smaller op is done before another thread wakes

_BLAS_LOCK = threading.Lock()  # its thread count is the whole process's, so two limits must not overlap


class Threads:
    def __init__(self) -> None:
        self._cores = core_count()
        self._pool = ThreadPoolExecutor(self._cores, "gkviz-reference")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def results(self, tasks: Sequence[Callable[[], Array]], size: int, may_call_blas: bool) -> list[Array]:
        """`size` is that of the op's largest tensor."""
        if size < MIN_THREADED_SIZE or len(tasks) == 1 or (may_call_blas and self._cores > len(tasks)):
            return [task() for task in tasks]
        if not may_call_blas:
            return list(self._pool.map(_quietly, tasks))
        # A core for each run beats BLAS's own threads, which spin after each product and slow the next op.
        with _BLAS_LOCK, blas_threads().limit(limits=1):
            return list(self._pool.map(_quietly, tasks))


def _quietly(task: Callable[[], Array]) -> Array:
    with np.errstate(all="ignore"):  # each thread has its own setting
        return task()
