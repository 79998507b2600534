"""Reductions, and the other operators that run along an axis."""

import functools
import math
from collections.abc import Callable, Sequence

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import axes_of
from gkviz.ir.types import FLOATS
from gkviz.ops import OPS, ordering
from gkviz.ops.expansion import Term, where
from gkviz.ops.fills import positions
from gkviz.ops.reductions import Reduce, reduced_shape

SINGLE_AXIS_SOFTMAX_OPSET = 13  # before it, Softmax and its kin take all the axes from `axis` on as one

# A function of the tensor, the axes, and whether to keep those with the size 1.
Reduction = Callable[[Term, Sequence[int], bool], Term]


def reduced(name: str, x: Term, axes: Sequence[int], keep_dims: bool) -> Term:
    """The reduction `name` of `x`. Over no axes it is `x`, and over no elements the op's identity."""
    op = OPS[name]
    if isinstance(op, Reduce) and any(x.shape[axis] == 0 for axis in axes):
        shape = reduced_shape(x.shape, {"axis": axes, "keep_dims": keep_dims})
        return x.like(op.identity(x.dtype)).broadcast(shape)
    return x.then(name, axis=axes, keep_dims=keep_dims) if axes else x


def _as_float(x: Term) -> Term:
    return x if x.dtype in FLOATS else x.cast("float64")


def _log_sum_exp(x: Term, axes: Sequence[int], keep_dims: bool) -> Term:
    x = _as_float(x)
    largest = reduced("ReduceMax", x, axes, keep_dims=True)
    shift = where(largest.then("IsFinite"), largest, 0)
    total = (x - shift).then("Exp").sum(axes, keep_dims)
    return total.then("Log") + shift.reshape(total.shape)


def _reduce(
    reduction: Reduction, /, x: Term, axes: Known = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Term:
    default_axes = () if noop_with_empty_axes else range(x.rank)
    return reduction(x, axes_of(axes, x.rank) or default_axes, bool(keepdims))


_COMPOSED: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes, keep_dims: x.then("Abs").sum(axes, keep_dims),
    "ReduceL2": lambda x, axes, keep_dims: _as_float((x * x).sum(axes, keep_dims)).then("Sqrt"),
    "ReduceLogSum": lambda x, axes, keep_dims: _as_float(x.sum(axes, keep_dims)).then("Log"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceSumSquare": lambda x, axes, keep_dims: (x * x).sum(axes, keep_dims),
}
for _name in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"):
    lowers(_name)(functools.partial(_reduce, functools.partial(reduced, _name)))
for _name, _reduction in _COMPOSED.items():
    lowers(_name, wide=True)(functools.partial(_reduce, _reduction))


def _softmax(name: str, /, x: Term, *, axis: int | None = None, opset: int) -> Term:
    return x.then(name, axis=_softmax_axes(x, axis, opset))


def _softmax_axes(x: Term, axis: int | None, opset: int) -> tuple[int, ...]:
    if opset < SINGLE_AXIS_SOFTMAX_OPSET:
        first = x.axis(1 if axis is None else axis)
        return tuple(range(first, x.rank))
    return (x.axis(-1 if axis is None else axis),)


for _name in ("Softmax", "LogSoftmax"):
    lowers(_name)(functools.partial(_softmax, _name))


@lowers("Hardmax")
def hardmax(x: Term, *, axis: int | None = None, opset: int) -> Term:
    """1 at the first maximum along the axes, and 0 elsewhere."""
    axes = _softmax_axes(x, axis, opset)
    first, stop = axes[0], axes[-1] + 1
    merged = x.reshape((*x.shape[:first], math.prod(x.shape[first:stop]), *x.shape[stop:]))
    best = _arg_reduce("ArgMaxExt", merged, axis=first)
    return best.equals(positions(merged.shape, first)).cast(x.dtype).reshape(x.shape)


def _arg_reduce(name: str, /, x: Term, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Term:
    axis = x.axis(axis)
    if select_last_index:
        flipped = x.along(axis, slice(None, None, -1))
        return x.shape[axis] - 1 - _arg_reduce(name, flipped, axis=axis, keepdims=keepdims)
    return x.then(name, dim=axis, keepdim=bool(keepdims))


def _cumulative(name: str, /, x: Term, axis: Known, *, exclusive: int = 0, reverse: int = 0) -> Term:
    return x.then(name, axis=axis, exclusive=bool(exclusive), reverse=bool(reverse))


for _name in ("ArgMax", "ArgMin"):
    lowers(_name)(functools.partial(_arg_reduce, f"{_name}Ext"))
for _name in ("CumProd", "CumSum"):
    lowers(_name)(functools.partial(_cumulative, _name))


@lowers("TopK")
def top_k(x: Term, k: Known, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Term, Term]:
    return ordering.top_k(x, int(k.item()), axis, bool(largest))
