"""ONNX's types as gkviz's, and back."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import TensorShapeProto, TypeProto, helper

from gkviz.ir import UNKNOWN, OtherType, TensorType, Type

_DTYPES = {number: helper.tensor_dtype_to_np_dtype(number).name for number in helper.get_all_tensor_dtypes()}
_NUMBERS = {name: number for number, name in _DTYPES.items()}


def read_dtype(number: int) -> str:
    if number not in _DTYPES:
        raise ValueError(f"{number} is not the number of a dtype")
    return _DTYPES[number]


def size_name(owner: str, axis: int, dim: TensorShapeProto.Dimension) -> str | None:
    """What a dimension is called, if it is symbolic. One that has no name goes by its place, as in `x[0]`."""
    return None if dim.HasField("dim_value") and dim.dim_value >= 0 else str(dim.dim_param or f"{owner}[{axis}]")


def read_type(owner: str, proto: TypeProto, sizes: Mapping[str, int]) -> Type:
    """A symbolic dimension that `sizes` lacks is known only when the program runs."""
    kind, tensor = proto.WhichOneof("value"), proto.tensor_type
    if kind not in (None, "tensor_type"):
        return OtherType(str(kind).removesuffix("_type").replace("_", " "))
    if not tensor.HasField("shape") or tensor.elem_type not in _DTYPES:
        return UNKNOWN
    dims = ((size_name(owner, axis, dim), dim.dim_value) for axis, dim in enumerate(tensor.shape.dim))
    return TensorType((sizes.get(name, -1) if name else size for name, size in dims), _DTYPES[tensor.elem_type])


def write_type(type_: TensorType) -> TypeProto:
    return helper.make_tensor_type_proto(_NUMBERS[type_.dtype], [None if size < 0 else size for size in type_.shape])
