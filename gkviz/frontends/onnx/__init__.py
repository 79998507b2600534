"""Reading ONNX models. Nothing imports the optional onnx package until a model is read.

`programs` parses the file into a `Model`, and has a `Reader` walk its graph. `dispatch` wraps each node in a `Site`
and hands it to `operators`, `control_flow`, `functions`, `sequences` or `opaque`, which add ops through the `Builder`.
"""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from gkviz.ir import InputError
from gkviz.program import Program


def read_onnx(path: Path, sizes: Mapping[str, int] | None = None) -> Program:
    """Read a model, with `sizes` bound to the symbolic dimensions of its inputs. Every error names the file."""
    if find_spec("onnx") is None:
        raise InputError(f'{path}: reading ONNX needs the onnx package (pip install "gkviz[onnx]")')
    from gkviz.frontends.onnx.programs import read

    return read(path, {} if sizes is None else sizes)
