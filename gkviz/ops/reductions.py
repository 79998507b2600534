"""Ops that combine the elements along some axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.scalar import Expr
from gkviz.ir.types import FLOATS, Array, Shape, widened
from gkviz.ops.elementwise import maximum, minimum
from gkviz.ops.table import Backend, Normalise, Op, Types, axis_of, integers, require

SETTINGS = {"axis": None, "keep_dims": False, "skip_mode": False}


def normalise_axes(attrs: Attrs, types: Types, result: Type) -> Attrs:
    """No axes means all of them, unless `skip_mode` says that it means none."""
    rank = len(types[0].shape)
    given = [axis_of(axis, max(rank, 1)) for axis in integers(attrs["axis"])]
    if not given and attrs.get("skip_mode"):
        return {"axis": (), "keep_dims": False, "skip_mode": True}
    axes = tuple(axis for axis in range(rank) if axis in given or not given)
    return {"axis": axes, "keep_dims": bool(attrs.get("keep_dims"))}


def reduced_shape(shape: Shape, attrs: Attrs) -> Shape:
    if attrs["keep_dims"]:
        return tuple(1 if axis in attrs["axis"] else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in attrs["axis"])


@dataclass(frozen=True, kw_only=True)
class Reduce(Op):
    pattern = "reduce"
    fusible = True

    numpy: np.ufunc
    combine: Callable[[Expr, Expr], Expr]
    identity: Callable[[str], Any]
    work: int = 1
    logical: bool = False  # whether it tests its elements for truth
    settings: Attrs = field(default_factory=SETTINGS.copy)
    normalise: Normalise = normalise_axes

    def infer(self, types: Types, attrs: Attrs) -> TensorType:
        (x,) = types
        has_value = self.numpy.identity is not None or all(x.shape[axis] for axis in attrs["axis"])
        require(has_value, "an empty axis has no largest or smallest element")
        return TensorType(reduced_shape(x.shape, attrs), "bool" if self.logical else x.dtype)

    def compute(self, backend: Backend, operands: Sequence[Array], attrs: Attrs, result: TensorType) -> Array:
        dtype = "bool" if self.logical else widened(result.dtype)
        if self.sums and backend.reference and dtype in FLOATS:
            dtype = "float64"
        x, axes = operands[0], attrs["axis"]
        # NumPy sums pairwise only along memory, so the axes to reduce are put last.
        rows = np.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim)).astype(dtype, order="C", copy=False)
        row_length = math.prod(x.shape[axis] for axis in axes)
        return self.numpy.reduce(rows.reshape(result.size, row_length), axis=1, dtype=dtype)


def _lowest(dtype: str) -> Any:
    if dtype == "bool":
        return False
    return -np.inf if dtype in FLOATS else np.iinfo(dtype).min


def _highest(dtype: str) -> Any:
    if dtype == "bool":
        return True
    return np.inf if dtype in FLOATS else np.iinfo(dtype).max


_EXTENDED = ("axis", "keep_dims", "dtype")  # the result type already says the dtype

Reduce(
    name="ReduceSum",
    numpy=np.add,
    combine=operator.add,
    identity=lambda dtype: 0,
    sums=True,
    aliases={"SumExt": _EXTENDED},
)
Reduce(
    name="ReduceProd",
    numpy=np.multiply,
    combine=operator.mul,
    identity=lambda dtype: 1,
    sums=True,
    aliases={"ProdExt": _EXTENDED},
)
Reduce(name="ReduceMax", numpy=np.maximum, combine=maximum, identity=_lowest, extreme=True, aliases={"Max": None})
Reduce(name="ReduceMin", numpy=np.minimum, combine=minimum, identity=_highest, extreme=True, aliases={"Min": None})
Reduce(name="ReduceAll", numpy=np.logical_and, combine=operator.and_, identity=lambda dtype: True, logical=True)
for _name in ("ReduceAny", "ElemAny"):
    Reduce(name=_name, numpy=np.logical_or, combine=operator.or_, identity=lambda dtype: False, logical=True)
