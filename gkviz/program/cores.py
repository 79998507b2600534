"""The cores that this process may use, and the threads that NumPy's BLAS runs on them."""

import functools
import os
from typing import Any


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def blas_threads() -> Any:
    """A controller of the BLAS libraries. Their number of threads holds for the whole process."""
    from threadpoolctl import ThreadpoolController  # slow to import

    return ThreadpoolController().select(user_api="blas")
