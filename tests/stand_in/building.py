"""Building C++ with the host's compiler, cached on disk by content."""

import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from gkviz.runtime.simulator import compiler
from tests.stand_in.errors import Violation

# Fortified `longjmp` refuses to change stacks, which is how the threads of a block take turns.
FLAGS = ("-std=c++17", "-O1", "-w", "-fPIC", "-fno-strict-aliasing", "-fwrapv", "-U_FORTIFY_SOURCE")
MAX_MESSAGE_LENGTH = 3000


def digest(*texts):
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


@functools.cache
def cache_folder():
    """Libraries are loaded from it, so it belongs to this user alone."""
    folder = Path(tempfile.gettempdir(), f"gkviz-stand-in-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    return folder


@functools.cache
def compiler_version():
    return subprocess.run([compiler(), "--version"], capture_output=True, text=True, check=True).stdout


def shared_library(text, *arguments):
    """The path of the library that `text` compiles to."""
    return str(_build(text, ("-shared", *arguments), ".cpp", ".so").with_suffix(".so"))


def precompiled_header(text, *arguments):
    """The path of a header with this text. The compiler finds its precompiled form beside it."""
    return str(_build(text, (*arguments, "-x", "c++-header"), ".h", ".h.gch"))


def _build(text, arguments, source_suffix, output_suffix):
    """Save and compile `text`, unless that is done, and return the source's path.

    Each file appears whole or not at all, because other processes share the cache.
    """
    stem = cache_folder() / digest(compiler_version(), text, *FLAGS, *arguments)
    source, output = stem.with_suffix(source_suffix), stem.with_suffix(output_suffix)
    if output.exists() and source.exists():
        return source
    unfinished = stem.with_suffix(f".{os.getpid()}")
    unfinished.write_text(text, encoding="utf-8")
    unfinished.replace(source)
    command = [compiler(), *FLAGS, *arguments, str(source), "-o", str(unfinished)]
    run = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if run.returncode:
        raise Violation(f"the stand-in cannot build {source} for the host:\n{run.stderr[:MAX_MESSAGE_LENGTH]}")
    unfinished.replace(output)
    return source
