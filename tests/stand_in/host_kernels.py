"""CuPy's own kernels, and any others not in gkviz's form: built by the host's compiler, and run in this process."""

import ctypes
import functools
import re
from pathlib import Path

from tests.stand_in.building import digest, precompiled_header, shared_library
from tests.stand_in.errors import Violation

HOST = Path(__file__).with_name("host")
MAX_PARAMETERS = 4096
SYNCHRONISES = re.compile(r"__sync|__shfl")
DYNAMIC_SHARED = re.compile(r"extern __shared__ (?P<type>[\w ]+) (?P<name>\w+)\[\];")

ENTRY = """
extern "C" int stand_in_sizes(size_t* sizes) {{ return stand_in::parameter_sizes({name}, sizes); }}
extern "C" void stand_in_thread(void** parameters) {{ stand_in::call({name}, parameters); }}
"""

Dim3 = ctypes.c_uint * 3


def bind(function, grid, block, parameters):
    """The work of one launch. `parameters` is the address of the launch's `void**`."""
    thread, sizes = _kernel(function.name, function.text)
    slots = (ctypes.c_size_t * len(sizes)).from_address(parameters) if sizes else ()
    values = [
        ctypes.create_string_buffer(ctypes.string_at(slot, size)) for slot, size in zip(slots, sizes, strict=True)
    ]
    needs_fibers = SYNCHRONISES.search(function.text) is not None

    def work():
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        fault = _launcher()(thread, pointers, Dim3(*grid), Dim3(*block), needs_fibers)
        if fault:
            raise Violation(f"{function.name}: {fault.decode()}")

    return work


@functools.cache
def _launcher():
    library = ctypes.CDLL(shared_library((HOST / "launcher.cpp").read_text()), ctypes.RTLD_GLOBAL)
    library.stand_in_launch.restype = ctypes.c_char_p
    return library.stand_in_launch


@functools.cache
def _header_arguments():
    """Precompile the shim with CuPy's headers, and give the arguments that use it."""
    import cupy

    includes = (f"-I{HOST}", f"-I{Path(cupy.__file__).parent / '_core' / 'include'}")
    # The comment makes a change in what is included a change of text, by which builds are cached.
    version = digest(cupy.__version__, *(path.read_text() for path in sorted(HOST.rglob("*.*"))))
    return (*includes, "-include", precompiled_header(f'#include "device.h"  // {version}\n', *includes))


@functools.cache
def _kernel(name, text):
    """The function that runs one thread, and the size of each parameter."""
    text = DYNAMIC_SHARED.sub(r"\g<type>* \g<name> = (\g<type>*)stand_in::dynamic_shared;", text)
    _launcher()  # defines what the kernel links to
    library = ctypes.CDLL(shared_library(text + ENTRY.format(name=name), *_header_arguments()))
    sizes = (ctypes.c_size_t * MAX_PARAMETERS)()
    count = library.stand_in_sizes(sizes)
    return library.stand_in_thread, sizes[:count]
