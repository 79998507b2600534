"""The `cuda-sim` device: the CUDA text and launch settings, unchanged, run by the host's C++ compiler.

Each launch runs twice, in a process of its own, with its threads in opposite orders. It is a check, and is slow.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gkviz.ir import Error, InputError
from gkviz.ir.types import Array
from gkviz.kernels.cuda import CudaSource, print_cuda
from gkviz.kernels.loops import Routine
from gkviz.runtime.device import Device, Launcher

SHIM = Path(__file__).with_name("shim")
POISON = 0xFF  # as bytes, a NaN in any float type: an element that a kernel never writes shows
_FLAGS = ("-std=c++17", "-O1", "-w", "-ffp-contract=off", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE")
_CHECKS = (
    "-fsanitize=alignment,bounds,integer-divide-by-zero,signed-integer-overflow",
    "-fsanitize-undefined-trap-on-error",
)
_NUMBERS = itertools.count()

_ENTRY = """
struct AnyPointer {{ void* address; template <typename T> operator T*() const {{ return (T*)address; }} }};
void run_kernel(void** buffers) {{ {name}({arguments}); }}
"""


class SimulationError(Error):
    """A CUDA kernel did something that a GPU would fault on, or answer unpredictably."""


def compiler() -> str | None:
    return shutil.which("g++") or shutil.which("clang++")


class Simulator(Device):
    name = "cuda-sim"

    def __init__(self) -> None:
        if os.name != "posix":
            raise InputError("the device cuda-sim needs Linux or macOS; on Windows, use WSL")
        if not compiler():
            raise InputError("the device cuda-sim needs a C++ compiler, and neither g++ nor clang++ is on the PATH")

    def build(self, routine: Routine) -> Launcher:
        source = print_cuda(routine)
        _executable(source.text, source.name, len(routine.buffers))

        def launch(addresses: Sequence[int]) -> None:
            arrays = []
            for buffer, address in zip(routine.buffers, addresses, strict=True):
                memory = (ctypes.c_uint8 * buffer.tensor.tensor.nbytes).from_address(address)
                arrays.append(np.ctypeslib.as_array(memory))
                if buffer.is_new:
                    arrays[-1].fill(POISON)
            simulate(source, arrays, [buffer.is_written for buffer in routine.buffers])

        return launch


def simulate(source: CudaSource, arrays: Sequence[Array], written: Sequence[bool]) -> None:
    command = _executable(source.text, source.name, len(arrays))
    settings = [str(number) for number in (source.grid, source.block, 1, *(array.nbytes for array in arrays))]
    given = b"".join(array.tobytes() for array in arrays)
    results = []
    for backwards in "01":
        run = subprocess.run([command, backwards, *settings], input=given, capture_output=True, check=False)
        if run.returncode:
            stray = -run.returncode in (signal.SIGSEGV, signal.SIGBUS)
            trapped = "it makes a misaligned access, overruns shared memory, or overflows an integer"
            raise SimulationError(
                f"{source.name}: {run.stderr.decode() or ('it reaches outside a buffer' if stray else trapped)}"
            )
        results.append(run.stdout)
    if results[0] != results[1] and "atomicAdd(&" not in source.text:
        raise SimulationError(f"{source.name}: its result depends on the order of its threads")
    starts = itertools.accumulate((array.nbytes for array in arrays), initial=0)
    for array, start, is_written in zip(arrays, starts, written, strict=False):
        if is_written:
            array[...] = np.frombuffer(results[0], array.dtype, array.size, start).reshape(array.shape)


@functools.cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="gkviz-")


def _compile(text: str, *arguments: str) -> str:
    output = str(Path(_folder().name, f"built{next(_NUMBERS)}"))
    command = [str(compiler()), *_FLAGS, f"-I{SHIM}", *arguments, "-x", "c++", "-", "-o", output]
    run = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    if run.returncode:
        raise SimulationError(f"the C++ compiler refused a kernel:\n{run.stderr[:2000]}")
    return output


@functools.cache
def _scheduler() -> str:
    return _compile('#include "scheduler.h"', "-c")


@functools.cache
def _executable(text: str, name: str, buffers: int) -> str:
    entry = _ENTRY.format(name=name, arguments=", ".join(f"AnyPointer{{buffers[{i}]}}" for i in range(buffers)))
    return _compile(text + entry, *_CHECKS, "-include", str(SHIM / "cuda.h"), _scheduler())
