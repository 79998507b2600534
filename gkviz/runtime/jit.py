"""Turning LLVM's text into machine code in this process."""

from __future__ import annotations

import functools
import itertools
import threading
from typing import Any

import llvmlite.binding as llvm

from gkviz.kernels.llvm_values import Processor

_LOCK = threading.Lock()  # LLVM's objects are not thread-safe
_LIBRARY_NUMBERS = itertools.count()


def processor() -> Processor:
    features = _features()
    if features.get("avx512f"):
        vector_bytes = 64
    elif features.get("avx2"):
        vector_bytes = 32
    else:
        vector_bytes = 16
    is_x86 = "sse2" in features
    return Processor(vector_bytes, converts_float16=bool(features.get("f16c")) or not is_x86)


def processor_name() -> str:
    return str(llvm.get_host_cpu_name())


@functools.lru_cache(maxsize=1024)
def compiled(text: str, *functions: str) -> Any:
    """A library that gives each of `functions` its address, as in `library["kernel"]`.

    The code is unloaded when the library is dropped. A kernel's text holds no names, so twins are compiled once.
    """
    with _LOCK:
        # In a context of its own: the global one would keep every module's constants for good.
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
            machine_code = _target_machine().emit_object(module)
        library = llvm.JITLibraryBuilder().add_object_img(machine_code).add_current_process()
        for function in functions:
            library.export_symbol(function)
        return library.link(_linker(), f"gkviz{next(_LIBRARY_NUMBERS)}")


@functools.cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_features()


@functools.cache
def _target_machine() -> Any:
    """One for all kernels, as each takes most of a megabyte."""
    features = _features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(processor_name(), features, opt=2, jit=True)


@functools.cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(_target_machine())
