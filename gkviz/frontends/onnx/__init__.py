"""Reading ONNX models. Nothing imports the optional onnx package until a model is read."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from gkviz.ir import InputError
from gkviz.program import Program


def read_onnx(path: Path, sizes: Mapping[str, int] | None = None) -> Program:
    """`sizes` binds the symbolic dimensions of the model's inputs. Every error names the file."""
    if find_spec("onnx") is None:
        raise InputError(f"{path}: reading ONNX needs the onnx package (pip install onnx)")
    from gkviz.frontends.onnx.programs import read

    return read(path, {} if sizes is None else sizes)
