"""What a CUDA kernel would take of a GPU. NVRTC answers that with no driver and no card."""

from __future__ import annotations

import functools
import importlib
import re
from typing import NamedTuple

from gkviz.ir import Error
from gkviz.kernels.cuda import COMPILE_OPTIONS

ARCHITECTURE = "sm_90"


class Resources(NamedTuple):
    registers: int  # for each thread
    shared_bytes: int  # for each block
    spilled_bytes: int

    def __str__(self) -> str:
        spills = f"{self.spilled_bytes:,} bytes spilled" if self.spilled_bytes else "no spills"
        return f"{self.registers} registers, {self.shared_bytes:,} bytes of shared memory, {spills}"


@functools.cache
def _headers() -> str | None:
    try:
        importlib.import_module("cuda.bindings.nvrtc").nvrtcVersion()
        folder: str | None = importlib.import_module("cuda.pathfinder").find_nvidia_header_directory("cudart")
    except (ImportError, RuntimeError):  # the second, if the bindings find no library
        return None
    return folder


def is_installed() -> bool:
    return _headers() is not None


@functools.lru_cache(maxsize=1024)
def resources(text: str, architecture: str = ARCHITECTURE) -> Resources:
    nvrtc = importlib.import_module("cuda.bindings.nvrtc")
    # CuPy adds -ftz itself. A kernel that came from NVRTC's own cache would have no report.
    options = [*COMPILE_OPTIONS, "-ftz=true", f"-arch={architecture}", f"-I{_headers()}", "--ptxas-options=-v"]
    if nvrtc.nvrtcVersion()[1:] >= (12, 9):
        options.append("--no-cache")
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise Error(f"NVRTC refused a kernel:\n{log.decode()}")
    figures = (rb"Used (\d+) registers", rb"(\d+) bytes smem", rb"(\d+) bytes spill stores")
    return Resources(*(max(map(int, re.findall(figure, log)), default=0) for figure in figures))
