"""From a model and the types of its inputs to a Program."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gkviz.frontends.onnx.builder import Builder
from gkviz.frontends.onnx.dispatch import read_node
from gkviz.frontends.onnx.model import Model
from gkviz.frontends.onnx.reader import Reader, opset_versions
from gkviz.frontends.onnx.sizes import checked_sizes, sizes_of
from gkviz.frontends.onnx.types import read_type
from gkviz.ir import InputError, TensorType
from gkviz.ir.calls import set_results
from gkviz.ops.meaning import MALFORMED
from gkviz.program import Program

MAX_SHAPE_LENGTH = 16  # an integer vector up to this long is taken for a shape, or a list of axes


def read(path: Path, sizes: Mapping[str, int]) -> Program:
    with _errors_naming(path):
        model = Model(path)
        return _build(model, checked_sizes(model.inputs, sizes))


def _remake(model: Model, types: Mapping[str, TensorType]) -> Program:
    """The program for inputs of other types. The graph is read again, since shapes are folded while reading."""
    with _errors_naming(model.path):
        return _build(model, sizes_of(model, types))


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Raise each fault of the model as an InputError that starts with its path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except MALFORMED as error:
        raise InputError(f"{path}: the model is damaged ({error})") from None


def _build(model: Model, sizes: Mapping[str, int]) -> Program:
    builder = Builder(model.path.stem)
    graph, entry = model.proto.graph, builder.editor.entry
    types = {name: read_type(name, type_, sizes) for name, type_ in model.inputs.items()}
    values = {param.name: param for param in builder.editor.parameters(entry, types.items())}

    # An initializer becomes an input with a default, unless it looks like a setting and the graph does not list it.
    listed = {value.name for value in graph.input}
    weights = {}
    for name, array in model.weights.items():
        if name not in listed and _is_setting(array):
            values[name] = builder.editor.constant(array)
        else:
            weights[name] = array
    values |= builder.add_weights(weights)

    reader = Reader(model, builder, sizes, read_node, graph=entry, opsets=opset_versions(model.proto.opset_import))
    set_results(builder.editor, entry, reader.read_graph(graph, values))
    module, defaults = builder.finish()
    return Program(module, model.path.stem, defaults, functools.partial(_remake, model))


def _is_setting(array: np.ndarray[Any, Any]) -> bool:
    is_shape = array.ndim == 1 and array.dtype.kind == "i" and array.size <= MAX_SHAPE_LENGTH
    return array.ndim == 0 or is_shape
