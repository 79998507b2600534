"""Operators that gather or scatter elements by index."""

from gkviz.frontends.onnx.operators.table import Known, lowers
from gkviz.frontends.onnx.operators.terms import concatenated, sliced
from gkviz.frontends.onnx.refusals import supported
from gkviz.ops.expansion import Term, where
from gkviz.ops.fills import positions
from gkviz.ops.table import require


@lowers("Gather")
def gather(x: Term, indices: Term, *, axis: int = 0) -> Term:
    return x.then("Gather", indices, axis=axis)


@lowers("GatherElements")
def gather_elements(x: Term, indices: Term, *, axis: int = 0) -> Term:
    return x.then("GatherD", indices, axis=axis)


@lowers("GatherND")
def gather_nd(x: Term, indices: Term, *, batch_dims: int = 0) -> Term:
    """GatherNd has no batch axes, so each index gets its position along those as its first coordinates."""
    require(batch_dims + indices.shape[-1] <= x.rank, f"{indices.type} gives more coordinates than a {x.type} has")
    column = (*indices.shape[:-1], 1)
    batch = [positions(column, axis).cast(indices.dtype).broadcast(column) for axis in range(batch_dims)]
    return x.then("GatherNd", concatenated([*batch, indices], axis=-1))


@lowers("ScatterND")
def scatter_nd(x: Term, indices: Term, updates: Term, *, reduction: str = "none") -> Term:
    supported(reduction in ("none", "add"), f"reduction={reduction}")
    return x.then("TensorScatterAdd" if reduction == "add" else "TensorScatterUpdate", indices, updates)


@lowers("ScatterElements")
def scatter_elements(x: Term, indices: Term, updates: Term, *, axis: int = 0, reduction: str = "none") -> Term:
    supported(reduction in ("none", "add"), f"reduction={reduction}")
    return x.then("TensorScatterElements", indices, updates, axis=axis, reduce=reduction)


@lowers("OneHot")
def one_hot(indices: Term, depth: Known, values: Term, *, axis: int = -1) -> Term:
    size = int(depth.item())
    labels = indices.cast("int64")
    labels = where(labels < 0, labels + size, labels)
    on_value, off_value = sliced(values, {0: 1}), sliced(values, {0: 0})
    return labels.then("OneHot", on_value, off_value, axis=axis, depth=size)
