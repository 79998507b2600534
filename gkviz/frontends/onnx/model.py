"""A model's file, and the tensors in it and beside it."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, numpy_helper

from gkviz.frontends.onnx.types import read_dtype
from gkviz.ir import InputError
from gkviz.ir.types import Array
from gkviz.ops.meaning import MALFORMED
from gkviz.program.memory import require_memory

GIGABYTE = 2**30
MAX_MODEL_BYTES = 2 * GIGABYTE  # protobuf's own limit


class Model:
    """A parsed file. Its weights are decoded once, and shared by the programs that are made at different sizes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        proto = _parse(path)
        self._folder = path.parent.resolve()
        # Hugging Face's cache holds links, which all lead into one other folder.
        self._link_folder = path.resolve().parent

        graph = proto.graph
        _check_input_names(graph)
        self.weights = {tensor.name: self.array(tensor) for tensor in graph.initializer}
        self.weights |= {sparse.values.name: self.dense(sparse) for sparse in graph.sparse_initializer}

        # A protobuf message never gives memory back, so a copy without the weights is kept in its place.
        del graph.initializer[:]
        del graph.sparse_initializer[:]
        self.proto = ModelProto.FromString(proto.SerializeToString())
        self.inputs = {value.name: value.type for value in self.proto.graph.input if value.name not in self.weights}
        self.functions = {(one.domain, one.name, one.overload): one for one in self.proto.functions}

    def array(self, tensor: TensorProto) -> Array:
        """A tensor's elements, from the model or from a file beside it."""
        try:
            read_dtype(tensor.data_type)  # it raises for an unknown one
            if min(tensor.dims, default=0) < 0:
                raise ValueError("a size is negative")
            if tensor.data_location == TensorProto.EXTERNAL:
                data = self._external(tensor)
                tensor = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
            return numpy_helper.to_array(tensor)
        except OSError as error:
            raise InputError(f"the data of the tensor {tensor.name}, {error.filename}: {error.strerror}") from None
        except MALFORMED as error:
            raise InputError(f"cannot read the tensor {tensor.name}: {error}") from None

    def dense(self, sparse: SparseTensorProto) -> Array:
        """A sparse tensor, with its zeros filled in."""
        values, indices = self.array(sparse.values), self.array(sparse.indices)
        require_memory(math.prod(sparse.dims) * values.itemsize, f"the elements of {sparse.values.name}")
        array = np.zeros(tuple(sparse.dims), values.dtype)
        if indices.ndim != 1:  # a row of coordinates for each value, in place of a flat index
            indices = np.ravel_multi_index(tuple(indices.T), array.shape)
        np.put(array, indices, values)
        return array

    def _external(self, tensor: TensorProto) -> bytes:
        """The bytes of a tensor that is stored in another file."""
        fields = {entry.key: entry.value for entry in tensor.external_data}
        location = fields.get("location", "")
        path = self._folder / location
        if not self._is_beside_model(path):
            raise ValueError(f"its data, {location}, is outside the model's folder")
        file_size = path.stat().st_size
        offset = int(fields.get("offset", 0))
        length = int(fields.get("length", file_size - offset))
        if not path.is_file() or offset < 0 or length < 0 or offset + length > file_size:
            raise ValueError(f"{location} does not hold {length:,} bytes from byte {offset:,}")
        require_memory(length, f"the elements of {tensor.name}")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)

    def _is_beside_model(self, path: Path) -> bool:
        """Whether `path` is in the model's folder and, if it is a link, leads there or where the model's own does."""
        if not path.parent.resolve().is_relative_to(self._folder):
            return False
        target = path.resolve()
        return target.is_relative_to(self._folder) or target.is_relative_to(self._link_folder)


def _parse(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"the file is past ONNX's limit of {MAX_MODEL_BYTES // GIGABYTE} GB")
        proto = ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise InputError(error.strerror) from None
    except DecodeError:
        raise InputError("this is not an ONNX model, or it is cut short or damaged") from None
    # A file that is cut between two fields still parses, and the opsets come after the graph.
    if not proto.HasField("graph"):
        raise InputError("the model has no graph; the file may be empty or cut short")
    if not proto.opset_import:
        raise InputError("the model has no opset; the file may be empty or cut short")
    return proto


def _check_input_names(graph: GraphProto) -> None:
    """An initializer may share its name with an input, whose default it then is, but no list may repeat a name."""
    input_names = [value.name for value in graph.input]
    initializer_names = [tensor.name for tensor in graph.initializer]
    for names in (input_names, initializer_names):
        for name, times in Counter(names).items():
            # Protobuf gives bytes for a name that is not UTF-8.
            if times > 1 or not name or not isinstance(name, str):
                raise InputError(f"the name of the input {name!r} is empty, is repeated, or is not UTF-8 text")
