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
from gkviz.ops.table import axis_of

Reduction = Callable[[Term, Sequence[int], bool], Term]


def reduced(name: str, x: Term, axes: Sequence[int], keep: bool) -> Term:
    """Over no axes it is `x`, and over no elements the op's identity."""
    op = OPS[name]
    if isinstance(op, Reduce) and not math.prod(x.shape[axis] for axis in axes):
        return x.like(op.identity(x.dtype)).broadcast(reduced_shape(x.shape, {"axis": axes, "keep_dims": keep}))
    return x.then(name, axis=axes, keep_dims=keep) if axes else x


def _as_float(x: Term) -> Term:
    return x if x.dtype in FLOATS else x.cast("float64")


def _log_sum_exp(x: Term, axes: Sequence[int], keep: bool) -> Term:
    x = _as_float(x)
    most = reduced("ReduceMax", x, axes, True)
    shift = where(most.then("IsFinite"), most, 0)
    total = (x - shift).then("Exp").sum(axes, keep)
    return total.then("Log") + shift.reshape(total.shape)


def _reduce(
    reduction: Reduction, /, x: Term, axes: Known = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Term:
    everything = () if noop_with_empty_axes else range(x.rank)
    return reduction(x, axes_of(axes, x.rank) or everything, bool(keepdims))


_COMPOSED: dict[str, Reduction] = {
    "ReduceL1": lambda x, axes, keep: x.then("Abs").sum(axes, keep),
    "ReduceL2": lambda x, axes, keep: _as_float((x * x).sum(axes, keep)).then("Sqrt"),
    "ReduceLogSum": lambda x, axes, keep: _as_float(x.sum(axes, keep)).then("Log"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceSumSquare": lambda x, axes, keep: (x * x).sum(axes, keep),
}
for _name in ("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"):
    lowers(_name)(functools.partial(_reduce, functools.partial(reduced, _name)))
for _name, _reduction in _COMPOSED.items():
    lowers(_name, wide=True)(functools.partial(_reduce, _reduction))


def _softmax(name: str, /, x: Term, *, axis: int | None = None, opset: int) -> Term:
    return x.then(name, axis=_softmax_axes(x, axis, opset))


def _softmax_axes(x: Term, axis: int | None, opset: int) -> tuple[int, ...]:
    """Before opset 13, all the axes from `axis` on count as one."""
    first = axis_of((1 if opset < 13 else -1) if axis is None else axis, x.rank)
    return tuple(range(first, x.rank if opset < 13 else first + 1))


for _name in ("Softmax", "LogSoftmax"):
    lowers(_name)(functools.partial(_softmax, _name))


@lowers("Hardmax")
def hardmax(x: Term, *, axis: int | None = None, opset: int) -> Term:
    axes = _softmax_axes(x, axis, opset)
    rows = x.reshape((*x.shape[: axes[0]], math.prod(x.shape[one] for one in axes), *x.shape[axes[-1] + 1 :]))
    best = _place_of("ArgMaxExt", rows, axis=axes[0])
    return best.equals(positions(rows.shape, axes[0])).cast(x.dtype).reshape(x.shape)


def _place_of(name: str, /, x: Term, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Term:
    axis = x.axis(axis)
    if select_last_index:
        return x.shape[axis] - 1 - _place_of(name, x.along(axis, slice(None, None, -1)), axis=axis, keepdims=keepdims)
    return x.then(name, dim=axis, keepdim=bool(keepdims))


def _running(name: str, /, x: Term, axis: Known, *, exclusive: int = 0, reverse: int = 0) -> Term:
    return x.then(name, axis=axis, exclusive=bool(exclusive), reverse=bool(reverse))


for _name in ("ArgMax", "ArgMin"):
    lowers(_name)(functools.partial(_place_of, f"{_name}Ext"))
for _name in ("CumProd", "CumSum"):
    lowers(_name)(functools.partial(_running, _name))


@lowers("TopK")
def top_k(x: Term, k: Known, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Term, Term]:
    return ordering.top_k(x, int(k.item()), axis, bool(largest))
