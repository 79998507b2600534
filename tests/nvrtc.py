"""Compiling generated CUDA for a real GPU, which needs no driver."""

import functools
import importlib.util

from gkviz.kernels.cuda import COMPILE_OPTIONS
from tests.support import need


@functools.cache
def compile_for_gpu(text, architecture="sm_90"):
    """The cubin's size. A kernel that does not compile fails the test with NVRTC's log."""
    need(importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings"), "NVRTC")
    from cuda.bindings import nvrtc
    from cuda.pathfinder import find_nvidia_header_directory

    options = [*COMPILE_OPTIONS, f"-arch={architecture}", f"-I{find_nvidia_header_directory('cudart')}"]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, f"{log.decode()}\n{text}"
    size = nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcDestroyProgram(program)
    return size


def assert_compiles_for_gpu(compilation):
    sources = [source for info in compilation.launched for source in info.cuda.values()]
    assert sources
    assert all(compile_for_gpu(source.text) for source in sources)
