"""Running Graphviz. It holds the GIL and can take very long, so it runs in a process that can be stopped."""

from __future__ import annotations

import atexit
import base64
import functools
import json
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from gkviz.ir import Error

LAYOUT_SECONDS, RENDER_SECONDS = 2.0, 60.0


class LayoutError(Error):
    """Graphviz gave no answer in time."""


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.RLock()
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[str]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                command, pipe = (
                    [sys.executable, "-P", str(Path(__file__).with_name("graphviz_worker.py"))],
                    subprocess.PIPE,
                )
                # Its standard error carries only font warnings.
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
            return self._process

    def run(self, dot: str, format: str, seconds: float) -> bytes:
        with self._lock:
            process, answer = self.start(), ""
            assert process.stdin
            assert process.stdout
            try:
                print(json.dumps([dot, format, seconds]), file=process.stdin, flush=True)
                answer = process.stdout.readline()
            except OSError:
                pass
            finally:
                if not answer:  # after an interrupt too, or the next request would get this one's answer
                    self.stop()
            if not answer:
                raise LayoutError(f"Graphviz failed, or took more than {seconds:g} s, on this graph")
            return base64.b64decode(answer)

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


WORKER = _Worker()


@functools.lru_cache(maxsize=256)
def lay_out(dot: str) -> Any:
    return json.loads(WORKER.run(dot, "json0", LAYOUT_SECONDS))


def render(dot: str, format: str) -> bytes:
    return dot.encode() if format == "dot" else WORKER.run(dot, format, RENDER_SECONDS)
