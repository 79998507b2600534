"""Threads that join in a CPU launch."""

from __future__ import annotations

import os
import threading
from queue import SimpleQueue
from typing import Any


class Workers:
    """Nobody waits for them. A launch's own thread does every task that they do not claim."""

    def __init__(self) -> None:
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._restart)

    def hire(self, count: int) -> None:
        while self._count < count:
            self._count += 1
            threading.Thread(target=self._work, name="gkviz", daemon=True).start()

    def _work(self) -> None:
        while True:
            function, table = self.jobs.get()
            function(table, 0)

    def _forget(self) -> None:
        self.jobs: SimpleQueue[tuple[Any, Any]] = SimpleQueue()
        self._count = 0

    def _restart(self) -> None:
        count = self._count
        self._forget()
        self.hire(count)
