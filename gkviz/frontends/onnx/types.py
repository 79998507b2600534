"""ONNX's types as gkviz's, and back."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import TensorShapeProto, TypeProto, helper

from gkviz.ir import UNKNOWN, OtherType, TensorType, Type

UNKNOWN_SIZE = -1  # in a TensorType, a size that is known only when the program runs

_DTYPES = {number: helper.tensor_dtype_to_np_dtype(number).name for number in helper.get_all_tensor_dtypes()}
_NUMBERS = {name: number for number, name in _DTYPES.items()}


def read_dtype(number: int) -> str:
    if number not in _DTYPES:
        raise ValueError(f"{number} is not the number of a dtype")
    return _DTYPES[number]


def size_name(owner: str, axis: int, dim: TensorShapeProto.Dimension) -> str | None:
    """What a dimension is called, if it is symbolic. One that has no name goes by its place, as in `x[0]`."""
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return None
    return str(dim.dim_param or f"{owner}[{axis}]")


def read_type(owner: str, proto: TypeProto, sizes: Mapping[str, int]) -> Type:
    """The type of the value called `owner`. A symbolic dimension that `sizes` lacks has an unknown size."""
    kind, tensor = proto.WhichOneof("value"), proto.tensor_type
    if kind not in (None, "tensor_type"):
        return OtherType(str(kind).removesuffix("_type").replace("_", " "))
    if not tensor.HasField("shape") or tensor.elem_type not in _DTYPES:
        return UNKNOWN
    shape = []
    for axis, dim in enumerate(tensor.shape.dim):
        name = size_name(owner, axis, dim)
        shape.append(dim.dim_value if name is None else sizes.get(name, UNKNOWN_SIZE))
    return TensorType(shape, _DTYPES[tensor.elem_type])


def write_type(type_: TensorType) -> TypeProto:
    return helper.make_tensor_type_proto(_NUMBERS[type_.dtype], [None if size < 0 else size for size in type_.shape])
