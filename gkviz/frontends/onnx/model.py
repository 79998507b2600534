"""A model's file, and the tensors in it and beside it."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import ModelProto, SparseTensorProto, TensorProto, numpy_helper

from gkviz.frontends.onnx.types import read_dtype
from gkviz.ir import InputError
from gkviz.ir.types import Array
from gkviz.ops.meaning import MALFORMED
from gkviz.program.memory import require_memory

MAX_MODEL_BYTES = 2**31  # protobuf's own limit


class Model:
    """The weights are decoded once, and shared by the programs that are made at different sizes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        proto = _parse(path)
        self._folder = path.parent.resolve()
        # Hugging Face's cache holds links, which all lead into one other folder.
        self._home = path.resolve().parent

        graph = proto.graph
        names = [value.name for value in graph.input], [tensor.name for tensor in graph.initializer]
        for name, times in (item for group in names for item in Counter(group).items()):
            if times > 1 or not name or not isinstance(name, str):
                raise InputError(f"the name of the input {name!r} is empty, is repeated, or is not UTF-8 text")
        self.weights = {tensor.name: self.array(tensor) for tensor in graph.initializer}
        self.weights |= {sparse.values.name: self.dense(sparse) for sparse in graph.sparse_initializer}

        del graph.initializer[:], graph.sparse_initializer[:]
        self.proto = ModelProto.FromString(proto.SerializeToString())  # a message never gives memory back
        self.inputs = {value.name: value.type for value in self.proto.graph.input if value.name not in self.weights}
        self.functions = {(one.domain, one.name, one.overload): one for one in self.proto.functions}

    def array(self, tensor: TensorProto) -> Array:
        try:
            read_dtype(tensor.data_type)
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
        values, places = self.array(sparse.values), self.array(sparse.indices)
        require_memory(math.prod(sparse.dims) * values.itemsize, f"the elements of {sparse.values.name}")
        array = np.zeros(tuple(sparse.dims), values.dtype)
        np.put(array, places if places.ndim == 1 else np.ravel_multi_index(tuple(places.T), array.shape), values)
        return array

    def _external(self, tensor: TensorProto) -> bytes:
        fields = {entry.key: entry.value for entry in tensor.external_data}
        location = fields.get("location", "")
        named = self._folder / location
        if not named.parent.resolve().is_relative_to(self._folder) or not any(
            map(named.resolve().is_relative_to, (self._folder, self._home))
        ):
            raise ValueError(f"its data, {location}, is outside the model's folder")
        size, offset = named.stat().st_size, int(fields.get("offset", 0))
        length = int(fields.get("length", size - offset))
        if not named.is_file() or not 0 <= offset <= offset + length <= size:
            raise ValueError(f"{location} does not hold {length:,} bytes from byte {offset:,}")
        require_memory(length, f"the elements of {tensor.name}")
        with named.open("rb") as file:
            file.seek(offset)
            return file.read(length)


def _parse(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"the file is past ONNX's limit of {MAX_MODEL_BYTES >> 30} GB")
        proto = ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise InputError(error.strerror) from None
    except DecodeError:
        raise InputError("this is not an ONNX model, or it is cut short or damaged") from None
    # A file that is cut between two fields still parses, and the opsets come after the graph.
    for part, present in (("graph", proto.HasField("graph")), ("opset", proto.opset_import)):
        if not present:
            raise InputError(f"the model has no {part}; the file may be empty or cut short")
    return proto
