"""The dtype of an op in a dump without types, by MindSpore's rules as measured on 2.10."""

from __future__ import annotations

from collections.abc import Collection

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.types import FLOATS, ITEMSIZE
from gkviz.ops.elementwise import floating, promoted
from gkviz.ops.table import Op, Types, require

# The ops that have rules of their own, by the spelling in the dump.
_TRUE_DIVISIONS = ("Div", "Divs", "DivMod", "DivMods")  # integers give a float, unless there is a rounding mode
_RANK_0_IS_SCALAR = ("Mul", "Div", "DivMod")
_SUMMED_IN_INT64 = {
    "SumExt": ("bool", "int8", "int16", "int32", "uint8"),
    "ProdExt": ("bool", "int8", "int16", "int32", "uint8"),
    "CumsumExt": ("bool",),
}
# These are expansions, which otherwise take the dtype of their first float operand.
_PROMOTING_EXPANSIONS = (
    *("AddExt", "SubExt", "DivMod", "TruncateDiv", "DivNoNan", "MulNoNan"),
    *("SquaredDifference", "Xdivy", "Xlogy", "LogAddExp"),
)
SPECIAL_SPELLINGS = {*_TRUE_DIVISIONS, *_RANK_0_IS_SCALAR, *_SUMMED_IN_INT64, *_PROMOTING_EXPANSIONS}


def undeclared_type(op: Op, types: Types, attrs: Attrs, notes: Attrs) -> Type:
    """The type of an op that its dump gives none.

    `notes` holds what the reader saw and the op's normal form does not show: `spelled_as`, the positions of the
    `scalars` that are Python numbers, and the `result_dtype` that the op was asked for.
    """
    spelling = notes.get("spelled_as")
    dtypes = _with_scalars_adapted([type_.dtype for type_ in types], notes.get("scalars", ()))
    if spelling in _RANK_0_IS_SCALAR:
        dtypes = _with_scalars_adapted(dtypes, [position for position, type_ in enumerate(types) if not type_.shape])
    if spelling in _TRUE_DIVISIONS and attrs.get("rounding_mode") is None:
        dtypes = [floating(promoted(dtypes))] * len(dtypes)
    elif spelling in _PROMOTING_EXPANSIONS:
        dtypes = [promoted(dtypes)] * len(dtypes)
    elif spelling in _SUMMED_IN_INT64 and dtypes[0] in _SUMMED_IN_INT64[spelling]:
        dtypes = ["int64"]
    result = op.infer([TensorType(type_.shape, dtype) for type_, dtype in zip(types, dtypes, strict=True)], attrs)
    if "result_dtype" in notes and isinstance(result, TensorType):
        require(notes["result_dtype"] in ITEMSIZE, f"the dtype {notes['result_dtype']} is not supported")
        return TensorType(result.shape, notes["result_dtype"])
    return result


def _with_scalars_adapted(dtypes: list[str], scalars: Collection[int]) -> list[str]:
    """A scalar takes the dtype of the tensors, unless it is of a higher kind, as a float is beside integers."""
    tensors = [dtype for position, dtype in enumerate(dtypes) if position not in scalars]
    if not scalars or not tensors:
        return dtypes
    common = promoted(tensors)
    return [
        common if position in scalars and _kind(dtype) <= _kind(common) else dtype
        for position, dtype in enumerate(dtypes)
    ]


def _kind(dtype: str) -> int:
    """Booleans rank below integers, and those below floats."""
    if dtype == "bool":
        return 0
    return 2 if dtype in FLOATS else 1
