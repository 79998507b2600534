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

LAYOUT_SECONDS = 2.0
RENDER_SECONDS = 60.0
WORKER_SCRIPT = Path(__file__).with_name("graphviz_worker.py")


class LayoutError(Error):
    """Graphviz gave no answer in time."""


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.RLock()
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[str]:
        """Return the worker process, starting one if none is running."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", str(WORKER_SCRIPT)],  # -P keeps the script's folder off sys.path
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,  # it carries only font warnings
                    text=True,
                )
            return self._process

    def run(self, dot: str, format: str, seconds: float) -> bytes:
        """Return `dot` rendered in `format`, or raise LayoutError if that fails or takes more than `seconds`."""
        with self._lock:
            process = self.start()
            assert process.stdin
            assert process.stdout
            answer = ""
            try:
                print(json.dumps([dot, format, seconds]), file=process.stdin, flush=True)
                answer = process.stdout.readline()
            except OSError:
                pass  # the worker has died, which is reported below
            finally:
                if not answer:  # after an interrupt too, or the next request would get this one's answer
                    self.stop()
            if not answer:
                raise LayoutError(f"Graphviz failed, or took more than {seconds:g} s, on this graph")
            return base64.b64decode(answer)

    def stop(self) -> None:
        process = self._process
        self._process = None
        if process is not None:
            process.kill()
            process.communicate()


WORKER = _Worker()


@functools.lru_cache(maxsize=256)
def lay_out(dot: str) -> Any:
    """Return the positions for `dot`, in Graphviz's json0 format. The result is cached and must not be changed."""
    return json.loads(WORKER.run(dot, "json0", LAYOUT_SECONDS))


def render(dot: str, format: str) -> bytes:
    """Return the contents of a file in one of Graphviz's formats, such as "svg". For "dot" it is `dot` itself."""
    if format == "dot":
        return dot.encode()
    return WORKER.run(dot, format, RENDER_SECONDS)
