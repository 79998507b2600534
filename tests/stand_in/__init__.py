"""Real CuPy and real NVRTC with no GPU, over a stand-in for the CUDA runtime.

Device memory is host memory, poisoned when it is fresh. Work runs only when the host waits for it, so a missing wait
gives wrong numbers. It shows values, order, capture rules and memory use, and nothing of speed.

    installation        hooks CuPy, and plugs the stand-in in and out
    gpu, records        the object that tests see, and its log
    runtime, driver     CUDA's two APIs, over `memory` and `streams`
    generated_kernels   gkviz's kernels, on gkviz's simulator
    host_kernels        CuPy's own kernels, built for the host with the shim in host/
    blas, sorting       cuBLAS's products and Thrust's sorts, on NumPy

Tests use the fixtures `cupy` and `stand_in`. To run a script on it: `python -m tests.stand_in script.py`.
"""

import subprocess
import sys
from pathlib import Path

from tests.stand_in.errors import Violation
from tests.stand_in.records import Copy, Gemm, GraphLaunch, HostWait, Launch, Malloc, Memset, Sort

__all__ = ["Copy", "Gemm", "GraphLaunch", "HostWait", "Launch", "Malloc", "Memset", "Sort", "Violation", "run_script"]


def run_script(path, *arguments):
    """Run a script as `__main__` in a new process, on the GPU or else on the stand-in. Returns the finished process."""
    command = [sys.executable, "-m", __name__, str(Path(path).resolve()), *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
