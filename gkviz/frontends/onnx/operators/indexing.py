"""Operators that pick or place elements by index."""

from gkviz.frontends.onnx.operators.table import Known, lowers, supported
from gkviz.frontends.onnx.operators.terms import broadcast, coordinates, joined, sliced, stacked, where
from gkviz.ops.expansion import Term
from gkviz.ops.table import axis_of, require


@lowers("Gather")
def gather(x: Term, indices: Term, *, axis: int = 0) -> Term:
    return x.then("Gather", indices, axis=axis)


@lowers("GatherElements")
def gather_elements(x: Term, indices: Term, *, axis: int = 0) -> Term:
    return x.then("GatherNd", _places(x, indices, axis))


@lowers("GatherND")
def gather_nd(x: Term, indices: Term, *, batch_dims: int = 0) -> Term:
    column = (*indices.shape[:-1], 1)
    batch = [broadcast(coordinates(column, axis), column) for axis in range(batch_dims)]
    return x.then("GatherNd", joined([*batch, indices], -1))


@lowers("ScatterND")
def scatter_nd(x: Term, indices: Term, updates: Term, *, reduction: str = "none") -> Term:
    supported(reduction in ("none", "add"), f"reduction={reduction}")
    return x.then("TensorScatterAdd" if reduction == "add" else "TensorScatterUpdate", indices, updates)


@lowers("ScatterElements")
def scatter_elements(x: Term, indices: Term, updates: Term, *, axis: int = 0, reduction: str = "none") -> Term:
    return scatter_nd(x, _places(x, indices, axis), updates, reduction=reduction)


def _places(x: Term, indices: Term, axis: int) -> Term:
    """All the coordinates of the elements that `indices` picks along one axis."""
    shape, rank = indices.shape, len(x.shape)
    require(len(shape) == rank, f"{x.type} and its indices, {indices.type}, differ in rank")
    columns = [broadcast(coordinates(shape, other), shape) for other in range(rank)]
    columns[axis_of(axis, rank)] = indices.cast("int64")
    return stacked(columns, rank)


@lowers("OneHot")
def one_hot(indices: Term, depth: Known, values: Term, *, axis: int = -1) -> Term:
    size, labels = int(depth.item()), indices.cast("int64")
    labels = where(labels.then("Less", 0), labels + size, labels)
    return labels.then("OneHot", sliced(values, {0: 1}), sliced(values, {0: 0}), axis=axis, depth=size)
