"""The CUDA driver API. Each public method replaces the function of its name in CuPy's `driver` module."""

import functools
import math
import re
import threading
from dataclasses import dataclass

from cupy_backends.cuda.api import driver as cu
from cupy_backends.cuda.api.runtime import CUDARuntimeError

from tests.stand_in import generated_kernels, host_kernels
from tests.stand_in.errors import Status, Violation, driver_error
from tests.stand_in.records import Launch

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_SHARED_BYTES = 48 * 2**10  # this checks a launch's dynamic part, and NVRTC the static part

_compiling = threading.local()
_template_instances = {}  # by mangled name


def noting_source(compile_module):
    """Wrap CuPy's compiler so that the driver learns each module's source. Its cubin cannot run here."""

    def compile_and_note(source, options=(), **keywords):
        macros = (option.removeprefix("-D").partition("=") for option in options if option.startswith("-D"))
        _compiling.text = "".join(f"#define {name} {value or 1}\n" for name, _, value in macros) + source
        try:
            module = compile_module(source, options, **keywords)
        finally:
            _compiling.text = None
        for expression in keywords.get("name_expressions") or ():
            _template_instances[module.mapping[expression]] = expression
        return module

    return compile_and_note


@dataclass
class Function:
    name: str
    text: str

    @functools.cached_property
    def max_threads(self):
        bounds = re.search(rf"__launch_bounds__\((\d+)[^)]*\)\s*{re.escape(self.name)}\b", self.text)
        return int(bounds[1]) if bounds else MAX_THREADS

    @functools.cached_property
    def buffers(self):
        return generated_kernels.buffers_of(self.name, self.text)


class Driver:
    RELEASES = ("moduleUnload",)

    def __init__(self, gpu):
        self._gpu = gpu
        self._texts = {}  # by the module's handle
        self._functions = {}

    def ctxGetCurrent(self):
        return 1 + self._gpu.thread.device  # any handle but null

    def ctxGetDevice(self):
        return self._gpu.thread.device

    def moduleLoadData(self, image):
        text = getattr(_compiling, "text", None)
        if text is None:
            raise Violation("the stand-in runs only modules that CuPy compiles from source")
        handle = self._gpu.new_handle()
        self._texts[handle] = text
        return handle

    def moduleUnload(self, handle):
        del self._texts[handle]

    def moduleGetFunction(self, module, name):
        if name in _template_instances:
            name = _template_instances[name]
        elif not re.search(rf"\b{re.escape(name)}\b", self._texts[module]):
            raise driver_error(Status.NOT_FOUND, f"there is no kernel {name}")
        handle = self._gpu.new_handle()
        self._functions[handle] = Function(name, self._texts[module])
        return handle

    def funcGetAttribute(self, attribute, handle):
        if attribute != cu.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
            raise Violation(f"the stand-in does not know a kernel's attribute {attribute}")
        return self._functions[handle].max_threads

    def launchKernel(self, handle, gx, gy, gz, bx, by, bz, shared_bytes, stream_handle, parameters, extra):
        """The parameters' values are copied now, and the memory that they point to is read when the kernel runs."""
        function, stream = self._functions[handle], self._gpu.stream(stream_handle)
        grid, block = (gx, gy, gz), (bx, by, bz)
        _check_limits(function, grid, block, shared_bytes)
        is_generated = function.buffers is not None
        if is_generated:
            work = generated_kernels.bind(function, grid, block, parameters, self._gpu.memory)
        elif function.name == "delay":
            work = _do_nothing
        else:
            work = host_kernels.bind(function, grid, block, parameters)
        try:
            self._gpu.check_is_on_current_device(stream)
            self._gpu.submit(stream, work, Launch(function.name, stream.handle, grid, block, is_generated))
        except CUDARuntimeError as error:
            raise driver_error(error.status, f"{function.name} cannot be launched on this stream") from None


def _do_nothing():
    pass


def _check_limits(function, grid, block, shared_bytes):
    if not all(1 <= size <= limit for size, limit in zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True)):
        raise driver_error(Status.INVALID_VALUE, f"{function.name} has the grid {grid} and the block {block}")
    if math.prod(block) > function.max_threads:
        raise driver_error(Status.INVALID_VALUE, f"{function.name} takes at most {function.max_threads} threads")
    if shared_bytes > MAX_SHARED_BYTES:
        raise driver_error(Status.INVALID_VALUE, f"{function.name} asks for {shared_bytes} bytes of shared memory")
