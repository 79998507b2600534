"""Ops that make a tensor from a number or a count."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.scalar import Expr, cast
from gkviz.ir.types import Shape
from gkviz.ops.elementwise import dtype_of
from gkviz.ops.expansion import Term, applied, expands, number
from gkviz.ops.library import Library
from gkviz.ops.table import Types, declared, integers, require

_INT32, _INT64 = np.iinfo("int32"), np.iinfo("int64")


def _range_length(start: float, limit: float, delta: float) -> int:
    return max(math.ceil((limit - start) / delta), 0)


def _range_settings(attrs: Attrs, types: Types, result: Type) -> Attrs:
    start, limit, delta = (np.asarray(attrs[name]).item() for name in ("start", "limit", "delta"))
    whole = [number for number in (start, delta) if isinstance(number, int)]
    require(all(_INT64.min <= number <= _INT64.max for number in whole), "its start and its step must fit in an int64")
    target = declared(result)
    dtype = target.dtype if target else dtype_of(attrs["dtype"])
    return {"start": start, "limit": limit, "delta": delta, "dtype": dtype}


@dataclass(frozen=True, kw_only=True)
class Count(Library):
    """Makes each element from its own position. A kernel that reads it needs no memory for it."""

    pattern = "count"
    fusible = True

    work: int = 2

    def element(self, position: Expr, attrs: Attrs, dtype: str) -> Expr:
        start, delta = attrs["start"], attrs["delta"]
        steps = cast(position, np.result_type("int64", delta).name)
        distance = steps if delta == 1 else steps * delta
        distance = cast(distance, np.result_type("int64", delta, start).name)
        return cast(distance + start, dtype)


Count(
    name="Range",
    arity=0,
    settings={"start": 0, "limit": None, "delta": 1, "dtype": "int64"},
    aliases={"Arange": None},
    normalise=_range_settings,
    result=lambda dtype, **span: TensorType((_range_length(**span),), dtype),
    function=lambda xp, dtype, **span: xp.arange(_range_length(**span)) * span["delta"] + span["start"],
)


def positions(shape: Shape, axis: int) -> Term:
    """Each element's coordinate along `axis`, ready to broadcast to `shape`."""
    counted = applied("Range", limit=shape[axis], dtype="int32" if shape[axis] <= _INT32.max else "int64")
    later_axes = len(shape) - 1 - axis % len(shape)
    return counted.reshape((shape[axis],) + (1,) * later_axes)


def diagonals(shape: Shape) -> Term:
    """How far above the main diagonal each element of a matrix lies."""
    return positions(shape, -1) - positions(shape, -2)


@expands("FillV2", aliases=dict.fromkeys(["FillScalar", "FillTensor"], ("dtype",)), widens=False)
def fill_v2(shape: Any, value: Term) -> Term:
    require(shape is not None, "its shape is not given")
    return value.reshape(()).broadcast(integers(shape))


@expands("Fill")
def fill(dtype: Any, shape: Any, value: float) -> Term:
    return fill_v2(shape, number(value, dtype_of(dtype or "float32")))


@expands("Zeros")
def zeros(shape: Any, dtype: Any = None) -> Term:
    return fill(dtype, shape, 0)


@expands("Ones")
def ones(shape: Any, dtype: Any = None) -> Term:
    return fill(dtype, shape, 1)


@expands("ZerosLike", aliases={"ZerosLikeExt": ("dtype",)}, widens=False)
def zeros_like(x: Term) -> Term:
    return zeros(x.shape, x.dtype)


@expands("OnesLike", aliases={"OnesLikeExt": ("dtype",)}, widens=False)
def ones_like(x: Term) -> Term:
    return ones(x.shape, x.dtype)


@expands("Eye")
def eye(n: int, m: int, dtype: Any = None) -> Term:
    return diagonals((n, m)).equals(0).cast(dtype_of(dtype or "float32"))
