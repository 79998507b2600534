"""Putting the stand-in under CuPy, and plugging it in and out."""

import contextlib
import functools
import importlib.util
import os
import sys

from gkviz.runtime.simulator import compiler
from tests.stand_in import hooks
from tests.stand_in.building import cache_folder
from tests.stand_in.errors import Violation
from tests.stand_in.gpu import StandIn


@functools.cache
def has_real_gpu():
    """Asks the CUDA runtime without importing `cupy`, after which it would be too late to install the stand-in."""
    try:
        from cupy_backends.cuda.api import runtime

        return runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


def lacking():
    """What this machine lacks to run the stand-in, or an empty string."""
    if sys.platform != "linux":
        return "Linux"
    if importlib.util.find_spec("cupy") is None:
        return "CuPy"
    return "" if compiler() else "a C++ compiler"


@functools.cache
def install():
    """Hook CuPy's runtime and driver, and return the stand-in, unplugged. This must precede `import cupy`."""
    if "cupy" in sys.modules:
        raise RuntimeError("CuPy was imported before the stand-in was installed")
    from cupy_backends.cuda.api import driver, runtime

    from tests.stand_in.driver import Driver
    from tests.stand_in.runtime import Runtime

    os.environ.setdefault("CUPY_CACHE_DIR", str(cache_folder() / "cubins"))
    gpu = StandIn()
    no_context_is_needed = {"_ensure_context": lambda: None}
    hooks.replace(runtime, _handlers(gpu, runtime, Runtime(gpu)) | no_context_is_needed)
    hooks.replace(driver, _handlers(gpu, driver, Driver(gpu)))
    return gpu


@contextlib.contextmanager
def plugged_in():
    """Give CuPy two GPUs. On leaving, all queued work runs, and any recorded violation is raised."""
    gpu = install()
    _install_libraries()
    gpu.reset()
    gpu.is_plugged_in = True
    try:
        yield gpu
    finally:
        with contextlib.suppress(Violation):
            gpu.call(gpu.streams.check_no_capture_is_open)
        gpu.drain()
        _return_to_defaults()
        gpu.is_plugged_in = False
    if gpu.violations:
        raise Violation("\n".join(gpu.violations))


def _handlers(gpu, module, replacement):
    """A handler for each public method. Unplugged, it calls the module's own function, which finds no driver."""

    def handler(name):
        method, original = getattr(replacement, name), getattr(module, name)
        if name in replacement.RELEASES:
            return functools.partial(gpu.release, method)

        def handle(*arguments, **keywords):
            if gpu.is_plugged_in:
                return gpu.call(method, *arguments, **keywords)
            return original(*arguments, **keywords)

        return handle

    return {name: handler(name) for name in dir(replacement) if name[0].islower()}


@functools.cache
def _install_libraries():
    """Replace what CuPy calls through Python. It needs `import cupy`, which tests that use no GPU are spared."""
    # Importing it from its package would first load NVIDIA's library, which is not needed.
    cublas = importlib.import_module("cupy_backends.cuda.libs.cublas")
    from cupy._core import _accelerator
    from cupy.cuda import compiler, thrust

    from tests.stand_in.blas import Blas
    from tests.stand_in.driver import noting_source
    from tests.stand_in.sorting import Thrust

    gpu = install()
    # CUB and its like launch precompiled kernels, which cannot run here.
    _accelerator.set_routine_accelerators([])
    _accelerator.set_reduction_accelerators([])
    _accelerator.set_elementwise_accelerators([])

    def refuse(name, *arguments, **keywords):
        raise Violation(f"the stand-in has no {name}")

    for module, replacement, names in ((cublas, Blas(gpu), cublas.__pyx_capi__), (thrust, Thrust(gpu), ["lexsort"])):
        refusals = {name: functools.partial(gpu.call, refuse, f"{module.__name__}.{name}") for name in names}
        for name, handler in (refusals | _handlers(gpu, module, replacement)).items():
            setattr(module, name, handler)
    # CuPy destroys its handles so late in Python's shutdown that no module's globals are left.
    cublas.destroy = lambda handle: None

    compiler._compile_module_with_cache = noting_source(compiler._compile_module_with_cache)


def _return_to_defaults():
    """Leave the next user the default stream, and fresh memory: a recycled block could hold its right answer."""
    import cupy

    for device in reversed(range(cupy.cuda.runtime.getDeviceCount())):
        cupy.cuda.Device(device).use()
        cupy.cuda.Stream.null.use()
        cupy.get_default_memory_pool().free_all_blocks()
