"""Running Graphviz. Layout holds the GIL and can take very long, so it runs in a process that can be killed."""

from __future__ import annotations

import atexit
import functools
import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from gkviz.ir import Error

TIMEOUT = 20  # seconds


class LayoutError(Error):
    """Graphviz gave no layout in time."""


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        atexit.register(self.stop)

    def lay_out(self, dot: str) -> str:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command = [sys.executable, "-P", str(Path(__file__).with_name("graphviz_worker.py"))]
                pipe = subprocess.PIPE
                # Its standard error carries only font warnings, which mean nothing for fixed-size boxes.
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
            process = self._process
            assert process.stdin
            assert process.stdout
            alarm = threading.Timer(TIMEOUT, process.kill)
            answer = ""
            try:
                alarm.start()
                print(dot, file=process.stdin, flush=True)
                answer = process.stdout.readline()
            except OSError:
                pass
            finally:
                alarm.cancel()
                if not answer:  # after an interrupt too, or the next request would get this one's answer
                    self.stop()
            if not answer:
                raise LayoutError(f"Graphviz failed, or took more than {TIMEOUT} s, on this graph")
            return answer

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


_WORKER = _Worker()


@functools.lru_cache(maxsize=256)
def lay_out(dot: str) -> Any:
    return json.loads(_WORKER.lay_out(dot))
