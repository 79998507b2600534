"""Ops that depend on the order along an axis: the index of an extreme, sorts, and running totals."""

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


def _arg_extreme(reduction: str, x: Term, axis: Any, *, keep_dims: bool, dtype: str) -> tuple[Term, Term]:
    """The first index of the largest or smallest element, and that element. As in NumPy, a NaN beats any number.

    With no `axis`, the index is into the flattened tensor.
    """
    if axis is None or x.rank == 0:
        index, best = _arg_extreme(reduction, x.reshape((x.type.size,)), 0, keep_dims=False, dtype=dtype)
        shape = (1,) * x.rank if keep_dims else ()
        return index.reshape(shape), best.reshape(shape)
    axis = x.axis(axis)
    best = x.then(reduction, axis=axis, keep_dims=True)
    is_best = x.equals(best)
    if x.dtype in FLOATS:
        is_best = is_best.then("LogicalOr", x.then("IsNan"))
    candidates = where(is_best, positions(x.shape, axis), x.shape[axis] - 1)
    index = candidates.then("ReduceMin", axis=axis, keep_dims=keep_dims)
    return index.cast(dtype), best.reshape(index.shape)


def _define_extremes(which: str) -> None:
    """Define the four ops that find the index of a "Max", or of a "Min"."""
    reduction = f"Reduce{which}"

    @expands(f"Arg{which.lower()}", widens=False)
    def index(x: Term, axis: int = -1, output_type: Any = "int32") -> Term:
        return _arg_extreme(reduction, x, axis, keep_dims=False, dtype=dtype_of(output_type))[0]

    @expands(f"Arg{which}Ext", widens=False)
    def index_ext(x: Term, dim: Any = None, keepdim: bool = False) -> Term:
        return _arg_extreme(reduction, x, dim, keep_dims=keepdim, dtype="int64")[0]

    @expands(f"Arg{which}WithValue", widens=False)
    def index_and_value(x: Term, axis: int = 0, keep_dims: bool = False) -> tuple[Term, Term]:
        return _arg_extreme(reduction, x, axis, keep_dims=keep_dims, dtype="int64")

    @expands(f"{which}Dim", widens=False)
    def value_and_index(x: Term, dim: int, keepdim: bool = False) -> tuple[Term, Term]:
        found, value = index_and_value(x, dim, keepdim)
        return value, found


_define_extremes("Max")
_define_extremes("Min")


def _along_one_axis(attrs: Attrs, types: Types, result: Type) -> Attrs:
    return {**attrs, **one_axis(attrs, types, result)}


def _arg_sort(xp: Any, x: Array, axis: int, descending: bool) -> Array:
    """Equal elements keep their order either way."""
    x = x.astype(widened(x.dtype.name), copy=False)
    if not descending:
        return xp.argsort(x, axis, kind="stable")
    # Sorting the flipped tensor, and flipping the result, reverses the values but not the ties.
    from_end = xp.argsort(xp.flip(x, axis), axis, kind="stable")
    return x.shape[axis] - 1 - xp.flip(from_end, axis)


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
    indices = x.then("ArgSort", axis=axis, descending=descending)
    return x.then("GatherD", indices, axis=axis), indices


@expands("TopK", aliases={"TopkExt": ("k", "axis", "largest", "sorted")}, widens=False)
def top_k(x: Term, k: int, axis: int = -1, largest: bool = True) -> tuple[Term, Term]:
    require(0 <= k <= x.shape[x.axis(axis)], f"a {x.type} has no {k} largest elements")
    indices = x.then("ArgSort", axis=axis, descending=largest).along(x.axis(axis), slice(k))
    return x.then("GatherD", indices, axis=axis), indices


def _scan(method: str, identity: int, xp: Any, x: Array, axis: int, exclusive: bool, reverse: bool) -> Array:
    """NumPy's `method`, cumsum or cumprod. An `exclusive` scan leaves each element out of its own total."""
    step = -1 if reverse else 1
    rows = xp.moveaxis(x, axis, 0)[::step]
    if exclusive:
        rows = xp.concatenate([xp.full_like(rows[:1], identity), rows[:-1]])
    # One element at a time, a float32 total would drift.
    totals = getattr(rows, method)(axis=0, dtype="float64" if x.dtype.name in FLOATS else None)
    return xp.moveaxis(totals[::step], 0, axis)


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
