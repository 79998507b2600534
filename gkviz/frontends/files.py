"""Opening a graph file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gkviz.frontends.composite import read_composite
from gkviz.frontends.dump import read_dump, write_dump
from gkviz.ir import InputError, VerifyError
from gkviz.ir.errors import MAX_TEXT_BYTES, LineError
from gkviz.program import Program

MEGABYTE = 2**20


def as_path(path: str | os.PathLike[str], function: str) -> Path:
    """A path that the user gave to `function`, with `~` expanded."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{function} takes a path, not a {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111  (it leaves an unknown user as it is)


def load(path: str | os.PathLike[str], sizes: Mapping[str, int] | None = None) -> Program:
    """Read a MindSpore `.ir` dump, a composite-kernel `.json` or `.info` file, or an `.onnx` model.

    `sizes` gives a number to each of an ONNX model's symbolic dimensions.
    """
    file = as_path(path, "load")
    if os.path.isdir(file):  # noqa: PTH112  (it takes any name, however long)
        raise InputError(f"{file}: this is a folder; open it with gkviz.load_folder or gkviz.explore")
    if file.suffix.lower() == ".onnx":
        from gkviz.frontends.onnx import read_onnx  # it needs an optional package

        return read_onnx(file, sizes)
    if sizes is not None:
        raise InputError(f"{file}: only an ONNX model takes sizes; this file's graph gives its own")
    text = read_text(file)
    try:
        return read(text, file.stem)
    except LineError as error:
        raise InputError(f"{file}, {error}") from None
    except (InputError, VerifyError) as error:
        raise InputError(f"{file}: {error}") from None


def read_text(file: Path) -> str:
    """The text of a UTF-8 file. Any failure is an InputError that names the file."""
    try:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{file}: the file is past the limit of {MAX_TEXT_BYTES // MEGABYTE} MB")
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: this is not UTF-8 text") from None
    except ValueError as error:
        raise InputError(f"{str(file)!r}: {error}") from None


def read(text: str, name: str) -> Program:
    """Read a dump or a composite kernel. The text decides which, since MindSpore writes some with no extension."""
    start = text.lstrip()[:1]
    if not start:
        raise LineError(1, "the file is empty")
    module = read_composite(text, name) if start == "{" else read_dump(text)
    return Program(module, name)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is complete."""
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def save(program: Program, path: str | os.PathLike[str]) -> None:
    """Write a program as a dump, which `load` reads back to the same program."""
    with writing(as_path(path, "save")) as file:
        file.write(write_dump(program.module).encode())


def parse_sizes(texts: Iterable[str]) -> dict[str, int] | None:
    """Sizes for `load`, from words such as `batch=8`, or None if there are no words."""
    sizes = {}
    for text in texts:
        name, _, number = text.rstrip(",").rpartition("=")
        if not (name and number.isdecimal()):
            given = f"{name}={number}" if name else number
            raise InputError(f"a size is written as in batch=8, not as {given!r}")
        sizes[name] = int(number)
    return sizes or None
