"""Ops that put elements in order, or in given places. No kernel holds them."""

from __future__ import annotations

from typing import Any

from gkviz.ir import TensorType
from gkviz.ir.types import Array, widened
from gkviz.ops.indexing import _coordinates, _scatter_type
from gkviz.ops.library import Library
from gkviz.ops.table import OPS, axis_of


def _argsort(xp: Any, x: Array, axis: int, descending: bool) -> Array:
    """Equal elements keep their order, whichever way it sorts."""
    keys = x.astype(widened(x.dtype.name), copy=False)
    if not descending:
        return xp.argsort(keys, axis, kind="stable")
    return x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(keys, axis), axis, kind="stable"), axis)


def _scatter_update(xp: Any, x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    result[_coordinates(x, indices)] = updates
    return result


Library(
    name="Argsort",
    settings={"axis": -1, "descending": False},
    normalise=lambda attrs, types, result: {**attrs, "axis": axis_of(attrs["axis"], len(types[0].shape))},
    result=lambda x, axis, descending: TensorType(x.shape, "int64"),
    function=_argsort,
)
Library(
    name="TensorScatterUpdate",
    arity=3,
    index_limit=OPS["TensorScatterAdd"].index_limit,
    result=_scatter_type,
    function=_scatter_update,
)
