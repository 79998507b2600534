"""Opening a graph file."""

from __future__ import annotations

import os
from pathlib import Path

from gkviz.frontends.composite import read_composite
from gkviz.frontends.dump import read_dump
from gkviz.ir import InputError, VerifyError
from gkviz.ir.errors import MAX_TEXT_BYTES, LineError
from gkviz.ir.verify import verify_structure
from gkviz.program import Program


def load(path: str | os.PathLike[str]) -> Program:
    """Read a MindSpore `.ir` dump or a composite-kernel `.json` or `.info` file."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a file, not a {type(path).__name__}")
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"the file is past the limit of {MAX_TEXT_BYTES >> 20} MB")
        return read(file.read_text(encoding="utf-8-sig"), file.stem)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line}: this is not UTF-8 text") from None
    except LineError as error:
        raise InputError(f"{file}, {error}") from None
    except (InputError, VerifyError) as error:
        raise InputError(f"{file}: {error}") from None


def read(text: str, name: str) -> Program:
    """The content decides the format, since MindSpore writes some graphs with no extension."""
    start = text.lstrip()[:1]
    if not start:
        raise LineError(1, "the file is empty")
    module = read_composite(text, name) if start == "{" else read_dump(text)
    verify_structure(module)
    return Program(module, name)
