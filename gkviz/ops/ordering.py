"""Ops that depend on the order along an axis: the place of an extreme, sorts, and running totals."""

from __future__ import annotations

import functools
from typing import Any

from gkviz.ir import Attrs, TensorType, Type
from gkviz.ir.types import FLOATS, Array, widened
from gkviz.ops.elementwise import dtype_of
from gkviz.ops.expansion import Term, expands, where
from gkviz.ops.fills import positions
from gkviz.ops.indexing import one_axis
from gkviz.ops.library import Library
from gkviz.ops.table import Types, require


def _extreme(reduction: str, x: Term, axis: Any, keep_dims: bool, dtype: str) -> tuple[Term, Term]:
    """The first place of the largest or smallest element, and that element. As in NumPy, a NaN beats any number."""
    if axis is None or not x.rank:
        found = _extreme(reduction, x.reshape((x.type.size,)), 0, False, dtype)
        return found[0].reshape((1,) * x.rank * keep_dims), found[1].reshape((1,) * x.rank * keep_dims)
    axis = x.axis(axis)
    best = x.then(reduction, axis=axis, keep_dims=True)
    hits = x.equals(best).then("LogicalOr", x.then("IsNan")) if x.dtype in FLOATS else x.equals(best)
    place = where(hits, positions(x.shape, axis), x.shape[axis] - 1).then("ReduceMin", axis=axis, keep_dims=keep_dims)
    return place.cast(dtype), best.reshape(place.shape)


def _define_extremes(which: str) -> None:
    reduction = f"Reduce{which}"

    @expands(f"Arg{which.lower()}", widens=False)
    def place(x: Term, axis: int = -1, output_type: Any = "int32") -> Term:
        return _extreme(reduction, x, axis, False, dtype_of(output_type))[0]

    @expands(f"Arg{which}Ext", widens=False)
    def place_ext(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
        return _extreme(reduction, x, dim, keepdim, "int64")[0]

    @expands(f"Arg{which}WithValue", widens=False)
    def place_and_value(x: Term, axis: int = 0, keep_dims: bool = False) -> tuple[Term, Term]:
        return _extreme(reduction, x, axis, keep_dims, "int64")

    @expands(f"{which}Dim", widens=False)
    def value_and_place(x: Term, dim: int, keepdim: bool = False) -> tuple[Term, Term]:
        return place_and_value(x, dim, keepdim)[::-1]


_define_extremes("Max")
_define_extremes("Min")


def _along_one_axis(attrs: Attrs, types: Types, result: Type) -> Attrs:
    return {**attrs, **one_axis(attrs, types, result)}


def _arg_sort(xp: Any, x: Array, axis: int, descending: bool) -> Array:
    """Equal elements keep their order either way."""
    x = x.astype(widened(x.dtype.name), copy=False)
    if not descending:
        return xp.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis, kind="stable"), axis)


Library(
    name="ArgSort",
    settings={"axis": -1, "descending": False},
    aliases={"ArgSort": ("axis", "descending", "stable")},
    normalise=_along_one_axis,
    result=lambda x, **settings: TensorType(x.shape, "int64"),
    function=_arg_sort,
)


@expands("Sort", aliases={"SortExt": ("axis", "descending", "stable")}, widens=False)
def sort(x: Term, axis: int = -1, descending: bool = False) -> tuple[Term, Term]:
    places = x.then("ArgSort", axis=axis, descending=descending)
    return x.then("GatherD", places, axis=axis), places


@expands("TopK", aliases={"TopkExt": ("k", "axis", "largest", "sorted")}, widens=False)
def top_k(x: Term, k: int, axis: int = -1, largest: bool = True) -> tuple[Term, Term]:
    require(0 <= k <= x.shape[x.axis(axis)], f"a {x.type} has no {k} largest elements")
    places = x.then("ArgSort", axis=axis, descending=largest).along(x.axis(axis), slice(k))
    return x.then("GatherD", places, axis=axis), places


def _scan(method: str, identity: int, xp: Any, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    rows = xp.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = xp.concatenate([xp.full_like(rows[:1], identity), rows[:-1]])
    # One element at a time, a float32 total would drift.
    totals = getattr(rows, method)(0, "float64" if x.dtype.name in FLOATS else None)
    return xp.moveaxis(totals[:: -1 if reverse else 1], 0, axis)


for _name, _identity in (("CumSum", 0), ("CumProd", 1)):
    Library(
        name=_name,
        settings={"axis": 0, "exclusive": False, "reverse": False},
        aliases={f"{_name.capitalize()}Ext": ("axis", "dtype")},
        normalise=_along_one_axis,
        result=lambda x, **settings: x,
        function=functools.partial(_scan, _name.lower(), _identity),
        sums=True,
    )
