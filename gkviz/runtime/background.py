"""Runs that go on while the caller does something else."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from gkviz.ir.types import Array


@functools.cache
def _worker() -> ThreadPoolExecutor:
    """One thread, so that runs which update the same weights happen in the order in which they were started."""
    return ThreadPoolExecutor(1, "gkviz-run")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_worker.cache_clear)  # a child has none of its parent's threads


class Pending(Future[tuple[Array, ...]]):
    """A run that has been started. `await` it, or call `result()`; either raises what the run raised."""

    def __await__(self) -> Generator[Any, None, tuple[Array, ...]]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


def start(run: Callable[[], tuple[Array, ...]]) -> Pending:
    pending = Pending()

    def work() -> None:
        if pending.set_running_or_notify_cancel():
            try:
                pending.set_result(run())
            except Exception as error:  # raised again for whoever awaits it
                pending.set_exception(error)

    _worker().submit(work)
    return pending
